import json

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import desnow
from benchmarks import scenes
from desnow.geometry.clusters import cluster
from desnow.geometry.ground import heights_above_ground
from desnow.objects.context import Extent, in_context
from desnow.simulation.street import Thing, scan_street
from desnow.training.augmentation import rotation


@pytest.mark.parametrize("tilt", [0, 6])
def test_the_ground_is_found_on_a_slope_and_over_reflections(tilt):
    street = scan_street(2)
    xyz = street.cloud.xyz.astype(np.float64)
    true_heights = xyz[:, 2] - np.percentile(xyz[:, 2], 2)
    mirrored = np.random.default_rng(0).uniform((-9, -3, -6), (9, 3, -3), (12, 3))
    heights = heights_above_ground(np.vstack([xyz, mirrored]) @ rotation(0, tilt).T)[: len(xyz)]
    near = np.hypot(*xyz.T[:2]) < 30
    assert np.mean(heights[near & (true_heights < 0.05)] < 0.2) > 0.99
    assert np.mean(heights[near & (true_heights > 0.6)] > 0.2) > 0.97


def test_clusters_agree_with_dbscan_where_things_stand_apart():
    random = np.random.default_rng(0)
    places = [(x, y, 0) for x in range(-12, 12, 3) for y in range(-12, 12, 3)]
    xyz = np.vstack([place + random.uniform(0, (1.5, 1, 1.5), (400, 3)) for place in places])
    assert adjusted_rand_score(DBSCAN(0.5, min_samples=1).fit_predict(xyz), cluster(xyz, 2)) == 1


def test_a_car_cannot_float():
    chances = {"car": 0.9, "tree": 0.1, "unknown": 0.0}
    assert in_context(chances, Extent(0.3, 1.5, 4, 1.7)) == pytest.approx(chances)
    assert in_context(chances, Extent(1.8, 3, 4, 1.7))["unknown"] == pytest.approx(0.9)


def test_rows_and_boxes_are_the_clouds_own_wherever_its_origin_is(fall, street):
    place = np.array([300.0, -20, 5])
    xyz = np.vstack([[[np.nan, 0, 0]], fall.cloud.xyz + place, fall.cloud.xyz + place])
    found = desnow.find_objects(xyz, origin=place)
    rows = np.concatenate([each.rows for each in found])
    assert len(rows) == len(set(rows)) > 0
    assert np.mean(np.tile(fall.snow, 2)[rows - 1]) < 0.01
    for each in found:
        first, repeated = np.split(each.rows, 2)
        assert (repeated - first == len(fall.cloud)).all()
        local = (xyz[each.rows] - each.box.centre) @ rotation(np.degrees(each.box.heading), 0)
        np.testing.assert_allclose(2 * abs(local).max(axis=0), each.box.size, atol=1e-6)
    things = street.things[fall.source_rows]
    people = [each for each in found if each.label == "pedestrian"]
    assert np.mean([np.median(things[each.rows[0] - 1]) == Thing.PERSON for each in people]) > 0.7


@pytest.mark.parametrize("count", [0, 1, 30])
def test_a_scan_of_next_to_nothing_has_no_objects(count):
    assert desnow.find_objects(np.random.default_rng(0).normal(0, 20, (count, 3))) == []


def test_real_cars_of_another_sensor_are_found_and_de_snowing_helps(data):
    totals = scenes.measure(scenes.KITTI, ["clear/train/kitti_e.bin"])
    clear = totals["clear"]
    assert clear["found cars"] >= 0.8 * clear["cars"] > 0
    assert clear["true vehicles"] >= 0.7 * clear["called vehicles"]
    assert totals["de-snowed"]["snow objects"] < totals["in snow"]["snow objects"]
    totals = scenes.measure(scenes.PANDASET)
    assert totals["de-snowed"]["right car points"] > 1.2 * totals["in snow"]["right car points"]


def test_the_command_writes_json_and_labels_that_agree(tmp_path, cli, fall):
    scan, listing, labels = (tmp_path / name for name in ("a.pcd", "a.json", "a.label"))
    desnow.write(scan, fall.cloud)
    run = cli("classify", "--scene", scan, "-o", listing, "--labels", labels)
    assert "pedestrian" in run.out
    result, written = json.loads(listing.read_text()), desnow.read_labels(labels, len(fall.cloud))
    assert result == cli("classify", "--scene", scan, "--json").json
    for number, each in enumerate(result["objects"], start=1):
        assert np.flatnonzero(written >> 16 == number).tolist() == each["rows"]
        assert result["classes"][str(written[each["rows"][0]] & 0xFFFF)] == each["label"]
    assert "already exists" in cli("classify", "--scene", scan, "-m", "none", "-o", listing).err
    assert "is the input" in cli("classify", "--scene", scan, "-o", scan, "--overwrite").err
