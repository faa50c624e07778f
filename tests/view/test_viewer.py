"""The 3-D page, as a browser shows it."""

import math
import re
from itertools import combinations, product

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from scipy.spatial import KDTree

import desnow
from desnow.methods.base import Verdict
from desnow.methods.raynet.method import Raynet
from desnow.methods.raynet.model import Model
from desnow.view.colours import BACKGROUND, LAYER_COLOURS
from desnow.view.layers import Layer
from desnow.view.pages import viewer
from desnow.view.tracks import StretchTracker
from tests.drives import caked_drive, drive

MARKED = "#7dff8a"


def coloured(image, colour):
    return (abs(image - 255 * np.array(to_rgb(colour))).max(axis=-1) < 2).sum()


def middle_of(page, colour):
    """Of the first panel's pixels that have a colour, on the page."""
    image, box = page.pixels(), page.boxes(".view")[0]
    rows, columns = np.nonzero(abs(image - 255 * np.array(to_rgb(colour))).max(axis=-1) < 2)
    return round(box["x"] + columns.mean()), round(box["y"] + rows.mean())


def counts(page, panel=0):
    lines = page.each(f"section:nth-child({panel + 1}) .counts li")
    found = (re.fullmatch(r"(?:≈ )?([\d,]+) (.*)", line.strip()) for line in lines)
    return {each[2]: int(each[1].replace(",", "")) for each in found}


def tip(page):
    return dict(zip(page.each("#tip dt"), page.each("#tip dd"), strict=True))


@pytest.fixture
def view(tmp_path, cli):
    def write(*arguments, status=0):
        run = cli("view", *arguments, "-o", tmp_path / "page.html", "--overwrite")
        assert run.status == status, run.err
        return tmp_path / "page.html"

    return write


@pytest.fixture
def scan(dataset):
    return min(dataset.rglob("*.bin"))


@pytest.fixture
def consecutive(tmp_path):
    for index, each in enumerate(drive()):
        desnow.write(tmp_path / f"drive/{index}.bin", each.rows)
    return tmp_path / "drive"


def test_a_whole_real_scan_is_drawn_from_a_small_page(view, cli, data, browser):
    scan = data / "wads/val/sequences/36/velodyne/042254.bin"
    page = view(scan)
    assert page.stat().st_size < 10e6
    image = browser.open(page).pixels()
    info = cli("info", scan, "--json").json
    status = f"{info['distinct']:,} points in {info['rows']:,} rows, since equal rows count once"
    assert browser.text("#status").startswith(status)
    assert coloured(image, BACKGROUND) < 0.85 * image[..., 0].size
    assert coloured(image, LAYER_COLOURS[Layer.REMOVED]) > 1500


def test_each_switch_hides_its_own_layer(view, scan, chromium):
    chromium.open(view(scan, "-m", "dror:preset=original", "--restore", "--objects"))
    for switch, marks in (("#boxes", ".box"), ("#sensors", ".sensor, .ring")):
        assert chromium.each(marks, "1")
        chromium.click(switch)
        assert not chromium.each(marks, "1")
    before = chromium.pixels()
    for layer in (Layer.WRONGLY_REMOVED, Layer.MISSED, Layer.RESTORED, Layer.REMOVED, Layer.KEPT):
        chromium.click(f"[name=layer][value='{int(layer)}']")
        after = chromium.pixels()
        assert coloured(after, LAYER_COLOURS[layer]) == 0 < coloured(before, LAYER_COLOURS[layer])
        before = after
    assert coloured(after, BACKGROUND) > 0.98 * after[..., 0].size


def test_the_key_is_that_of_the_colouring(view, scan, chromium):
    chromium.open(view(scan, "-m", "dror:preset=original"))
    seen, keys = set(), {}
    for colouring in ("errors", "verdict", "probability", "range", "intensity", "class"):
        chromium.set("#colouring", colouring)
        seen.add((image := chromium.pixels()).tobytes())
        keys[colouring] = chromium.each("header .swatch", "each.parentElement.innerText.trim()")
        for colour in chromium.each(".swatch", "each.style.background"):
            assert coloured(image, np.array(re.findall(r"\d+", colour), float) / 255)
    assert len(seen) == len(keys)
    assert keys == {
        "errors": ["kept scene", "removed snow", "missed snow", "wrongly removed"],
        "verdict": ["kept", "removed"],
        **{scale: [] for scale in ("probability", "range", "intensity")},
        "class": ["road (40)", "falling snow (110)"],
    }


