"""Running one job on many items: on this machine's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import TypeVar

from desnow.errors import DesnowError

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_each(
    job: Callable[[Item], Result], items: Sequence[Item], *, workers: int = 1
) -> Iterator[tuple[Item, Result | DesnowError]]:
    """Give each item with its result, or with its error, as it finishes."""
    attempt = partial(_attempt, job)
    if workers == 1:
        yield from ((item, attempt(item)) for item in items)
        return
    # Threads suffice: the kernels, the sort and the file system calls all release the GIL.
    pool = ThreadPoolExecutor(workers)
    try:
        pending = {pool.submit(attempt, item): item for item in items}
        for future in as_completed(pending):
            yield pending.pop(future), future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _attempt(job: Callable[[Item], Result], item: Item) -> Result | DesnowError:
    try:
        return job(item)
    except DesnowError as error:
        # A fresh error, since a traceback would keep the failed scan in memory.
        return DesnowError(str(error))
