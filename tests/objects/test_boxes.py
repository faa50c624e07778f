import json
import math

import numpy as np
import pytest

import desnow
from desnow import DesnowError, FoundObject
from desnow.datasets.boxes import BoxedScan, find_boxed
from desnow.evaluation.detection import Tally
from desnow.geometry.boxes import Box

BOX = {"kind": "vehicle", "centre": [10, 2, -1], "size": [4, 2, 1.5], "heading": 0.5}
# The camera's x points right, its y down and its z ahead. It is 0.3 m before the LiDAR.
CALIBRATION = """P2: 700 0 600 0 0 700 180 0 0 0 1 0
R0_rect: 1 0 0 0 1 0 0 0 1
Tr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 -0.3
"""
LABELS = """Cyclist 0.00 0 -1.5 600 150 640 220 1.80 0.60 1.70 -2.00 1.70 9.70 -1.00
DontCare -1 -1 -10 503 169 590 190 -1 -1 -1 -1000 -1000 -1000 -10
"""


def kitti(root, labels=LABELS, calibration=CALIBRATION, encoding="utf-8", newline="\n"):
    desnow.write(root / "velodyne/000007.bin", np.ones((5, 4), np.float32))
    for folder, text in (("label_2", labels), ("calib", calibration)):
        (root / folder).mkdir(exist_ok=True)
        (root / folder / "000007.txt").write_text(text, encoding, newline=newline)
    return root


def with_json(root, content, name="a.bin"):
    desnow.write(root / name, np.ones((5, 5 if "pcd" in name else 4), np.float32))
    (root / "a.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return root


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_kittis_labels_come_into_the_lidars_frame(tmp_path, encoding, newline):
    (file,) = find_boxed(kitti(tmp_path, encoding=encoding, newline=newline))
    (box,) = file.boxes
    assert (file.kinds, file.labelled_azimuth) == (["cycle"], 38)
    assert box.centre == pytest.approx((10, 2, -0.8))
    assert box.size == pytest.approx((1.7, 0.6, 1.8))
    assert box.heading == pytest.approx(1 - math.pi / 2)


def test_labels_in_the_lidars_own_axes_give_the_same_box(tmp_path):
    identity = CALIBRATION.replace("0 -1 0 0 0 0 -1 0 1 0 0 -0.3", "1 0 0 0 0 1 0 0 0 0 1 0")
    labels = LABELS.replace("-2.00 1.70 9.70", "10 2 -1.7")
    ((box,),) = (file.boxes for file in find_boxed(kitti(tmp_path, labels, identity)))
    assert (*box.centre, box.heading) == pytest.approx((10, 2, -0.8, 1 - math.pi / 2))


def test_an_unknown_class_is_other_and_further_columns_are_ignored(tmp_path):
    (control,) = find_boxed(kitti(tmp_path))
    labels = LABELS.replace("Cyclist", "Rider").replace("-1.00", "-1.00 0.9 3 True")
    with pytest.warns(desnow.DesnowWarning, match="count as other.*: Rider$"):
        (file,) = find_boxed(kitti(tmp_path, labels))
    assert (file.kinds, file.boxes) == (["other"], control.boxes)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(DesnowError, match="not UTF-8"):
        find_boxed(kitti(tmp_path, encoding="utf-16"))


def test_labels_behind_the_camera_show_that_all_around_is_labelled(tmp_path):
    (file,) = find_boxed(kitti(tmp_path, LABELS.replace("9.70", "-9.70")))
    assert file.labelled_azimuth == 180


@pytest.mark.parametrize(
    ("labels", "calibration", "message"),
    [
        (LABELS.replace(" -1.00", ""), CALIBRATION, "line 1: needs 14 numbers, and has 13"),
        (LABELS.replace("1.80", "1,80"), CALIBRATION, "decimal point"),
        (LABELS.replace("1.80", "nan"), CALIBRATION, "finite"),
        (LABELS, "P2: 1 2 3", "calib.*R0_rect: needs 9 numbers"),
        (LABELS, CALIBRATION.replace("-1", "0"), "rotation"),
    ],
)
def test_faults_in_kittis_files_are_named(tmp_path, labels, calibration, message):
    with pytest.raises(DesnowError, match=message):
        find_boxed(kitti(tmp_path, labels, calibration))


def test_json_is_found_beside_a_nuscenes_scan_and_may_spell_center(tmp_path):
    spelt = {key.replace("centre", "center"): value for key, value in BOX.items()}
    (file,) = find_boxed(with_json(tmp_path, {"boxes": [spelt]}, "a.pcd.bin"))
    assert (file.boxes, file.labelled_azimuth) == ([Box((10, 2, -1), (4, 2, 1.5), 0.5)], 180)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "a.json: is not JSON"),
        ([BOX], 'a list named "boxes"'),
        ({"version": 2, "boxes": []}, "upgrade"),
        ({"boxes": [], "labelled_azimuth": 0}, "labelled_azimuth"),
        ({"boxes": [BOX, BOX | {"kind": "car"}]}, "box 2: unknown kind 'car'"),
        ({"boxes": [BOX | {"size": [4, 2]}]}, "three numbers"),
        ({"boxes": [BOX | {"size": [4, 2, -1]}]}, "over 0"),
        ({"boxes": [BOX | {"centre": [1, "2", math.nan]}]}, "finite"),
        ({"boxes": [BOX | {"heading": 90}]}, "radians"),
    ],
)
def test_faults_in_the_json_are_named(tmp_path, content, message):
    with pytest.raises(DesnowError, match=message):
        find_boxed(with_json(tmp_path, content))