def test_a_scan_without_labels_is_not_shown_as_faultless(view, dataset, chromium):
    (dataset / "sequences/11/labels/000001.label").unlink()
    chromium.open(view(dataset / "sequences/11", "-m", "dsor"))
    assert "wrongly removed" in counts(chromium)
    assert not chromium.text("#labels")
    chromium.set("#frame", 1)
    removed = desnow.detect(desnow.read(dataset / "sequences/11/velodyne/000001.bin"), "dsor")
    assert counts(chromium) == {"kept": (~removed).sum(), "removed": removed.sum()}
    assert chromium.text("#labels") == "This scan has no labels."
    assert "snow" not in chromium.text("header")


def test_a_truncated_scan_is_listed_and_stops_no_other(view, dataset, scan, chromium, cli):
    scan.write_bytes(scan.read_bytes()[:-3])
    chromium.open(view(dataset, status=1))
    assert chromium.text("#status").startswith("Scan 1, of 1 to 3")
    assert scan.name in chromium.text("footer .note")
    assert scan.name in cli("view", scan).err


def test_the_camera_and_the_keys(view, dataset, browser):
    browser.open(view(dataset, "--frames", 3, "-m", "none"))
    first, (x, y) = browser.pixels(), browser.middle(".view")
    browser.evaluate("document.getElementById('size').focus()")
    browser.drag((x, y), (x + 60, y + 20))
    assert (browser.pixels() != first).any()
    for key, number in (("ArrowRight", 1), ("ArrowRight", 3), ("ArrowRight", 3), ("ArrowLeft", 1)):
        browser.press(key)
        assert browser.text("#status").startswith(f"Scan {number}, of 0 to 3")
    browser.set("#frame", 0)
    browser.point(1, 1)
    browser.click("[value=behind]")
    assert (browser.pixels() == first).all()
    browser.click("#play")
    assert any(not browser.text("#status").startswith("Scan 0") for _ in range(1000))
    browser.click("#play")

    browser.set("#frame", 0)
    browser.tap("#size")
    size = browser.each("#size", "each.value")
    browser.press("ArrowRight")
    assert browser.text("#status").startswith("Scan 1")
    assert browser.each("#size", "each.value") == size
    browser.evaluate("document.getElementById('colouring').focus()")
    for key in ("Tab", "ArrowRight"):  # A control that the keyboard led to keeps the arrows.
        browser.press(key)
    assert browser.text("#status").startswith("Scan 1")
    assert browser.each("#size", "each.value") != size


def test_a_point_is_read_and_stays_under_the_pointer_while_zooming(view, tmp_path, street, browser):
    rows = np.column_stack([street.cloud.xyz, street.cloud.intensity])
    rows = np.vstack([rows[:7], [[4, -3, 0.5, 0.25]], rows[7:]]) + np.array([1.5, 0, 2, 0])
    desnow.write(tmp_path / "a.npy", rows * (100, 100, 100, 1))
    desnow.write_labels(tmp_path / "a.label", np.where(np.arange(len(rows)) == 7, 110, 40))
    options = "--units", "cm", "--origin", "150,0,200"
    browser.open(view(tmp_path / "a.npy", *options, "--threshold", 1))
    assert browser.text("#origins") == "Sensor given at (150.00, 0.00, 200.00)."
    browser.click("#sensors")
    browser.point(*(place := middle_of(browser, LAYER_COLOURS[Layer.MISSED])))
    facts = tip(browser)
    probability = desnow.score(rows, origin=(1.5, 0, 2), threshold=1)[7]
    assert float(facts.pop("Probability")) == pytest.approx(probability, abs=0.002)
    assert facts == {
        "Row": "7",
        "Place": "550.00, -300.00, 250.00",
        "Range": "5.02 m",
        "Intensity": "0.25",
        "Verdict": "missed snow, in open air",
        "Label": "falling snow (110)",
    }
    before = browser.pixels()
    for _ in range(3):
        browser.scroll(place, -100)
    assert (browser.pixels() != before).mean() > 0.02
    assert middle_of(browser, LAYER_COLOURS[Layer.MISSED]) == pytest.approx(place, abs=2)


