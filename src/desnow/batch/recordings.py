"""Cleaning a recording into another, or into a folder of scans. Messages stream through."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from desnow.batch.job import Cleaned, Job, ScanRecord
from desnow.batch.plan import Task
from desnow.batch.scans import Outcome, write_results
from desnow.batch.tally import Tally, Unreadable
from desnow.batch.topics import Verdict, is_part_without_clouds, nothing_to_clean, survey
from desnow.batch.workers import in_order
from desnow.cloud import as_cloud
from desnow.errors import DesnowError, concerning
from desnow.io.atomic import atomic, sweep
from desnow.io.ros.decoding import CloudMessage, decode_cloud
from desnow.io.ros.recording import Message, Recording, open_recording, reading


def clean_recording(job: Job, task: Task) -> Cleaned:
    with concerning(task.source):
        recording = open_recording(task.source)
        if is_part_without_clouds(recording):
            lidars, notes = {}, [f"{task.source} is a part with no scans to clean"]
        else:
            verdicts = survey(recording, job.choice)
            lidars, notes = _lidars(job, recording, verdicts), list(_notes(verdicts))
        twins = {} if task.unpack_as else _snow_topics(job.snow_topic, recording, list(lidars))
        tally = Tally(task.source, recording.topics(), Cleaned(notes=notes))
    if task.unpack_as:
        _unpack(job, task, recording, lidars, tally)
    else:
        _rewrite(job, task, recording, lidars, tally, twins)
    return tally.cleaned


def _lidars(job: Job, recording: Recording, verdicts: Sequence[Verdict]) -> dict[str, Verdict]:
    lidars = {verdict.topic.name: verdict for verdict in verdicts if not verdict.objection}
    if not any(verdict.topic.count for verdict in lidars.values()):
        raise nothing_to_clean(recording, verdicts)
    for verdict in lidars.values():
        _try_method(job, verdict)
    return lidars


def _notes(verdicts: Sequence[Verdict]) -> Iterator[str]:
    for verdict in verdicts:
        if verdict.objection:
            yield (
                f"{verdict.topic.name} was not cleaned, since {verdict.objection}; --topic "
                "overrides that"
            )
        elif verdict.lacks_origin:
            yield (
                f"{verdict.topic.name} is in the vehicle's frame; --sensor-frame or --origin "
                "finds more snow"
            )
        for part in verdict.linked_by:
            yield f"parts that lack the sensor's frame for {verdict.topic.name} took it from {part}"


def _try_method(job: Job, verdict: Verdict) -> None:
    """Let the method refuse a topic now, as a whole. It must take one of the samples."""
    refusal = None
    for sample in verdict.samples:
        try:
            Outcome.of(job, as_cloud(sample.cloud, verdict.origin))
            return
        except DesnowError as error:
            refusal = error
    if refusal:
        raise DesnowError(f"{verdict.topic.name}: {refusal}")


def _clean(
    job: Job, verdict: Verdict, message: Message
) -> tuple[CloudMessage, Outcome] | Unreadable:
    try:
        decoded = decode_cloud(verdict.topic, message.data, verdict.marker)
    except DesnowError as error:
        return Unreadable(message.topic, message.time, str(error))
    with concerning(f"{message.topic} at {message.time / 1e9:.3f} s"):
        return decoded, Outcome.of(job, as_cloud(decoded.cloud, verdict.origin), centred=True)


def _record(task: Task, message: Message, number: int, outcome: Outcome) -> ScanRecord:
    return outcome.record(task.source)._replace(
        topic=message.topic, number=number, time=message.time
    )


def _rewrite(
    job: Job,
    task: Task,
    recording: Recording,
    lidars: dict[str, Verdict],
    tally: Tally,
    twins: dict[str, str],
) -> None:
    def clean(message: Message, number: int) -> tuple[list[Message], Cleaned | Unreadable]:
        results = [message]
        cleaned = _clean(job, lidars[message.topic], message)
        if isinstance(cleaned, Unreadable):
            return results, cleaned
        decoded, outcome = cleaned
        if job.restorer or outcome.snow.any() or (job.flatten and outcome.cloud.grid):
            results = [replace(message, data=decoded.encode(outcome.kept))]
        if twins:
            flakes = decoded.encode(outcome.cloud[outcome.snow])
            results.append(replace(message, topic=twins[message.topic], data=flakes))
        return results, Cleaned([_record(task, message, number, outcome)])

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
        recording.rewrite(target, task.output.name, transform, twins)
        tally.close("copied unchanged")


def _snow_topics(pattern: str | None, recording: Recording, topics: list[str]) -> dict[str, str]:
    if pattern is None:
        return {}
    twins = {topic: "/" + pattern.replace("{topic}", topic).lstrip("/") for topic in topics}
    names = [*twins.values(), *{"/" + topic.name.lstrip("/") for topic in recording.topics()}]
    for twin in twins.values():
        if names.count(twin) > 1 or not re.fullmatch(r"(/[A-Za-z_]\w*)+", twin):
            raise DesnowError(
                f"{twin} is taken, or is no topic's name; try --snow-topic '{{topic}}/snow'"
            )
    return twins


def _unpack(
    job: Job, task: Task, recording: Recording, lidars: dict[str, Verdict], tally: Tally
) -> None:
    """Each topic gets a folder, and each scan the name INDEX_NANOSECONDS."""
    folders: dict[str, str] = {}
    for topic in lidars:
        name = re.sub(r"[^\w-]", "_", topic.strip("/"))[:100] or "_"
        folders[topic] = name if name not in folders.values() else f"{name}.{len(folders)}"

    def unpack(message: Message, number: int) -> Cleaned | Unreadable:
        name = Path(folders[message.topic], f"{number:06d}_{message.time}")
        scan, label = f"{name}.{task.unpack_as}", f"{name}.label"
        own = Task(
            task.source,
            task.output / scan,
            task.removed and task.removed / scan,
            task.labels and task.labels / label,
        )
        with concerning(task.source):
            cleaned = _clean(job, lidars[message.topic], message)
        if isinstance(cleaned, Unreadable):
            return cleaned
        _, outcome = cleaned
        return Cleaned([_record(task, message, number, outcome)], write_results(job, own, outcome))

    def messages() -> Iterator[Message]:
        with concerning(task.source):
            yield from recording.messages(lidars)

    steps = (
        (message, partial(unpack, message, number))
        for message, number in tally.numbered(messages())
    )
    for _, result in in_order(steps, job.workers, lambda message: len(message.data)):
        tally.add(result or Cleaned())
    sweep(root / folder for root in task.outputs for folder in folders.values())
    with concerning(task.source):
        tally.close("left out", lidars)
    with concerning(task.output):
        task.output.mkdir(parents=True, exist_ok=True)  # A part without scans has made none.
