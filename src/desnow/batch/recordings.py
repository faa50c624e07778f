"""Cleaning a recording into another, or into a folder of scans. Messages stream through."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from desnow.batch.job import Job
from desnow.batch.plan import Task
from desnow.batch.records import Account, ScanRecord
from desnow.batch.scans import write_results
from desnow.batch.second_returns import Numbered, are_alike, with_partners
from desnow.batch.tally import Tally, Unreadable
from desnow.batch.topics import TopicSurvey, is_part_without_clouds, nothing_to_clean, survey_topics
from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.result import Cleaning
from desnow.compute.workers import in_order
from desnow.errors import DesnowError, concerning
from desnow.geometry.summary import as_text
from desnow.io.atomic import atomic, remove_partials
from desnow.io.ros.decoding import CloudMessage, decode_cloud
from desnow.io.ros.recording import Message, Recording, Topic, open_recording, reading

Result = TypeVar("Result")
Cleaned = tuple[CloudMessage, Cleaning] | Unreadable


class Lidar(NamedTuple):
    """A topic that is to be cleaned."""

    topic: Topic
    cleaner: Cleaner
    first_returns: str | None = None
    """The topic that this one holds the second returns of. The two share their cleaner."""


Lidars = dict[str, Lidar]
"""By their topics' names."""


def clean_recording(job: Job, task: Task) -> Account:
    with concerning(task.source):
        recording = open_recording(task.source)
        if is_part_without_clouds(recording):
            lidars, notes = {}, [f"{task.source} is a part with no scans to clean"]
        else:
            surveys = survey_topics(recording, job.choice, finds_sensors=job.cleaner.finds_sensors)
            lidars = _lidars(job, recording, surveys)
            notes = list(_notes(surveys, lidars))
        snow_topics = _snow_topics(None if task.unpack_as else job.snow_topic, recording, lidars)
        tally = Tally(task.source, recording.topics(), Account(notes=notes))
    if task.unpack_as:
        _unpack(job, task, recording, lidars, tally)
    else:
        _rewrite(job, task, recording, lidars, tally, snow_topics)
    return tally.cleaned


def _lidars(job: Job, recording: Recording, surveys: Sequence[TopicSurvey]) -> Lidars:
    chosen = [each for each in surveys if not each.objection]
    lidars: Lidars = {}
    if not any(each.topic.count for each in chosen):
        raise nothing_to_clean(recording, surveys)
    for each in sorted(chosen, key=lambda each: len(each.topic.name)):  # First returns come first.
        if each.first_returns:
            cleaner = lidars[each.first_returns].cleaner
        else:
            with concerning(each.topic.name):
                clouds = (sample.cloud for sample in each.samples)
                cleaner = job.new_cleaner(each.origin).settle(clouds)
        lidars[each.topic.name] = Lidar(each.topic, cleaner, each.first_returns)
    return {each.topic.name: lidars[each.topic.name] for each in chosen}


def _notes(surveys: Sequence[TopicSurvey], lidars: Lidars) -> Iterator[str]:
    for survey in surveys:
        name = survey.topic.name
        if survey.objection:
            yield f"{name} was not cleaned, since {survey.objection}; `topics=` overrides that"
        elif survey.first_returns:
            yield f"{name} was judged with {survey.first_returns}, as its second returns"
        elif found := lidars[name].cleaner.settings.expected:
            yield f"the first scans of {name} were taken from {as_text(found)}"
        elif survey.lacks_origin and not lidars[name].cleaner.settings.finds_sensors:
            remedy = "`sensor_frame=` or `origin=auto` finds more snow"
            yield f"{name} is in the vehicle's frame; {remedy}"
        for part in survey.linked_by:
            yield f"parts that lack the sensor's frame for {name} took it from {part}"


def _decoded(lidar: Lidar, message: Message) -> CloudMessage | Unreadable:
    try:
        return decode_cloud(lidar.topic, message.data)
    except DesnowError as error:
        return Unreadable(message.topic, f"{message}: {error}")


def _clean(lidars: Lidars, scan: Sequence[Message]) -> list[Cleaned]:
    """One message; or a scan's first and second returns, together if both are sound."""
    decoded = [_decoded(lidars[message.topic], message) for message in scan]
    sound = [each for each in decoded if isinstance(each, CloudMessage)]
    cleaner, time = lidars[scan[0].topic].cleaner, scan[0].time / 1e9
    with concerning(scan[0]):
        if len(sound) == 2 and are_alike(*sound):
            clouds = [each.cloud for each in sound]
            return list(zip(sound, cleaner.together(clouds, time=time), strict=True))
        return [
            each if isinstance(each, Unreadable) else (each, cleaner(each.cloud, time=time))
            for each in decoded
        ]


