"""Clouds that hold many scans, with each row's time."""

import json
from typing import NamedTuple

import laspy
import numpy as np
import pytest

import desnow
from desnow.cleaning.maps.slices import as_map
from desnow.datasets.metrics import Confusion
from desnow.stream import las_runs, maps
from tests.drives import drive

UTM = (381_000, 5_217_000, 190)


class Drive(NamedTuple):
    xyz: np.ndarray
    times: np.ndarray
    snow: np.ndarray
    f1_of_scans: float

    def cloud(self, rows=slice(None), **fields):
        x, y, z = self.xyz[rows].T
        fields = fields or {"gps_time": self.times[rows]}
        return desnow.PointCloud.from_fields({"x": x, "y": y, "z": z, **fields})


@pytest.fixture(scope="module")
def mapped():
    scans, cleaner = drive(), desnow.Cleaner()
    xyz = [s.rows[:, :3] @ s.frame.pose[:3, :3].T + s.frame.pose[:3, 3] for s in scans]
    times = [n + np.arange(len(s.rows)) / len(s.rows) for n, s in enumerate(scans)]
    snow = np.concatenate([each.snow for each in scans])
    found = np.concatenate([cleaner(each.rows[:, :3]).snow for each in scans])
    seconds = 3e8 + np.concatenate(times) / 10
    return Drive(
        np.round(np.concatenate(xyz) + UTM, 3), seconds, snow, Confusion.of(found, snow).f1
    )


def write_las(path, mapped, rows=slice(None), point_format=1):
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = [0.001] * 3, UTM
    las = laspy.LasData(header)
    las.x, las.y, las.z = mapped.xyz[rows].T
    las.gps_time = mapped.times[rows]
    las.classification[:], las.key_point[:] = 2, 1
    las.write(path, laz_backend=laspy.LazBackend.Lazrs)
    return las.points.array


def records(path):
    return laspy.read(path, laz_backend=laspy.LazBackend.Lazrs).points.array


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(maps, "_MOST_HELD", 1000)
    monkeypatch.setattr(las_runs, "RUN", 30_000)
    monkeypatch.setattr("desnow.cloud.MAX_POINTS", 50_000)


def test_a_map_is_cleaned_as_its_scans_are_in_any_order(mapped):
    result = desnow.clean(mapped.cloud())
    assert Confusion.of(result.snow, mapped.snow).f1 > mapped.f1_of_scans - 0.3
    assert (result.notes, result.weather.is_known) == ([], True)
    np.testing.assert_array_equal(result.cloud.xyz, mapped.xyz[~result.snow])
    order = np.random.default_rng(0).permutation(len(mapped.snow))
    np.testing.assert_array_equal(desnow.detect(mapped.cloud(order)), result.snow[order])


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("timestamp", lambda t: (1e9 * t).astype(np.uint64) + 1_700_000_000 * 10**9),
        ("offset_time", lambda t: (1e9 * t).astype(np.uint32)),
        ("Time", lambda t: (1e6 * t).astype(np.int32)),
        ("t", lambda t: (1e3 * t).astype(np.float32)),
        ("time", lambda t: np.floor(10 * t + 1e-5) * 0.05),
        ("scalar_GpsTime", lambda t: np.floor(10 * t + 1e-5) * 1.3),
    ],
)
def test_times_may_have_any_unit_but_one_scan_is_no_map(mapped, name, convert):
    times = mapped.times - mapped.times[0]
    sliced = as_map(mapped.cloud(**{name: convert(times)}))
    sizes = [len(sliced.row_numbers(number)) for number in range(len(sliced.slices))]
    np.testing.assert_allclose(sizes, [len(each.rows) for each in drive()], atol=2)
    assert as_map(mapped.cloud(**{name: convert(times / 5)})) is None


@pytest.mark.parametrize("times", [np.nan, 0.0, "random", "milliseconds"])
def test_times_that_tell_nothing_make_no_map(mapped, times):
    random, count = np.random.default_rng(0), len(mapped.snow)
    odd = {
        "random": random.normal(0, 1e30, count),
        "milliseconds": 10 * random.integers(10, size=count),
    }
    assert as_map(mapped.cloud(time=np.zeros(count) + odd.get(times, times))) is None


def test_a_standing_sensors_frames_are_cleaned(street):
    falls = [desnow.simulate_snow(street.cloud, 1.5, seed=seed) for seed in range(4)]
    fields = dict(zip("xyz", np.concatenate([each.cloud.xyz for each in falls]).T, strict=True))
    times = np.concatenate([np.linspace(n, n + 0.999, len(f.snow)) for n, f in enumerate(falls)])
    found = desnow.detect(fields | {"timestamp": 1e8 * times})
    alone = np.concatenate([desnow.detect(each.cloud.xyz) for each in falls])
    assert np.mean(found == alone) > 0.998


