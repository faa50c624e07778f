"""Second returns that a driver publishes on a topic of their own, beside the first returns."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from desnow.io.ros.decoding import CloudMessage
from desnow.io.ros.recording import Message

Numbered = tuple[Message, int]

_SUFFIX = re.compile(r"_?2|_second(_returns?)?")  # Ouster's drivers have points and points2.
_MOST_SHARE = 0.5  # Of the first returns. Few rays have a second, and another sensor has more.
_STAMP = slice(4, 12)  # In a message's bytes, after ROS 1's sequence number or CDR's preamble.
_LONGEST_WAIT = 1_000_000_000  # Nanoseconds. A driver publishes both within a scan's period.
_MOST_WAITING_BYTES = 128 << 20  # A second of two dense sensors.


def first_returns_of(name: str, samples: Mapping[str, Sequence[CloudMessage]]) -> str | None:
    """The topic whose second returns a topic holds, judging by their names and first clouds."""
    for other, firsts in samples.items():
        if firsts and name.startswith(other) and _SUFFIX.fullmatch(name.removeprefix(other)):
            most = _MOST_SHARE * max(map(_echoes, firsts))
            if all(are_alike(each, firsts[0]) and _echoes(each) < most for each in samples[name]):
                return other
    return None


def are_alike(one: CloudMessage, other: CloudMessage) -> bool:
    return one.frame == other.frame and one.cloud.rows.dtype == other.cloud.rows.dtype


def _echoes(message: CloudMessage) -> int:
    xyz = message.cloud.xyz
    return int(np.count_nonzero(np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)))


def with_partners(
    messages: Iterable[Numbered], first_topics: Mapping[str, str]
) -> Iterator[tuple[Numbered, list[Numbered]]]:
    """Each message in its turn, with the messages of its scan, the first returns first.

    A pair comes with its earlier message, and the later one then has an empty list.
    `first_topics` gives the topic of first returns for each topic of second returns.
    """
    partners = {**first_topics, **{first: second for second, first in first_topics.items()}}
    waiting: deque[tuple[Numbered, list[Numbered]]] = deque()
    held = 0
    for numbered in messages:
        message, scan = numbered[0], [numbered]
        if message.topic in partners:
            wanted = partners[message.topic], bytes(message.data[_STAMP])
            for (other, _), earlier in waiting:
                if len(earlier) == 1 and (other.topic, bytes(other.data[_STAMP])) == wanted:
                    earlier.insert(int(message.topic in first_topics), scan.pop())
                    break
        waiting.append((numbered, scan))
        held += len(message.data)
        while waiting:
            (oldest, _), own = waiting[0]
            is_recent = message.time - oldest.time < _LONGEST_WAIT and held < _MOST_WAITING_BYTES
            if oldest.topic in partners and len(own) == 1 and is_recent:
                break
            held -= len(oldest.data)
            yield waiting.popleft()
    yield from waiting