def test_every_box_has_its_own_name_and_its_points_tell_it(view, scan, browser):
    browser.open(view(scan, "--objects"))
    found = [each for each in desnow.find_objects(desnow.read(scan)) if each.label != "unknown"]
    names = [f"{each.label} {each.confidence:.0%}" for each in found]
    browser.click("[value=above]")
    for _ in range(10):  # From far off, they crowd together.
        browser.scroll(browser.middle(".view"), 100)
    assert sorted(browser.each("text.box", "each.textContent")) == sorted(names)
    assert len(browser.each(".leader.box", "1")) == len(names) > 5
    for a, b in combinations(browser.boxes(".view text"), 2):
        gaps = a["left"] - b["right"], b["left"] - a["right"]
        assert max(gaps) > 4 or abs(a["y"] - b["y"]) > 14

    browser.click("[value=above]")
    outline = min(browser.boxes("path.box:not(.leader)"), key=lambda box: abs(box["width"] - 20))
    browser.point(
        *(round(outline[a] + outline[b] / 2) for a, b in (("x", "width"), ("y", "height")))
    )
    facts = tip(browser)
    owners = [n for n, each in zip(names, found, strict=True) if int(facts["Row"]) in each.rows]
    assert [facts["Object"]] == owners == browser.each("text.chosen", "each.textContent")


def test_the_slider_gives_what_its_option_gives(view, scan, browser, cli):
    browser.open(view(scan, "-m", "raynet", "-m", "dror", "--threshold", 0.625))
    assert browser.text("#option") == "--threshold 0.625"
    first, others, image = counts(browser), counts(browser, 1), browser.pixels()
    for stop in (3, 97):
        browser.set("#threshold", stop)
        option = browser.text("#option").split()
        assert option == ["--threshold", str(stop / 100)]
        removed = desnow.detect(desnow.read(scan), threshold=stop / 100)
        snow = desnow.read_labels(scan.parent.with_name("labels") / f"{scan.stem}.label") == 110
        assert list(counts(browser).values()) == [
            *((~removed & ~snow).sum(), (removed & snow).sum()),
            *((~removed & snow).sum(), (removed & ~snow).sum()),
        ]
        assert f"threshold={stop / 100}" in browser.text(".settings")
    missed = LAYER_COLOURS[Layer.MISSED]
    assert coloured(browser.pixels(), missed) > coloured(image, missed)
    assert counts(browser, 1) == others
    browser.click("#reset")
    assert counts(browser) == first


def test_the_slider_knows_the_guard(view, tmp_path, street, monkeypatch, chromium):
    """On a clear scan, a low threshold removes nothing, although some probabilities are over it."""
    points = np.arange(len(street.cloud))
    scores = np.select([points == 9, points % 500 == 0], [0.3, 0.035]).astype(np.float32)
    monkeypatch.setattr(Model, "probabilities", lambda _, scan: scores[: len(scan)].copy())
    desnow.write(scan := tmp_path / "clear.bin", street.cloud)
    chromium.open(view(scan))
    for stop, expected in {60: 0, 20: 1, 4: 1, 3: 0, 1: 0}.items():
        chromium.set("#threshold", stop)
        removed = desnow.clean(desnow.read(scan), threshold=stop / 100).verdict.snow
        assert counts(chromium)["removed"] == removed.sum() == expected
        assert ("the guard keeps every point" in chromium.text(".caption")) == (stop < 4)