def test_what_is_too_little_to_judge_stays_with_a_note(tmp_path, cli, mapped):
    scrap = mapped.times > mapped.times[0] + 0.39
    rows = np.flatnonzero(~scrap | (np.arange(len(scrap)) % 20 == 0))
    times = np.where(scrap, mapped.times + 60, mapped.times)[rows]
    times[:10] = np.nan
    desnow.write(tmp_path / "in.pcd", mapped.cloud(rows, gps_time=times))
    run = cli("clean", tmp_path / "in.pcd", "-o", tmp_path / "out.pcd", "--mark", "--json")
    assert f"{scrap[rows].sum() + 10:,} rows stay unjudged" in run.err
    snow = desnow.read(tmp_path / "out.pcd")["snow"]
    assert (run.json["rows"], run.json["removed"]) == (len(rows), snow.sum())
    assert (snow[scrap[rows]].any(), snow[:10].any(), snow.any()) == (False, False, True)


@pytest.mark.parametrize(("suffix", "point_format"), [(".las", 1), (".laz", 6)])
def test_a_large_file_streams_through_in_its_own_order(
    tmp_path, cli, mapped, request, suffix, point_format
):
    rows = np.lexsort((mapped.xyz[:, :2] // 10).T)  # In tiles.
    source, out, snowy, marked = (
        tmp_path / f"{n}{suffix}" for n in ("in", "out", "snow", "marked")
    )
    given = write_las(source, mapped, rows, point_format)
    request.getfixturevalue("on_disk")
    extras = "--removed", snowy, "--labels", tmp_path / "out.label", "--workers", 2, "--json"
    assert cli("clean", source, "-o", out, *extras).json["scans"] == 5
    snow = np.fromfile(tmp_path / "out.label", "<u4") == 110
    assert Confusion.of(snow, mapped.snow[rows]).f1 > mapped.f1_of_scans - 0.3
    assert records(out).tobytes() == given[~snow].tobytes()
    assert records(snowy).tobytes() == given[snow].tobytes()
    assert cli("clean", source, "-o", marked, "--mark", "--workers", 1).status == 0
    las = laspy.read(marked, laz_backend=laspy.LazBackend.Lazrs)
    np.testing.assert_array_equal(las.classification, np.where(snow, 7, 2))
    assert np.all(las.key_point)
    assert len(list(tmp_path.iterdir())) == 5


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_a_large_file_that_is_cut_short_is_refused(tmp_path, cli, mapped, on_disk, suffix):
    write_las(source := tmp_path / f"in{suffix}", mapped)
    source.write_bytes(source.read_bytes()[:-9000])
    run = cli("clean", source, "-o", tmp_path / "out.las")
    assert (run.status, "truncated" in run.err, list(tmp_path.iterdir())) == (1, True, [source])


def test_a_folder_of_maps_resumes_and_has_a_report(tmp_path, cli, mapped):
    (tmp_path / "in").mkdir()
    write_las(tmp_path / "in/tile.las", mapped)
    command = "clean", tmp_path / "in", "-o", tmp_path / "out", "--json"
    first, again = cli(*command).json, cli(*command, "--report", tmp_path / "r.html").json
    assert (again["resumed"], again["weather"]) == (1, first["weather"])
    assert "leave out --restore" in cli(*command, "--restore").err


def test_every_command_takes_a_map(tmp_path, cli, mapped):
    write_las(source := tmp_path / "map.las", mapped)
    summary = cli("info", source, "--json").json
    assert (summary["scans"], summary["weather"]["scans"]) == (5, 5)
    desnow.write_labels(truth := tmp_path / "truth.label", 110 * mapped.snow)
    options = "--labels", truth, "--colour", "errors", "-o", tmp_path / "a.png"
    assert "shows 1 of 5 scans" in cli("view", source, *options).err
    assert cli("audit", source, "--json").json["methods"]["raynet"]["f1"] > 90
    listed = cli("classify", "--scene", source, "--json").out.splitlines()
    assert [json.loads(line)["scan"] for line in listed] == [f"slice {n}" for n in range(5)]
    made = cli("simulate", source, "-o", tmp_path / "snowy.las", "--json").json
    labels = desnow.read_labels(tmp_path / "snowy.label", len(records(tmp_path / "snowy.las")))
    assert 0 < made["particles"] == np.count_nonzero(labels)
