"""The parts of a split recording that are files of their own, as ROS 1's are."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from desnow.errors import DesnowError
from desnow.io.ros.opening import open_bag
from desnow.io.ros.recording import Recording, Topic

# `rosbag record --split` writes NAME_0.bag, or NAME_DATE_0.bag with each part's own date.
_PART = re.compile(
    r"(?P<name>.*?)(?P<date>\d{4}(-\d\d){5})?_(?P<number>\d+)\.(bag|bag\.active|mcap|db3)"
)


def other_parts(path: Path) -> Iterator[tuple[Recording, list[Topic]]]:
    """The parts beside this one, from the first, with their topics. Damaged ones are left out."""
    for part in _all_parts(path):
        if part != path:
            with suppress(DesnowError):
                recording = open_bag(part)
                yield recording, recording.topics()


def _all_parts(path: Path) -> list[Path]:
    if not (own := _PART.fullmatch(path.name)):
        return []
    namesakes = sorted(
        (match["date"] or "", int(match["number"]), each)
        for each in path.parent.iterdir()
        if (match := _PART.fullmatch(each.name)) and match["name"] == own["name"]
    )
    parts: list[Path] = []
    previous = -1
    for _, number, each in namesakes:
        if number <= previous:  # Another recording begins.
            if path in parts:
                break
            parts = []
        parts.append(each)
        previous = number
    return parts
