"""Where a sensor stands in a cloud's frame, by a recording's fixed transforms."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from desnow.cloud import Doubles, Origin, as_origin
from desnow.errors import DesnowError, concerning
from desnow.io.ros.decoding import decode_transforms
from desnow.io.ros.parts import other_parts
from desnow.io.ros.recording import Recording, Topic
from desnow.io.viewpoint import to_matrix

_MOST_DRIFT = 1e-3  # In metres or radians. A link on /tf that changes more is not fixed.


class _Link(NamedTuple):
    parent: str
    transform: Any
    source: Path

    def is_like(self, other: "_Link") -> bool:
        return self.parent == other.parent and (
            self.transform == other.transform
            or abs(_matrix(self.transform) - _matrix(other.transform)).max() <= _MOST_DRIFT
        )


class FixedFrames:
    """The links on `/tf_static`, and those on `/tf` that never change.

    Only the first part of a split recording has `/tf_static`, so its other parts count too. No
    more is read than a question needs.
    """

    def __init__(self, recording: Recording) -> None:
        self._links: dict[str, _Link] = {}
        self._moving: set[str] = set()
        self._unread = _transform_topics(recording)

    def origin_of(self, sensor: str, frame: str) -> tuple[Origin, set[Path]]:
        """The sensor frame's origin in the coordinates of another, and the files that tell it."""
        while not (chains := self._chains(sensor, frame)):
            if not (unread := next(self._unread, None)):
                raise self._unlinked(sensor, frame)
            with concerning(unread[0].path):
                self._read(*unread)
        sensor_pose, pose = map(_pose, chains)
        origin = as_origin(np.linalg.solve(pose, sensor_pose[:, 3])[:3])
        return origin, {link.source for chain in chains for link in chain}

    def _read(self, recording: Recording, topics: dict[str, Topic], static: bool) -> None:
        links: dict[str, _Link] = {}
        moving = set()
        for message in recording.messages(topics):
            with suppress(DesnowError):  # The other messages may hold the link.
                for stamped in decode_transforms(topics[message.topic], message.data):
                    child = stamped.child_frame_id.lstrip("/")
                    parent = stamped.header.frame_id.lstrip("/")
                    link = _Link(parent, stamped.transform, recording.path)
                    if static or child not in links:
                        links[child] = link
                    elif child not in moving and not link.is_like(links[child]):
                        moving.add(child)
        self._moving |= moving - self._links.keys()
        fixed = {child: link for child, link in links.items() if child not in self._moving}
        self._links = fixed | self._links

    def _chains(self, *frames: str) -> list[list[_Link]]:
        """Each frame's links up to the root that they share. Empty if they share none."""
        chains, roots = [], set()
        for frame in frames:
            frame, chain = frame.lstrip("/"), list[_Link]()
            # Bounded, in case the links form a circle.
            while frame in self._links and len(chain) < len(self._links):
                chain.append(self._links[frame])
                frame = chain[-1].parent
            chains.append(chain)
            roots.add(frame)
        return chains if len(roots) == 1 else []

    def _unlinked(self, sensor: str, frame: str) -> DesnowError:
        known = sorted({*self._links, *(link.parent for link in self._links.values())})
        moving = f"; these move: {', '.join(sorted(self._moving))}" if self._moving else ""
        return DesnowError(
            f"no fixed link on /tf_static or /tf joins {sensor} to {frame}; its frames are: "
            f"{', '.join(known) or 'none'}{moving}. Name another, or give `origin=`"
        )


def _transform_topics(recording: Recording) -> Iterator[tuple[Recording, dict[str, Topic], bool]]:
    """Where to look, in order, and whether the topics there are static."""
    own = [(recording, recording.topics())]
    for part, topics in itertools.chain(own, other_parts(recording.path)):
        for static, ending in ((True, "tf_static"), (False, "/tf")):
            if chosen := {each.name: each for each in topics if f"/{each.name}".endswith(ending)}:
                yield part, chosen, static


def _pose(chain: Sequence[_Link]) -> Doubles:
    pose = np.eye(4)
    for link in chain:
        pose = _matrix(link.transform) @ pose
    return pose


def _matrix(transform: Any) -> Doubles:
    turn, shift = transform.rotation, transform.translation
    matrix = np.eye(4)
    matrix[:3, :3] = to_matrix((turn.w, turn.x, turn.y, turn.z))
    matrix[:3, 3] = shift.x, shift.y, shift.z
    return matrix
