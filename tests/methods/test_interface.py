import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import desnow
from desnow.methods.base import Verdict
from tests.methods.test_filters import FILTERS

METHODS = ["raynet", *FILTERS]


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("rows", [np.empty((0, 4)), np.zeros((70, 4)), np.full((3, 4), np.nan)])
def test_rows_without_a_measurement_are_never_snow(name, rows):
    assert desnow.detect(rows, name).tolist() == [False] * len(rows)
    assert desnow.score(rows, name).tolist() == [0] * len(rows)


@pytest.mark.parametrize("name", METHODS)
def test_one_point_gets_one_verdict(name):
    assert desnow.detect([[3, 1, 0, 0]], name).shape == (1,)


@pytest.mark.parametrize("name", METHODS)
def test_order_repeats_and_threads_change_nothing(name, fall):
    before = fall.cloud.rows.tobytes()
    expected = desnow.detect(fall.cloud, name, threads=1)
    rows = np.random.default_rng(0).permutation(np.tile(np.arange(len(expected)), 3))
    np.testing.assert_array_equal(desnow.detect(fall.cloud[rows], name, threads=3), expected[rows])
    assert fall.cloud.rows.tobytes() == before


def test_threads_may_share_a_method(fall):
    method = desnow.load_method(threads=2)
    clouds = [fall.cloud[start:] for start in range(0, 8000, 500)]
    with ThreadPoolExecutor(8) as pool:
        for cloud, snow in zip(clouds, pool.map(method.detect, clouds), strict=True):
            np.testing.assert_array_equal(snow, method.detect(cloud))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_child_can_go_on(fall):
    method = desnow.load_method("dror", threads=2)
    expected = method.detect(fall.cloud)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(
            pool.apply_async(method.detect, [fall.cloud]).get(60), expected
        )


def test_a_method_survives_pickling(fall):
    method = desnow.vote(["raynet", "dror", "sor"])
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(method)).detect(fall.cloud), method.detect(fall.cloud)
    )


@pytest.mark.parametrize(
    ("method", "parameters", "message"),
    [
        ("dsorr", {}, "Did you mean 'dsor'"),
        ("dsor", {"kk": 1}, "unknown dsor parameter 'kk'"),
        ("dsor", {"k": 0}, "k must be a whole number from 1"),
        ("dsor", {"k": 2.5}, "k must be a whole number"),
        ("ror", {"radius": float("nan")}, "radius must be a number"),
        ("ror", {"distance": "l3"}, "l1 or l2"),
        ("dror", {"preset": "best"}, "unknown dror preset"),
        ("dror", {"origin": (1, 2)}, "three finite numbers"),
        ("raynet", {"threshold": 2}, "from 0 to 1"),
        ("raynet", {"weights": "missing"}, "default, simulated"),
        (5, {}, "a method is a name"),
    ],
)
def test_bad_settings_are_named(method, parameters, message):
    with pytest.raises(desnow.DesnowError, match=message):
        desnow.detect([[1, 2, 3]], method, **parameters)


@pytest.mark.parametrize("repeats", [0, 5])
@pytest.mark.parametrize(
    "verdict",
    [
        lambda scan: Verdict(scan.cloud.xyz[:, 0] > 3),  # Of the rows, which may be as many.
        lambda scan: Verdict(np.zeros(7, bool)),
        lambda scan: Verdict(np.zeros(len(scan), int)),
        lambda scan: Verdict(np.zeros((len(scan), 1), bool)),
        lambda scan: Verdict(None),
        lambda scan: Verdict(scan.xyz[:, 0] > 3, np.zeros(7)),
    ],
)
def test_a_users_mask_must_fit_the_points(street, verdict, repeats):
    @dataclass(frozen=True, kw_only=True)
    class Mine(desnow.Method):
        name = "mine"
        detect_points = None

        def verdict_on(self, scan):
            return verdict(scan)

    cloud = street.cloud[np.arange(-repeats, 900)]
    for method in (Mine(), desnow.vote([Mine(), "dror"])):
        with pytest.raises(desnow.DesnowError, match=r"mine must give .* distinct points"):
            desnow.detect(cloud, method)


def test_a_users_mask_of_the_points_reaches_their_rows(street):
    class Ahead(desnow.Method):
        name = "ahead"

        def detect_points(self, scan):
            return (scan.xyz[:, 0] > 9).tolist()

    assert np.array_equal(desnow.detect(street.cloud, Ahead()), street.cloud["x"] > 9)


@pytest.mark.parametrize("setting", [{"restore": True}, {"memory": 3}, {"flatten": True}])
def test_a_setting_that_would_do_nothing_is_refused(setting):
    calls = [desnow.detect, desnow.score, lambda cloud, **it: desnow.restore(cloud, [True], **it)]
    for call in calls + [desnow.clean] * ("memory" in setting):
        with pytest.raises(desnow.DesnowError, match=f"`{next(iter(setting))}=` has no effect"):
            call([[1, 2, 3]], **setting)


def test_a_parameter_file_of_version_one_opens(tmp_path):
    path = tmp_path / "old.json"
    saved = {"format": "desnow-parameters", "version": 1, "method": "dsor", "parameters": {"k": 9}}
    path.write_text(json.dumps(saved), "utf-8-sig")
    assert (desnow.load_method(path).k, desnow.load_method(path, r=0.5).r) == (9, 0.5)
    path.write_text(json.dumps(saved | {"version": 2}))
    with pytest.raises(desnow.DesnowError, match="upgrade"):
        desnow.load_method(path)


def test_votes_count_their_members(fall):
    names = ["dsor", "dror", "lior", "sor"]
    masks = np.array([desnow.detect(fall.cloud, name) for name in names])
    assert (masks.sum(axis=0) == 2).any()
    for method, expected in [
        (desnow.vote(names, "unanimous"), masks.all(axis=0)),
        (desnow.vote(names), masks.sum(axis=0) >= 3),
        (
            desnow.vote(names, "weighted", weights=[0.1, 0.2, 0.3, 0]),
            np.array([1, 2, 3, 0]) @ masks > 3,
        ),
    ]:
        np.testing.assert_array_equal(method.detect(fall.cloud), expected)
    np.testing.assert_allclose(desnow.score(fall.cloud, desnow.vote(names)), masks.mean(axis=0))


@pytest.mark.parametrize(
    ("methods", "rule", "weights"),
    [
        ([], "majority", None),
        (["sor"], "weighted", None),
        (["sor"], "weighted", [1, 2]),
        (["sor"], "weighted", [-1]),
        (["sor"], "most", None),
    ],
)
def test_a_bad_vote_is_refused(methods, rule, weights):
    with pytest.raises(desnow.DesnowError):
        desnow.vote(methods, rule, weights=weights)
