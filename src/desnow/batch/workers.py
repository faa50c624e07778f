"""Running one job on many items: on this machine's threads, or on a Dask cluster.

Threads suffice here, since the kernels, the sort and the file system all release the GIL.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from desnow.errors import DesnowError, import_optional

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WAITING_BYTES = 128 << 20
_MOST_WAITING_ITEMS = 10_000


def run_each(
    job: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int = 1,
    scheduler: str | None = None,
) -> Iterator[tuple[Item, Result | DesnowError]]:
    """Give each item with its result, or with its error, as it finishes."""
    attempt = partial(_attempt, job)
    if scheduler:
        yield from _on_cluster(attempt, items, scheduler)
    elif workers == 1 or len(items) == 1:
        yield from ((item, attempt(item)) for item in items)
    else:
        with _threads(workers) as pool:
            pending = {pool.submit(attempt, item): item for item in items}
            for future in as_completed(pending):
                yield pending.pop(future), future.result()


def in_order(
    steps: Iterable[tuple[Item, Callable[[], Result] | None]],
    workers: int,
    size: Callable[[Item], int],
) -> Iterator[tuple[Item, Result | None]]:
    """Do the work that some items of a stream come with, holding only a few items at a time."""
    waiting: deque[tuple[Item, Future[Result] | None]] = deque()
    busy = held = 0
    with _threads(workers) as pool:
        for item, work in steps:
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


def _attempt(job: Callable[[Item], Result], item: Item) -> Result | DesnowError:
    """Errors are made afresh, since a traceback would keep the failed scan in memory."""
    try:
        return job(item)
    except DesnowError as error:
        return DesnowError(str(error))
    except Exception as error:  # Whatever a library makes of one damaged file, the rest go on.
        return DesnowError(f"{item}: failed with {type(error).__name__}: {error}")


def _on_cluster(
    attempt: Callable[[Item], Result | DesnowError], items: Sequence[Item], address: str
) -> Iterator[tuple[Item, Result | DesnowError]]:
    distributed = import_optional("distributed")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DesnowError(f"{address}: no Dask scheduler answers there: {error}") from error
    with client:
        pending = dict(zip(client.map(attempt, items, pure=False), items, strict=True))
        for future in distributed.as_completed(pending, loop=client.loop):
            item = pending.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # Its workers kept dying, or lack this desnow.
                outcome = DesnowError(f"{item}: the cluster failed: {error!r}")
            yield item, outcome
