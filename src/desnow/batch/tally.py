"""The account of a recording's messages: cleaned, unreadable or missing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from desnow.batch.records import Account
from desnow.cleaning.weather.report import WeatherTracker
from desnow.errors import DesnowError
from desnow.io.ros.recording import Message, Topic


class Unreadable(NamedTuple):
    """A message that does not decode to a cloud."""

    topic: str
    cause: str


class Tally:
    def __init__(self, source: Path, topics: Iterable[Topic], cleaned: Account) -> None:
        self.cleaned = cleaned
        self._source = source
        self._listed: Counter[str] = Counter()
        for topic in topics:
            self._listed[topic.name] += max(topic.count, topic.claimed)
        self._found: Counter[str] = Counter()
        self._unreadable: Counter[str] = Counter()
        self._first_unreadable: dict[str, str] = {}
        self._trackers: dict[str | None, WeatherTracker] = defaultdict(WeatherTracker)

    def numbered(self, messages: Iterable[Message]) -> Iterator[tuple[Message, int]]:
        """Each message with its place in its topic. The count runs on from part to part."""
        for message in messages:
            self._found[message.topic] += 1
            yield message, self._found[message.topic] - 1

    def add(self, result: Account | Unreadable) -> None:
        if isinstance(result, Account):
            records = [each.tracked(self._trackers[each.topic]) for each in result.records]
            self.cleaned.add(Account(records, result.notes))
        else:
            self._unreadable[result.topic] += 1
            self._first_unreadable.setdefault(result.topic, result.cause)

    def close(self, outcome: str, topics: Collection[str] | None = None) -> None:
        """Note what is amiss in the topics that were read. `outcome` is the unreadable ones'."""
        for topic, first in self._first_unreadable.items():
            if not self.cleaned.scans:
                raise DesnowError(f"none of its clouds can be read. The first is {first}")
            self.cleaned.notes.append(
                f"{self._source}: {self._unreadable[topic]:,} of {self._found[topic]:,} messages "
                f"were unreadable, and were {outcome}. The first is {first}"
            )
        for topic, missing in (self._listed - self._found).items():
            if topics is None or topic in topics:
                self.cleaned.notes.append(
                    f"{self._source} lacks {missing:,} of the {self._listed[topic]:,} messages "
                    f"that it lists for {topic}"
                )