def test_the_slider_moves_the_weather_and_the_restored_points(
    view, tmp_path, fall, monkeypatch, chromium
):
    chances = fall.snow * np.random.default_rng(0).uniform(0.2, 0.9, len(fall.snow))

    def verdict_on(method, scan):
        scores = chances[scan.first_rows()].astype(np.float32)
        return Verdict(scores > method.threshold, scores)

    monkeypatch.setattr(Raynet, "verdict_on", verdict_on)
    desnow.write(scan := tmp_path / "a.bin", fall.cloud)
    chromium.open(view(scan, "--restore", "-m", "raynet", "-m", "dror"))
    assert chromium.text("#status") == f"{len(fall.cloud):,} points."
    chromium.click("#sensors")
    levels, drawn, others = set(), [], counts(chromium, 1)
    for stop in (10, 50, 85):
        chromium.set("#threshold", stop)
        true = desnow.clean(desnow.read(scan), threshold=stop / 100, restore=True)
        level, severity = true.weather[:2]
        assert f"{level}, severity {severity:.3f}" in chromium.text(".weather")
        near = pytest.approx(len(true.restored), rel=0.3 * (stop != 50))
        assert counts(chromium)["restored"] == near
        assert bool(re.search(r"≈ \d+ restored", chromium.text(".counts"))) == (stop != 50)
        levels.add(level)
        drawn.append(coloured(chromium.pixels(), LAYER_COLOURS[Layer.RESTORED]))
    assert len(levels) > 1
    assert drawn[0] > drawn[1] > drawn[2]
    assert counts(chromium, 1) == others


def test_the_header_says_which_method_did_not_use_the_sensor(view, tmp_path, fall, chromium):
    desnow.write(scan := tmp_path / "a.npy", fall.cloud.xyz + np.float32([1.5, 0, 2]))
    origins = chromium.open(view(scan, "-m", "dsor", "-m", "none")).text("#origins")
    assert "found at (1.50, 0.00, 2.00). But dsor measured from (0, 0, 0)" in origins
    assert "But" not in chromium.open(view(scan, "-m", "dsor", "--origin", "auto")).text("#origins")


def test_the_score_of_all_scans_and_what_is_left_in_open_air(view, dataset, cli, chromium):
    drive, method = dataset / "sequences/11", ("-m", "dror:preset=original")
    (scores,) = cli("evaluate", drive, *method, "--json").json["methods"].values()
    left = []
    for path in sorted(drive.rglob("*.bin")):
        cloud = desnow.read(path)
        snow = desnow.read_labels(drive / f"labels/{path.stem}.label") == 110
        missed = snow & ~desnow.detect(cloud, "dror", preset="original")
        left.append((KDTree(cloud.xyz[~snow]).query(cloud.xyz[missed], [3])[0] > 0.5).sum())
    chromium.open(view(drive, *method))
    assert chromium.text(".score") == (
        f"In all 2 scans: F1 {scores['f1']:.2f}, {scores['false_positives']:,} wrongly removed, "
        f"{sum(left):,} left in open air."
    )
    assert chromium.text(".open-air").endswith(f": {left[0]:,}.")
    chromium.click("#open")
    assert coloured(image := chromium.pixels(), MARKED)
    assert coloured(image, LAYER_COLOURS[Layer.MISSED])


def test_pause_stays_under_the_pointer(view, dataset, chromium):
    """Though one scan has more to say than the other, and the page is longer than the window."""
    (dataset / "sequences/11/labels/000001.label").unlink()
    chromium.open(view(dataset / "sequences/11", "-m", "none", "-m", "sor"), 390)
    before = chromium.boxes("#play")
    chromium.tap("#play")
    assert any(chromium.text("#status").startswith("Scan 1") for _ in range(1000))
    assert (chromium.text("#play"), chromium.boxes("#play")) == ("Pause", before)
    chromium.tap("#play")
    assert chromium.text("#play") == "Play"


