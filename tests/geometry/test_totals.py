"""Windows of running totals against counts over every point."""

import numpy as np
import pytest

from desnow.geometry.index.totals import COLUMNS, ROWS_PER_METRE, Totals, Window, as_table

WINDOWS = [Window(-1, 1, -1, 1), Window(0.5, 3, -2, -0.5), Window(-1e3, 1e3, -0.5, 0.5)]


def scattered(count):
    random = np.random.default_rng(count)
    azimuths, reach = random.uniform(0, 2 * np.pi, count), random.uniform(4, 12, count)
    heights = reach * random.uniform(-0.5, 0.5, count)
    return np.float32([reach * np.cos(azimuths), reach * np.sin(azimuths), heights])


def described(totals, views, sensors):
    rows = np.empty((2 * len(WINDOWS), views.shape[1]), np.float32)
    totals.describe(views, sensors, as_table(WINDOWS), rows)
    return rows.reshape(len(WINDOWS), 2, -1)


@pytest.mark.parametrize("by_elevation", [True, False])
def test_a_window_gives_the_density_and_the_depth_of_its_points(by_elevation):
    views = scattered(200_000)
    sensors, chosen = np.zeros(200_000, np.uint8), views[0] + views[2] > -6
    x, y, z = views.astype(float)
    distances = np.linalg.norm(views if by_elevation else views[:2], axis=0)
    across, upward = COLUMNS / (2 * np.pi), z / distances if by_elevation else distances
    depths = np.log2(distances) if by_elevation else z
    points = np.flatnonzero((abs(z) < 0.1 * distances) & (abs(distances - 8) < 1.5) & (x > 0))
    points = points[np.argsort(abs(y[points]))[:2000:100]]  # Some windows span the first column.
    totals = Totals.of(views, sensors, 1, chosen, by_elevation=by_elevation)
    found = described(totals, views.take(points, axis=1), sensors[points])

    for index, point in enumerate(points):
        aside = np.angle((x + 1j * y) / (x + 1j * y)[point]) * distances[point]
        onward = (upward - upward[point]) * (distances[point] if by_elevation else 1)
        columns = across / distances[point]
        for (left, right, low, high), (density, deeper) in zip(
            WINDOWS, found[..., index], strict=True
        ):
            inside = chosen & (aside > left) & (aside < right) & (onward > low) & (onward < high)
            rows = (high - low) * (columns if by_elevation else ROWS_PER_METRE)
            cells = min((right - left) * columns, COLUMNS) * rows
            assert density == pytest.approx(np.log2(inside.sum() / cells), abs=0.25)
            assert deeper == pytest.approx((depths[inside] - depths[point]).mean(), abs=0.15)


def test_each_sensor_has_its_own_totals_whatever_the_order():
    views, sensors = scattered(3000), np.uint8(np.arange(3000) % 2)
    order, second = np.random.default_rng(0).permutation(3000), views[:, 1::2].copy()
    every = np.ones(3000, np.bool_)
    both = Totals.of(views.take(order, axis=1), sensors[order], 2, every, by_elevation=False)
    alone = Totals.of(views, 0 * sensors, 1, sensors == 1, by_elevation=False)
    np.testing.assert_array_equal(
        described(both, second, sensors[1::2].copy()), described(alone, second, sensors[::2].copy())
    )
