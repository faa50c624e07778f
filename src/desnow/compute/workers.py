"""Running one job on many items: on this machine's threads, or on a Dask cluster.

Threads suffice here, since the kernels, the sort and the file system all release the GIL.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any, TypeVar

from desnow.errors import DesnowError, needing_extras

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WAITING_BYTES = 128 << 20  # Bounds the memory that a stream takes behind a slow item.
_MOST_WAITING_ITEMS = 10_000  # The same, for a stream of tiny items.
_LONGEST_SPAN = 32  # Items. A span begins by redoing the work of a few, which is then a tenth.
_IDLE_TIME = 2.0  # Seconds without a result, after which a cluster is asked if it has workers.

_log = logging.getLogger(__name__)
_is_abandoned: ContextVar[Callable[[], bool]] = ContextVar("is_abandoned", default=lambda: False)


class _Abandoned(BaseException):
    """Ends a job whose result nobody awaits. No handler of damaged input may catch it."""


def stop_if_abandoned() -> None:
    """A long job calls this between its steps, since Ctrl-C reaches only the main thread."""
    if _is_abandoned.get()():
        raise _Abandoned


def run_each(
    job: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int = 1,
    scheduler: str | None = None,
    record: Callable[[Item, Result], None] = lambda item, result: None,
    follows: Callable[[Item], bool] = lambda item: False,
) -> Iterator[tuple[Item, Result | DesnowError]]:
    """Give each item with its result, or with its error, as it finishes.

    `record` is called in this process for every result, even one that comes after Ctrl-C. An item
    that `follows` the one before it reuses its work, so a cluster gets the two in one span.
    """

    def recorded(item: Item, outcome: Result | DesnowError) -> tuple[Item, Result | DesnowError]:
        if not isinstance(outcome, DesnowError):
            record(item, outcome)
        return item, outcome

    abandoned = Event()

    def run_here(item: Item) -> tuple[Item, Result | DesnowError]:
        return recorded(item, _attempt(job, item, abandoned.is_set))

    if scheduler:
        yield from (recorded(*each) for each in _on_cluster(job, items, scheduler, follows))
    elif workers == 1 or len(items) == 1:
        yield from map(run_here, items)
    else:
        with _threads(workers) as pool:
            try:
                for future in as_completed(pool.submit(run_here, item) for item in items):
                    yield future.result()
            finally:
                abandoned.set()


def in_order(
    steps: Iterable[tuple[Item, Callable[[], Result] | None]],
    workers: int,
    size: Callable[[Item], int],
) -> Iterator[tuple[Item, Result | None]]:
    """Do the work that some items of a stream come with, holding only a few items at a time."""
    if workers == 1:  # Another thread would have a heap of its own, and the two add up.
        for item, work in steps:
            stop_if_abandoned()
            yield item, work() if work else None
        return
    waiting: deque[tuple[Item, Future[Result] | None]] = deque()
    busy = held = 0
    with _threads(workers) as pool:
        for item, work in steps:
            stop_if_abandoned()
            waiting.append((item, pool.submit(work) if work else None))
            busy, held = busy + bool(work), held + size(item)
            while waiting and (
                waiting[0][1] is None
                or busy > 2 * workers
                or held > _MOST_WAITING_BYTES
                or len(waiting) > _MOST_WAITING_ITEMS
            ):
                first, future = waiting.popleft()
                busy, held = busy - bool(future), held - size(first)
                yield first, future.result() if future else None
        yield from ((item, future.result() if future else None) for item, future in waiting)


@contextmanager
def _threads(workers: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _attempt(
    job: Callable[[Item], Result], item: Item, is_abandoned: Callable[[], bool]
) -> Result | DesnowError:
    """Errors are made afresh, since a traceback would keep the failed scan in memory."""
    token = _is_abandoned.set(is_abandoned)
    try:
        stop_if_abandoned()
        return job(item)
    except DesnowError as error:
        return DesnowError(str(error))
    except _Abandoned:
        return DesnowError(f"{item}: was interrupted")
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Whatever a library makes of a damaged file, even a Rust panic.
        return DesnowError(f"{item}: failed with {type(error).__name__}: {error}")
    finally:
        _is_abandoned.reset(token)


def _attempt_on_worker(
    job: Callable[[Item], Result], span: list[Item]
) -> list[Result | DesnowError]:
    """Dask marks the tasks of a client that has gone, but lets them run on."""
    import distributed

    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return [_attempt(job, item, lambda: task.state == "cancelled") for item in span]


def _spans(
    items: Sequence[Item], follows: Callable[[Item], bool], threads: int
) -> list[list[Item]]:
    longest, spans = min(math.ceil(len(items) / (threads or 1)), _LONGEST_SPAN), list[list[Item]]()
    for item in items:
        if not (spans and follows(item) and len(spans[-1]) < longest):
            spans.append([])
        spans[-1].append(item)
    return spans


def _on_cluster(
    job: Callable[[Item], Result],
    items: Sequence[Item],
    address: str,
    follows: Callable[[Item], bool],
) -> Iterator[tuple[Item, Result | DesnowError]]:
    with needing_extras():
        import distributed
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DesnowError(f"{address}: no Dask scheduler answers there: {error}") from error
    with client:
        spans = _spans(items, follows, sum(client.nthreads().values()))
        futures = client.map(partial(_attempt_on_worker, job), spans, pure=False)
        pending = dict(zip(futures, spans, strict=True))
        ended: SimpleQueue[Any] = SimpleQueue()
        for future in futures:
            future.add_done_callback(ended.put)
        futures.clear()  # The cluster keeps a result for as long as its future lives.
        while pending:
            span = pending.pop(future := _next_ended(ended, client, address))
            try:
                outcomes = future.result()
            except Exception as error:  # Its workers kept dying, or lack this desnow.
                outcomes = [DesnowError(f"{item}: the cluster failed: {error!r}") for item in span]
            yield from zip(span, outcomes, strict=True)


def _next_ended(ended: SimpleQueue[Any], client: Any, address: str) -> Any:
    """A cluster without workers is waited for, since many start theirs only on demand."""
    said = False
    while True:
        try:
            return ended.get(timeout=_IDLE_TIME)
        except Empty:
            if not said and (said := _lacks_workers(client, address)):
                _log.info("%s has no workers. Waiting for one: dask worker %s", address, address)


def _lacks_workers(client: Any, address: str) -> bool:
    try:
        return client.status == "running" and not client.nthreads()
    except OSError as error:
        raise DesnowError(f"{address}: the Dask scheduler no longer answers: {error}") from error
