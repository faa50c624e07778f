import csv
import re
import shutil
from base64 import b64decode

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import desnow
from desnow.batch.records import ScanRecord
from desnow.cleaning.weather.report import Weather
from desnow.io.weights import read_weights, shipped_weights
from desnow.methods.filters import Dsor
from desnow.view.pages import cleaning_report
from desnow.view.pages.findings import changes_of_weather, incomplete, standing_out
from desnow.view.pictures import charts
from desnow.view.pictures.tiles import tiles_of
from tests.batch.bags import Ros, padded_rows
from tests.drives import drive

MARKUP = "<img src=x onerror=alert(1)>$\\frac$ {{7}} \"'&<!--<script>"


@pytest.fixture
def consecutive(tmp_path):
    """With labels, and each row twice, as WADS has many."""
    for index, each in enumerate(drive()):
        desnow.write(tmp_path / f"drive/{index}.bin", np.repeat(each.rows, 2, axis=0))
        desnow.write_labels(tmp_path / f"drive/{index}.label", 110 * np.repeat(each.snow, 2))
    return tmp_path / "drive"


@pytest.fixture
def pictured(monkeypatch):
    """The frames that a cleaning report draws."""
    frames = []
    monkeypatch.setattr(cleaning_report, "tiles_of", lambda f: frames.append(f) or tiles_of(f))
    return frames


def numbers_in(text):
    return [float(each.replace(",", "")) for each in re.findall(r"\d[\d,.]*\d|\d", text)]


def test_names_stay_text_in_every_page(tmp_path, cli, fall, chromium):
    folder, ros = tmp_path / MARKUP, Ros("ros1")
    desnow.write(folder / f"{MARKUP}\x1b\udcff.bin", fall.cloud)
    desnow.write_labels(folder / f"{MARKUP}\x1b\udcff.label", 110 * fall.snow)
    scans = [(f"/{MARKUP}</script>", t, ros.cloud(padded_rows(fall.cloud.xyz))) for t in (1, 2)]
    bag = ros.write(tmp_path / "a.bag", scans)
    weights = shutil.copy(shipped_weights("raynet")["default"], tmp_path / f"{MARKUP}.safetensors")
    for index, command in enumerate(
        [
            ["view", folder, "--weights", weights, "-o"],
            ["view", bag, "-o"],
            ["evaluate", folder, "--weights", weights, "--predictions", folder, "--report"],
            ["clean", folder, "-o", tmp_path / "out", "--report"],
            ["clean", bag, "-o", tmp_path / "out.bag", "--report"],
        ]
    ):
        run = cli(*command, tmp_path / f"{index}.html")
        assert run.status == 0, run.err
        assert MARKUP in chromium.open(tmp_path / f"{index}.html").text("body")
        assert not chromium.each("img[src=x]")
        assert all(chromium.each("img", "each.naturalWidth"))


def test_every_page_gives_the_settings_and_fits_a_narrow_screen(
    tmp_path, cli, consecutive, browser
):
    weights = shutil.copy(shipped_weights("raynet")["simulated"], tmp_path / "mine.safetensors")
    tuned = "--threshold", 0.7, "--weights", weights, "-m", "raynet", "-m", "dsor", "--set", "k=6"
    for command in (
        ["evaluate", "--report"],
        ["audit", "--report"],
        ["clean", "-o", tmp_path / "out", "--vote", "majority", "--report"],
        ["view", "--frames", 1, "-o"],
    ):
        page = tmp_path / f"{command[0]}.html"
        assert cli(command[0], consecutive, *tuned, *command[1:], page).status == 0
        settings = browser.open(page).text(".settings")
        digest = read_weights(weights).digest[:12]
        assert all(part in settings for part in ("threshold=0.7", weights.name, digest, "k=6"))
        for width in (390, 700, 900):
            browser.open(page, width)
            assert browser.evaluate("document.documentElement.scrollWidth") <= width
            assert all(box["height"] < 25 for box in browser.boxes("td .name"))
            for source, shown in browser.each(".chart", "[each.currentSrc, each.width]"):
                svg = b64decode(source.partition(",")[2]).decode()
                size = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg)))
                assert size * shown / float(re.search(r'width="([\d.]+)pt', svg)[1]) >= 10


