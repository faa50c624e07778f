"""Hypothesis strategies for awkward clouds, and comparison of clouds."""

import numpy as np
from hypothesis import strategies as st


def _shape(kind, random, count):
    normal = random.normal(size=(count, 3))
    sides = random.choice([-1, 1], (count, 1))
    return {
        "blob": lambda: normal * random.uniform(0.05, 3) + random.normal(size=3) * 5,
        "seam": lambda: normal * (0.3, 0.05, 0.1) + (-8, 0, 0),
        "overhead": lambda: normal * (0.05, 0.05, 0.4) + sides * (0, 0, 6),
        "at the origin": lambda: normal * 0.05,
        "lattice": lambda: random.integers(-4, 5, (count, 3)) * 0.05 + (2, 0, 0),
        "one ray": lambda: random.uniform(1, 30, (count, 1)) * (0.6, -0.8, 0),
        "far": lambda: normal + np.array([150, 20, 0]),
        "every scale": lambda: normal * 10 ** random.uniform(-12, 30, (count, 1)),
    }[kind]()


@st.composite
def awkward_rows(draw):
    """(N, 4) rows of mixed shapes, with repeats and rows that are no measurement."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    kinds = [
        "blob",
        "seam",
        "overhead",
        "at the origin",
        "lattice",
        "one ray",
        "far",
        "every scale",
    ]
    parts = draw(
        st.lists(st.tuples(st.sampled_from(kinds), st.integers(1, 200)), min_size=1, max_size=4)
    )
    xyz = np.concatenate([_shape(kind, random, count) for kind, count in parts])
    repeats = xyz[random.integers(len(xyz), size=draw(st.sampled_from([0, 5, 150])))]
    empty = [[0, 0, 0], [np.nan, 1, 1], [1, -np.inf, 1]] * draw(st.integers(0, 2))
    xyz = random.permutation(np.concatenate([xyz, repeats, np.reshape(empty, (-1, 3))]))
    rows = np.column_stack([xyz, random.choice([0, 0, 0, 3, 200], len(xyz))])
    return rows.astype(draw(st.sampled_from([np.float32, np.float64])))


def as_map(xyz):
    """Points that lie on no rays, as after many scans have been registered and averaged."""
    return xyz + np.random.default_rng(0).normal(0, 0.05, xyz.shape).astype(xyz.dtype)


def assert_same_fields(actual, expected, *, types=True):
    assert actual.fields == expected.fields
    for name in expected.fields:
        np.testing.assert_array_equal(actual[name], expected[name], err_msg=name)
        assert not types or actual[name].dtype.str[1:] == expected[name].dtype.str[1:], name
