import numpy as np
import pytest

import desnow
from desnow.geometry.beams import beam_elevations
from desnow.papers.grids.cylinder import CylindricalGrid
from desnow.papers.grids.range_image import Projection
from desnow.training.augmentation import Example


def pixel_ranges(image):
    return np.append(image.ranges, np.float32(0))[image.owners]


@pytest.fixture(scope="module")
def xyz():
    return (np.random.default_rng(0).normal(size=(30_000, 3)) * (20, 20, 4)).astype(np.float32)


def test_the_thesis_rows_follow_its_equation_and_the_nearest_point_owns_a_pixel(xyz):
    points = xyz.astype(float)
    ranges = np.linalg.norm(points, axis=1)
    rows = np.floor((1 - (np.degrees(np.arcsin(points[:, 2] / ranges)) + 25) / 28) * 64).clip(0, 63)
    columns = np.floor((1 - np.arctan2(points[:, 1], points[:, 0]) / np.pi) / 2 * 2048)
    image = Projection.thesis().project(points)
    np.testing.assert_array_equal(image.pixels, rows * 2048 + columns)
    nearest = np.full(64 * 2048, np.inf)
    np.minimum.at(nearest, image.pixels, ranges)
    np.testing.assert_allclose(
        pixel_ranges(image).ravel(), np.nan_to_num(nearest, posinf=0), rtol=1e-6
    )


@pytest.mark.parametrize(
    "projection", [Projection.thesis(), Projection((15, 2, 1.8, 1.6, -3, -25), 360, layers=2)]
)
def test_projecting_the_inverse_changes_nothing(xyz, projection):
    ranges = pixel_ranges(projection.project(xyz))
    np.testing.assert_allclose(
        pixel_ranges(projection.project(projection.unproject(ranges))), ranges, rtol=1e-6
    )


def test_beams_are_found_with_or_without_rings(street):
    beams = np.linspace(10, -18, 24)
    np.testing.assert_allclose(beam_elevations(street.cloud.xyz), beams, atol=1e-3)
    rings = Projection(tuple(beams)).project(street.cloud.xyz).pixels // 2048
    np.testing.assert_allclose(beam_elevations(street.cloud.xyz, rings), beams, atol=1e-3)


def test_beam_rows_show_nearly_all_of_a_wads_scan(data):
    xyz = Example.of(desnow.read(data / "wads/val/sequences/36/velodyne/042254.bin")).xyz
    beams = tuple(beam_elevations(xyz))
    shown = [
        (each.project(xyz).owners >= 0).sum() / len(xyz)
        for each in (Projection.thesis(), Projection(beams, layers=2))
    ]
    assert (len(beams), shown[0] < 0.45, shown[1] > 0.99) == (64, True, True)


def test_knn_post_processing_against_its_definition(xyz):
    image = Projection(tuple(np.linspace(20, -20, 12)), 40).project(xyz[:900])
    owners = image.owners[..., 0]
    probabilities = np.random.default_rng(1).random(900).astype(np.float32)
    steps = np.arange(-5, 6)
    gaussian = np.exp(-np.add.outer(steps**2, steps**2) / 2)
    expected = probabilities.copy()
    for point in np.setdiff1d(np.arange(900), owners):
        row, column = divmod(image.pixels[point], 40)
        window = np.pad(owners, ((5, 5), (0, 0)), constant_values=-1)[row : row + 11].take(
            column + steps, 1, mode="wrap"
        )
        gaps = (abs(image.ranges[window] - image.ranges[point]) * (1 - gaussian / gaussian.sum()))[
            window >= 0
        ]
        voters = window[window >= 0][[rank for rank in np.argsort(gaps)[:5] if gaps[rank] <= 20]]
        expected[point] = (probabilities[voters] > 0.5).sum() / max(len(voters), 1)
    image.spread(probabilities)
    np.testing.assert_array_equal(probabilities, expected)


@pytest.mark.parametrize("pillars", [False, True])
def test_cylindrical_cells_and_features(xyz, pillars):
    grid = CylindricalGrid((3, 50), (-3, 1.5), (48, 36, 8))
    binned = grid.bin(xyz, np.arange(len(xyz), dtype="f4"), (30, 12), pillars=pillars)
    x, y, z = xyz.T
    polar = np.c_[np.hypot(x, y), np.arctan2(y, x), z].astype(float)
    low, size = np.array([3, -np.pi, -3]), np.array([47 / 48, 2 * np.pi / 36, 4.5 / 8])
    cells = ((polar - low) // size).clip(0, [47, 35, 7])
    features = np.c_[polar - low - (cells + 0.5) * size, polar, x, y, np.arange(len(xyz))]
    cells[:, 1] = (cells[:, 1] - 30) % 36

    np.testing.assert_array_equal(np.sort(binned.points), np.flatnonzero(cells[:, 1] < 12))
    np.testing.assert_allclose(binned.features, features[binned.points], atol=1e-4)
    found = np.unravel_index(binned.cells[binned.groups], binned.shape)
    np.testing.assert_array_equal(np.c_[found[0], found[1], binned.heights], cells[binned.points])
    assert (np.diff(binned.cells) > 0).all()
