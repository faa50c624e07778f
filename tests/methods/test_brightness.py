"""Intensity keeps obstacles where it is telling, and changes nothing where it is not."""

import numpy as np
import pytest

import desnow
from benchmarks.rods import with_rods


@pytest.fixture(scope="module")
def scan(street):
    """Rows of heavy snow with bright rods in it, and which rows are the rods'."""
    cloud = desnow.simulate_snow(street.cloud, 4).cloud
    rows, rods = with_rods(cloud, 1, np.random.default_rng(0))
    rows[rods >= 0, 3] = 0.1
    return rows, rods >= 0


def test_bright_rods_stay_that_geometry_alone_would_take(scan):
    rows, rods = scan
    by_geometry, with_intensity = desnow.detect(rows[:, :3]), desnow.detect(rows)
    assert by_geometry[rods].any()
    assert with_intensity[rods].mean() < 0.005
    dark = rows[:, 3] == 0
    np.testing.assert_array_equal(with_intensity[dark], by_geometry[dark])


@pytest.mark.parametrize("scale", [1e-3, 255, 65535])
def test_any_scale_gives_the_same_verdicts(scan, scale):
    rows, _ = scan
    scaled = rows * np.float32([1, 1, 1, scale])
    np.testing.assert_array_equal(desnow.score(scaled), desnow.score(rows))


@pytest.mark.parametrize(
    "intensity",
    [
        lambda rows: 7,
        lambda rows: 1 - rows[:, 3],
        lambda rows: np.random.default_rng(0).permutation(rows[:, 3]),
        lambda rows: np.random.default_rng(0).random(len(rows)),
        lambda rows: np.linalg.norm(rows[:, :3], axis=1),
        lambda rows: np.arange(len(rows)),
        lambda rows: np.nan,
    ],
    ids=["constant", "inverted", "shuffled", "random", "the range", "the row", "missing"],
)
def test_intensity_that_tells_nothing_changes_nothing(scan, intensity):
    rows = scan[0].copy()
    rows[:, 3] = intensity(rows)
    np.testing.assert_array_equal(desnow.score(rows), desnow.score(rows[:, :3]))
