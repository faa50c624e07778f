"""Bringing a scan's first and second returns together, when each has a topic of its own."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Condition, Event

import numpy as np

from desnow.cleaning.result import Cleaning
from desnow.cloud import Placement
from desnow.io.ros.decoding import CloudMessage
from desnow.stream.second_returns import are_alike, are_second_returns

_FIRST_WAITS = 0.08  # Seconds. A driver publishes both within a scan's period.
_SECOND_WAITS = 1.0  # Seconds, since the first returns may be queued.
_STAMPS = 4  # Of each topic. If none is shared, nobody waits.
_SURE = 3  # Scans that decide whether the echoes share their rays.
_TELLING = 100  # Echoes. Fewer prove nothing by lying on the rays.


@dataclass
class Offer:
    """Second returns that wait to be cleaned with their first."""

    stamp: float
    message: CloudMessage
    cleaning: Cleaning | None = None
    done: Event = field(default_factory=Event)


class Pairing:
    """The two topics' threads meet here. Another sensor with such a name is soon left to itself."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._firsts, self._seconds = deque[float](maxlen=_STAMPS), deque[float](maxlen=_STAMPS)
        self._offer: Offer | None = None
        self._passed = 0.0  # The stamp of the last first returns that looked for a partner.
        self._evidence = 0

    def note_arrival(self, stamp: float, *, is_first: bool) -> None:
        with self._changed:
            (self._firsts if is_first else self._seconds).append(stamp)

    def _is_likely(self) -> bool:
        is_early = max(len(self._firsts), len(self._seconds)) < _STAMPS
        return self._evidence > -_SURE and (is_early or bool({*self._firsts} & {*self._seconds}))

    def offer(self, stamp: float, message: CloudMessage) -> Cleaning | None:
        """For the second returns: their cleaning, or None if they must be cleaned alone."""
        offer = Offer(stamp, message)
        with self._changed:
            if not self._is_likely():
                return None
            self._offer = offer
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: not self._offer or self._passed >= stamp > 0, _SECOND_WAITS
            )
            if self._offer:
                self._offer = None
                return None
        offer.done.wait()
        return offer.cleaning

    @contextmanager
    def partner(
        self, stamp: float, first: CloudMessage, origin: Placement | None
    ) -> Iterator[Offer | None]:
        """For the first returns: the offer whose `cleaning` the block should fill in, if any."""
        with self._changed:
            self._passed = float(np.nextafter(stamp, 0))  # An older offer gives up now.
            self._changed.notify_all()
            if self._is_likely():
                self._changed.wait_for(
                    lambda: self._offer and self._offer.stamp >= stamp, _FIRST_WAITS
                )
            offer, self._passed = None, stamp
            if self._offer and self._offer.stamp == stamp:
                offer, self._offer = self._offer, None
            self._changed.notify_all()
        try:
            yield offer if offer and self._belong_together(first, offer.message, origin) else None
        finally:
            if offer:
                offer.done.set()

    def _belong_together(
        self, first: CloudMessage, second: CloudMessage, origin: Placement | None
    ) -> bool:
        if self._evidence >= _SURE:
            return are_alike(first, second)
        if not are_second_returns(second, [first], origin):
            self._evidence -= _is_telling(first)
            return False
        self._evidence += _is_telling(second)
        return True


def _is_telling(message: CloudMessage) -> bool:
    return bool(np.count_nonzero(np.nan_to_num(message.cloud["x"])) > _TELLING)