def test_the_evaluation_report_draws_what_was_scored(
    tmp_path, cli, consecutive, chromium, monkeypatch
):
    for path in consecutive.glob("[34].*"):
        path.unlink()
    judged, judge = [], Dsor.detect_points
    monkeypatch.setattr(Dsor, "detect_points", lambda *both: judged.append(both[1]) or judge(*both))
    command = ["evaluate", consecutive, "-m", "dsor", "-m", "raynet", "--memory", 2]
    command += ["--report", tmp_path / "a.html"]
    scores = cli(*command, "--json").json["methods"]
    assert sum(len(scan.cloud) > 10_000 for scan in judged) == 3  # Any other is the warm-up.
    chromium.open(tmp_path / "a.html")
    for index, own in enumerate(scores.values(), start=1):
        cells = chromium.each(f"tbody tr:nth-child({index}) td")
        assert cells[3:6] == [
            f"{own['f1']:.2f}",
            f"{own['iou']:.2f}",
            f"{own['false_positives']:,}",
        ]
        pictures = list(map(numbers_in, chromium.each(f"figure:nth-child({index}) figcaption")))
        lost, missed, left = np.sum(pictures, axis=0)
        assert left <= missed
        assert (lost, missed) == (own["false_positives"], own["false_negatives"])
    assert len(chromium.each(".chart")) == len(pictures) == 3
    assert "already exists" in cli(*command).err


def test_the_audits_advice_shows_another_tools_verdicts_too(tmp_path, cli, consecutive):
    page = tmp_path / "a.html"
    assert cli("audit", consecutive, "--predictions", consecutive, "--report", page).status == 0
    assert f"view {consecutive} --predictions={consecutive} --audit" in page.read_text()


def test_the_scan_that_lost_most_is_counted_in_rows(tmp_path, cli, consecutive, chromium, pictured):
    options = "-m", "dsor", "--memory", 3, "--report", tmp_path / "a.html", "--json"
    total = cli("clean", consecutive, "-o", tmp_path / "out", *options).json
    removed, rows, percent = numbers_in(chromium.open(tmp_path / "a.html").each("figcaption")[0])
    assert percent > 100 * total["removed"] / total["rows"]
    assert (pictured[0].panels[0].removed_rows, pictured[0].rows) == (removed, rows)
    assert rows - removed == len(desnow.read(tmp_path / "out" / pictured[0].name))


def test_second_returns_are_pictured_as_they_were_cleaned(tmp_path, cli, street, pictured):
    ros, fall = Ros("ros1"), desnow.simulate_snow(street.cloud, 1.5, seed=1, returns="dual")
    rays = KDTree(fall.cloud.xyz / np.linalg.norm(fall.cloud.xyz, axis=1)[:, None])
    second = fall.snow & np.isin(np.arange(len(fall.snow)), list(rays.query_pairs(1e-5)))
    parts = {"/points": fall.cloud.xyz[~second], "/points2": fall.cloud.xyz[second]}
    messages = [(topic, 1, ros.cloud(padded_rows(xyz))) for topic, xyz in parts.items()]
    bag = ros.write(tmp_path / "a.bag", messages)
    assert cli("clean", bag, "-o", tmp_path / "b.bag", "--report", tmp_path / "a.html").status == 0
    removed = pictured[0].panels[0].removed_rows
    assert f"{removed:,} of {second.sum():,} rows" in (tmp_path / "a.html").read_text()
    assert removed > second.sum() / 2


def test_the_cleaning_report_names_the_odd_scan_and_survives_resuming(
    tmp_path, cli, street, fall, chromium
):
    for index in range(7):
        desnow.write(tmp_path / "in" / f"{index}.bin", fall.cloud if index == 4 else street.cloud)
    (tmp_path / "in" / "broken.pcd").write_text("VERSION")
    command = ["clean", tmp_path / "in", "-o", tmp_path / "out"]
    cli(*command)
    assert "7 inputs done before" in cli(*command, "--report", tmp_path / "a.html").out
    assert chromium.open(tmp_path / "a.html").each("td .name") == [str(tmp_path / "in" / "4.bin")]
    assert "broken.pcd" in chromium.text(".note")


