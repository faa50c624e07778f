"""Running kernels on several threads.

Numba's own `parallel=True` is not used: depending on the threading layer that it finds, it
aborts the process either when two threads call it at once or after a fork.
"""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Generic, TypeVar

Result = TypeVar("Result")
Other = TypeVar("Other")

_MOST_DEFAULT_THREADS = 8  # Beyond this, waking a thread costs more than its share of a scan.
_SPANS_PER_THREAD = 3  # So that a thread which ends early can take over from a slow one.


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads() -> int:
    """The number of threads to use when the caller names none."""
    return min(_cores(), _MOST_DEFAULT_THREADS)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(_cores() - 1, 1), "desnow")  # The caller works too.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.


def run(task: Callable[[int], Result], count: int, threads: int) -> list[Result]:
    """Call `task(index)` for each index under `count`, and give the results in order."""
    waiting = deque(range(count))
    results: dict[int, Result] = {}

    def work() -> None:
        while True:
            try:
                index = waiting.popleft()
            except IndexError:
                return
            results[index] = task(index)

    helpers = [_pool().submit(work) for _ in range(min(threads, count) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():  # One that a busy pool has not begun is not waited for.
            helper.result()
    return [results[index] for index in range(count)]


def both(
    first: Callable[[], Result], second: Callable[[], Other], threads: int
) -> tuple[Result, Other]:
    """Call two functions at once. The second's thread then helps with what the first shares out."""
    if threads == 1:
        return first(), second()
    helper = _pool().submit(second)
    return first(), second() if helper.cancel() else helper.result()


def share(task: Callable[[int, int], Result], count: int, threads: int, grain: int) -> list[Result]:
    """Call `task(start, stop)` over `range(count)`, in spans of at least `grain` items."""
    spans = min(_SPANS_PER_THREAD * threads, count // grain)
    if threads == 1 or spans <= 1:
        return [task(0, count)]
    cuts = [count * span // spans for span in range(spans + 1)]
    return run(lambda span: task(cuts[span], cuts[span + 1]), spans, threads)


class Once(Generic[Result]):
    """A function that runs at its first call alone. Other threads wait for that result."""

    def __init__(self, function: Callable[[], Result] | None, *result: Result) -> None:
        self._function, self._result, self._lock = function, result, Lock()

    def __call__(self) -> Result:
        with self._lock:
            if self._function:
                self._result, self._function = (self._function(),), None
            return self._result[0]

    @property
    def is_done(self) -> bool:
        return self._function is None

    def __reduce__(self) -> tuple[object, ...]:
        return Once, (self._function, *self._result)
