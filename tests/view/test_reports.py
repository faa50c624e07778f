import re
import shutil
from base64 import b64decode

import numpy as np
import pytest
from scipy.spatial import KDTree

import desnow
from desnow.batch.records import ScanRecord
from desnow.io.weights import read_weights, shipped_weights
from desnow.methods.filters import Dsor
from desnow.view.pages import cleaning_report
from desnow.view.pages.cleaning_report import standing_out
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
        assert np.sum(pictures, axis=0).tolist() == [own["false_positives"], own["false_negatives"]]
    assert len(chromium.each(".chart")) == len(pictures) == 3
    assert "already exists" in cli(*command).err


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


@pytest.mark.parametrize("scans", [1, 2, 4])
def test_scans_have_whole_numbers_in_a_chart(scans):
    records = [ScanRecord(100, 5, 0, f"{index}.bin") for index in range(scans)]
    for svg in charts.share_over_time({"a": records}, []):
        ticks = re.findall(r'id="xtick.*?<text[^>]*>(.*?)<', svg.decode(), re.DOTALL)
        assert ticks
        assert set(ticks) <= set(map(str, range(scans)))


def test_a_slow_change_in_the_weather_does_not_stand_out():
    removed = np.linspace(0, 1500, 300) + np.random.default_rng(0).normal(0, 20, 300).clip(0)
    removed[200] = 0
    records = [ScanRecord(10_000, int(count), 0, str(index)) for index, count in enumerate(removed)]
    assert list(standing_out({"a": records})) == [records[200]]
