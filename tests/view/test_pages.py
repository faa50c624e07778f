import re
import webbrowser

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import desnow
from desnow.batch.records import ScanRecord
from desnow.view import viewer
from desnow.view.cleaning_report import standing_out
from desnow.view.colours import BACKGROUND, LAYER_COLOURS
from desnow.view.frames import Layer
from tests.batch.bags import Ros, padded_rows

MARKUP = "<img src=x onerror=alert(1)>$\\frac$ {{7}} \"'&<!--<script>"


def coloured(image, colour):
    return (abs(image - 255 * np.array(to_rgb(colour))).max(axis=-1) < 2).sum()


def test_a_whole_real_scan_is_drawn_from_a_small_page(tmp_path, cli, data, visit, pixels):
    scan = data / "wads/test/sequences/36/velodyne/042260.bin"
    assert cli("view", scan, "-o", tmp_path / "a.html").status == 0
    assert (tmp_path / "a.html").stat().st_size < 10e6
    page = visit(tmp_path / "a.html")
    image = pixels(page)
    assert page.inner_text("#status") == f"{cli('info', scan, '--json').json['distinct']:,} points"
    assert coloured(image, BACKGROUND) < 0.85 * image[..., 0].size
    assert coloured(image, LAYER_COLOURS[Layer.REMOVED]) > 3000


def test_each_switch_hides_its_own_layer(tmp_path, cli, dataset, visit, pixels):
    options = ["-m", "dror:preset=original", "--restore", "--objects", "-o", tmp_path / "a.html"]
    assert cli("view", next(dataset.rglob("*.bin")), *options).status == 0
    page = visit(tmp_path / "a.html")
    with_boxes = pixels(page)
    page.get_by_label("objects").uncheck()
    before = pixels(page)
    assert (before != with_boxes).any()
    for layer in (Layer.WRONGLY_REMOVED, Layer.MISSED, Layer.RESTORED, Layer.REMOVED, Layer.KEPT):
        page.uncheck(f"[name=layer][value='{int(layer)}']")
        after = pixels(page)
        assert coloured(after, LAYER_COLOURS[layer]) == 0 < coloured(before, LAYER_COLOURS[layer])
        before = after
    assert coloured(after, BACKGROUND) > 0.98 * after[..., 0].size


def test_colourings_the_slider_and_the_camera(tmp_path, cli, dataset, visit, pixels):
    assert cli("view", dataset, "--frames", 2, "-o", tmp_path / "a.html").status == 0
    page = visit(tmp_path / "a.html")
    seen = [pixels(page).tobytes()]
    for colouring in ("verdict", "probability", "range", "intensity", "class"):
        page.select_option("#colouring", colouring)
        seen.append(pixels(page).tobytes())
    assert page.inner_text("#legend").split() == ["40", "110"]
    page.fill("#frame", "1")
    seen.append(pixels(page).tobytes())
    assert page.inner_text("#name") == "sequences/12/velodyne/000002.bin"
    page.drag_and_drop("#overlay", "#overlay", target_position={"x": 50, "y": 50})
    seen.append(pixels(page).tobytes())
    page.mouse.wheel(0, 100)
    page.wait_for_timeout(200)
    seen.append(pixels(page).tobytes())
    assert len(set(seen)) == len(seen)
    page.click("text=Behind")
    assert pixels(page).tobytes() == seen[-3]
    page.click("#play")
    page.get_by_text("1 of 2").wait_for()


def test_panels_share_one_camera(tmp_path, cli, dataset, visit, pixels):
    methods = ["-m", "raynet", "-m", "raynet:threshold=0.5", "--colour", "range"]
    assert (
        cli("view", next(dataset.rglob("*.bin")), *methods, "-o", tmp_path / "a.html").status == 0
    )
    page = visit(tmp_path / "a.html")
    page.drag_and_drop("#overlay", "#overlay", target_position={"x": 400, "y": 300})
    left, right = np.split(pixels(page)[130:], 2, axis=1)
    assert coloured(left, BACKGROUND) < 0.98 * left[..., 0].size
    assert (left[:, 5:-5] != right[:, 5:-5]).mean() < 0.002


