"""Fields that follow from a point's position, when the restorer or the simulator moves it."""

import numpy as np
import pytest

import desnow

ORIGIN = np.array([1.0, -2.0, 1.8])


def drivers_fields(xyz):
    """Each field, as its driver computes it, and the error that it may have."""
    x, y, _ = (xyz - ORIGIN).T
    ranges = np.linalg.norm(xyz - ORIGIN, axis=1)
    return {
        "distance": (ranges.astype("f4"), 0.001),
        "distance_m": (ranges.round(3), 0.005),
        "distance_raw": ((ranges / 0.004).round().astype("u2"), 2),
        "range": ((1000 * ranges + 16).round().astype("u4"), 3),
        "RANGE (mm)": ((1000 * ranges).round().astype("u4"), 3),
        "Points_m_XYZ:0": (xyz[:, 0], 0.001),
        "azimuth": ((np.degrees(np.arctan2(x, y)) * 100 % 36000).astype("u2"), 100),
    }


def with_fields(xyz):
    xyz = xyz + ORIGIN
    fields = {name: values for name, (values, _) in drivers_fields(xyz).items()}
    fields |= {"range_rate": np.full(len(xyz), 7.0), **dict(zip("XYZ", xyz.T, strict=True))}
    return desnow.PointCloud.from_fields(fields)


@pytest.mark.parametrize("mover", ["restorer", "simulator"])
def test_every_field_follows_the_position(street, fall, mover):
    if mover == "restorer":
        moved = desnow.restore(with_fields(fall.cloud.xyz), fall.snow, origin=ORIGIN)
    else:
        made = desnow.simulate_snow(with_fields(street.cloud.xyz), 3, origin=ORIGIN)
        assert (made.source_rows < 0).any()
        moved = made.cloud[made.snow]
    assert len(moved) > 20
    for name, (expected, tolerance) in drivers_fields(moved.xyz).items():
        errors = abs(moved[name] - expected.astype(float))
        if name == "azimuth":
            errors = np.minimum(errors, 36000 - errors)
        assert errors.max() <= tolerance, name
    assert (moved["range_rate"] == 7).all()