def test_tracks_are_those_of_the_tracker(view, consecutive, chromium):
    cleaner, tracker = desnow.Cleaner(), desnow.Tracker()
    *_, last = (tracker(cleaner(each.rows, time=n / 10)) for n, each in enumerate(drive()))
    moving = {each.track: each for each in last if any(each.velocity or ())}
    untimed = chromium.open(view(consecutive, "-m", "none", "--objects", "--stop", 1))
    assert "need the scans' times" in untimed.text(".tracks")
    (consecutive / "times.txt").write_text("0\n0.1\n0.2\n0.3\n0.4\n")
    chromium.open(view(consecutive, "--objects", "--start", 4))
    chromium.click("[value=above]")
    assert f"Moving: {len(moving)}," in chromium.text(".tracks")
    assert len(chromium.each(".velocity", "1")) == len(moving) > 0

    own = min(moving.values(), key=lambda each: math.hypot(*each.box.centre))
    paths = chromium.each(".velocity", "each.getAttribute('d')")
    arrows = [np.float64(re.findall(r"[-\d.e]+", path)[:4]) for path in paths]
    x, y, *_ = min(arrows, key=lambda a: abs(math.atan2(a[1] - a[3], a[2] - a[0]) - own.heading))
    (box,) = chromium.boxes(".view")
    for right, down in product((0, -2, 2, -4, 4), repeat=2):  # Flakes and the road lie there too.
        chromium.point(round(box["x"] + x + right), round(box["y"] + y + down))
        if "Object" in (facts := tip(chromium)):
            break
    assert re.fullmatch(rf"#{own.track} .*, {math.hypot(*own.velocity):.1f} m/s", facts["Object"])
    assert facts["Heading"] == f"{round(math.degrees(own.heading))}°"
    assert facts["Sightings"] == str(own.sightings)


def test_no_number_stands_for_two_things_after_skipped_scans():
    """Also of a cloud that comes as an image, as its verdict then does."""
    tracker, cleaning = (
        StretchTracker(),
        desnow.clean(drive()[0].rows[:24_000].reshape(8, -1, 4), "dror"),
    )
    before = {each.track for each in tracker(cleaning)}
    tracker.skip()
    assert min(each.track for each in tracker(cleaning)) > max(before)


def test_what_memory_kept_is_shown_as_clean_keeps_it(view, consecutive, chromium):
    cleaner = desnow.Cleaner("dsor", memory=3)
    *_, last = (cleaner(each.rows).snow.sum() for each in drive())
    alone = desnow.detect(drive()[-1].rows, "dsor").sum()
    chromium.open(view(consecutive, "-m", "dsor", "--memory", 3, "--start", 4))
    assert counts(chromium).items() >= {"removed": last, "kept by memory": alone - last}.items()
    assert coloured(chromium.pixels(), LAYER_COLOURS[Layer.REMEMBERED])
    assert "memory=3" in chromium.text(".settings")


def test_with_memory_the_slider_says_that_it_is_near(view, consecutive, chromium):
    chromium.open(view(consecutive, "--start", 4))
    assert "≈" not in chromium.text("body")
    chromium.set("#threshold", 5)
    cleaner = desnow.Cleaner(threshold=0.05)
    *_, last = (cleaner(each.rows).snow.sum() for each in drive())
    assert counts(chromium)["removed"] == pytest.approx(last, abs=5)
    assert "≈" in chromium.text(".counts")
    assert "estimates" in chromium.text("footer")


