"""The lookup by direction. The oracle is SciPy's tree."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from desnow.geometry.index.direction_grid import direction_grid, nearest_directions, nearest_members

VIEWS = {  # The middle and the spread of some vectors.
    "all around": ((0, 0, 0), (1, 1, 1)),
    "a band": ((0, 0, 0), (1, 1, 0.05)),
    "one beam": ((0, 0, 0), (1, 1, 0)),
    "across the seam": ((1, 0, 0), 0.1),
    "backwards": ((-1, 0, 0), 0.02),
    "at a pole": ((0, 0, -1), 0.1),
}


def unit_vectors(view, count, seed=0):
    vectors = np.random.default_rng(seed).normal(*view, (count, 3))
    return np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def grid_of(vectors, *sensors):
    return direction_grid(np.ascontiguousarray(vectors.T), *sensors)


@pytest.mark.parametrize("count", [20, 3000])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_the_nearest_are_exact(view, count):
    vectors, places = unit_vectors(view, count), unit_vectors(VIEWS["all around"], 300, 1)
    vectors = np.unique(np.vstack([vectors, places[:5]]), axis=0)
    grid, oracle, own = grid_of(vectors), KDTree(vectors), np.arange(len(vectors))
    found = nearest_members(grid, own, np.zeros(len(own), np.uint8), 12)
    chords = np.linalg.norm(np.float64(vectors[found]) - vectors[:, None], axis=2)
    np.testing.assert_allclose(chords, oracle.query(vectors, 13)[0][:, 1:], rtol=1e-7)
    for within in (0.05, np.inf):
        expected = oracle.query(places, 3, distance_upper_bound=within)[0]
        found, chords = nearest_directions(grid, places, 3, within=within)
        np.testing.assert_allclose(chords, expected, rtol=1e-7)
        np.testing.assert_array_equal(found < 0, np.isinf(expected))


def test_equal_vectors_count_once_and_others_of_no_direction_never():
    vectors = np.float32([[1, 0, 0], [0, 1, 0], [np.nan] * 3, [0, 1, 0], [1, 0, 0], [0, 0, np.inf]])
    found = nearest_members(grid_of(vectors), np.arange(3), np.zeros(3, np.uint8), 2)
    assert found.tolist() == [[3, -1], [4, -1], [-1, -1]]
    assert nearest_directions(grid_of(vectors[:0]), vectors[:1])[0].tolist() == [[-1]]


def test_a_crowded_cell_still_gives_close_ones():
    vectors = unit_vectors(((1, 1, 0), 1e-4), 50_000)
    found, chords = nearest_directions(grid_of(vectors), vectors[:100], 4)
    assert (found >= 0).all()
    assert chords.max() < 1e-3
