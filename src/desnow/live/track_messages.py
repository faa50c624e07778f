"""Tracked objects as ROS messages: markers for RViz, and detections for a planner."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import get_types_from_msg

from desnow.geometry.boxes import Box
from desnow.geometry.levelling import Z_UP, level_axes
from desnow.io.ros.decoding import header_of, serialise, typestore
from desnow.objects.classes import kind_of
from desnow.objects.tracking.tracker import TrackedObject

MARKERS = "visualization_msgs/msg/MarkerArray"
DETECTIONS = "vision_msgs/msg/Detection3DArray"

_ARROW, _CUBE, _TEXT = 0, 1, 9  # Types of marker.
_DELETE_ALL = 3  # An action.
_LIFETIME = 1  # Seconds. Markers must not outlast a node that has stopped.
_THINNEST = 0.05  # Metres. RViz refuses a size of zero.
_COLOURS = {
    "pedestrian": (0.9, 0.3, 0.1),
    "vehicle": (0.2, 0.5, 1.0),
    "cycle": (1.0, 0.8, 0.1),
    None: (0.6, 0.6, 0.6),
}
_LEAST_SCORE = 0.05  # Of a class that is listed beside the label.

# Those of Noetic, and of Humble and later. rosbags lacks the package.
_RESULTS = "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox3D bbox"
_POSE = "geometry_msgs/PoseWithCovariance pose"
_EITHER = {
    "Detection3DArray": "std_msgs/Header header; Detection3D[] detections",
    "BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
}
_VISION = {
    "ros1": {
        "Detection3D": f"{_RESULTS}; sensor_msgs/PointCloud2 source_cloud",
        "ObjectHypothesisWithPose": f"int64 id; float64 score; {_POSE}",
    },
    "cdr": {
        "Detection3D": f"{_RESULTS}; string id",
        "ObjectHypothesis": "string class_id; float64 score",
        "ObjectHypothesisWithPose": f"ObjectHypothesis hypothesis; {_POSE}",
    },
}


@cache
def _types(encoding: str) -> dict[str, Any]:
    """By their names without the package."""
    store = typestore(encoding)
    for name, text in (_EITHER | _VISION[encoding]).items():
        store.register(get_types_from_msg(text.replace("; ", "\n"), f"vision_msgs/msg/{name}"))
    packages = ("builtin", "std_msgs/msg/ColorRGBA", "geometry_", "sensor_", "vis")
    return {n.rpartition("/")[2]: t for n, t in store.types.items() if n.startswith(packages)}


class TrackMessages:
    """`classes` are the labels. ROS 1 has no place for a name, so it gets their numbers, from 1."""

    def __init__(self, encoding: str, classes: Sequence[str]) -> None:
        self._encoding, self._classes, self._types = encoding, classes, _types(encoding)
        self._is_ros1, make = encoding == "ros1", self._make
        self._nothing, header = np.zeros(0, np.uint8), header_of("", 0, encoding)
        self._blank_marker = {
            "action": 0,
            "pose": self._pose((0, 0, 0)),
            "lifetime": make("Duration", _LIFETIME, 0),
            "frame_locked": False,
            "points": [],
            "colors": [],
            "text": "",
            "mesh_resource": "",
            "mesh_use_embedded_materials": False,
        }
        if not self._is_ros1:
            self._blank_marker |= {
                "texture_resource": "",
                "texture": make("CompressedImage", header, "", self._nothing),
                "uv_coordinates": [],
                "mesh_file": make("MeshFile", "", self._nothing),
            }

    def markers(self, objects: Sequence[TrackedObject], frame: str, stamp: int) -> memoryview:
        """A box for each, a label for each road user, and an arrow of one second's travel."""
        make, usual = (
            self._make,
            self._blank_marker | {"header": header_of(frame, stamp, self._encoding)},
        )

        def marker(space: str, number: int, shape: int, size: Any, colour: Any, **own: Any) -> Any:
            own |= {"scale": make("Vector3", *size), "color": make("ColorRGBA", *colour)}
            return self._types["Marker"](ns=space, id=number, type=shape, **usual | own)

        markers = [marker("", 0, _CUBE, (1, 1, 1), (0, 0, 0, 0), action=_DELETE_ALL)]
        for each in objects:
            box, kind, number = each.box, kind_of(each.label), each.track
            colour, size = _COLOURS[kind], [max(side, _THINNEST) for side in box.size]
            space, pose = kind or "other", self._pose_of(each)
            markers.append(marker(space, number, _CUBE, size, (*colour, 0.4), pose=pose))
            if kind:
                above = self._pose(np.multiply(box.up, size[2] / 2 + 0.4) + box.centre)
                text = f"{each.label} {number}" + " ?" * (each.velocity is None)
                fields = {"pose": above, "text": text}
                markers.append(marker("labels", number, _TEXT, (0, 0, 0.6), (*colour, 1), **fields))
            if each.velocity and any(each.velocity):
                ends = make("Point", *box.centre), make("Point", *np.add(box.centre, each.velocity))
                shaft = (0.15, 0.3, 0)
                markers.append(
                    marker("velocities", number, _ARROW, shaft, (*colour, 1), points=ends)
                )
        return serialise(make("MarkerArray", markers), self._encoding)

    def detections(self, objects: Sequence[TrackedObject], frame: str, stamp: int) -> memoryview:
        """Each one's label is its first result."""
        make, header, detections = self._make, header_of(frame, stamp, self._encoding), []
        no_points = make("PointCloud2", header, 0, 0, [], False, 0, 0, self._nothing, True)
        covariance = np.zeros(36)
        for each in objects:
            pose = self._pose_of(each)
            box = make("BoundingBox3D", pose, make("Vector3", *each.box.size))
            likely = {n: p for n, p in each.probabilities.items() if p >= _LEAST_SCORE}
            posed = make("PoseWithCovariance", pose, covariance)
            scores = ({each.label: each.confidence} | likely).items()
            results = [self._result(name, score, posed) for name, score in scores]
            if self._is_ros1:  # It has no field for a track.
                fields = header_of(frame, stamp, "ros1", each.track), results, box, no_points
            else:
                fields = header, results, box, str(each.track)
            detections.append(make("Detection3D", *fields))
        return serialise(make("Detection3DArray", header, detections), self._encoding)

    def _make(self, name: str, *fields: Any) -> Any:
        return self._types[name](*fields)

    def _result(self, name: str, score: float, pose: Any) -> Any:
        if self._is_ros1:
            return self._make(
                "ObjectHypothesisWithPose", self._classes.index(name) + 1, score, pose
            )
        hypothesis = self._make("ObjectHypothesis", name, score)
        return self._make("ObjectHypothesisWithPose", hypothesis, pose)

    def _pose(self, place: Any, turn: Sequence[float] = (0, 0, 0, 1)) -> Any:
        return self._make("Pose", self._make("Point", *place), self._make("Quaternion", *turn))

    def _pose_of(self, found: TrackedObject) -> Any:
        """Its x axis runs along the box, to the front where that is known."""
        heading = found.box.heading
        is_reversed = found.heading is not None and math.cos(found.heading - heading) < 0
        return self._pose(found.box.centre, _quaternion(found.box, heading + math.pi * is_reversed))


def _quaternion(box: Box, heading: float) -> Sequence[float]:
    """x, y, z and w."""
    if box.up == Z_UP:
        return 0, 0, math.sin(heading / 2), math.cos(heading / 2)
    cosine, sine = math.cos(heading), math.sin(heading)
    turn = level_axes(box.up).T @ [(cosine, -sine, 0), (sine, cosine, 0), (0, 0, 1)]
    # Four times the quaternion's outer product with itself. Its longest row is the surest.
    products, skew, trace = np.empty((4, 4)), turn - turn.T, np.trace(turn)
    products[:3, :3], products[3, 3] = turn + turn.T + (1 - trace) * np.eye(3), 1 + trace
    products[3, :3] = products[:3, 3] = skew[2, 1], skew[0, 2], skew[1, 0]
    row = products[products.diagonal().argmax()]
    return list(row / np.linalg.norm(row))
