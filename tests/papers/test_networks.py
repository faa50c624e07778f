import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

import desnow
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.scan import Scan
from desnow.io.weights import find_weights, read_weights, shipped_weights, write_weights
from desnow.papers.segmentation.batching import Batcher
from desnow.papers.segmentation.design import PUBLISHED
from desnow.papers.segmentation.encoding import build_network, encode, predict
from desnow.papers.segmentation.runner import load_network
from desnow.papers.segmentation.sensor import Measurements

SHIPPED = ["salsanext", "weathernet", "cylinder3d", "polarnet"]


def parameters(module):
    return sum(each.numel() for each in module.parameters())


def test_the_networks_have_their_published_sizes():
    salsanext, polarnet = PUBLISHED["salsanext"], PUBLISHED["polarnet"]
    assert parameters(build_network(salsanext)) == pytest.approx(1_119_873, rel=0.005)
    assert parameters(build_network(replace(salsanext, depth=3))) == pytest.approx(
        4_408_225, rel=0.005
    )
    assert parameters(build_network(polarnet).unet) == 3_380_960
    assert parameters(build_network(replace(polarnet, depth=2)).unet) == 871_136


def test_the_shipped_weights_are_full_size_in_half_precision_with_cards():
    paths = {name: shipped_weights(name)["default"] for name in SHIPPED}
    assert sum(path.stat().st_size for path in paths.values()) < 25e6
    for name, path in paths.items():
        weights = read_weights(path)
        design = load_network(weights)[0]
        assert (design.width, design.depth) == (32, PUBLISHED[name].depth)
        assert {array.dtype.name for array in weights.arrays.values() if array.ndim > 1} == {
            "float16"
        }
        assert {"data", "terms", "limits", "scores"} <= set(weights.card)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_batch_gives_each_scan_its_own_result(name, fall, street):
    design = replace(PUBLISHED[name], width=4)
    network = build_network(design).eval()
    scans = [Measurements.of(Scan(cloud)) for cloud in (fall.cloud, street.cloud[:999])]
    inputs = [encode(design, scan.xyz, scan.intensity).input for scan in scans]
    with torch.no_grad():
        torch.testing.assert_close(
            predict(network, inputs), torch.cat([predict(network, [each]) for each in inputs])
        )


@pytest.mark.parametrize("name", SHIPPED)
def test_the_fast_path_scores_on_real_snow_as_the_plain_network_does(data, name):
    cloud, snow = find_samples(data / "wads/val")[0].read()
    scan = Scan(cloud)
    design, _, network = load_network(read_weights(find_weights(name, "default")))
    measured = Measurements.of(scan)
    encoded = encode(design, measured.xyz, measured.intensity)
    with torch.no_grad():
        plain = encoded.decode(predict(network, [encoded.input]).sigmoid().numpy(), len(scan)) > 0.5
    fast, snow = scan.to_points(desnow.detect(cloud, name)), scan.to_points(snow)
    assert (fast != plain).sum() < 0.003 * snow.sum()
    assert 200 * (fast & snow).sum() / (fast.sum() + snow.sum()) > 95


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", SHIPPED)
def test_a_gpu_agrees_with_the_cpu(name, fall):
    on_cpu, on_gpu = (
        desnow.score(fall.cloud, name, device=device, precision="float32", any_sensor=True)
        for device in ("cpu", "cuda")
    )
    assert abs(on_cpu - on_gpu).mean() < 1e-3
    assert ((on_cpu > 0.5) != (on_gpu > 0.5)).mean() < 1e-3


@pytest.mark.parametrize("name", ["salsanext", "cylinder3d"])
def test_tiny_and_odd_clouds(name):
    assert desnow.detect(np.empty((0, 4)), name).shape == (0,)
    scores = desnow.score([[5, 0, 0, 0], [np.nan, 0, 0, 0], [1e30, 0, 0, np.nan]], name)
    assert np.isfinite(scores).all()
    assert scores[1] == 0


def test_another_sensor_is_refused_with_the_ways_out(tmp_path, cli, fall):
    desnow.write(tmp_path / "a.bin", fall.cloud)
    command = ["clean", tmp_path / "a.bin", "-o", tmp_path / "b.bin", "-m", "salsanext"]
    refusal = cli(*command).err
    assert all(
        word in refusal for word in ("beams", "raynet", "desnow train salsanext", "--any-sensor")
    )
    assert cli(*command, "--any-sensor").status == 0


