from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from skimage.color import deltaE_ciede2000, rgb2lab

import desnow
from desnow.methods.base import KeepAll
from desnow.view.colours import BACKGROUND, LAYER_COLOURS, NAMES, colourings
from desnow.view.frames import NamedBox
from desnow.view.labels import Labels
from desnow.view.layers import Layer
from desnow.view.pictures.files import caption
from desnow.view.pictures.flat_views import Camera, dark_style, draw_from_above
from tests.batch.bags import Ros, padded_rows
from tests.view.frames import make_frame

# Machado, Oliveira and Fernandes's matrices for dichromats, on linear RGB.
EYES = {
    "usual": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("eye", EYES)
def test_the_layers_differ_for_every_kind_of_colour_vision(eye):
    linear = np.array([to_rgb(each) for each in (BACKGROUND, *LAYER_COLOURS.values())]) ** 2.2
    seen = rgb2lab((linear @ np.transpose(EYES[eye])).clip(0, 1) ** (1 / 2.2))
    assert min(deltaE_ciede2000(a, b) for a, b in combinations(seen, 2)) > 15


def test_layers_count_the_confusion_and_intensity_has_the_eighth_root(fall):
    removed = desnow.detect(fall.cloud, "dror")
    counts = make_frame(fall.cloud, {"dror": "dror"}, Labels.of_mask(fall.snow)).panels[0].counts()
    assert counts[Layer.WRONGLY_REMOVED] == (removed & ~fall.snow).sum()
    assert counts[Layer.MISSED] == (~removed & fall.snow).sum()
    assert counts[Layer.REMOVED] == (removed & fall.snow).sum()

    cloud = desnow.PointCloud.from_array([[5.0, 0, 0, 1 / 256]])
    frame = make_frame(cloud, {"none": KeepAll()})
    colouring = colourings([frame], "intensity")[0]
    painted = colouring.palette[colouring.indices(frame, frame.panels[0])]
    np.testing.assert_allclose(painted[0] / 255, colormaps["viridis"](0.675)[:3], atol=0.01)


def luminance(rgb):
    return np.asarray(rgb) ** 2.2 @ (0.2126, 0.7152, 0.0722)


def wads_frame(numbers, **labelling):
    cloud = desnow.PointCloud.from_array([[5.0, index, 0, 0] for index in range(len(numbers))])
    return make_frame(cloud, {"": KeepAll()}, Labels(np.uint32(numbers), **labelling))


def test_classes_are_named_and_apart_and_no_value_vanishes():
    frame = wads_frame([0, 10, 20, 30, 40, 44, 48, 50, 51, 70, 71, 80, 81, 99, 110, 111])
    key = colourings([frame], "class")[0].key(frame)
    assert {"person (30)", "falling snow (110)", "ground snow (111)"} < set(key)
    seen = dict(zip(key, rgb2lab(np.array(list(map(to_rgb, key.values())))), strict=True))
    assert min(deltaE_ciede2000(a, b) for a, b in combinations(seen.values(), 2)) > 10
    assert deltaE_ciede2000(seen["person (30)"], seen["ground snow (111)"]) > 35
    for name in ("class", "probability", "intensity", "range"):
        darkest = luminance(colourings([frame], name)[0].palette / 255).min()
        assert (darkest + 0.05) / (luminance(to_rgb(BACKGROUND)) + 0.05) > 3  # As WCAG asks.


@pytest.mark.parametrize(
    ("numbers", "labelling", "names"),
    [
        ([0, 1, 2], {"snow_classes": [1], "unjudged_class": 2}, "scene, falling snow, not judged"),
        ([5, 10, 110], {}, "class, class, falling snow"),
        ([1, 254 + (7 << 16)], {}, "outlier, moving person"),
    ],
)
def test_only_known_schemes_give_names(numbers, labelling, names):
    assert ", ".join(wads_frame(numbers, **labelling).class_names.values()) == names


def test_a_pictures_caption_counts_rows_and_gives_the_settings(fall):
    twice = desnow.PointCloud(np.concatenate([fall.cloud.rows] * 2))
    frame = make_frame(twice, {"raynet": desnow.load_method(threshold=0.8)})
    removed, unlabelled, settings = caption(frame, frame.panels[0])
    assert removed.startswith(f"{desnow.detect(twice, threshold=0.8).sum():,} of {len(twice):,} ")
    assert "no labels" in unlabelled
    assert "threshold=0.8" in settings


def test_a_picture_names_every_box_of_a_crowd(street):
    frame = make_frame(street.cloud, {"none": KeepAll()})
    boxes = [NamedBox("pedestrian", n / 10, np.full((8, 3), n / 10, "f4")) for n in range(10)]
    with dark_style():
        axes = Figure((6, 6)).subplots()
        panel, camera = replace(frame.panels[0], boxes=boxes), Camera.on(frame, None)
        draw_from_above(axes, frame, panel, colourings([frame])[0], camera, 400)
        axes.figure.draw_without_rendering()
    assert [each.get_text() for each in axes.texts] == [
        f"pedestrian {n}0%".replace(" 00", " 0") for n in range(10)
    ]
    places = [Text.get_window_extent(each) for each in axes.texts]
    assert not any(a.fully_overlaps(b) for a, b in combinations(places, 2))


def test_a_flake_ahead_and_to_the_left_is_drawn_there_in_both_views(tmp_path, cli, street):
    flake = np.array([[3, 3, -0.3, 0]], np.float32)
    desnow.write(
        tmp_path / "a.bin", np.vstack([street.cloud.rows.view("f4").reshape(-1, 4), flake])
    )
    desnow.write_labels(tmp_path / "a.label", np.append(np.zeros(len(street.cloud), int), 110))
    assert cli("view", tmp_path / "a.bin", "-m", "none", "-o", tmp_path / "a.png").status == 0
    image = np.array(Image.open(tmp_path / "a.png"))
    rows, columns = np.nonzero((image == (0xF0, 0xE4, 0x42)).all(axis=-1)[100:])
    above, in_strip = rows < 1000, rows >= 1000
    assert columns[above].mean() - 800 == pytest.approx(166 + 450 - 100 - rows[above].mean(), abs=3)
    assert columns[above].mean() > 830
    assert columns[in_strip].mean() == pytest.approx(72 + (180 - 45) / 360 * 1456, abs=4)


def test_every_colouring_gives_another_picture(tmp_path, cli, dataset):
    scan = next(dataset.rglob("*.bin"))
    for name in NAMES:
        assert cli("view", scan, "--colour", name, "-o", tmp_path / f"{name}.png").status == 0
    assert len({path.read_bytes() for path in tmp_path.glob("*.png")}) == len(NAMES)


def test_a_recording_becomes_an_animation_of_evenly_spread_scans(tmp_path, cli, fall):
    ros, scan = Ros("mcap"), padded_rows(fall.cloud.xyz)
    bag = ros.write(tmp_path / "bag", [("/p", t * 10**8, ros.cloud(scan)) for t in range(9)])
    run = cli(
        "view",
        bag,
        "--frames",
        3,
        "-m",
        "none",
        "-m",
        "raynet",
        "--objects",
        "-o",
        tmp_path / "a.gif",
    )
    assert "shows 3 of 9" in run.err
    assert Image.open(tmp_path / "a.gif").n_frames == 3
    assert "leave none" in cli("view", bag, "--start", 9, "-o", tmp_path / "b.gif").err


@pytest.mark.parametrize("suffix", ["png", "html"])
@pytest.mark.parametrize(
    "xyz", [np.empty((0, 3)), [[5.0, 0, 0]], [[np.nan, 0, 0], [1e30, 0, 0], [4, 1, 0], [4, 2, 0]]]
)
def test_next_to_nothing_can_be_shown(tmp_path, cli, xyz, suffix):
    desnow.write(tmp_path / "a.npy", xyz)
    run = cli("view", tmp_path / "a.npy", "--restore", "--objects", "-o", tmp_path / f"a.{suffix}")
    assert run.status == 0, run.err


def test_what_cannot_be_shown_is_named(tmp_path, cli, fall):
    desnow.write(scan := tmp_path / "a.npy", fall.cloud.xyz)
    for options, message in (
        (["-o", tmp_path / "a.jpg"], ".html, .png, .gif"),
        (["--colour", "intensity"], "needs an intensity field"),
        (["--colour", "errors"], "--labels"),
        (["--colour", "rnage"], "Did you mean 'range'"),
    ):
        assert message in cli("view", scan, "-o", tmp_path / "a.png", *options).err
    assert list(tmp_path.iterdir()) == [scan]


def test_a_map_far_from_its_origin_keeps_its_shape(street):
    xyz = street.cloud.xyz + np.array([5e5, 5.4e6, 300])
    frame = make_frame(xyz, {"none": KeepAll()})
    np.testing.assert_allclose(np.ptp(frame.points.xyz, axis=0), np.ptp(xyz, axis=0), atol=1e-3)
    assert len(np.unique(frame.points.xyz, axis=0)) == len(xyz)


def test_a_message_that_cannot_be_decoded_is_left_out(tmp_path, cli, fall):
    ros = Ros("mcap")
    scan = ros.cloud(padded_rows(fall.cloud.xyz))
    messages = [("/points", time, each) for time, each in enumerate([scan, b"", scan])]
    bag = ros.write(tmp_path / "drive", messages)
    run = cli("view", bag, "-o", tmp_path / "drive.html")
    assert run.status == 0, run.err
    assert "left out: scan 1 of /points at" in run.err
    assert "shows 2 of 3 scans" in run.err
    run = cli("view", bag, "--start", "1", "-o", tmp_path / "one.png")
    assert run.status != 0
    assert "choose other scans with --start" in run.err
