"""The scans of one topic that wait for its thread."""

from collections import deque
from collections.abc import Iterator
from threading import Condition
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Inbox(Generic[Item]):
    """A queue that never makes its writer wait: when it is full, the oldest scan goes."""

    def __init__(self, size: int) -> None:
        self._waiting: deque[Item] = deque(maxlen=size)
        self._changed = Condition()
        self._is_closed = False

    def put(self, item: Item) -> bool:
        """Add a scan, and say whether an older one was dropped for it."""
        with self._changed:
            was_full = len(self._waiting) == self._waiting.maxlen
            self._waiting.append(item)
            self._changed.notify()
        return was_full

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[Item]:
        """The scans in their order, as they come, until the inbox is closed."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                if self._is_closed:
                    return
                item = self._waiting.popleft()
            yield item
