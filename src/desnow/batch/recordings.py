"""Cleaning a recording into another, or into a folder of scans. Messages stream through."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from desnow.batch.job import Job
from desnow.batch.plan import Task
from desnow.batch.records import Account, ScanRecord
from desnow.batch.scans import write_results
from desnow.batch.tally import Tally, Unreadable
from desnow.batch.topics import TopicSurvey, is_part_without_clouds, nothing_to_clean, survey_topics
from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.result import Cleaning
from desnow.compute.workers import in_order
from desnow.errors import DesnowError, concerning
from desnow.io.atomic import atomic, sweep
from desnow.io.ros.decoding import CloudMessage, decode_cloud
from desnow.io.ros.recording import Message, Recording, Topic, open_recording, reading


class Lidar(NamedTuple):
    """A topic that is to be cleaned."""

    topic: Topic
    cleaner: Cleaner


def clean_recording(job: Job, task: Task) -> Account:
    with concerning(task.source):
        recording = open_recording(task.source)
        if is_part_without_clouds(recording):
            lidars, notes = {}, [f"{task.source} is a part with no scans to clean"]
        else:
            surveys = survey_topics(recording, job.choice)
            lidars, notes = _lidars(job, recording, surveys), list(_notes(surveys))
        snow_topics = (
            {} if task.unpack_as else _snow_topics(job.snow_topic, recording, list(lidars))
        )
        tally = Tally(task.source, recording.topics(), Account(notes=notes))
    if task.unpack_as:
        _unpack(job, task, recording, lidars, tally)
    else:
        _rewrite(job, task, recording, lidars, tally, snow_topics)
    return tally.cleaned


def _lidars(job: Job, recording: Recording, surveys: Sequence[TopicSurvey]) -> dict[str, Lidar]:
    chosen, lidars = [each for each in surveys if not each.objection], {}
    if not any(each.topic.count for each in chosen):
        raise nothing_to_clean(recording, surveys)
    for each in chosen:
        with concerning(each.topic.name):
            cleaner = job.new_cleaner(each.origin).settle(sample.cloud for sample in each.samples)
        lidars[each.topic.name] = Lidar(each.topic, cleaner)
    return lidars


def _notes(surveys: Sequence[TopicSurvey]) -> Iterator[str]:
    for survey in surveys:
        if survey.objection:
            yield (
                f"{survey.topic.name} was not cleaned, since {survey.objection}; --topic "
                "overrides that"
            )
        elif survey.lacks_origin:
            yield (
                f"{survey.topic.name} is in the vehicle's frame; --sensor-frame or --origin "
                "finds more snow"
            )
        for part in survey.linked_by:
            yield f"parts that lack the sensor's frame for {survey.topic.name} took it from {part}"


def _clean(lidar: Lidar, message: Message) -> tuple[CloudMessage, Cleaning] | Unreadable:
    try:
        decoded = decode_cloud(lidar.topic, message.data)
    except DesnowError as error:
        return Unreadable(message.topic, message.time, str(error))
    with concerning(f"{message.topic} at {message.time / 1e9:.3f} s"):
        return decoded, lidar.cleaner(decoded.cloud, time=message.time / 1e9)


def _record(task: Task, message: Message, number: int, cleaning: Cleaning) -> ScanRecord:
    return ScanRecord.of(cleaning, task.source)._replace(
        topic=message.topic, number=number, time=message.time
    )


def _rewrite(
    job: Job,
    task: Task,
    recording: Recording,
    lidars: dict[str, Lidar],
    tally: Tally,
    snow_topics: dict[str, str],
) -> None:
    def clean(message: Message, number: int) -> tuple[list[Message], Account | Unreadable]:
        results = [message]
        cleaned = _clean(lidars[message.topic], message)
        if isinstance(cleaned, Unreadable):
            return results, cleaned
        decoded, cleaning = cleaned
        if job.cleaner.restorer or cleaning.snow.any() or cleaning.cloud.grid != decoded.cloud.grid:
            results = [replace(message, data=decoded.encode(cleaning.cloud))]
        if snow_topics:
            flakes = decoded.encode(cleaning.removed)
            results.append(replace(message, topic=snow_topics[message.topic], data=flakes))
        return results, Account([_record(task, message, number, cleaning)])

    def transform(messages: Iterator[Message]) -> Iterator[Message]:
        steps = (
            (message, partial(clean, message, number) if message.topic in lidars else None)
            for message, number in tally.numbered(messages)
        )
        for message, result in in_order(steps, job.workers, lambda each: len(each.data)):
            if result:
                tally.add(result[1])
            yield from result[0] if result else [message]

    with (
        atomic(task.output, overwrite=job.overwrite, folder=task.source.is_dir()) as target,
        reading(task.source),
    ):
        recording.rewrite(target, task.output.name, transform, snow_topics)
        tally.close("copied unchanged")


def _snow_topics(pattern: str | None, recording: Recording, topics: list[str]) -> dict[str, str]:
    if pattern is None:
        return {}
    snow_topics = {topic: "/" + pattern.replace("{topic}", topic).lstrip("/") for topic in topics}
    names = [*snow_topics.values(), *{"/" + topic.name.lstrip("/") for topic in recording.topics()}]
    for name in snow_topics.values():
        if names.count(name) > 1 or not re.fullmatch(r"(/[A-Za-z_]\w*)+", name):
            raise DesnowError(
                f"{name} is taken, or is no topic's name; try --snow-topic '{{topic}}/snow'"
            )
    return snow_topics


def _unpack(
    job: Job, task: Task, recording: Recording, lidars: dict[str, Lidar], tally: Tally
) -> None:
    """Each topic gets a folder, and each scan the name INDEX_NANOSECONDS."""
    folders: dict[str, str] = {}
    for topic in lidars:
        name = re.sub(r"[^\w-]", "_", topic.strip("/"))[:100] or "_"
        folders[topic] = name if name not in folders.values() else f"{name}.{len(folders)}"

    def unpack(message: Message, number: int) -> Account | Unreadable:
        name = Path(folders[message.topic], f"{number:06d}_{message.time}")
        scan, label = f"{name}.{task.unpack_as}", f"{name}.label"
        own = Task(
            task.source,
            task.output / scan,
            task.removed and task.removed / scan,
            task.labels and task.labels / label,
        )
        with concerning(task.source):
            cleaned = _clean(lidars[message.topic], message)
        if isinstance(cleaned, Unreadable):
            return cleaned
        _, cleaning = cleaned
        return Account(
            [_record(task, message, number, cleaning)], write_results(job, own, cleaning)
        )

    def messages() -> Iterator[Message]:
        with concerning(task.source):
            yield from recording.messages(lidars)

    steps = (
        (message, partial(unpack, message, number))
        for message, number in tally.numbered(messages())
    )
    for _, result in in_order(steps, job.workers, lambda message: len(message.data)):
        tally.add(result or Account())
    sweep(root / folder for root in task.outputs for folder in folders.values())
    with concerning(task.source):
        tally.close("left out", lidars)
    with concerning(task.output):
        task.output.mkdir(parents=True, exist_ok=True)  # A part without scans has made none.
