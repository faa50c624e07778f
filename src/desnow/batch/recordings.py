"""Cleaning a recording into another, or into a folder of scans. Messages stream through."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from desnow.batch.job import Job
from desnow.batch.plan import Task
from desnow.batch.records import Account, ScanRecord
from desnow.batch.scans import write_results
from desnow.batch.streams import Cleaned, Lidar, Lidars, Streams
from desnow.batch.tally import Tally, Unreadable
from desnow.batch.topics import TopicSurvey, is_part_without_clouds, nothing_to_clean, survey_topics
from desnow.cleaning.result import Cleaning
from desnow.errors import DesnowError, concerning
from desnow.geometry.summary import as_text
from desnow.io.atomic import atomic, remove_partials
from desnow.io.ros.opening import open_recording
from desnow.io.ros.recording import Message, Recording, reading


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
        streams = Streams(lidars, recording.topics(), job.workers)
    if task.unpack_as:
        _unpack(job, task, recording, streams, tally)
    else:
        _rewrite(job, task, recording, streams, tally, snow_topics)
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
        frame = each.samples[0].frame if each.samples else ""
        lidars[each.topic.name] = Lidar(each.topic, cleaner, frame, each.first_returns)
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


def _account(task: Task, message: Message, number: int, cleaning: Cleaning) -> Account:
    record = ScanRecord.of(cleaning, task.source)
    return Account([record._replace(topic=message.topic, number=number, time=message.time)])


def _rewrite(
    job: Job,
    task: Task,
    recording: Recording,
    streams: Streams,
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
        for message, result in streams.each_finished(tally.numbered(messages), encode):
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


def _unpack(job: Job, task: Task, recording: Recording, streams: Streams, tally: Tally) -> None:
    """Each topic gets a folder, and each scan the name INDEX_NANOSECONDS."""
    folders: dict[str, str] = {}
    for topic in streams.lidars:
        name = re.sub(r"[^\w-]", "_", topic.strip("/"))[:100] or "_"
        folders[topic] = name if name not in folders.values() else f"{name}.{len(folders)}"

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
            yield from recording.messages(streams.topics)

    for _, result in streams.each_finished(tally.numbered(messages()), unpack, task.source):
        tally.add(result or Account())
    remove_partials(root / folder for root in task.outputs for folder in folders.values())
    with concerning(task.source):
        tally.close("left out", streams.lidars)
    with concerning(task.output):
        task.output.mkdir(parents=True, exist_ok=True)  # A part without scans has made none.
