from itertools import combinations

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from desnow.simulation.figures import Thing, put
from desnow.simulation.raycast import cast
from desnow.simulation.scanning import scan_things
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.solids import BALL, placed, solid, turning
from desnow.simulation.town.city import MAKERS, City
from desnow.simulation.town.layout import Town, make_stock

RAYS = spinning(np.linspace(-15, 15, 31), 0.5)


@pytest.fixture(scope="module")
def stock():
    return make_stock(np.random.default_rng(0), 12, MAKERS)


@pytest.mark.parametrize("place", [(8, 1, 0.3), (-8, 0, 0)])
def test_a_tapered_box_is_hit_on_its_convex_hull(place):
    turn = turning(0.6)
    solids = placed(np.array([solid((0, 0, 0), (4, 2, 2), taper=(0.5, 0.25, 0.5))]), turn, place)
    corners = [(x, y, -1) for x in (-2, 2) for y in (-1, 1)]
    corners += [(x, y, 1) for x in (-1.5, 1) for y in (-0.5, 0.5)]
    planes = ConvexHull(corners @ turn.T + place).equations
    rates = RAYS @ planes[:, :3].T
    crossings = -planes[:, 3] / np.where(rates == 0, 1e-30, rates)
    enters = np.where(rates < 0, crossings, -np.inf).max(axis=1)
    leaves = np.where(rates >= 0, crossings, np.inf).min(axis=1)
    expected = np.where((enters > 0) & (enters < leaves), enters, np.inf)
    assert np.isfinite(expected).sum() > 200
    np.testing.assert_allclose(cast(RAYS, solids, 0, 0).ranges[0], expected, atol=1e-6)


def test_a_ball_hides_a_wall_but_for_its_gaps():
    ball, wall = solid((6, 0, 0), (3, 3, 3), BALL, gaps=0.3), solid((12, 0, 0), (1, 30, 30))
    (ranges, _), (solids, _), _ = cast(RAYS, np.array([ball, wall]), 0, 0)
    on_ball = RAYS[solids == 0] * ranges[solids == 0, None]
    np.testing.assert_allclose(np.linalg.norm(on_ball - (6, 0, 0), axis=1), 1.5)
    aimed = RAYS[:, 0] > np.cos(np.arcsin(1.5 / 6))
    assert np.mean(solids[aimed] == 1) == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(
    "role", ["pedestrian", "rider", "cycle", "car", "heavy", "tractor", "semi-trailer", "trailer"]
)
def test_a_road_user_stands_on_the_ground_and_fills_its_box(stock, role):
    random, sensor = np.random.default_rng(0), Sensor(spinning(np.linspace(-8, 10, 90), 0.1, 0, 25))
    for figure in stock[role]:
        thing = put(figure, (20, 0, 0), np.pi / 2, random)
        xyz = scan_things([thing], sensor, np.eye(3), np.array([0, 0, 1.0]), random).xyz
        xyz[:, 2] += 1
        assert -0.15 < xyz[:, 2].min() < 0.3
        assert xyz[:, 2].max() == pytest.approx(thing.size[2], abs=0.6)
        assert np.ptp(xyz[:, 1]) == pytest.approx(thing.size[0], abs=0.9)


def test_a_seed_gives_one_town_with_every_kind_and_with_company(stock):
    first, second = (Town(np.random.default_rng(3), stock).things for _ in range(2))
    assert [each.foot for each in first] == [each.foot for each in second]
    assert {each.kind for each in first} == {"pedestrian", "vehicle", "cycle", None}
    people = np.array([each.foot for each in first if each.kind == "pedestrian"])
    apart = np.linalg.norm(people[:, None] - people, axis=2)[np.triu_indices(len(people), 1)]
    assert 0.2 < apart.min() < 1


def test_a_city_has_articulated_lorries_and_people_at_its_walls(stock):
    def near_a_wall(things):
        houses = [(*e.foot[:2], *e.size[:2]) for e in things if e.thing == Thing.BUILDING]
        middles, sizes = np.split(np.reshape(houses, (-1, 4)), 2, axis=1)
        people = np.array([each.foot[:2] for each in things if each.kind == "pedestrian"])
        return np.count_nonzero((abs(people[:, None] - middles) - sizes / 2).max(axis=2) < 0.3)

    def hitched(things):
        long = [each for each in things if each.kind == "vehicle" and each.size[2] > 1]
        return sum(
            a.foot[1] == b.foot[1] and abs(a.foot[0] - b.foot[0]) < (a.size[0] + b.size[0]) / 2 - 1
            for a, b in combinations(long, 2)
        )

    towns, cities = (
        [plan(np.random.default_rng(seed), stock).things for seed in range(15)]
        for plan in (Town, City)
    )
    assert sum(map(hitched, towns)) == 0 < sum(map(hitched, cities))
    assert sum(map(near_a_wall, cities)) > 2 * sum(map(near_a_wall, towns))