def test_scans_without_boxes_are_an_error(tmp_path):
    desnow.write(tmp_path / "a.bin", np.ones((5, 4), np.float32))
    with pytest.raises(DesnowError, match="no scan has boxes"):
        find_boxed(tmp_path)


def test_a_boxs_rows_agree_with_open3d():
    open3d = pytest.importorskip("open3d")
    xyz = np.random.default_rng(0).uniform((5, -3, -3), (15, 7, 1), (5000, 3))
    box = Box((10, 2, -1), (4, 2, 1.5), 0.5)
    turn = open3d.geometry.get_rotation_matrix_from_xyz((0, 0, 0.5))
    theirs = open3d.geometry.OrientedBoundingBox((10, 2, -0.85), turn, (4.3, 2.3, 1.5))
    inside = theirs.get_point_indices_within_bounding_box(open3d.utility.Vector3dVector(xyz))
    (rows,) = BoxedScan("", desnow.PointCloud.from_array(xyz), ["vehicle"], [box]).rows_in_boxes()
    assert rows.tolist() == sorted(inside)


def test_found_and_right_by_hand():
    places = [(5, 0), (15, 0), (25, 0), (35, 0), (45, 0), (-5, 0), (15, 5)]
    xyz = np.repeat([(x, y, 0.0) for x, y in places], 30, axis=0)
    boxes = [Box((x, y, 0), (1, 1, 2), 0) for x, y in places]
    scan = BoxedScan("", desnow.PointCloud.from_array(xyz), ["pedestrian"] * 6, boxes[:6], 90)

    def called(label, place, start, stop):
        return FoundObject(label, 0.8, {label: 0.8}, boxes[place], np.arange(start, stop))

    tally = Tally()
    tally.add(
        scan,
        [
            called("pedestrian", 0, 0, 15),  # An IoU of just 0.5.
            called("pedestrian", 1, 30, 44),  # Right, but too little of its box.
            called("cycle", 2, 60, 90),
            called("pedestrian", 4, 120, 150),  # Too far.
            called("pedestrian", 5, 150, 180),  # Outside the labelled azimuths.
            called("pedestrian", 6, 180, 210),
        ],
    )
    assert tally.counts("pedestrian") == {"found": 1, "boxes": 4, "right": 2, "objects": 3}
    assert tally.counts("pedestrian", 1) == {"found": 0, "boxes": 1, "right": 1, "objects": 2}
    assert tally.counts("cycle") == {"found": 0, "boxes": 0, "right": 0, "objects": 1}
    assert tally.calibration("pedestrian")["calibration_error"] == pytest.approx(80 - 200 / 3)