def _each_finished(
    job: Job,
    lidars: Lidars,
    messages: Iterable[Numbered],
    clean: Callable[[Sequence[Message]], list[Cleaned]],
    finish: Callable[[Message, int, Cleaned], Result],
) -> Iterator[tuple[Message, Result | None]]:
    """Every message in its turn; a LiDAR's with what `finish` makes of it once it is cleaned."""

    def work(scan: list[Numbered]) -> dict[tuple[str, int], Result]:
        cleaned = clean([message for message, _ in scan])
        return {
            (message.topic, number): finish(message, number, each)
            for (message, number), each in zip(scan, cleaned, strict=True)
        }

    firsts = {name: each.first_returns for name, each in lidars.items() if each.first_returns}
    steps = (
        (numbered, partial(work, scan) if scan and numbered[0].topic in lidars else None)
        for numbered, scan in with_partners(messages, firsts)
    )
    ready: dict[tuple[str, int], Result] = {}
    for (message, number), results in in_order(steps, job.workers, lambda each: len(each[0].data)):
        ready |= results or {}
        yield message, ready.pop((message.topic, number), None)


def _account(task: Task, message: Message, number: int, cleaning: Cleaning) -> Account:
    record = ScanRecord.of(cleaning, task.source)
    return Account([record._replace(topic=message.topic, number=number, time=message.time)])


def _rewrite(
    job: Job,
    task: Task,
    recording: Recording,
    lidars: Lidars,
    tally: Tally,
    snow_topics: dict[str, str],
) -> None:
    def encode(
        message: Message, number: int, cleaned: Cleaned
    ) -> tuple[list[Message], Account | Unreadable]:
        results = [message]
        if isinstance(cleaned, Unreadable):
            return results, cleaned
        decoded, cleaning = cleaned
        if job.cleaner.restorer or cleaning.snow.any() or cleaning.cloud.grid != decoded.cloud.grid:
            results = [replace(message, data=decoded.encode(cleaning.cloud))]
        if snow_topics:
            flakes = decoded.encode(cleaning.removed)
            results.append(replace(message, topic=snow_topics[message.topic], data=flakes))
        return results, _account(task, message, number, cleaning)

    def transform(messages: Iterator[Message]) -> Iterator[Message]:
        numbered, clean = tally.numbered(messages), partial(_clean, lidars)
        for message, result in _each_finished(job, lidars, numbered, clean, encode):
            if result:
                tally.add(result[1])
            yield from result[0] if result else [message]

    with (
        atomic(task.output, overwrite=job.overwrite, folder=task.source.is_dir()) as target,
        reading(task.source),
    ):
        recording.rewrite(target, task.output.name, transform, snow_topics)
        tally.close("copied unchanged")


def _snow_topics(pattern: str | None, recording: Recording, topics: Lidars) -> dict[str, str]:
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


def _unpack(job: Job, task: Task, recording: Recording, lidars: Lidars, tally: Tally) -> None:
    """Each topic gets a folder, and each scan the name INDEX_NANOSECONDS."""
    folders: dict[str, str] = {}
    for topic in lidars:
        name = re.sub(r"[^\w-]", "_", topic.strip("/"))[:100] or "_"
        folders[topic] = name if name not in folders.values() else f"{name}.{len(folders)}"

    def clean(scan: Sequence[Message]) -> list[Cleaned]:
        with concerning(task.source):
            return _clean(lidars, scan)

    def unpack(message: Message, number: int, cleaned: Cleaned) -> Account | Unreadable:
        name = Path(folders[message.topic], f"{number:06d}_{message.time}")
        scan = f"{name}.{task.unpack_as}"
        labels = task.labels and task.labels / f"{name}.label"
        own = Task(task.source, task.output / scan, task.removed and task.removed / scan, labels)
        if isinstance(cleaned, Unreadable):
            return cleaned
        _, cleaning = cleaned
        losses = write_results(job, own, cleaning)
        return replace(_account(task, message, number, cleaning), notes=losses)

    def messages() -> Iterator[Message]:
        with concerning(task.source):
            yield from recording.messages(lidars)

    for _, result in _each_finished(job, lidars, tally.numbered(messages()), clean, unpack):
        tally.add(result or Account())
    remove_partials(root / folder for root in task.outputs for folder in folders.values())
    with concerning(task.source):
        tally.close("left out", lidars)
    with concerning(task.output):
        task.output.mkdir(parents=True, exist_ok=True)  # A part without scans has made none.
