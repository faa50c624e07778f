from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from desnow.cleaning.memory.history import History, earlier_in


class Points(bytes):
    def shed(self):
        pass


def observed(size, number):
    own = SimpleNamespace(scan=Points(size), points=size, number=number)  # None is unreadable.
    own.remembered = lambda: own
    return own


def earlier_scans(sizes, memory=3, *, at_once=True):
    """For each scan of a stream, the numbers of those that it is weighed against."""
    history = History(memory)
    windows = (history.add(partial(observed, size, n)) for n, size in enumerate(sizes))
    return [
        None if size is None else [each.number for each in earlier_in(window, memory)]
        for size, window in zip(sizes, windows if at_once else list(windows), strict=True)
    ]


@pytest.mark.parametrize(
    ("sizes", "last"),
    [
        ([100, 97, 103, 100, 99], [3, 2, 1]),
        ([100, 100, 0, 3, 60, 100], [1, 0]),
        ([100, None, 100, None, None, 100], [2, 0]),
        ([3, 100], []),
        ([100, 100, 60], [1, 0]),
        ([100, 60, 60, 60], [2, 1, 0]),
        ([100, 3, 60], [0]),
        ([100, *[60] * 13, 100], []),
        ([100, *[60] * 11, 3, 60], [11, 10, 9]),
    ],
)
def test_a_scan_follows_on_from_the_last_that_are_no_fragments_of_it(sizes, last):
    assert earlier_scans(sizes)[-1] == last


@pytest.mark.parametrize("memory", [1, 3, 10])
def test_only_the_last_few_matter_whenever_they_are_judged(memory):
    sizes = np.random.default_rng(memory).choice([0, 60, 84, 86, 90, 100, 100, 100, 117], 2000)
    whole = earlier_scans(sizes, memory)
    assert earlier_scans(sizes, memory, at_once=False) == whole
    for end in range(20, 200):
        start = end - memory - 10
        assert [start + n for n in earlier_scans(sizes[start : end + 1], memory)[-1]] == whole[end]
