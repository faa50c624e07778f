"""Cleaning a recording into another, or into a folder of scans. Messages stream through."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from desnow.batch.job import Job
from desnow.batch.marks import with_marks
from desnow.batch.plan import Task
from desnow.batch.records import Account, ScanRecord
from desnow.batch.scans import write_results
from desnow.cleaning.memory.history import Window
from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import conclude
from desnow.compute.workers import in_order
from desnow.errors import DesnowError, concerning
from desnow.geometry.summary import as_text
from desnow.io.atomic import atomic, remove_partials
from desnow.io.recordings import open_recording
from desnow.io.ros.recording import Message, NewTopic, Recording, reading
from desnow.stream.recordings import Part, RecordedScans
from desnow.stream.topics import TopicSurvey, is_part_without_clouds, lidars_among, survey_topics
from desnow.stream.windows import Windows

_LARGE = 1_000_000  # Rows. Such a scan takes about 200 MB to clean.

Finish = Callable[[Part, Cleaning], tuple[list[Message], list[str]]]
"""Gives the messages that take a cleaned one's place, and any notes. It runs on several threads."""
_Finished = dict[tuple[str, int], tuple[list[Message], Account]]


class _Run:
    """One recording's cleaning. It runs on from part to part."""

    def __init__(self, job: Job, task: Task) -> None:
        self.job, self.task, self.account = job, task, Account()
        self.recording, settings = (
            open_recording(task.source, job.reader.choice.topics),
            job.cleaner,
        )
        self.account.notes += [f"{task.source}: {note}" for note in self.recording.notes]
        surveys, lidars = [], []
        if is_part_without_clouds(self.recording):
            self.account.notes.append(f"{task.source} is a part with no scans to clean")
        else:
            choice, finds_sensors = job.reader.choice, settings.finds_sensors
            surveys = survey_topics(self.recording, choice, finds_sensors=finds_sensors)
            lidars = lidars_among(self.recording, surveys)
        rows = (len(sample.cloud) for each in lidars for sample in each.samples)
        if max(rows, default=0) > _LARGE and job.workers > 1 and not job.keeps_workers:
            self.job = job.one_at_a_time(job.workers)
            settings = self.job.cleaner
        self.scans = RecordedScans(
            self.recording, lidars, job.reader.units, with_poses=bool(settings.memory)
        )
        self._windows = {stream: Windows(settings) for stream in self.scans.streams.values()}
        self._unreadable: Counter[str] = Counter()
        self._first_fault: dict[str, str] = {}
        self.account.notes += [note for survey in surveys for note in self._notes(survey)]
        self.scans.forget_samples()

    def _notes(self, survey: TopicSurvey) -> Iterator[str]:
        name = survey.topic.name
        if survey.objection:
            yield f"{name} was not cleaned, since {survey.objection}; `topics=` overrides that"
        elif survey.first_returns:
            yield f"{name} was judged with {survey.first_returns}, as its second returns"
        else:
            with concerning(name):
                stream = self.scans.streams[name]
                found = self._windows[stream].settings_for(stream)().settled.origins
            if found:
                yield f"the first scans of {name} were taken from {as_text(found)}"
            elif survey.lacks_origin and not self.job.cleaner.finds_sensors:
                remedy = "`sensor_frame=` or `origin=auto` finds more snow"
                yield f"{name} is in the vehicle's frame; {remedy}"
        for part in survey.linked_by:
            yield f"parts that lack the sensor's frame for {name} took it from {part}"

    def cleaned(self, finish: Finish, messages: Iterable[Message]) -> Iterator[Message]:
        """Every message in its turn, or what `finish` has put in its place."""

        def work(scan: Sequence[Part], window: Window) -> _Finished:
            finished = {}
            with concerning(scan[0]):
                cleanings = conclude(self.job.cleaner, window)
            for part, cleaning in zip(scan, cleanings, strict=True):
                (results, notes), message = finish(part, cleaning), part.message
                record = ScanRecord.of(cleaning, self.task.source)
                record = record._replace(topic=message.topic, number=part.number, time=message.time)
                finished[message.topic, part.number] = results, Account([record], notes)
            return finished

        def steps() -> Iterator[tuple[tuple[Message, Part | None], Callable[[], _Finished] | None]]:
            for message, part, scan in self.scans.among(messages):
                step = None
                if scan:
                    entry = self.scans.entry(scan)
                    window = self._windows[entry.stream].add(entry)
                    step = partial(work, scan, window) if scan[0].decoded else None
                yield (message, part), step

        ready: _Finished = {}
        for (message, part), finished in in_order(
            steps(), self.job.workers, lambda each: len(each[0].data)
        ):
            ready |= finished or {}
            results = [message]
            if part and part.decoded:
                results, account = ready.pop((message.topic, part.number))
                self.account.add(account)
            elif part:
                self._unreadable[message.topic] += 1
                self._first_fault.setdefault(message.topic, f"{message}: {part.fault}")
            yield from results

    def close(self, outcome: str, topics: Collection[str] | None = None) -> None:
        """Note what is amiss in the topics that were read. `outcome` is the unreadable ones'."""
        source, found, listed = self.task.source, self.scans.counts, defaultdict[str, int](int)
        self.account.track_weather(self.job.baselines)
        for name, first in self._first_fault.items():
            if not self.account.scans:
                raise DesnowError(f"none of its clouds can be read. The first is {first}")
            self.account.notes.append(
                f"{source}: {self._unreadable[name]:,} of {found[name]:,} messages "
                f"were unreadable, and were {outcome}. The first is {first}"
            )
        for topic in self.recording.topics():
            listed[topic.name] += max(topic.count, topic.claimed)
        self.account.notes += [
            f"{source} lacks {missing:,} of the {count:,} messages that it lists for {name}"
            for name, count in listed.items()
            if (missing := count - found[name]) > 0 and (topics is None or name in topics)
        ]


