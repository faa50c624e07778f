from types import SimpleNamespace

import pytest

from desnow.cleaning.memory.history import History


def earlier_scans(sizes, memory=3):
    """For each scan of a stream, the numbers of those that it is weighed against."""
    history = History(memory)
    scans = [SimpleNamespace(scan=range(size), number=n) for n, size in enumerate(sizes)]
    return [[each.number for each in history.add(scan)] for scan in scans]


@pytest.mark.parametrize(
    ("sizes", "last"),
    [
        ([100, 97, 103, 100, 99], [3, 2, 1]),
        ([100, 100, 0, 3, 60, 100], [1, 0]),
        ([3, 100], []),
        ([100, 100, 60], [1, 0]),
        ([100, 60, 60, 60], [2, 1, 0]),
        ([100, 3, 60], [0]),
        ([100, *[60] * 11, 100], []),
        ([100, *[60] * 11, 3, 60], [11, 10, 9]),
    ],
)
def test_a_scan_follows_on_from_the_last_that_are_no_fragments_of_it(sizes, last):
    assert earlier_scans(sizes)[-1] == last
