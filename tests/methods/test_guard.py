"""Thinned clear clouds lose next to nothing, and raw ones in snow are cleaned as before."""

from dataclasses import replace

import numpy as np
import open3d
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import desnow
from benchmarks.thinning import THINNINGS, measured_rows
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.io.weights import write_weights
from desnow.methods.base import Verdict
from desnow.methods.guard import NOTED_SHARE, margin_of, steadied
from desnow.simulation.sensors import Sensor, random_sensor, spinning
from desnow.simulation.street import Thing, scan_street
from desnow.training import thinning

MOST_LOST = 0.003

pytestmark = pytest.mark.filterwarnings("ignore::desnow.DesnowWarning")


def lost(xyz, **parameters):
    scan = Scan(desnow.PointCloud.from_array(xyz), centred=True)
    return scan.to_rows(desnow.load_method(**parameters).detect_points(scan)).sum() / max(
        len(xyz), 1
    )


def geometry_of(cloud):
    return Scan(desnow.PointCloud.from_array(cloud.xyz))


@pytest.fixture(scope="module")
def streets():
    sensors = (random_sensor(np.random.default_rng(seed)) for seed in range(6))
    return [scan_street(seed, sensor).cloud.xyz for seed, sensor in enumerate(sensors)]


@pytest.mark.parametrize("name", THINNINGS)
def test_each_thinning_of_a_clear_street_is_spared(street, name):
    assert lost(thinning.in_turn(street.cloud.xyz, THINNINGS[name])[0]) <= MOST_LOST


@settings(max_examples=200)
@given(st.integers(0, 2**32), st.sampled_from(["default", "simulated"]))
def test_clear_streets_thinned_at_random_are_spared(streets, seed, weights):
    random = np.random.default_rng(seed)
    xyz = streets[random.integers(len(streets))]
    thinned, _ = thinning.in_turn(xyz, thinning.random_thinnings(random))
    assert lost(thinned, weights=weights) <= MOST_LOST


def test_real_clear_scans_thinned_at_random_are_spared(data):
    random = np.random.default_rng(0)
    for path in find_scans(data / "clear/train"):
        xyz = measured_rows(path)
        for steps in (thinning.random_thinnings(random) for _ in range(8)):
            assert lost(thinning.in_turn(xyz, steps)[0]) <= MOST_LOST, (path, steps)


def test_the_voxel_grid_is_open3ds(street):
    xyz = street.cloud.xyz.astype(np.float64) + 1e-3  # Off the faces of the voxels.
    theirs, *_ = open3d.geometry.PointCloud(
        open3d.utility.Vector3dVector(xyz)
    ).voxel_down_sample_and_trace(0.5, [-500] * 3, [500] * 3)
    ours, expected = thinning.voxel_grid(xyz, 0.5)[0], np.asarray(theirs.points)
    np.testing.assert_allclose(np.sort(ours, axis=0), np.sort(expected, axis=0), atol=1e-9)


def test_a_spared_cloud_gets_a_warning_and_scores_that_agree(street):
    xyz = thinning.voxel_grid(street.cloud.xyz, 0.5)[0]
    with pytest.warns(desnow.DesnowWarning, match="too thin.*before thinning"):
        assert not desnow.detect(xyz).any()
    assert not desnow.score(xyz).any()


@pytest.mark.parametrize("size", [0.1, 0.2, 0.5, 1])
def test_a_model_that_takes_every_lone_point_is_overruled(street, tmp_path, size):
    stored = desnow.load_method().stored
    arrays = {name: values.copy() for name, values in stored.arrays.items()}
    arrays["shape.2.bias"] += 100
    arrays["rays.3.bias"] += 100
    write_weights(tmp_path / "wrong.safetensors", replace(stored, arrays=arrays))
    wrong = desnow.load_method(weights=tmp_path / "wrong.safetensors")
    xyz = thinning.voxel_grid(street.cloud.xyz, size)[0]
    assert (wrong.model.probabilities(Scan(desnow.PointCloud.from_array(xyz))) > 0.5).mean() > 0.1
    assert not wrong.detect(xyz).any()


@pytest.mark.parametrize("rate", [1, 4, 8])
@pytest.mark.parametrize(("beams", "step"), [(8, 0.4), (16, 0.2), (16, 0.4), (32, 0.6)])
def test_sparse_sensors_in_heavy_snow_keep_the_models_verdict(beams, step, rate):
    clear = scan_street(beams, Sensor(spinning(np.linspace(-15, 15, beams), step)))
    scan, method = geometry_of(desnow.simulate_snow(clear.cloud, rate).cloud), desnow.load_method()
    scores = method.score_points(scan)
    assert (scores > 0.5).mean() > 0.05
    np.testing.assert_array_equal(scores, method.model.probabilities(scan))


def test_a_few_lone_leaves_stay_in_silence_but_a_few_flakes_go(street, fall):
    scan = Scan(desnow.PointCloud.from_array(street.cloud.xyz))
    leaves = np.flatnonzero(scan.to_points(street.things == Thing.FOLIAGE))
    removed = np.isin(np.arange(len(scan)), leaves[:: len(leaves) // 20])
    assert margin_of(scan, desnow.load_method().model.guard, removed, removed) <= 0
    assert not scan.notes
    shares = []
    for first in range(0, 70, 7):  # Some thirty flakes are too few to measure a share by.
        light = ~fall.snow | (fall.snow.cumsum() % 70 == first)
        found = desnow.detect(fall.cloud[light])
        assert 0 < found.mean() < NOTED_SHARE
        shares.append(found[fall.snow[light]].mean())
    assert np.mean(shares) > 0.7


@pytest.mark.parametrize(
    ("margin", "earlier", "passes"),
    [(0.5, [0.3, 4, np.inf], True), (0.5, [0.3, 4, -0.1], False), (3, [-5], True), (0.5, [], True)],
)
def test_once_it_has_stepped_in_only_a_plain_case_passes(fall, margin, earlier, passes):
    scan = geometry_of(fall.cloud)
    verdict = steadied(scan, Verdict(scan.to_points(fall.snow), None, margin), earlier)
    assert (verdict.snow.any(), not scan.notes) == (passes, passes)


def test_the_rules_come_from_the_weights(fall, tmp_path):
    stored = desnow.load_method().stored
    stern = {**stored.arrays, "guard": stored.arrays["guard"] - 1000 * np.eye(6)[-1]}
    write_weights(tmp_path / "stern.safetensors", replace(stored, arrays=stern))
    assert not desnow.detect(fall.cloud, weights=tmp_path / "stern.safetensors").any()


def test_real_snow_keeps_the_models_verdict(data):
    for path in find_scans(data / "snow-unlabelled") + find_scans(data / "wads/val"):
        scan, method = geometry_of(desnow.read(path)), desnow.load_method()
        np.testing.assert_array_equal(method.score_points(scan), method.model.probabilities(scan))
        assert not scan.notes