def clean_recording(job: Job, task: Task) -> Account:
    with concerning(task.source):
        run = _Run(job, task)
    (_unpack if task.unpack_as else _rewrite)(run, job, task)
    return run.account


def _rewrite(run: _Run, job: Job, task: Task) -> None:
    def encode(part: Part, cleaning: Cleaning) -> tuple[list[Message], list[str]]:
        message, decoded, results = part.message, part.decoded, [part.message]
        assert decoded
        if job.mark:
            results = [
                replace(message, data=decoded.encode(with_marks(decoded.cloud, cleaning.snow)))
            ]
        elif (
            job.cleaner.restorer or cleaning.snow.any() or cleaning.cloud.grid != decoded.cloud.grid
        ):
            results = [replace(message, data=decoded.encode(cleaning.cloud))]
        if snow_topics:
            flakes = decoded.encode(cleaning.removed)
            results.append(replace(message, topic=snow_topics[message.topic], data=flakes))
        return results, []

    with concerning(task.source):
        snow_topics = _snow_topics(job.snow_topic, run.recording, run.scans.lidars)
    with (
        atomic(task.output, overwrite=job.overwrite, folder=task.source.is_dir()) as target,
        reading(task.source),
    ):
        added = [NewTopic(name, like) for like, name in snow_topics.items()]
        run.recording.rewrite(target, task.output.name, partial(run.cleaned, encode), added)
        run.close("copied unchanged")


def _snow_topics(
    pattern: str | None, recording: Recording, topics: Iterable[str]
) -> dict[str, str]:
    if pattern is None:
        return {}
    snow_topics = {topic: "/" + pattern.replace("{topic}", topic).lstrip("/") for topic in topics}
    names = [*snow_topics.values(), *{"/" + topic.name.lstrip("/") for topic in recording.topics()}]
    for name in snow_topics.values():
        if names.count(name) > 1 or not re.fullmatch(r"(/[A-Za-z_]\w*)+", name):
            raise DesnowError(
                f"{name} is taken, or is no topic's name; try `snow_topic='{{topic}}/snow'`"
            )
    return snow_topics


def _unpack(run: _Run, job: Job, task: Task) -> None:
    """Each topic gets a folder, and each scan the name INDEX_NANOSECONDS."""
    folders: dict[str, str] = {}
    for topic in run.scans.lidars:
        name = re.sub(r"[^\w-]", "_", topic.strip("/"))[:100] or "_"
        folders[topic] = name if name not in folders.values() else f"{name}.{len(folders)}"

    def write(part: Part, cleaning: Cleaning) -> tuple[list[Message], list[str]]:
        name = Path(folders[part.message.topic], f"{part.number:06d}_{part.message.time}")
        scan = f"{name}.{task.unpack_as}"
        labels = task.labels and task.labels / f"{name}.label"
        own = Task(task.source, task.output / scan, task.removed and task.removed / scan, labels)
        return [], write_results(job, own, cleaning.scan.cloud, cleaning.snow, cleaning.cloud)

    with concerning(task.source):
        for _ in run.cleaned(write, run.recording.messages(run.scans.topics)):
            pass
        run.close("left out", run.scans.lidars)
    remove_partials(root / folder for root in task.outputs for folder in folders.values())
    with concerning(task.output):
        task.output.mkdir(parents=True, exist_ok=True)  # A part without scans has made none.