def test_real_sensors_are_told_apart(data):
    sensor = load_network(read_weights(find_weights("polarnet", "default")))[1]

    def difference(cloud):
        return sensor.difference(Measurements.of(Scan(desnow.cloud.as_cloud(cloud))))

    for path in [
        *data.glob("clear/*/*.bin"),
        *data.glob("**/clear/*/*.pcd"),
        data / "snow-unlabelled/32_beam.pcd",
    ]:
        assert "beams" in difference(desnow.read(path)), path
    for path in data.glob("snow-unlabelled/wads*"):
        cloud = desnow.read(path)
        assert difference(cloud) is None
        assert "up to 1," in difference(np.c_[cloud.xyz, cloud.intensity / 255])
        assert "no intensity" in difference(cloud.xyz)


def test_damaged_and_mismatched_weights(tmp_path):
    source, path = find_weights("salsanext", "default"), tmp_path / "a.safetensors"
    content, weights = source.read_bytes(), read_weights(source)

    def refused(message, method="salsanext"):
        with pytest.raises(desnow.DesnowError, match=message):
            desnow.load_method(method, weights=path)

    path.write_bytes(content)
    refused("for salsanext, not for polarnet", "polarnet")
    path.write_bytes(content[:-100])
    refused("is damaged")
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    refused("checksum")
    write_weights(path, replace(weights, arrays=dict(list(weights.arrays.items())[1:])))
    refused("do not fit")
    write_weights(path, replace(weights, config={}))
    refused("does not describe")
    with pytest.raises(desnow.DesnowError, match="no device 'tpu'"):
        desnow.load_method("salsanext", device="tpu")


def test_callers_that_wait_share_a_batch_and_its_failure():
    batches, started, release = [], threading.Event(), threading.Event()

    def run(items):
        started.set()
        release.wait(30)
        batches.append(len(items))
        return [10 // item for item in items]

    batcher = Batcher(run, most=3)
    with ThreadPoolExecutor(5) as pool:
        futures = [pool.submit(batcher, 1)]
        started.wait(30)
        futures += [pool.submit(batcher, item) for item in (2, 3, 5, 10)]
        while len(batcher._waiting) < 4:
            pass
        release.set()
        assert [future.result() for future in futures] == [10, 5, 3, 2, 1]
    assert batches == [1, 3, 1]
    with pytest.raises(ZeroDivisionError):
        batcher(0)


@pytest.mark.parametrize("name", ["salsanext", "weathernet", "polarnet"])
def test_an_exported_network_runs_in_onnx_runtime(tmp_path, cli, fall, name):
    weights = read_weights(find_weights(name, "default"))
    design = replace(load_network(weights)[0], width=4)
    network = build_network(design).eval()
    arrays = {key: tensor.numpy() for key, tensor in network.state_dict().items()}
    write_weights(
        tmp_path / "small.safetensors",
        replace(weights, arrays=arrays, config=weights.config | {"design": design.to_config()}),
    )
    assert (
        cli(
            "export", name, "--weights", tmp_path / "small.safetensors", "-o", tmp_path / "a.onnx"
        ).status
        == 0
    )

    scan = Measurements.of(Scan(fall.cloud))
    single = encode(design, scan.xyz, scan.intensity).input
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    feed = {
        each.name: single.image() if each.name == "image" else getattr(single, each.name)
        for each in session.get_inputs()
    }
    (logits,) = session.run(None, {key: tensor.numpy() for key, tensor in feed.items()})
    with torch.no_grad():
        np.testing.assert_allclose(logits, network(feed.get("image", single)), atol=1e-3)
    assert desnow.__path__[0].encode() not in (tmp_path / "a.onnx").read_bytes()


def test_one_command_gives_the_thesis_tables(tmp_path, data, cli):
    sample = find_samples(data / "wads/val")[0]
    for path in (sample.scan, sample.labels):
        (tmp_path / path.name).symlink_to(path)
    scores = cli("evaluate", tmp_path, "--thesis", "--json").json["methods"]
    assert len(scores) == 9 + 4
    both = scores["unanimous: cylinder3d, polarnet"]
    assert both["false_positives"] <= min(
        scores[name]["false_positives"] for name in ("cylinder3d", "polarnet")
    )
    assert both["f1"] > 95
