"""A recording as a source. Each LiDAR's topic is a stream, with its second returns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from desnow.cloud import PointCloud, as_cloud
from desnow.errors import DesnowError
from desnow.io.ros.decoding import CloudMessage, decode_cloud, stamp_of
from desnow.io.ros.recording import Message, Recording
from desnow.io.ros.transforms import Transforms
from desnow.stream.second_returns import are_alike, with_partners
from desnow.stream.sources import Entry, Source, Stream, TopicChoice
from desnow.stream.topics import TopicSurvey, lidars_among, survey_topics


class Part(NamedTuple):
    """A LiDAR's message. A scan comes as one; or as two, with its second returns."""

    message: Message
    number: int
    """Among its topic's messages."""
    decoded: CloudMessage | None
    fault: str = ""
    """Why it could not be decoded."""

    def __str__(self) -> str:
        return f"scan {self.number} of {self.message}"


class RecordedScans:
    """Finds the scans among a recording's messages. It runs on from part to part."""

    def __init__(
        self,
        recording: Recording,
        lidars: Sequence[TopicSurvey],
        units: str | None = None,
        *,
        with_poses: bool = True,
    ) -> None:
        self.lidars, self._units = {each.topic.name: each for each in lidars}, units
        self._firsts = {
            each.topic.name: each.first_returns for each in lidars if each.first_returns
        }
        self._transforms = Transforms(recording.topics() if with_poses else ())
        self.topics = [*self.lidars, *self._transforms.topics]
        """Those whose messages it needs."""
        self._samples = {
            name: [partial(as_cloud, sample.cloud, each.origin, units) for sample in each.samples]
            for name, each in self.lidars.items()
            if not each.first_returns
        }
        self.streams = {name: Stream(samples) for name, samples in self._samples.items()}
        self.counts: Counter[str] = Counter()
        """Of the messages so far."""

    def forget_samples(self) -> None:
        """Free each topic's first clouds, once its stream is settled."""
        self.lidars = {name: replace(each, samples=[]) for name, each in self.lidars.items()}
        for samples in self._samples.values():
            samples.clear()

    def among(
        self, messages: Iterable[Message]
    ) -> Iterator[tuple[Message, Part | None, list[Part]]]:
        """Every message in its turn, a LiDAR's also as a part; and the scan that it begins."""
        parts = ((message, self._part(message)) for message in messages)
        for (message, part), scan in with_partners(parts, self._firsts, _are_one_scan):
            self._transforms.add(message)
            yield message, part, [each for _, each in scan if each]

    def entry(self, scan: Sequence[Part]) -> Entry:
        """Of the scan that `among` gave last, as its first part sees it."""
        (message, number, decoded, _), name = scan[0], scan[0].message.topic
        stamp = stamp_of(self.lidars[name].topic, message.data)
        return Entry(
            str(scan[0]),
            number,
            self.streams[self._firsts.get(name, name)],
            partial(self._cloud, scan[0]),
            (stamp or message.time / 1e9) if decoded else None,
            self._transforms.tree_of(name).pose(decoded.frame, stamp) if decoded else None,
            partners=tuple(map(self._cloud, scan[1:])),
        )

    def _part(self, message: Message) -> Part | None:
        number = self.counts[message.topic]
        self.counts[message.topic] += 1
        if not (lidar := self.lidars.get(message.topic)):
            return None
        try:
            return Part(message, number, decode_cloud(lidar.topic, message.data))
        except DesnowError as error:
            return Part(message, number, None, str(error))

    def _cloud(self, part: Part) -> PointCloud:
        if not part.decoded:
            raise DesnowError(part.fault)
        return as_cloud(part.decoded.cloud, self.lidars[part.message.topic].origin, self._units)


def _are_one_scan(one: Part | None, other: Part | None) -> bool:
    first, second = one and one.decoded, other and other.decoded
    return bool(first and second and are_alike(first, second))


def of_recording(
    recording: Recording, choice: TopicChoice, units: str | None, topic: str | None = None
) -> Source:
    """The first of the chosen LiDARs' topics, unless `topic` is another of them."""
    lidars = [e for e in lidars_among(recording, survey_topics(recording, choice)) if e.topic.count]
    own = min(lidars, key=lambda each: (each.topic.name != topic, bool(each.first_returns)))
    name, first = own.topic.name, own.first_returns or own.topic.name
    pair = [each for each in lidars if first in (each.topic.name, each.first_returns)]
    scans = RecordedScans(recording, pair, units)
    entries = (
        scans.entry(sorted(scan, key=lambda part: part.message.topic != name))
        for _, _, scan in scans.among(recording.messages(scans.topics))
        if any(part.message.topic == name for part in scan)
    )
    others = ", ".join(each.topic.name for each in lidars if each not in pair)
    notes = [f"only {name} is used, and not {others}; choose with `topic=`"] * bool(others)
    return Source(entries, own.topic.count, [*recording.notes, *notes], name)
