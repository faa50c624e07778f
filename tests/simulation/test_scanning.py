import numpy as np
import pytest
from scipy.spatial import KDTree

from desnow.simulation import obstacles, raycast
from desnow.simulation.figures import Figure
from desnow.simulation.scanning import cast_things
from desnow.simulation.sensors import spinning
from desnow.simulation.solids import rods, solid, turning

RAYS = spinning(np.linspace(-12, 4, 64), 0.1, 0, 30)
WALL = RAYS * 30
BOARD = Figure.of([solid((0, 0, 1), (0.02, 2, 2))], (0.02, 2, 2))


def cast(xyz, *things, seed=0, **settings):
    return cast_things(xyz, things, np.random.default_rng(seed), **settings)


def aimed_at_board(rays, x):
    y, z = (rays[:, 1:] * (x - 0.01) / rays[:, :1]).T
    return (abs(y) < 1) & (abs(z + 0.5) < 1)


@pytest.mark.parametrize("patch", [0, 0.04])
def test_a_dark_thing_casts_its_whole_shadow_and_returns_its_share(patch):
    hidden, seen = cast(WALL, BOARD.painted(0, 0.1, patch).at(8, 0, -1.5), noise=0)
    np.testing.assert_array_equal(hidden, aimed_at_board(RAYS, 8))
    assert len(seen.xyz) / hidden.sum() == pytest.approx(0.1, abs=0.02)
    np.testing.assert_allclose(seen.xyz, RAYS[seen.rows] * 7.99 / RAYS[seen.rows, :1])


def test_the_ray_caster_against_geometry():
    box = Figure.of([solid((0, 0, 0), (2, 6, 2))], (2, 6, 2)).at(10, 0, 0, np.pi / 2)
    solids = np.vstack([box.solids, rods((-5, 0, -1), (-5, 0, 1), 0.5)])
    rays = np.array([[1.0, 0, 0], [-1, 0, 0], [-1, -1e-9, 0], [0, 1, 0]])
    np.testing.assert_allclose(
        raycast.cast(rays, solids, 0.003, 0).ranges[0], [7, 4.75, 4.75, np.inf]
    )


def test_patches_move_with_their_thing():
    board, motion = BOARD.painted(0, 0.03, 0.2).at(8, 0, -1.5), np.eye(4)
    motion[:3, :3], motion[:3, 3] = turning(0.2), (1, -1, 0)
    before, after = cast(WALL, board)[1].xyz, cast(WALL, board.moved(motion), seed=1)[1].xyz
    back = (after - motion[:3, 3]) @ motion[:3, :3]
    assert np.median(KDTree(before).query(back)[0]) < 0.03


def test_a_ray_with_two_echoes_meets_a_thing_once_and_keeps_what_is_before_it():
    hidden, seen = cast(np.vstack([RAYS * 5, WALL]), BOARD.at(8, 0, -1.5), BOARD.at(40, 5, -1.5))
    assert not hidden[: len(RAYS)].any()
    assert (seen.things == 0).all()
    stalks = obstacles.stalks(np.random.default_rng(0)).at(8, 0, -1.8)
    hidden, seen = cast(np.vstack([RAYS * 20, WALL, WALL]), stalks)
    first, second, again = hidden.reshape(3, -1)
    assert (first == second).all()
    assert (first == again).all()
    assert len(seen.xyz) == first.sum() > 500


@pytest.mark.parametrize("dual_return", [False, True])
def test_the_scene_shows_through_glass(dual_return):
    pane = Figure.of([solid((0, 0, 1), (0.02, 2, 2), gaps=0.95)], BOARD.size)
    hidden, seen = cast(WALL, pane.at(8, 0, -1.5), dual_return=dual_return)
    assert len(seen.xyz) / aimed_at_board(RAYS, 8).sum() == pytest.approx(0.05, abs=0.01)
    assert hidden.sum() == (0 if dual_return else len(seen.xyz))


def test_a_rod_echoes_as_often_as_its_share_of_the_beam_says():
    rays, beam, radius = spinning(np.linspace(-1, 1, 50), 0.002, 0, 0.3), 0.016, 0.002
    hits = raycast.cast(rays, obstacles.rod(2 * radius, 0, 4).at(10, 0, -2).solids, 0.003, 0)
    miss = abs(10 * rays[:, 1])
    covered = (np.minimum(miss + beam, radius) - np.maximum(miss - beam, -radius)) / (2 * beam)
    assert np.isfinite(hits.ranges).sum() == pytest.approx(
        (covered / 0.4).clip(0, 1).sum(), rel=0.08
    )


def test_a_thing_before_the_sky_meets_the_rays_that_brought_nothing():
    open_ahead = (abs(RAYS[:, 1]) < 0.2) & (RAYS[:, 2] > 0)
    seen = cast(WALL[~open_ahead], BOARD.at(8, 0, -1.5))[1]
    assert (seen.rows < 0).sum() == pytest.approx((aimed_at_board(RAYS, 8) & open_ahead).sum(), 0.2)


@pytest.mark.parametrize("xyz", [WALL, np.empty((0, 3)), np.array([[0, 0, 0], [np.nan, 0, 0]])])
def test_nothing_is_hidden_without_things_or_rays(xyz):
    for things in ([], [BOARD.at(-8, 0, -1.5)]):
        hidden, seen = cast(xyz, *things)
        assert (len(hidden), hidden.sum(), len(seen.xyz)) == (len(xyz), 0, 0)


@pytest.mark.parametrize("name", obstacles.MAKERS)
def test_every_obstacle_gives_echoes_where_it_stands(name):
    random, counts = np.random.default_rng(0), []
    for _ in range(5):
        figure = obstacles.MAKERS[name](random)
        xyz = cast(WALL, figure.at(12, 0, -1.8, 1.2))[1].xyz
        assert (np.hypot(xyz[:, 0] - 12, xyz[:, 1]) < np.hypot(*figure.size[:2]) / 2 + 4).all()
        counts.append(len(xyz))
    assert max(counts) > 10