def test_the_sensors_the_weather_and_a_blind_sector(view, tmp_path, fall, pair, chromium):
    xyz, cleaner = fall.cloud.xyz, desnow.Cleaner()
    caked = xyz[abs(np.degrees(np.arctan2(xyz[:, 1], xyz[:, 0])) - 45) > 15]
    for index, each in enumerate([xyz] * 2 + [caked] * 8):
        desnow.write(tmp_path / f"in/{index}.npy", each)
        weather = cleaner(each).weather
    chromium.open(view(tmp_path / "in", "--start", 9))
    figures = f"severity {weather.severity:.3f}, visibility {weather.visibility:.2f}"
    expected = f"Weather: {weather.level}, {figures}. Blind from 30° to 60°."
    assert chromium.text(".weather") == expected
    chromium.click("[value=above]")
    x, y = chromium.middle("circle.sensor")
    (wedge,), (_, ring, *_) = (
        chromium.boxes("path.blind:not(.leader)"),
        chromium.boxes("path.ring:not(.leader)"),
    )
    assert (wedge["left"], wedge["bottom"]) == pytest.approx(
        (x, y), abs=6
    )  # Ahead and to the left.
    assert wedge["width"] == pytest.approx(ring["width"] * np.cos(np.radians(30)), rel=0.03)
    assert "10 m" in chromium.each("text.ring", "each.textContent")

    desnow.write(tmp_path / "pair.pcd", desnow.PointCloud(pair.rows))
    chromium.open(view(tmp_path / "pair.pcd"))
    places = re.findall(r"found at \((.*?)\)", chromium.text("#origins"))
    np.testing.assert_allclose(
        [np.float64(each.split(",")) for each in places], pair.origins, atol=0.1
    )
    assert len(chromium.boxes("circle.sensor")) == 2


def test_the_worst_spot_is_flown_to(view, dataset, street, chromium):
    scan, lost = max(dataset.rglob("*.bin")), np.random.default_rng(0).uniform(-0.3, 0.3, (3000, 4))
    cloud, labels = desnow.read(scan), scan.parent.with_name("labels") / f"{scan.stem}.label"
    rows = np.vstack(
        [np.column_stack([cloud.xyz, cloud.intensity]), lost + np.array([-3, 4, 1, 0])]
    )
    desnow.write(scan, rows.astype("f4"))
    desnow.write_labels(labels, np.append(desnow.read_labels(labels), [110] * len(lost)))
    chromium.open(view(dataset, "-m", "none"))
    options = chromium.evaluate("[...document.getElementById('spots').options].map(o => o.text)")
    sizes = [int(each.split()[0].replace(",", "")) for each in options[1:]]
    assert sizes == sorted(sizes, reverse=True)
    assert scan.name in options[1]
    assert not coloured(chromium.pixels(), MARKED)
    for _ in range(2):
        chromium.click("[value=above]")
        assert chromium.each("#spots", "each.value") == [""]  # Or else a choice would be no change.
        chromium.set("#spots", 0)
        assert chromium.text("#name").endswith(scan.name)
        assert chromium.middle(".spot") == pytest.approx(chromium.middle(".view"), abs=1)
    assert options[1] in chromium.text("#spot")
    assert coloured(image := chromium.pixels(), MARKED) > 1000
    assert coloured(image, LAYER_COLOURS[Layer.MISSED])
    assert middle_of(chromium, MARKED) == pytest.approx(chromium.middle(".view"), abs=30)
    chromium.click("#unmark")
    assert not coloured(chromium.pixels(), MARKED)


def test_the_audits_worst_scan_and_its_unjudged_points(view, consecutive, tmp_path, cli, chromium):
    labels = tmp_path / "labelled"
    audit = cli("audit", consecutive, "-m", "dsor", "--labels", labels, "--json").json
    own = audit["methods"]["dsor"]
    chromium.open(view(consecutive, "-m", "dsor", "--audit", "--frames", 1))
    worst = next(loss for loss in own["losses"] if loss["kind"] != "moving")
    assert chromium.text("#name") == worst["scan"] == f"{worst['number']}.bin"
    spots = chromium.evaluate("[...document.getElementById('spots').options].map(o => o.text)")
    # A spot also takes in the moving points that touch the loss.
    assert 0 <= int(spots[1].partition(" wrongly removed")[0]) - worst["core"] < 10

    for source in ([labels], [consecutive, "--audit"]):
        chromium.open(view(*source, "-m", "dsor"))
        each = [chromium.set("#frame", index) or counts(chromium) for index in range(5)]
        total = {name: sum(one[name] for one in each) for name in each[0]}
        assert total["wrongly removed"] == own["false_positives"]
        assert total["kept scene"] == own["true_negatives"]
        unjudged = total["kept, not judged"] + total["removed, not judged"]
        assert unjudged == audit["points"] - audit["snow"] - audit["scene"] > 0
        assert "model-made" in chromium.text("#labels")
    left = sum(own["left_in_open_air"].values())
    score = (
        f"In all 5 scans: {own['false_positives']:,} wrongly removed, {left:,} left in open air."
    )
    assert chromium.text(".score") == score
    assert coloured(chromium.pixels(), LAYER_COLOURS[Layer.REMOVED_UNJUDGED])