def test_names_stay_text_in_every_page(tmp_path, cli, fall, visit, pixels):
    folder, ros = tmp_path / MARKUP, Ros("ros1")
    desnow.write(folder / f"{MARKUP}\x1b\udcff.bin", fall.cloud)
    desnow.write_labels(folder / f"{MARKUP}\x1b\udcff.label", 110 * fall.snow)
    scans = [(f"/{MARKUP}</script>", t, ros.cloud(padded_rows(fall.cloud.xyz))) for t in (1, 2)]
    bag = ros.write(tmp_path / "a.bag", scans)
    for index, command in enumerate(
        [
            ["view", folder, "-o"],
            ["view", bag, "-o"],
            ["evaluate", folder, "-m", "sor", "--predictions", folder, "--report"],
            ["clean", folder, "-o", tmp_path / "out", "--report"],
            ["clean", bag, "-o", tmp_path / "out.bag", "--report"],
        ]
    ):
        run = cli(*command, tmp_path / f"{index}.html")
        assert run.status == 0, run.err
        page = visit(tmp_path / f"{index}.html")
        if command[0] == "view":
            pixels(page)
        assert MARKUP in page.inner_text("body")
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_the_evaluation_report_agrees_with_the_scores(tmp_path, cli, dataset, visit):
    command = ["evaluate", dataset, "-m", "raynet", "-m", "dror", "--report", tmp_path / "a.html"]
    scores = cli(*command, "--json").json["methods"]
    page = visit(tmp_path / "a.html")
    for name, own in scores.items():
        cells = page.locator("tr", has_text=name).locator("td").all_inner_texts()
        assert cells[3:6] == [
            f"{own['f1']:.2f}",
            f"{own['iou']:.2f}",
            f"{own['false_positives']:,}",
        ]
    assert (page.locator(".charts img").count(), page.locator("figure img").count()) == (3, 3)
    assert "already exists" in cli(*command).err


def test_the_cleaning_report_names_the_odd_scan_and_survives_resuming(
    tmp_path, cli, street, fall, visit
):
    for index in range(7):
        desnow.write(tmp_path / "in" / f"{index}.bin", fall.cloud if index == 4 else street.cloud)
    (tmp_path / "in" / "broken.pcd").write_text("VERSION")
    command = ["clean", tmp_path / "in", "-o", tmp_path / "out"]
    cli(*command)
    assert "7 inputs done before" in cli(*command, "--report", tmp_path / "a.html").out
    page = visit(tmp_path / "a.html")
    assert page.locator("td:first-child").all_inner_texts() == [str(tmp_path / "in" / "4.bin")]
    assert "broken.pcd" in page.inner_text(".note")


def test_a_slow_change_in_the_weather_does_not_stand_out():
    removed = np.linspace(0, 1500, 300) + np.random.default_rng(0).normal(0, 20, 300).clip(0)
    removed[200] = 0
    records = [ScanRecord(10_000, int(count), 0, str(index)) for index, count in enumerate(removed)]
    assert list(standing_out({"a": records})) == [records[200]]


def test_pages_keep_to_their_stated_size(tmp_path, cli, dataset, monkeypatch, visit, pixels):
    monkeypatch.setattr(viewer, "LARGEST_PAGE", 600_000)
    assert cli("view", dataset, "-m", "raynet", "-m", "sor", "-o", tmp_path / "a.html").status == 0
    assert 400_000 < (tmp_path / "a.html").stat().st_size < 600_000
    pixels(page := visit(tmp_path / "a.html"))
    assert re.fullmatch(r"1 of 4: [\d,]+ of [\d,]+ points", page.inner_text("#status"))


@pytest.mark.parametrize("found", [True, False])
def test_without_an_output_the_browser_opens(tmp_path, cli, dataset, monkeypatch, found):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or found)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run = cli("view", next(dataset.rglob("*.bin")))
    assert opened == [next(tmp_path.rglob("*.html")).as_uri()]
    assert ("no browser" in run.err) != found


def test_a_message_that_cannot_be_decoded_is_left_out(tmp_path, cli, fall):
    ros = Ros("mcap")
    scan = ros.cloud(padded_rows(fall.cloud.xyz))
    messages = [("/points", time, each) for time, each in enumerate([scan, b"", scan])]
    bag = ros.write(tmp_path / "drive", messages)
    run = cli("view", bag, "-o", tmp_path / "drive.html")
    assert run.status == 0, run.err
    assert "/points, scan 1 at 0.0 s is left out" in run.err
    assert "shows 2 of 3 scans" in run.err
    run = cli("view", bag, "--start", "1", "-o", tmp_path / "one.png")
    assert run.status != 0
    assert "choose others with --start" in run.err
