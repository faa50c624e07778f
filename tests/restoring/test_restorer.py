from dataclasses import replace

import laspy
import numpy as np
import pytest
from scipy.spatial import cKDTree

import desnow
from benchmarks import restoring
from desnow import DesnowError
from desnow.io.weights import card_for, write_weights
from desnow.methods.parameter_file import write_parameters
from desnow.restoring.restorer import Restorer
from desnow.simulation.sensors import spinning
from tests.batch.bags import Ros, padded_rows


@pytest.fixture(scope="module")
def wall():
    """A slanted wall under the sky: every ray's direction, and its true range or infinity."""
    rays = spinning(np.linspace(-8, 12, 41), 0.25)
    rays = rays[rays[:, 0] > 0.8]
    ranges = 12 / (rays @ [1, 0.3, 0])
    return rays, np.where(rays[:, 2] * ranges < 1, ranges, np.inf)


def snowy(wall, share=0.1, *, dual=False):
    rays, ranges = wall
    blocked = np.random.default_rng(0).random(len(rays)) < share
    seen = np.isfinite(ranges) & (dual | ~blocked)
    xyz = np.vstack([rays[blocked] * 3, rays[seen] * ranges[seen, None]])
    return xyz, np.arange(len(xyz)) < blocked.sum(), ranges[blocked]


@pytest.mark.parametrize("weights", ["default", "simulated"])
def test_a_wall_comes_back_and_the_sky_stays_empty(wall, weights):
    xyz, snow, hidden = snowy(wall)
    restored = desnow.restore(xyz, snow, weights=weights).xyz
    assert len(restored) > 0.9 * np.isfinite(hidden).sum()
    assert abs(restored @ [1, 0.3, 0] - 12).max() < 0.1
    assert np.mean(restored[:, 2] > 1) < 0.01
    assert restored[:, 2].max() < 1.15


def test_a_ray_with_a_real_echo_gets_no_second_one(wall):
    xyz, snow, _ = snowy(wall, dual=True)
    assert (desnow.restore(xyz, snow, confidence=0).xyz[:, 2] > 0.95).all()


def test_two_flakes_on_a_ray_and_repeated_rows_give_one_point(wall):
    xyz, snow, _ = snowy(wall)
    more = np.vstack([xyz, xyz[snow] * 1.5, xyz[snow]])
    restored = desnow.restore(more, np.append(snow, np.ones(2 * snow.sum(), bool))).xyz
    assert len(restored) > 0.9 * len(desnow.restore(xyz, snow))
    assert cKDTree(restored).query(restored, 2)[0][:, 1].min() > 0.02


def test_the_origin_is_where_the_rays_start(wall):
    xyz, snow, _ = snowy(wall)
    moved = desnow.restore(xyz + np.array([40, -7, 1.8]), snow, origin=(40, -7, 1.8)).xyz
    np.testing.assert_allclose(moved - (40, -7, 1.8), desnow.restore(xyz, snow).xyz, atol=1e-3)


def test_a_point_has_its_rays_ring_and_its_surfaces_intensity(wall):
    xyz, snow, _ = snowy(wall)
    fields = dict(zip("xyz", xyz.T, strict=True)) | {
        "intensity": np.where(snow, 0, 77).astype("u1"),
        "ring": np.arange(len(xyz)),
        "range": (1000 * np.linalg.norm(xyz, axis=1)).round().astype("u4"),
    }
    cloud = desnow.PointCloud.from_fields(fields)
    before = cloud.rows.tobytes()
    restored = desnow.restore(cloud, snow)
    ranges = np.linalg.norm(restored.xyz, axis=1)
    np.testing.assert_allclose(restored.xyz / ranges[:, None], xyz[restored["ring"]] / 3, atol=1e-6)
    np.testing.assert_allclose(restored["range"], 1000 * ranges, atol=2)
    assert (restored.intensity == 77).all()
    assert cloud.rows.tobytes() == before


@pytest.mark.parametrize("count", [0, 1, 5, 40])
@pytest.mark.parametrize("is_snow", [False, True])
def test_nothing_to_go_by_gives_nothing(count, is_snow):
    xyz = np.random.default_rng(0).normal(0, 5, (count, 3))
    assert len(desnow.restore(xyz, np.full(count, is_snow))) == 0


def test_bad_arguments_are_named(fall):
    with pytest.raises(DesnowError, match="True or False for each"):
        desnow.restore(fall.cloud, fall.snow[1:])
    with pytest.raises(DesnowError, match="float32"):
        desnow.restore(fall.cloud, desnow.score(fall.cloud))
    with pytest.raises(DesnowError, match="from 0 to 1"):
        desnow.restore(fall.cloud, fall.snow, confidence=60)


def test_hidden_real_echoes_come_back(data):
    rays, covered, near, far = restoring.score(restoring.real_cases())
    assert rays > 30_000
    assert covered >= 35
    assert near >= 85
    assert far <= 3