def test_failures_keep_their_numbers_and_do_not_bury_the_report(tmp_path, cli, street, chromium):
    for index in range(12):
        desnow.write(path := tmp_path / f"in/{index}.bin", street.cloud[:: 7 if index == 10 else 1])
        if index < 6:
            path.write_bytes(b"cut")
    command = ["clean", tmp_path / "in", "-o", tmp_path / "out", "-m", "ror", "--origin", "0,0,0.5"]
    for run in ("first", "resumed"):
        report = ["--report", tmp_path / "a.html"] * (run == "resumed")
        table = tmp_path / f"{run}.csv"
        assert cli(*command, "--weather", table, *report).status == 1
        rows = csv.DictReader(table.read_text().splitlines())
        assert [int(row["number"]) for row in rows] == list(range(6, 12))
    chromium.open(tmp_path / "a.html")
    assert "origin=0,0,0.5" in chromium.text(".settings")
    assert chromium.text("body").count("Failed:") == 3
    assert chromium.text("summary") == "3 more failures"
    assert chromium.each("h2")[0] == "Scans that lack rows"
    assert chromium.each("td .name")[0] == str(tmp_path / "in/10.bin")


def record(number, removed, rows=10_000, folder="a"):
    weather = Weather.of(removed / 5000)._replace(visibility=1 - removed / 10_000)
    return ScanRecord(rows, removed, 0, f"{folder}/{number}.bin", number=number, weather=weather)


def test_a_failed_scan_leaves_a_gap_in_a_chart():
    axes, series = Figure().subplots(), {"a": [record(number, 5) for number in (1, 2, 5)]}
    charts._plot_over_time(axes, series, ["a"], lambda each: each.share)
    np.testing.assert_equal(axes.lines[0].get_xdata(), [1, 2, np.nan, 5])


def test_the_one_snowy_folder_among_many_is_charted(monkeypatch):
    monkeypatch.setattr(charts, "_in_both_widths", lambda draw, names: names)
    series = {str(n): [record(number, 0, folder=n) for number in range(3)] for n in range(13)}
    series["snowy"] = [record(0, 900, folder="snowy")]
    for names in (
        charts.share_over_time(series, []),
        charts.severity_over_time(series),
        charts.visibility_over_time(series),
    ):
        assert (len(names), names[-1]) == (charts.MOST_SERIES, "snowy")


def test_heavy_snow_is_dated_and_is_neither_a_gust_nor_a_fault():
    removed = [0] * 40 + [900, 1300, 700] * 4
    records = [record(*each) for each in enumerate(removed)]
    records[5], records[9], records[20] = record(5, 0, 0), record(9, 400, 1400), record(20, 900)
    ((before, spell),) = changes_of_weather(series := {"a": records})
    assert (before.level, spell.level, spell.scans) == ("clear", "heavy", records[40:])
    assert list(standing_out(series)) == [records[20]]
    assert incomplete(series) == {records[5]: 10_000, records[9]: 10_000}


@pytest.mark.parametrize("scans", [1, 2, 4])
def test_scans_have_whole_numbers_in_a_chart(scans):
    records = [ScanRecord(100, 5, 0, f"{index}.bin", number=index) for index in range(scans)]
    for svg in charts.share_over_time({"a": records}, []):
        ticks = re.findall(r'id="xtick.*?<text[^>]*>(.*?)<', svg.decode(), re.DOTALL)
        assert ticks
        assert set(ticks) <= set(map(str, range(scans)))


def test_a_slow_change_in_the_weather_does_not_stand_out():
    removed = np.linspace(0, 1500, 300) + np.random.default_rng(0).normal(0, 20, 300).clip(0)
    removed[200] = 0
    records = [ScanRecord(10_000, int(count), 0, str(index)) for index, count in enumerate(removed)]
    assert list(standing_out({"a": records})) == [records[200]]