def test_panels_share_one_camera(view, scan, chromium):
    chromium.open(view(scan, "-m", "raynet", "-m", "raynet:threshold=0.5", "--colour", "range"))
    chromium.drag((200, 300), (260, 330))
    chromium.point(1, 1)
    left, right = (chromium.pixels(index=index)[5:-5, 5:-5] for index in (0, 1))
    assert coloured(left, BACKGROUND) < 0.98 * left[..., 0].size
    assert (left != right).mean() < 0.002
    chromium.set("#threshold", 70)
    assert chromium.text("#option") == "-m raynet:threshold=0.7"
    assert chromium.each("h2") == ["raynet", "raynet:threshold=0.7"]


def test_a_scan_that_was_left_alone_is_not_called_clear(view, tmp_path, fall, chromium):
    _, rows = np.unique(np.floor(fall.cloud.xyz / 0.6), axis=0, return_index=True)
    desnow.write(tmp_path / "thin.bin", fall.cloud[np.sort(rows)])
    caption = chromium.open(view(tmp_path / "thin.bin", "--origin", "0,0,0")).text(".caption")
    assert "too thin" in caption
    assert "Weather: unknown." in caption


def test_nothing_is_cut_on_a_narrow_screen(view, dataset, browser):
    page = view(
        dataset, "--frames", 2, "-m", "raynet", "-m", "lior-dror", "-m", "dsor:preset=original"
    )
    for width in (390, 700):
        browser.open(page, width)
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        for index, panel in enumerate(browser.boxes("section")):
            assert panel["width"] > 330
            for box in browser.boxes(f"section:nth-child({index + 1}) :is(h2, li)"):
                assert panel["left"] <= box["left"] < box["right"] <= panel["right"]
                assert box["height"] < 25
        assert coloured(browser.pixels(), LAYER_COLOURS[Layer.REMOVED]) > 100
        browser.each("section:nth-child(3)", "each.scrollIntoView()")
        assert coloured(browser.pixels(index=2), LAYER_COLOURS[Layer.REMOVED]) > 100


def test_a_lost_context_is_explained_and_can_be_made_again(view, scan, browser):
    before = browser.open(view(scan, "-m", "none")).pixels()
    browser.evaluate("""new Promise(done => {
        const canvas = document.getElementById("points");
        canvas.addEventListener("webglcontextlost", () => done());
        canvas.getContext("webgl2").getExtension("WEBGL_lose_context").loseContext();
    })""")
    assert "Draw again" in browser.text(".fault")
    assert coloured(image := browser.pixels(), BACKGROUND) > 0.9 * image[..., 0].size
    browser.click("#again")
    assert not browser.text(".fault")
    assert (browser.pixels() == before).all()


def test_pages_keep_to_their_stated_size(view, dataset, monkeypatch, chromium):
    monkeypatch.setattr(viewer, "LARGEST_PAGE", 600_000)
    page = view(dataset, "-m", "raynet", "-m", "sor")
    assert 400_000 < page.stat().st_size < 600_000
    status = chromium.open(page).text("#status")
    assert re.fullmatch(r"Scan 0, of 0 to 3: [\d,]+ of [\d,]+ points.", status)
    assert sum(counts(chromium).values()) == len(desnow.read(min(dataset.rglob("*.bin"))))


def test_a_sector_that_went_blind_between_the_shown_scans_of_a_drive(view, tmp_path, chromium):
    for index, rows in enumerate(caked_drive()):
        desnow.write(tmp_path / f"in/{index}.bin", rows)
    assert "Blind from 30° to 60°" in chromium.open(view(tmp_path / "in", "--start", 12)).text(
        "body"
    )
