"""Gathering the calls of several threads into batches."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Condition
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """One caller at a time runs all that is waiting. A lone caller never waits for company."""

    def __init__(self, run: Callable[[list[Item]], Sequence[Result]], most: int) -> None:
        self._run, self._most = run, most
        self._waiting: deque[tuple[Item, Future[Result]]] = deque()
        self._turn = Condition()
        self._busy = False

    def __call__(self, item: Item) -> Result:
        own: Future[Result] = Future()
        self._waiting.append((item, own))
        while True:
            with self._turn:
                self._turn.wait_for(lambda: own.done() or not self._busy)
                if own.done():
                    return own.result()
                self._busy = True
            try:
                self._run_waiting()
            finally:
                with self._turn:
                    self._busy = False
                    self._turn.notify_all()

    def _run_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._most))]
        try:
            for (_, future), result in zip(
                batch, self._run([item for item, _ in batch]), strict=True
            ):
                future.set_result(result)
        except BaseException as error:  # Every caller in the batch must hear of it.
            for _, future in batch:
                future.set_exception(error)