@pytest.mark.parametrize("suffix", ["pcd", "ply", "csv", "las", "bin", "npy"])
@pytest.mark.filterwarnings("ignore::desnow.DesnowWarning")
def test_clean_flags_what_it_restores_and_changes_no_real_point(tmp_path, cli, fall, suffix):
    source, plain, output = (tmp_path / f"{name}.{suffix}" for name in ("in", "plain", "out"))
    desnow.write(source, fall.cloud)
    assert cli("clean", source, "-o", plain, "--json").json["restored"] == 0
    count = cli("clean", source, "-o", output, "--restore", "--json").json["restored"]
    cleaned, real, beside = (
        desnow.read(output),
        desnow.read(plain),
        tmp_path / f"out.{suffix}.restored",
    )
    assert beside.exists() == (suffix in ("bin", "npy"))
    flags = cleaned["restored"] == 1
    if beside.exists():
        bare = np.load(output) if suffix == "npy" else np.fromfile(output, "f4").reshape(-1, 4)
        assert (bare[:, :3] == cleaned.xyz).all()
        assert (np.fromfile(beside, "u4") == flags).all()
    assert flags.sum() == count > 20
    for field in real.fields:
        np.testing.assert_array_equal(cleaned[field][~flags], real[field])
    assert np.median(cKDTree(fall.hidden.xyz).query(cleaned.xyz[flags])[0]) < 0.1
    if suffix == "las":
        assert (laspy.read(output).header.scales == laspy.read(source).header.scales).all()

    assert cli("clean", source, "-o", output, "--overwrite").status == 0
    assert not beside.exists()


@pytest.mark.parametrize("between", ["b.pcd", "b.bin"])
def test_cleaning_again_keeps_the_flags(tmp_path, cli, fall, between):
    desnow.write(tmp_path / "a.pcd", fall.cloud)
    count = cli("clean", tmp_path / "a.pcd", "-o", tmp_path / between, "--restore", "--json").json
    assert cli("clean", tmp_path / between, "-o", tmp_path / "c.pcd", "--restore").status == 0
    again = desnow.read(tmp_path / "c.pcd")
    assert again.fields.count("restored") == 1
    assert again["restored"].sum() >= 0.95 * count["restored"]


@pytest.mark.parametrize("kind", ["ros1", "mcap"])
def test_a_recording_gains_the_field_and_keeps_its_grid(tmp_path, cli, fall, street, kind):
    ros, xyz = Ros(kind), fall.cloud.xyz[: len(fall.cloud) // 8 * 8]
    rows, snow = padded_rows(xyz), desnow.detect(xyz)
    scans = [ros.cloud(rows, height=8), ros.cloud(padded_rows(street.cloud.xyz))]
    source = ros.write(tmp_path / f"in{ros.suffix}", [("/p", t, s) for t, s in enumerate(scans)])
    output = tmp_path / f"out{ros.suffix}"
    count = cli("clean", source, "-o", output, "--restore", "--json").json["restored"]
    organised, clear = ros.decoded(output, "/p")
    for message in (organised, clear):
        last = message.fields[-1]
        assert (last.name, last.offset, last.datatype, message.point_step) == (
            "restored",
            32,
            2,
            36,
        )
    written = organised.data.reshape(len(rows), 36)
    assert (organised.height, written[:, 32].sum()) == (8, count)
    assert written[~snow, :32].tobytes() == rows.view(np.uint8).reshape(-1, 32)[~snow].tobytes()
    assert np.isnan(written[:, :4].copy().view("f4")).sum() == snow.sum() - count


def test_a_message_without_room_for_the_flag_is_refused(tmp_path, cli, fall):
    ros = Ros("ros1")
    source = ros.write(tmp_path / "in.bag", [("/livox", 1, ros.livox(fall.cloud.xyz, "livox"))])
    run = cli("clean", source, "-o", tmp_path / "out.bag", "--restore")
    assert run.status == 1
    assert "--format pcd" in run.err
    assert not (tmp_path / "out.bag").exists()
    unpacked = cli("clean", source, "-o", tmp_path / "o", "--restore", "--format", "pcd", "--json")
    assert unpacked.json["restored"] > 0


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("clean", "default"),
        ("clean -m dror", "default"),
        ("clean --weights from-default.safetensors", "default"),
        ("clean --weights simulated", "simulated"),
        ("clean --weights simulated --restore-weights default", "default"),
        ("clean --set weights=simulated", "simulated"),
        ("clean -m raynet:weights=simulated", "simulated"),
        ("clean -m tuned.json", "simulated"),
        ("clean -m dror -m raynet:weights=simulated --vote majority", "simulated"),
        ("clean --weights from-simulated.safetensors", "simulated"),
        ("view -m none -m raynet", "default"),
        ("view -m none -m raynet:weights=simulated", "simulated"),
    ],
)
def test_the_restorer_brings_no_terms_that_the_method_avoids(
    tmp_path, cli, fall, monkeypatch, arguments, expected
):
    monkeypatch.chdir(tmp_path)
    desnow.write("a.pcd", fall.cloud)
    for name in ("default", "simulated"):
        parent = desnow.load_method(weights=name)
        tuned = replace(parent.stored, card=card_for(None, parent.stored, ()))
        write_weights(tmp_path / f"from-{name}.safetensors", tuned)
    write_parameters(tmp_path / "tuned.json", parent, {})
    used, restore_points = [], Restorer.restore_points
    monkeypatch.setattr(
        Restorer,
        "restore_points",
        lambda self, *scan: used.append(self.file[0].stem) or restore_points(self, *scan),
    )
    command, *rest = arguments.split()
    output = "b.pcd" if command == "clean" else "b.html"
    assert cli(command, "a.pcd", "-o", output, "--restore", *rest).status == 0
    assert set(used) == {f"restorer-{expected}"}
