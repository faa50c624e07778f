"""Ouster's OSF as a recording, through its own library where the user has installed that."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from desnow.cloud import PointCloud
from desnow.errors import DesnowError
from desnow.io.packets import ouster_metadata
from desnow.io.packets.ouster import clouds_of
from desnow.io.packets.ouster_metadata import Bits, Metadata, Profile
from desnow.io.ros.decoding import POINT_CLOUD2, encode_cloud
from desnow.io.ros.mcap_file import write_clouds
from desnow.io.ros.recording import Message, NewTopic, Topic, Transform, as_damaged

# A return's four images, stacked as a packet's pixels are.
_IMAGES = Profile(4, ((Bits(0, 32), Bits(32, 32), Bits(64, 32)),), Bits(96, 32))


class Osf:
    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, list[str]()
        with self._opened() as source:
            self._sensors = [ouster_metadata.parse(e.to_json_string()) for e in source.sensor_info]
            self._counts = list(source.frames_num)
            self._has_second = [False] * len(self._sensors)
            waiting = {number for number, count in enumerate(self._counts) if count}
            for number, frame in _frames(source):
                self._has_second[number] |= frame.has_field("RANGE2")
                if not (waiting := waiting - {number}):
                    break

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            from ouster.sdk.osf import OsfFrameSetSource
        except ImportError as error:
            raise DesnowError(
                "only Ouster's own library reads OSF. To install it without the old rosbags that "
                f'it asks for, run: {sys.executable} -m pip install --no-deps "ouster-sdk>=1.0" '
                "more-itertools"
            ) from error
        with (
            as_damaged(RuntimeError, ValueError, LookupError, MemoryError),
            closing(OsfFrameSetSource(str(self.path), error_handler=self._note)) as source,
        ):
            yield source

    def _note(self, _: object, fault: str) -> None:
        if not self.notes:
            self.notes.append(f"Ouster's library found it damaged, so scans may lack: {fault}")

    def _names(self, number: int) -> list[str]:
        own = f"/ouster_{number}" if len(self._sensors) > 1 else "/ouster"
        return [f"{own}/points", f"{own}/points2"][: 1 + self._has_second[number]]

    def topics(self) -> list[Topic]:
        return [
            Topic(name, POINT_CLOUD2, "cdr", count or 0)
            for number, count in enumerate(self._counts)
            for name in self._names(number)
        ]

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        with self._opened() as source:
            for number, frame in _frames(source):
                own = f"ouster_{number}" if len(self._sensors) > 1 else "os_sensor"
                for name, suffix in zip(self._names(number), ("", "2"), strict=False):
                    if name in topics:
                        stamp, (cloud,) = _cloud(self._sensors[number], frame, suffix)
                        yield Message(name, stamp, encode_cloud(cloud, own, stamp, "cdr"))

    def rewrite(
        self, target: Path, name: str, transform: Transform, added: Sequence[NewTopic]
    ) -> Counter[str]:
        """Into an MCAP file."""
        return write_clouds(target, transform(self.messages([t.name for t in self.topics()])))


def _frames(source: Any) -> Iterator[tuple[int, Any]]:
    """Each with its sensor's number."""
    serials = [each.sn for each in source.sensor_info]
    for frames in source:
        for frame in frames:
            if frame is not None:
                yield serials.index(frame.sensor_info.sn), frame


def _cloud(about: Metadata, frame: Any, suffix: str) -> tuple[int, list[PointCloud]]:
    if not frame.has_field("RANGE" + suffix):
        raise DesnowError("was saved without its ranges")
    signal = "SIGNAL" if frame.has_field("SIGNAL" + suffix) else "REFLECTIVITY"
    names = "RANGE" + suffix, signal + suffix, "REFLECTIVITY" + suffix, "NEAR_IR"
    images = np.zeros((about.columns, len(about.beams), len(names)), np.uint32)
    for place, name in enumerate(names):
        if frame.has_field(name):
            images[..., place] = frame.field(name).T
    pixels = np.where(frame.status & 1, images[0].size * np.arange(about.columns), -1)
    recorded = frame.packet_timestamp[frame.packet_timestamp > 0]
    words = np.frombuffer(images.data.toreadonly(), np.uint32)  # One kernel serves packets too.
    return clouds_of(about, _IMAGES, words, pixels, frame.timestamp, int(min(recorded, default=0)))
