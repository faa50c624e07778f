import numpy as np
import pytest

import desnow
from desnow import DesnowError, PointCloud


def test_selection_keeps_every_field():
    cloud = PointCloud.from_fields(
        {"X": [1.0, 2], "Y": [3, 4], "Z": np.float32([5, 6]), "normal": np.eye(2, 3)}
    )
    assert cloud[np.array([False, True])].xyz.tolist() == [[2, 4, 6]]
    assert cloud[[1, 0]]["normal"].tolist() == [[0, 1, 0], [1, 0, 0]]
    assert (len(cloud[:1]), cloud.intensity) == (1, None)


@pytest.mark.parametrize(
    "name", ["Intensity", "scalar_intensity", "Scalar_Intensity", "reflectivity"]
)
def test_intensity_is_found_by_its_aliases(name):
    assert PointCloud.from_array([[1, 2, 3, 4]], ["x", "y", "z", name]).intensity.tolist() == [4]


def test_coordinates_are_right_in_any_order_and_byte_order():
    rows = np.array([(1, 2, 3, 4)], [("z", ">f4"), ("pad", "u1"), ("x", ">f4"), ("y", ">f4")])
    assert PointCloud(rows).xyz.tolist() == [[3, 4, 1]]


@pytest.mark.parametrize(
    "array", [np.zeros(5), np.zeros((5, 2)), np.zeros((3, 900)), [[1, 2, 3], [1]], "scan.bin"]
)
def test_what_is_no_cloud_is_refused(array):
    with pytest.raises(DesnowError):
        desnow.detect(array, "ror")


@pytest.mark.parametrize("missing", [np.nan, 0])
def test_an_organised_cloud_blanks_as_it_marks_missing_echoes(missing):
    rows = PointCloud.from_array([[1.0, 2, 3], [4, 5, 6], [missing] * 3, [7, 8, 9]]).rows
    cloud, snow = PointCloud(rows, grid=(2, 2)), np.array([False, True, False, False])
    np.testing.assert_array_equal(
        cloud.without(snow).xyz, [[1, 2, 3], [missing] * 3, [missing] * 3, [7, 8, 9]]
    )
    assert cloud.without(snow).grid == (2, 2)
    assert (len(cloud.without(snow, flatten=True)), cloud.without(snow, flatten=True).grid) == (
        3,
        None,
    )
    assert cloud.xyz[1].tolist() == [4, 5, 6]


def test_every_public_name_loads():
    assert all(getattr(desnow, name) for name in desnow.__all__)
