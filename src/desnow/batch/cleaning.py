"""Cleaning every task of a plan."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from desnow.batch.job import Job
from desnow.batch.journal import Journal, contexts
from desnow.batch.maps import clean_map_file
from desnow.batch.plan import Plan, Task
from desnow.batch.records import Account
from desnow.batch.scans import clean_scan
from desnow.cleaning.memory.history import Window, window_length
from desnow.compute.threads import default_threads
from desnow.errors import DesnowError, needing_extras
from desnow.io.atomic import already_exists, remove_partials
from desnow.stream.files import of_files
from desnow.stream.sources import EVERY_TOPIC, Entry
from desnow.stream.workers import run_on_windows

_LARGE_FILE = 20 << 20  # Bytes: over a million rows, unless they are text or have many fields.


@dataclass
class Summary:
    """The account of a run."""

    cleaned: Account = field(default_factory=Account)
    resumed: int = 0
    """Inputs that an earlier run had finished. They count in `cleaned` too."""
    failures: list[str] = field(default_factory=list)


def clean_task(
    job: Job, task: Task, entry: Entry | None = None, window: Window | None = None
) -> Account:
    """What runs for each input, here or on a cluster."""
    if entry and window:
        scratch = next(folder for folder in task.output.absolute().parents if folder.is_dir())
        if sliced := job.reader.open_map(task.source, entry.read, scratch):
            return clean_map_file(job, task, sliced, entry.read)
        return clean_scan(job, task, window)
    with needing_extras():
        from desnow.batch.recordings import clean_recording
    return clean_recording(job, task)


def clean_all(
    job: Job,
    plan: Plan,
    summary: Summary,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Task]:
    """Give each task as it ends, and keep the summary up to date. A failure stops no other."""
    _check(job, plan)
    summary.cleaned.notes += plan.notes
    summary.failures += plan.copy(overwrite=job.overwrite)
    journal = Journal(plan.tree, job.fingerprint()) if plan.tree else None
    files = of_files((task.source for task in plan.tasks if not task.is_recording), job.reader.read)
    summary.cleaned.notes += files.notes if job.cleaner.memory else []
    digests = contexts(files.entries, window_length(job.cleaner.memory))
    context_of = {entry.path: digest for entry, digest in zip(files.entries, digests, strict=True)}
    waiting = []
    for task in (replace(each, context=context_of.get(each.source)) for each in plan.tasks):
        if journal and (earlier := journal.finished(task)):
            summary.cleaned.add(earlier)
            summary.resumed += 1
            yield task
        else:
            waiting.append(task)

    method = job.cleaner.method
    job = replace(job, keeps_workers=bool(workers or method.scans_at_once or method.threads))
    workers = workers or method.scans_at_once or max(default_threads() // (method.threads or 1), 1)
    several_scans = len(waiting) > 1 or any(task.is_recording for task in waiting)
    if several_scans and method.threads is None:
        # Whole scans side by side keep the cores busier than threads within a scan do.
        threads = 1 if scheduler else max(default_threads() // workers, 1)
        job = replace(job, cleaner=replace(job.cleaner, method=replace(method, threads=threads)))
    job = replace(job, workers=max(workers // max(len(waiting), 1), 1))
    if len(waiting) > 1 and not (scheduler or job.keeps_workers) and _is_large(waiting[0]):
        job, workers = job.one_at_a_time(workers), 1

    for task, outcome in run_on_windows(
        partial(clean_task, job),
        {task.source: task for task in waiting},
        files.entries,
        [job.cleaner],
        workers=workers,
        scheduler=scheduler,
        record=journal.record if journal else lambda task, result: None,
    ):
        if isinstance(outcome, DesnowError):
            summary.failures.append(str(outcome))
        else:
            summary.cleaned.add(outcome)
        yield task
    summary.cleaned.number_files(entry.path for entry in files.entries if entry.path)
    summary.cleaned.track_weather(job.baselines)
    remove_partials([*plan.copies.values(), *(p for task in plan.tasks for p in task.outputs)])


def _is_large(task: Task) -> bool:
    with suppress(OSError):  # Its own turn reports that.
        return not task.is_recording and task.source.stat().st_size > _LARGE_FILE
    return False


def _check(job: Job, plan: Plan) -> None:
    choice = job.reader.choice
    about_topics = choice.topics or choice.sensor_frames or set(choice.origins) - {EVERY_TOPIC}
    if about_topics and not any(task.is_recording for task in plan.tasks):
        raise DesnowError("topics and sensor frames belong to recordings, and the input holds none")
    if job.mark and (job.cleaner.restorer or job.cleaner.flatten):
        raise DesnowError(
            "`mark=` keeps the rows as they are, so `restore=` and `flatten=` cannot go with it"
        )
    if job.snow_topic and not any(task.is_recording and not task.unpack_as for task in plan.tasks):
        raise DesnowError("`snow_topic=` needs a recording as the output; scans take `removed=`")
    if not (plan.tree or job.overwrite or plan.tasks[0].unpack_as):
        for path in plan.tasks[0].outputs:
            if path.is_file() or any(path.glob("*")):
                raise already_exists(path)
