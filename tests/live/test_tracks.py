from threading import Event

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import desnow
from benchmarks._ros import wait_until
from desnow.geometry.boxes import Box
from desnow.io.ros.decoding import typestore
from desnow.live.node import run_node
from desnow.live.track_messages import DETECTIONS, MARKERS, TrackMessages
from desnow.live.tracking import TrackSettings
from desnow.objects.tracking.tracker import TrackedObject
from tests.batch.bags import padded_rows
from tests.live.graph import Graph, node_settings, running_node

TRACKING = TrackSettings("default", 0.5, "{topic}/markers", "{topic}/detections")


def test_detections_are_the_trackers_objects_and_a_blind_scan_gives_none(street):
    xyz = street.cloud.xyz
    expected = desnow.Tracker()(desnow.clean(xyz))
    with running_node(tracking=TRACKING) as graph:
        graph.heard.add("/points/detections")
        graph.clean(graph.ros.cloud(padded_rows(xyz[:0])), stamp=1)
        graph.clean(graph.ros.cloud(padded_rows(xyz)), stamp=2.5)
        assert graph.status("tracks", "tracking", tracked="1").level == 0
    (data,) = graph.sent["/points/detections"]
    array = typestore("cdr").deserialize_cdr(data, DETECTIONS)
    assert (array.header.frame_id, array.header.stamp.nanosec) == ("lidar", 500_000_000)
    assert [(e.id, e.results[0].hypothesis.class_id) for e in array.detections] == [
        (str(each.track), each.label) for each in expected
    ]
    assert not graph.sent["/points/markers"]


def test_clean_clouds_do_not_wait_for_a_tracker_that_is_stuck_or_fails(street, monkeypatch):
    entered, released = Event(), Event()

    def stuck(*_):
        entered.set()
        released.wait()
        raise desnow.DesnowError("no luck")

    with running_node("dsor", tracking=TRACKING) as graph:
        monkeypatch.setattr(desnow.Tracker, "__call__", stuck)
        graph.heard.add("/points/detections")
        try:
            for stamp in range(1, 5):
                graph.clean(graph.ros.cloud(padded_rows(street.cloud.xyz[::9])), stamp=stamp)
                wait_until(entered.is_set)
            graph.status("tracks", skipped="2")
        finally:
            released.set()
        assert graph.status("tracks", "no luck").level == 1
    assert not graph.sent["/points/detections"]


def test_without_either_package_the_node_does_not_start():
    graph = Graph()
    graph.knows = lambda kind: not kind.startswith("vis")
    with pytest.raises(desnow.DesnowError, match="visualization_msgs or vision_msgs"):
        run_node(graph, node_settings("dsor", tracking=TRACKING), lambda: True)


@pytest.mark.parametrize("up", [(0, 0, 1), (0.6, 0, 0.8), (0, 0, -1), (-1, 0, 0)])
@pytest.mark.parametrize("front", [None, 0.4 - np.pi])
def test_a_marker_has_the_boxs_corners_and_faces_the_front(up, front):
    box, rows = Box((5.0, 1.0, 2.0), (4.0, 2.0, 1.0), 0.4, up), np.arange(3)
    car = TrackedObject("car", 1.0, {"car": 1.0}, box, rows, 7, 1, None, front)
    data = TrackMessages("ros1", ["car"]).markers([car], "lidar", 0)
    _, cube, label = typestore("ros1").deserialize_ros1(data, MARKERS).markers
    turn = Rotation.from_quat([getattr(cube.pose.orientation, axis) for axis in "xyzw"])
    corner = turn.apply(np.array(box.size) / 2) + box.centre
    np.testing.assert_allclose(corner, box.corners()[4 if front else 6], atol=1e-9)
    assert (cube.ns, cube.id, cube.scale.x, label.text) == ("vehicle", 7, 4, "car 7 ?")
