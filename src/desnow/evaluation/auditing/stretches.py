"""From a stream of scans to stretches of registered ones. Only a few are in memory at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np

from desnow.cleaning.memory.recall import Observation
from desnow.cleaning.steps import CleanerSettings, index
from desnow.cloud import Doubles
from desnow.compute.workers import in_order
from desnow.errors import DesnowError, concerning
from desnow.evaluation.auditing.witnessing import (
    ON_SURFACE,
    WITNESSES,
    Witness,
    Witnessed,
    evidence_on,
)
from desnow.methods.base import Verdict
from desnow.stream.sources import Entry

Item = TypeVar("Item")
Result = TypeVar("Result")

IN_A_ROW = WITNESSES + 1
"""The fewest consecutive scans that can be judged."""


class Indexed(NamedTuple):
    name: str
    number: int
    witness: Witness
    observation: Observation
    """For registration. Its verdict is no method's: it sets aside whatever is on no surface."""


class Placed(NamedTuple):
    """A scan in a stretch of scans that are registered to each other."""

    indexed: Indexed
    stretch: int
    pose: Doubles
    """Takes the scan into the frame of its stretch's first scan."""


class Neighbourhood(NamedTuple):
    """A scan, and those on both sides that witness it."""

    own: Placed
    others: Sequence[Placed]
    """The nearest in time first."""

    def evidence(self) -> Witnessed:
        motions = [np.linalg.inv(other.pose) @ self.own.pose for other in self.others]
        witnesses = [other.indexed.witness for other in self.others]
        return evidence_on(self.own.indexed.witness, witnesses, motions)


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[tuple[Item, Result | None]]:
    return in_order(((item, partial(work, item)) for item in items), workers, lambda _: 0)


@dataclass
class Stretches:
    """Makes the neighbourhoods, and counts what stood in their way."""

    settings: CleanerSettings
    """Settled. They only index the scans."""
    workers: int
    unreadable: int = 0
    first_error: str = ""
    repeated: int = 0
    unsure_steps: int = 0

    def over(self, entries: Iterable[Entry]) -> Iterator[Neighbourhood]:
        """One for each scan that can be judged, with the scans on both sides if there are any."""
        for _, stretch in groupby(self._placed(entries), key=lambda each: each.stretch):
            recent, first = deque[Placed](maxlen=IN_A_ROW), 0
            for placed in stretch:
                recent.append(placed)
                if len(recent) == IN_A_ROW:
                    yield from _neighbourhoods(list(recent), range(first, IN_A_ROW // 2 + 1))
                    first = IN_A_ROW // 2
            if len(recent) == IN_A_ROW:
                yield from _neighbourhoods(list(recent), range(IN_A_ROW // 2 + 1, IN_A_ROW))

    def _placed(self, entries: Iterable[Entry]) -> Iterator[Placed]:
        stretch, pose = 0, np.eye(4)
        for (earlier, later), motion in in_parallel(_motion, self._pairs(entries), self.workers):
            self.unsure_steps += earlier is not None and motion is None
            stretch, pose = (stretch + 1, np.eye(4)) if motion is None else (stretch, pose @ motion)
            yield Placed(later, stretch, pose)

    def _pairs(self, entries: Iterable[Entry]) -> Iterator[tuple[Indexed | None, Indexed]]:
        earlier = None
        for _, later in in_parallel(self._indexed, entries, self.workers):
            if not isinstance(later, Indexed):
                self.unreadable += 1
                self.first_error = self.first_error or str(later)
            elif earlier and _is_repeated(earlier, later):  # It would vouch for its own flakes.
                self.repeated += 1
            else:
                yield earlier, later
                earlier = later

    def _indexed(self, entry: Entry) -> Indexed | DesnowError:
        try:
            cloud = entry.read()
        except DesnowError as error:
            return DesnowError(str(error))
        with concerning(entry.name):
            witness = Witness.of(index(self.settings, cloud))
            loose = Verdict(witness.continuity < ON_SURFACE)
            observation = Observation([cloud], witness.scan, loose, None, entry.pose)
        return Indexed(entry.name, entry.number, witness, observation)


def _neighbourhoods(scans: list[Placed], judged: range) -> Iterator[Neighbourhood]:
    for own in judged:
        _, *others = np.argsort(abs(np.arange(IN_A_ROW) - own), kind="stable")
        yield Neighbourhood(scans[own], [scans[other] for other in others])


def _is_repeated(earlier: Indexed, later: Indexed) -> bool:
    return np.array_equal(earlier.witness.scan.xyz, later.witness.scan.xyz)


def _motion(pair: tuple[Indexed | None, Indexed]) -> Doubles | None:
    earlier, later = pair
    return None if earlier is None else later.observation.motion_to(earlier.observation)
