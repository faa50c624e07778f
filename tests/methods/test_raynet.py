from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import desnow
from benchmarks import accuracy
from benchmarks.obstacles import losses_in_heavy_snow
from desnow.compute.perceptron import Perceptron
from desnow.datasets.metrics import Confusion
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.io.weights import read_weights, shipped_weights
from desnow.sensors.plausibility import centring_fault
from desnow.simulation.street import Thing
from desnow.training.augmentation import rotation
from tests.clouds import as_map, awkward_rows

WEIGHTS = ["default", "simulated"]
RELEASED = Path(__file__).parents[1] / "released" / "second" / "raynet.safetensors"


@pytest.mark.parametrize("weights", WEIGHTS)
def test_it_cleans_snow_and_spares_a_clear_scan(street, fall, weights):
    assert Confusion.of(desnow.detect(fall.cloud, weights=weights), fall.snow).f1 > 98
    assert desnow.detect(street.cloud, weights=weights).mean() < 0.001


def moved_and_not(fall, **options):
    moved = fall.cloud.xyz @ rotation(123, 40).T + (5e5, 5e6, 300)
    return (
        desnow.detect(moved, origin=(5e5, 5e6, 300), **options),
        desnow.detect(fall.cloud.xyz, **options),
    )


def test_heading_tilt_and_place_play_no_part_in_exact_searches(fall):
    moved, unmoved = moved_and_not(fall, weights=RELEASED)
    assert unmoved.sum() > 0.8 * fall.snow.sum()
    assert (moved != unmoved).sum() <= 0.002 * fall.snow.sum()  # Equally near rays may swap places.


def test_heading_tilt_and_place_change_only_borderline_verdicts(fall):
    """The screen's cells turn with the frame."""
    moved, unmoved = moved_and_not(fall)
    assert (moved != unmoved).sum() <= 0.015 * fall.snow.sum()
    assert Confusion.of(moved, fall.snow).f1 == pytest.approx(
        Confusion.of(unmoved, fall.snow).f1, abs=0.3
    )


def test_the_threshold_cuts_the_probabilities(fall):
    scores = desnow.score(fall.cloud)
    for threshold in (0.1, 0.5, 0.999):
        np.testing.assert_array_equal(
            desnow.detect(fall.cloud, threshold=threshold), scores > threshold
        )
    assert (scores > 0.1).sum() > (scores > 0.999).sum() > 0


@given(awkward_rows())
def test_any_shape_gets_probabilities(rows):
    scores = desnow.load_method().score_points(
        Scan(desnow.PointCloud.from_array(rows), centred=True)
    )
    assert ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda xyz: np.add(xyz, (5e5, 5e6, 200)),
        lambda xyz: np.add(xyz, (0, 70, 0)),
    ],
)
def test_what_is_no_scan_around_its_origin_is_refused(street, change):
    with pytest.raises(desnow.DesnowError, match=r"origin=.*before they are joined"):
        desnow.detect(change(as_map(street.cloud.xyz)))


def test_no_real_scan_or_quarter_of_one_is_refused(data):
    for path in (
        path
        for folder in ("clear", "snow-unlabelled", "snowykitti", "wads/test")
        for path in find_scans(data / folder)
    ):
        cloud = desnow.read(path)
        quarter = (cloud["x"] > 0) + 2 * (cloud["y"] > 0)
        for part in (cloud, *(cloud[quarter == each] for each in range(4))):
            assert centring_fault(Scan(part)) is None, path


@pytest.mark.parametrize("points", [0, 1, 16, 37])
def test_the_perceptron_kernel_matches_numpy(points):
    random = np.random.default_rng(0)
    layers = [
        (random.normal(size=shape).astype("f4"), random.normal(size=shape[0]).astype("f4"))
        for shape in [(13, 5), (8, 13), (1, 8)]
    ]
    values = features = random.normal(size=(5, points)).astype("f4")
    for weights, biases in layers:
        logits = weights @ values + biases[:, None]
        values = logits.clip(0)
    np.testing.assert_allclose(
        Perceptron(layers).probabilities(features),
        1 / (1 + np.exp(-logits[0].astype(float))),
        atol=1e-5,
    )


def test_the_weights_are_small_and_have_cards():
    for path in shipped_weights("raynet").values():
        assert path.stat().st_size < 2e6
        assert {"data", "terms", "scores", "limits"} <= set(read_weights(path).card)
    simulated = read_weights(shipped_weights("raynet")["simulated"]).card
    assert (simulated["labelled_scans"], simulated["clear_scans"], "started_from" in simulated) == (
        0,
        0,
        False,
    )


@pytest.mark.parametrize("weights", WEIGHTS)
def test_thin_and_distant_obstacles_survive_heavy_snow(weights):
    lost = losses_in_heavy_snow(desnow.load_method(weights=weights))
    assert lost["distant people"].share == 0
    assert lost[Thing.PERSON.name].worst < 0.05
    assert all(lost[thin.name].share < 0.02 for thin in (Thing.POLE, Thing.WIRE, Thing.BRANCHES))
    assert max(each.worst for each in lost.values()) < 0.5


def test_the_floors_on_validation_and_training_scans(data):
    method = desnow.load_method()
    assert accuracy.f1(method, accuracy.distinct_scans("wads/val")) >= 95.5
    assert max(accuracy.clear_shares(method, "sequences/train")) <= 0.05


def test_the_simulated_weights_on_real_snow(data):
    method = desnow.load_method(weights="simulated")
    assert accuracy.f1(method, accuracy.distinct_scans("wads/val")) >= 92
