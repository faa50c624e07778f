"""Cleaning a recording's scans on several threads, each against the last few of its topic."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeVar

from desnow.batch.second_returns import Numbered, are_alike, with_partners
from desnow.batch.tally import Unreadable
from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.memory.recall import Observation
from desnow.cleaning.result import Cleaning
from desnow.cloud import Doubles
from desnow.compute.threads import Once
from desnow.compute.workers import in_order
from desnow.errors import DesnowError, concerning
from desnow.io.ros.decoding import CloudMessage, decode_cloud, stamp_of
from desnow.io.ros.recording import Message, Topic
from desnow.io.ros.transforms import Transforms

Result = TypeVar("Result")
Cleaned = tuple[CloudMessage, Cleaning] | Unreadable


class Lidar(NamedTuple):
    """A topic that is to be cleaned."""

    topic: Topic
    cleaner: Cleaner
    frame: str
    first_returns: str | None = None
    """The topic that this one holds the second returns of. The two share their cleaner."""


Lidars = dict[str, Lidar]
"""By their topics' names."""


class _Observed(NamedTuple):
    """One message; or a scan's first and second returns."""

    decoded: list[CloudMessage | Unreadable]
    observations: list[Observation]
    """One of all the sound clouds, if they are alike; or else one of each."""


class Streams:
    """What one recording's topics remember. It runs on from part to part."""

    def __init__(self, lidars: Lidars, topics: Iterable[Topic], workers: int) -> None:
        self.lidars, self._workers = lidars, workers
        remembers = any(each.cleaner.settings.memory for each in lidars.values())
        self._transforms = Transforms(topics if remembers else ())
        self._earlier: dict[str, tuple[Once[_Observed], ...]] = defaultdict(tuple)
        self.topics = [*lidars, *self._transforms.topics]
        """Those whose messages it needs."""

    def each_finished(
        self,
        messages: Iterable[Numbered],
        finish: Callable[[Message, int, Cleaned], Result],
        source: Path | None = None,
    ) -> Iterator[tuple[Message, Result | None]]:
        """Every message in its turn; a LiDAR's with what `finish` makes of it once it is cleaned.

        The errors of cleaning name `source`, if it is given.
        """

        def work(scan: list[Numbered], *window: Once[_Observed]) -> dict[tuple[str, int], Result]:
            first = scan[0][0]
            with concerning(source) if source else nullcontext(), concerning(first):
                cleaned = _cleaned(self.lidars[first.topic].cleaner, *window)
            return {
                (message.topic, number): finish(message, number, each)
                for (message, number), each in zip(scan, cleaned, strict=True)
            }

        def steps() -> Iterator[
            tuple[Numbered, Callable[[], dict[tuple[str, int], Result]] | None]
        ]:
            lidars = self.lidars.items()
            firsts = {name: each.first_returns for name, each in lidars if each.first_returns}
            for numbered, scan in with_partners(messages, firsts):
                self._transforms.add(numbered[0])
                if scan and numbered[0].topic in self.lidars:
                    yield numbered, partial(work, scan, *self._window([each for each, _ in scan]))
                else:
                    yield numbered, None

        ready: dict[tuple[str, int], Result] = {}
        for (message, number), results in in_order(
            steps(), self._workers, lambda each: len(each[0].data)
        ):
            ready |= results or {}
            yield message, ready.pop((message.topic, number), None)

    def _window(self, scan: Sequence[Message]) -> tuple[Once[_Observed], ...]:
        """A topic's next scan and those before it. Whichever thread first needs one observes it."""
        name, lidar = scan[0].topic, self.lidars[scan[0].topic]
        tree = self._transforms.tree_of(name)
        pose = tree.pose(lidar.frame, stamp_of(lidar.topic, scan[0].data))
        window = Once(partial(_observed, self.lidars, scan, pose)), *self._earlier[name]
        self._earlier[name] = window[: lidar.cleaner.settings.memory]
        return window


def _decoded(lidar: Lidar, message: Message) -> CloudMessage | Unreadable:
    try:
        return decode_cloud(lidar.topic, message.data)
    except DesnowError as error:
        return Unreadable(message.topic, f"{message}: {error}")


def _observed(lidars: Lidars, scan: Sequence[Message], pose: Doubles | None) -> _Observed:
    decoded = [_decoded(lidars[message.topic], message) for message in scan]
    sound = [each for each in decoded if isinstance(each, CloudMessage)]
    clouds = [each.cloud for each in sound]
    groups = [clouds] if len(sound) == 2 and are_alike(*sound) else [[each] for each in clouds]
    observe = partial(lidars[scan[0].topic].cleaner.observe, time=scan[0].time / 1e9, pose=pose)
    return _Observed(decoded, list(map(observe, groups)))


def _cleaned(cleaner: Cleaner, own: Once[_Observed], *before: Once[_Observed]) -> list[Cleaned]:
    decoded, observations = own()
    earlier = [each[0] for each in takewhile(bool, (scan().observations for scan in before))]
    cleanings = (part for each in observations for part in cleaner.conclude(each, earlier))
    return [each if isinstance(each, Unreadable) else (each, next(cleanings)) for each in decoded]
