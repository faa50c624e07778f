import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import desnow
from desnow.cleaning.registry import make_method, parameter_names
from tests.clouds import awkward_rows
from tests.methods.oracle import snow_rows

FILTERS = ["dsor", "dror", "lior", "lior-dsor", "lior-dror", "sor", "ror"]
SETTINGS = st.fixed_dictionaries(
    {"distance": st.sampled_from(["l1", "l2"]), "iterations": st.sampled_from([1, 1, 3])},
    optional={
        "k": st.integers(1, 40),
        "s": st.sampled_from([0.0, 0.5]),
        "min_neighbours": st.integers(1, 20),
        "radius": st.sampled_from([0.0, 0.05, 0.1, 1.0]),
        "c": st.sampled_from([0.01, 0.2]),
        "intensity_threshold": st.sampled_from([0, 3]),
    },
)


@pytest.mark.parametrize("name", FILTERS)
@given(rows=awkward_rows(), settings=SETTINGS, origin=st.sampled_from([(0, 0, 0), (1, -2, 1.8)]))
def test_matches_brute_force(name, rows, settings, origin):
    known = parameter_names(type(make_method(name)))
    method = make_method(name, **{key: settings[key] for key in settings if key in known})
    np.testing.assert_array_equal(
        method.detect(rows, origin=origin), snow_rows(rows, method, origin)
    )


@pytest.mark.parametrize("distance", ["l1", "l2"])
def test_the_radius_includes_its_boundary(distance):
    pair = [[1, 0, 0], [1.5, 0, 0]]
    settings = {"min_neighbours": 1, "distance": distance}
    assert not desnow.detect(pair, "ror", radius=0.5, **settings).any()
    assert desnow.detect(pair, "ror", radius=np.nextafter(0.5, 0), **settings).all()


def test_sor_and_ror_agree_with_open3d(fall):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    xyz = np.unique(fall.cloud.xyz, axis=0)
    theirs = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz.astype(float)))
    for snow, (_, kept) in [
        (desnow.detect(xyz, "sor", k=8, s=1.0), theirs.remove_statistical_outlier(9, 1.0)),
        (
            desnow.detect(xyz, "ror", min_neighbours=3, radius=0.4),
            theirs.remove_radius_outlier(3, 0.4),
        ),
    ]:
        assert snow.any()
        assert np.flatnonzero(~snow).tolist() == kept


@pytest.mark.parametrize("threshold", [0.066, 8, 33])
def test_lior_is_the_same_on_every_usual_scale(fall, threshold):
    levels = np.random.default_rng(0).integers(0, 256, len(fall.cloud)) * ~fall.snow
    masks = [
        desnow.detect(
            np.c_[fall.cloud.xyz, levels * scale / 255].astype("f4"),
            "lior",
            intensity_threshold=threshold,
        )
        for scale in (1, 255, 65535)
    ]
    assert masks[0].any()
    assert all((mask == masks[0]).all() for mask in masks)


def test_lior_takes_a_stated_scale():
    point = [[5, 0, 0, 100]]
    assert not desnow.detect(point, "lior", intensity_threshold=8).any()
    assert desnow.detect(point, "lior", intensity_threshold=8, intensity_scale=4095).all()


def test_lior_keeps_a_point_of_unknown_intensity_and_refuses_a_cloud_with_none():
    assert desnow.detect([[5, 0, 0, np.nan], [9, 0, 0, 0]], "lior").tolist() == [False, True]
    with pytest.raises(desnow.DesnowError, match="needs an intensity"):
        desnow.detect([[5, 0, 0]], "lior")


def test_published_scores_on_wads(data, cli):
    expected = {
        "dsor": 72.04,
        "dsor:preset=original": 52.72,
        "dror": 60.57,
        "dror:preset=original": 70.36,
        "lior": 77.06,
        "lior-dsor": 88.87,
        "lior-dror": 88.48,
    }
    scores = cli(
        "evaluate", data / "wads/test", "--json", *(f"--method={name}" for name in expected)
    ).json
    assert {name: each["f1"] for name, each in scores["methods"].items()} == pytest.approx(
        expected, abs=0.05
    )


@pytest.mark.parametrize("name", ["lior", "lior-dror"])
@pytest.mark.parametrize("settings", [{}, {"distance": "l2", "iterations": 2}])
def test_a_few_dim_rows_get_the_same_verdict_without_a_whole_scan(
    fall, name, settings, monkeypatch
):
    random, method = np.random.default_rng(0), desnow.load_method(name, **settings)
    xyz = fall.cloud.xyz
    dim = np.flatnonzero(np.linalg.norm(xyz, axis=1) < 15)[::60]
    close = xyz[dim.repeat(2)] + random.normal(0, 0.02, (2 * len(dim), 3))
    odd = [(0, 0, 0), (np.nan, 1, 1), (np.inf, 0, 0)]
    xyz = np.vstack([xyz[dim], odd, xyz[dim[::3]], close, np.delete(xyz, dim, axis=0), (150, 0, 0)])
    rows = np.float32(np.column_stack([xyz, np.where(np.arange(len(xyz)) < len(dim) + 3, 0, 90)]))
    expected = desnow.clean(rows, method).snow
    assert expected[-1]
    assert 1 < expected.sum() < len(dim)
    monkeypatch.setattr("desnow.methods.base.located", None)
    np.testing.assert_array_equal(method.detect(rows), expected)
