"""Where a sensor stands in a cloud's frame, by a recording's fixed transforms."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from desnow.cloud import Origin
from desnow.errors import DesnowError, concerning
from desnow.io.ros.parts import other_parts
from desnow.io.ros.recording import Recording
from desnow.io.ros.transforms import FrameTree, Link, Transforms, is_static


class Mounts:
    """The links on `/tf_static`, and those on `/tf` that never change.

    Only the first part of a split recording has `/tf_static`, so its other parts count too. No
    more is read than a question needs.
    """

    def __init__(self, recording: Recording) -> None:
        self._read: list[tuple[Path, Transforms]] = []
        self._unread = _transforms_in(recording)

    def origin_of(self, sensor: str, topic: str, frame: str) -> tuple[Origin, set[Path]]:
        """The sensor frame's origin in a topic's frame, and the files that tell it."""
        fixed: dict[str, Link] = {}
        sources: dict[str, Path] = {}
        tree = FrameTree(fixed)
        readings = self._readings()
        while (origin := tree.origin_of(sensor, frame, None)) is None:
            if not (reading := next(readings, None)):
                raise _unlinked(sensor, frame, fixed, sources.keys() - fixed.keys())
            path, transforms = reading
            for child, link in transforms.tree_of(topic).links.items():
                if child not in sources:
                    sources[child] = path
                    fixed |= {child: link} if link.is_fixed else {}
        used = {name for each in (sensor, frame) for name, _ in tree.ancestry(each, None)}
        return origin, {sources[name] for name in used & fixed.keys()}

    def _readings(self) -> Iterator[tuple[Path, Transforms]]:
        yield from self._read
        for reading in self._unread:
            self._read.append(reading)
            yield reading


def _transforms_in(recording: Recording) -> Iterator[tuple[Path, Transforms]]:
    """Each part's static transforms, and then its others."""
    for part, topics in chain([(recording, recording.topics())], other_parts(recording.path)):
        for static in (True, False):
            transforms = Transforms(topics)
            if names := [name for name in transforms.topics if is_static(name) == static]:
                with concerning(part.path):
                    for message in part.messages(names):
                        transforms.add(message)
                yield part.path, transforms


def _unlinked(sensor: str, frame: str, fixed: dict[str, Link], moving: set[str]) -> DesnowError:
    known = sorted({*fixed, *(link.parent for link in fixed.values())})
    moves = f"; these move: {', '.join(sorted(moving))}" if moving else ""
    return DesnowError(
        f"no fixed link on /tf_static or /tf joins {sensor} to {frame}; its frames are: "
        f"{', '.join(known) or 'none'}{moves}. Name another, or give `origin=`"
    )
