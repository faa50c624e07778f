import json
from collections import defaultdict

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import desnow
from benchmarks import scenes
from desnow import DesnowError
from desnow.datasets.boxes import find_boxed
from desnow.evaluation.detection import Tally
from desnow.geometry.clusters import cluster
from desnow.geometry.ground import heights_above_ground
from desnow.methods.base import KeepAll
from desnow.objects.classifier import kind_of
from desnow.objects.context import Extent, in_context
from desnow.simulation.figures import Figure, put
from desnow.simulation.solids import solid
from desnow.simulation.street import Thing, scan_street
from desnow.simulation.town import people, vehicles
from desnow.training.augmentation import rotation
from tests.batch.bags import Ros, padded_rows
from tests.objects.towns import scan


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
    assert adjusted_rand_score(DBSCAN(0.5, min_samples=1).fit_predict(xyz), cluster(xyz)) == 1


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
    walkers = [each for each in found if each.label == "pedestrian"]
    assert np.mean([np.median(things[each.rows[0] - 1]) == Thing.PERSON for each in walkers]) > 0.7


@pytest.mark.parametrize("count", [0, 1, 30])
def test_a_scan_of_next_to_nothing_has_no_objects(count):
    assert desnow.find_objects(np.random.default_rng(0).normal(0, 20, (count, 3))) == []


def test_a_few_deep_reflections_do_not_drag_down_a_sparse_scans_ground(street):
    xyz = street.cloud.xyz.astype(np.float64)
    xyz = xyz[np.hypot(*xyz.T[:2]) < 20]
    mirrored = np.array([(-15.6, 28.1, -17.3), (-15.2, 28.3, -17.3)])
    heights = heights_above_ground(np.vstack([xyz, mirrored]))[: len(xyz)]
    np.testing.assert_array_equal(heights, heights_above_ground(xyz))


def named_rightly(random):
    """For each thing of a street corner, in which clustering joins people to their neighbours."""
    figures = [
        (Figure.of([solid((0, 0, -0.5), (99, 99, 1))], (99, 99, 0)), (0, 0)),
        (Figure.of([solid((0, 0, 2), (0.3, 30, 4))], (0.3, 30, 4)), (10.65, 0)),
        (vehicles.car(random), (0, 7)),
        (people.cycle(random, ridden=True), (0, -7)),
        *((people.person(random), place) for place in ((10, 0), (10, 0.75), (0.5, 5.6))),
    ]
    things = [put(figure, (*place, 0), 0, random) for figure, place in figures]
    xyz, owners = scan(things, random)[:2]
    found = [each for each in desnow.find_objects(xyz) if kind_of(each.label)]
    named = {int(np.median(owners[each.rows])): kind_of(each.label) for each in found}
    assert all(sum(each.probabilities.values()) == pytest.approx(1) for each in found)
    return [named.get(index) == each.kind for index, each in enumerate(things)]


def test_people_are_parted_from_each_other_from_a_wall_and_from_a_car():
    corners = [named_rightly(np.random.default_rng(seed)) for seed in range(20)]
    assert np.mean(corners, axis=0).min() >= 0.85


def test_a_cleaners_result_gives_the_same_objects_in_a_merged_cloud(pair):
    def summary(objects):
        return [(each.label, each.rows.tolist()) for each in objects]

    cloud = desnow.PointCloud.from_fields({name: pair[name] for name in pair.fields})
    alone = summary(desnow.find_objects(cloud))
    assert {"pedestrian", "vehicle"} <= {kind_of(label) for label, _ in alone}
    assert summary(desnow.find_objects(desnow.Cleaner()(cloud))) == alone
    assert summary(desnow.find_objects(desnow.clean(cloud, KeepAll()))) == summary(
        desnow.find_objects(cloud, None)
    )
    with pytest.raises(DesnowError, match="to the Cleaner"):
        desnow.find_objects(desnow.clean(cloud), "dsor")


def test_a_scan_in_a_vehicles_frame_gives_the_same_road_users(street):
    def road_users(xyz):
        return {
            int(row)
            for each in desnow.find_objects(xyz)
            if kind_of(each.label)
            for row in each.rows
        }

    own, moved = (road_users(street.cloud.xyz + np.float32(shift)) for shift in (0, (1.4, 0, 1.9)))
    assert len(own & moved) > 0.85 * len(own | moved) > 0


def test_real_road_users_are_found_in_snow_too(data):
    """These scans were trained on, so this shows only that nothing has broken."""
    tallies = scenes.score(find_boxed(data / "objects/train/nuscenes")[4:16:4], defaultdict(Tally))
    for weather, floor in (("Clear", 0.8), ("In snow, de-snowed", 0.65)):
        for kind in ("pedestrian", "vehicle"):
            found, boxes, right, objects = tallies[weather].counts(kind).values()
            assert min(found / boxes, right / objects) >= floor, (weather, kind)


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
    assert [result["classes"][number] for number in ("5", "15", "16")] == [
        "pedestrian",
        "unknown",
        "cycle",
    ]


def test_the_command_takes_a_folder_and_goes_on_past_a_bad_scan(tmp_path, cli, fall):
    for name in ("in/1.pcd", "in/more/2.npy"):
        desnow.write(tmp_path / name, fall.cloud)
    (tmp_path / "in/0.pcd").write_text("no scan")
    out = tmp_path / "out"
    run = cli("classify", "--scene", tmp_path / "in", "-o", out, "--labels", out, "--json")
    assert (run.status, "0.pcd" in run.err) == (1, True)
    lines = [json.loads(line) for line in run.out.splitlines()]
    assert lines == [json.loads((out / name).read_text()) for name in ("1.json", "more/2.json")]
    assert desnow.read_labels(out / "more/2.label", len(fall.cloud)).any()
    desnow.write(tmp_path / "in/1.npy", fall.cloud)
    assert "1.json" in cli("classify", "--scene", tmp_path / "in", "-o", out, "--overwrite").err


def test_the_command_takes_a_recording(tmp_path, cli, fall):
    ros, bag = Ros("ros1"), tmp_path / "a.bag"
    ros.write(bag, [("/points", time, ros.cloud(padded_rows(fall.cloud.xyz))) for time in (1, 2)])
    run = cli("classify", "--scene", bag, "-o", tmp_path / "out")
    assert (run.status, len(run.out.splitlines())) == (0, 3), run.err
    first = json.loads((tmp_path / "out/000000.json").read_text())["objects"]
    assert [each["rows"] for each in first] == [
        each.rows.tolist() for each in desnow.find_objects(fall.cloud.xyz)
    ]


def test_clusters_are_the_voxels_that_are_connected():
    voxels = np.random.default_rng(0).integers((-60, -60, -3), (60, 60, 9), (4000, 3))
    expected = DBSCAN(0.4 / 0.15, min_samples=1).fit_predict(voxels)
    assert 50 < len(set(expected)) < 2000
    assert adjusted_rand_score(expected, cluster(voxels * (0.15, 0.15, 0.35))) == 1
    assert len(set(cluster(np.array([(1e30, 0, 0), (-1e30, 0, 1e9), (0, 0, 0)])))) == 3
