"""Second returns that a driver publishes on a topic of their own, beside the first returns."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from desnow.cloud import Doubles, Floats, Mask, Origin, Placement, as_cloud
from desnow.geometry.index.direction_grid import direction_grid, nearest_directions
from desnow.geometry.index.rays import SAME_RAY
from desnow.io.ros.decoding import CloudMessage
from desnow.io.ros.recording import Message
from desnow.sensors.placement import located

Item = TypeVar("Item")

_SUFFIX = re.compile(r"_?2|_second(_returns?)?")  # Ouster's drivers have points and points2.
_MOST_SHARE = 0.5  # Of the first returns. Few rays have a second, and another sensor has more.
_LEAST_ON_RAYS = 0.5  # Of the second returns. By chance, up to a fifth of another sensor's are.
# Metres by which a ray may miss the origin. A beam starts beside the axis, and Ouster's sensor
# frame lies 4 cm below it. Without a grid to pair the echoes, that much would admit any sensor.
_MOST_OFFSET, _MOST_OFFSET_IN_GRID = 0.01, 0.1
_STAMP = slice(4, 12)  # In a message's bytes, after ROS 1's sequence number or CDR's preamble.
_LONGEST_WAIT = 1_000_000_000  # Nanoseconds. A driver publishes both within a scan's period.
_MOST_WAITING_BYTES = 128 << 20  # A second of two dense sensors.


def first_returns_of(
    name: str,
    samples: Mapping[str, Sequence[CloudMessage]],
    origins: Mapping[str, Placement | None],
) -> str | None:
    """The topic among `origins` whose second returns a topic holds, by their names and clouds."""
    for other, origin in origins.items():
        firsts = samples[other]
        is_namesake = firsts and is_named_after(name, other)
        if is_namesake and all(are_second_returns(each, firsts, origin) for each in samples[name]):
            return other
    return None


def is_named_after(name: str, first: str) -> bool:
    """Whether a topic's name is that of another's second returns."""
    return name.startswith(first) and bool(_SUFFIX.fullmatch(name.removeprefix(first)))


def are_second_returns(
    second: CloudMessage, firsts: Sequence[CloudMessage], origin: Placement | None
) -> bool:
    """Whether a cloud's echoes are few, and lie on the rays of one of some others."""
    echoes = np.count_nonzero(_is_echo(second))
    most = _MOST_SHARE * max(np.count_nonzero(_is_echo(first)) for first in firsts)
    if echoes >= most or not are_alike(second, firsts[0]):
        return False
    sensor = located(as_cloud(firsts[0].cloud, origin)).origin_in_cloud
    return any(_on_rays(second, first, sensor) >= _LEAST_ON_RAYS * echoes for first in firsts)


def _on_rays(second: CloudMessage, first: CloudMessage, sensor: Origin) -> int:
    """How many of a cloud's echoes share their ray with one of another's."""
    own, others = _is_echo(second), _is_echo(first)
    is_paired = second.cloud.grid is not None and second.cloud.grid == first.cloud.grid
    if is_paired:
        own = others = own & others
    if not (own.any() and others.any()):
        return 0
    (directions, nearness), (rays, first_nearness) = (
        _directions(each.cloud.xyz[rows], sensor) for each, rows in ((second, own), (first, others))
    )
    if not is_paired:
        grid = direction_grid(np.ascontiguousarray(rays.T, np.float32))
        rows = nearest_directions(grid, directions)[0][:, 0]
        rays, first_nearness = rays[rows], first_nearness[rows]
    offset = _MOST_OFFSET_IN_GRID if is_paired else _MOST_OFFSET
    parallax = offset * abs(nearness - first_nearness)
    return int(np.count_nonzero(np.linalg.norm(directions - rays, axis=1) < SAME_RAY + parallax))


def _directions(xyz: Floats, sensor: Origin) -> tuple[Doubles, Doubles]:
    """With the inverse of each one's range."""
    offsets = xyz.astype(np.float64) - sensor
    nearness = 1 / np.maximum(np.linalg.norm(offsets, axis=1), 1e-3)
    return offsets * nearness[:, None], nearness


def are_alike(one: CloudMessage, other: CloudMessage) -> bool:
    return one.frame == other.frame and one.cloud.rows.dtype == other.cloud.rows.dtype


def _is_echo(message: CloudMessage) -> Mask:
    xyz = message.cloud.xyz
    return np.asarray(np.isfinite(xyz).all(axis=1) & xyz.any(axis=1))


def with_partners(
    messages: Iterable[tuple[Message, Item]],
    first_topics: Mapping[str, str],
    fit: Callable[[Item, Item], bool] = lambda one, other: True,
) -> Iterator[tuple[tuple[Message, Item], list[tuple[Message, Item]]]]:
    """Each message in its turn, with the messages of its scan, the first returns first.

    A pair comes with its earlier message, and the later one then has an empty list.
    `first_topics` gives the topic of first returns for each topic of second returns. Two
    messages are a pair if they have one stamp, and the items that come with them `fit`.
    """
    partners = {**first_topics, **{first: second for second, first in first_topics.items()}}
    waiting: deque[tuple[tuple[Message, Item], list[tuple[Message, Item]]]] = deque()
    held = 0
    for message, item in messages:
        scan = [(message, item)]
        if message.topic in partners:
            wanted = partners[message.topic], bytes(message.data[_STAMP])
            for (other, its_item), earlier in waiting:
                is_wanted = (other.topic, bytes(other.data[_STAMP])) == wanted
                if len(earlier) == 1 and is_wanted and fit(its_item, item):
                    earlier.insert(int(message.topic in first_topics), scan.pop())
                    break
        waiting.append(((message, item), scan))
        held += len(message.data)
        while waiting:
            (oldest, _), own = waiting[0]
            is_recent = message.time - oldest.time < _LONGEST_WAIT and held < _MOST_WAITING_BYTES
            if oldest.topic in partners and len(own) == 1 and is_recent:
                break
            held -= len(oldest.data)
            yield waiting.popleft()
    yield from waiting
