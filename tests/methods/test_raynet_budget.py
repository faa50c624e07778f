"""A second look at too many points judges only some, and comes to much the same."""

import numpy as np
import pytest

from desnow.methods.raynet.budget import second_look

POINTS = 2 * np.arange(20_000)


def sigmoid(logits):
    return (1 / (1 + np.exp(-logits))).astype(np.float32)


def looked_at(before, after, budget):
    judged = []

    def judge(points):
        assert (np.diff(points) > 0).all()
        judged.extend(points // 2)
        return sigmoid(after[points // 2])

    return second_look(judge, POINTS, sigmoid(before), budget), judged


@pytest.fixture
def logits():
    """The second look finds more snow, but for a stretch that is a thing."""
    before = np.random.default_rng(0).normal(1, 2, len(POINTS))
    after = before + 3
    after[5000:5200] -= 12
    return before, after


def test_within_the_budget_every_point_is_judged(logits):
    found, judged = looked_at(*logits, len(POINTS))
    assert len(judged) == len(POINTS)
    np.testing.assert_array_equal(found, sigmoid(logits[1]))


def test_beyond_it_the_work_is_bounded_and_a_thing_still_stays(logits):
    found, judged = looked_at(*logits, 1000)
    assert len(set(judged)) == len(judged) <= 3000
    assert np.mean((found > 0.5) != (logits[1] > 0)) < 0.002
    assert np.mean(found[5000:5200] > 0.5) < 0.05
