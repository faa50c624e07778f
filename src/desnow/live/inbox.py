"""The scans of one topic that wait to be cleaned."""

import time
from collections import deque
from collections.abc import Iterator
from threading import Condition
from typing import NamedTuple


class Arrival(NamedTuple):
    data: bytes
    time: float
    """By the monotonic clock."""


class Inbox:
    """A queue that never makes its writer wait: when it is full, the oldest scan goes."""

    def __init__(self, size: int) -> None:
        self._waiting: deque[Arrival] = deque(maxlen=size)
        self._changed = Condition()
        self._is_closed = False

    def put(self, data: bytes) -> bool:
        """Add a scan, and say whether an older one was dropped for it."""
        with self._changed:
            was_full = len(self._waiting) == self._waiting.maxlen
            self._waiting.append(Arrival(data, time.monotonic()))
            self._changed.notify()
        return was_full

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[Arrival]:
        """The scans in their order, as they come, until the inbox is closed."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                if self._is_closed:
                    return
                arrival = self._waiting.popleft()
            yield arrival
