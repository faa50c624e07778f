"""Gathering the calls of several threads into batches."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Runs whatever is waiting as one batch. A lone caller never waits for company."""

    def __init__(self, run: Callable[[list[Item]], Sequence[Result]], most: int) -> None:
        self._run, self._most = run, most
        self._waiting: deque[tuple[Item, Future[Result]]] = deque()
        # Always the same thread, since PyTorch plans each convolution anew for every thread.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="desnow-network")

    def __call__(self, item: Item) -> Result:
        own: Future[Result] = Future()
        self._waiting.append((item, own))
        self._thread.submit(self._run_waiting)
        return own.result()

    def _run_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._most))]
        try:
            results = self._run([item for item, _ in batch]) if batch else ()
        except Exception as error:  # Every caller in the batch must hear of it.
            for _, future in batch:
                future.set_exception(error)
            return
        for (_, future), result in zip(batch, results, strict=True):
            future.set_result(result)
