"""Mining scans for a detector's false alarms."""

import json

import numpy as np
import pytest
from scipy.spatial import KDTree

import desnow
from desnow.datasets.boxes import find_boxed
from desnow.datasets.reading import AS_STORED
from desnow.objects.detector.training import mining
from desnow.objects.detector.training.scenes import NONE, UNBOXED, UNLABELLED, Scene
from desnow.objects.finders import load_finder
from desnow.simulation.street import Thing
from tests.objects.towns import write_boxed


@pytest.fixture(scope="module")
def detector():
    return load_finder("default").detector


def rows_of(scene, cloud):
    return KDTree(cloud.xyz).query(scene.xyz)[1]


def mined(scene, detector):
    """Which points are in false alarms."""
    scene = mining.with_false_alarms(scene, detector)
    return (scene.kinds[scene.owners] == NONE) & (scene.owners >= len(UNBOXED))


@pytest.mark.parametrize(("azimuth", "share"), [(180, 1), (60, 0)])
def test_what_is_found_without_a_box_is_a_false_alarm_where_all_is_labelled(
    tmp_path, detector, azimuth, share
):
    write_boxed(tmp_path / "a.pcd")
    whole = Scene.of(find_boxed(tmp_path)[0].read())
    boxes = json.loads((tmp_path / "a.json").read_text())["boxes"]
    ahead = [each for each in boxes if each["centre"][0] > -5]
    (tmp_path / "a.json").write_text(json.dumps({"labelled_azimuth": azimuth, "boxes": ahead}))
    is_road_user = whole.kinds[whole.owners] < NONE
    is_behind = whole.centres[whole.owners, 0] <= -5
    alarms = mined(Scene.of(find_boxed(tmp_path)[0].read()), detector)
    assert not alarms[is_road_user & ~is_behind].any()
    assert alarms[is_road_user & is_behind].mean() == pytest.approx(share, abs=0.3)


def test_labels_say_what_is_no_road_user(tmp_path, detector, street, fall):
    things = street.things[fall.source_rows]
    car, pole, snow = 10, 80, 110
    labels = np.where(fall.snow, snow, np.where(things == Thing.VEHICLE, car, pole))
    desnow.write(tmp_path / "a.bin", fall.cloud)
    desnow.write_labels(tmp_path / "a.label", labels)
    scene = mining.without_boxes(tmp_path / "a.bin", AS_STORED, detector)
    rows = rows_of(scene, fall.cloud)
    assert sorted(rows) == np.flatnonzero(~fall.snow).tolist()
    assert (scene.kinds[scene.owners] == np.where(labels[rows] == car, UNLABELLED, NONE)).all()
    assert np.mean(things[rows][mined(scene, detector)] == Thing.PERSON) > 0.5


def test_without_labels_road_users_are_not_learnt_as_clutter(tmp_path, detector, street):
    desnow.write(tmp_path / "a.bin", street.cloud)
    scene = mining.without_boxes(tmp_path / "a.bin", AS_STORED, detector)
    is_none, things = scene.kinds[scene.owners] == NONE, street.things[rows_of(scene, street.cloud)]
    assert is_none[np.isin(things, (Thing.PERSON, Thing.VEHICLE))].mean() < 0.02
    assert is_none[np.isin(things, (Thing.BUILDING, Thing.FOLIAGE))].mean() > 0.7


def test_mining_needs_weights_to_start_from(tmp_path, cli, street):
    desnow.write(tmp_path / "a.bin", street.cloud)
    run = cli("train", "detector", "--unboxed", tmp_path, "-o", tmp_path / "a.safetensors")
    assert "give --from" in run.err
