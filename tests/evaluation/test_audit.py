import gc
import json
import re
import weakref
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import desnow
from desnow.datasets.metrics import Confusion
from desnow.datasets.model_labels import SNOW, UNJUDGED
from desnow.datasets.semantic_kitti import find_samples
from desnow.evaluation.auditing import summary, witnessing
from desnow.evaluation.auditing.sightings import Sighting, sightings, view_of
from desnow.evaluation.auditing.witnessing import Witness, evidence_on
from desnow.geometry.scan import Scan
from desnow.methods.base import Method
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import Mover, scan_sequence
from desnow.simulation.street import Thing
from tests.batch.bags import Ros, padded_rows

SENSOR = Sensor(spinning(np.linspace(-18, 10, 32), 0.4))


def snowy(frames, rate=1.0):
    return [desnow.simulate_snow(each.cloud, rate, seed=n) for n, each in enumerate(frames)]


def write_folder(folder, clouds, first=0):
    for number, cloud in enumerate(clouds, first):
        desnow.write(folder / f"{number}.bin", cloud)
    return folder


@pytest.fixture(scope="module")
def frames():
    return scan_sequence(3, SENSOR, scans=6, speed=8, turn_rate=10, traffic=False)


@pytest.fixture(scope="module")
def falls(frames):
    return snowy(frames)


@pytest.fixture(scope="module")
def clouds(falls):
    return [each.cloud for each in falls]


@pytest.fixture(scope="module")
def audited(clouds, tmp_path_factory):
    """The audit of three methods, and the folder of its labels."""
    labels = tmp_path_factory.mktemp("audit")
    return desnow.audit(clouds, ["raynet", "dsor", "dror"], labels=labels), labels


@dataclass(frozen=True, kw_only=True)
class Ball(Method):
    """Removes whatever lies within a metre of a place."""

    name = "ball"
    centre: tuple

    def detect_points(self, scan):
        return np.linalg.norm(scan.xyz - self.centre, axis=1) < 1


def test_a_scan_shows_echoes_surfaces_and_free_space():
    rays = spinning(np.linspace(-20, 10, 16), 0.2)
    wall = rays * (10 / np.hypot(rays[:, 0], rays[:, 1]))[:, None]
    places = {
        tuple(wall[1000]): Sighting.ECHO,
        (-10, 0, -0.175): Sighting.SURFACE,  # Between two beams, and where the azimuth wraps.
        (5, 0, 0): Sighting.FREE,
        (15, 0, 0): Sighting.UNSEEN,
        (2, 0, 2): Sighting.UNSEEN,
        (2, 0, -2): Sighting.UNSEEN,
    }
    assert sightings(view_of(wall), np.array(list(places))).tolist() == list(places.values())
    assert not sightings(view_of(wall[:0]), wall).any()


def test_flakes_are_the_points_that_the_rays_around_them_miss(falls):
    scan = Scan(falls[0].cloud)
    continuity, snow = Witness.of(scan).continuity, scan.to_points(falls[0].snow)
    assert (continuity[snow] < 0.5).mean() > 0.99
    assert (continuity[~snow] > 0).mean() > 0.9


@pytest.mark.parametrize(("speed", "rate"), [(0, 4.0), (5, 0.1), (13, 1.0), (35, 1.0)])
def test_witnesses_tell_snow_from_the_scene_and_from_what_moves(speed, rate):
    frames = scan_sequence(2, replace(SENSOR, sees_own_vehicle=True), scans=5, speed=speed)
    falls = snowy(frames, rate)
    witnesses = [Witness.of(Scan(each.cloud)) for each in falls]
    others, scan, (frame, fall) = (1, 3, 0, 4), witnesses[2].scan, (frames[2], falls[2])
    motions = [np.linalg.solve(frames[n].pose, frame.pose) for n in others]
    evidence = evidence_on(witnesses[2], [witnesses[n] for n in others], motions)
    snow, scene, seen_moving = map(scan.to_rows, evidence[:3])
    moving = frame.moving[fall.source_rows] & ~fall.snow
    assert fall.snow[snow].mean() > 0.98
    assert fall.snow[scene].mean() < 0.01
    assert snow[fall.snow].mean() > 0.5
    assert scene[~fall.snow & ~moving].mean() > 0.85
    assert snow[moving].mean() < 0.01
    assert fall.snow[seen_moving].mean() < 0.01
    assert (seen_moving | scene)[moving].mean() > 0.8


def test_the_estimates_are_near_the_true_scores(audited, falls):
    for name, own in audited[0].methods.items():
        counts = (Confusion.of(desnow.detect(each.cloud, name), each.snow) for each in falls)
        assert own.counts.f1 == pytest.approx(sum(counts, Confusion()).f1, abs=5), name
    assert audited[0].judged_scans == 6
    assert 0 < audited[0].unjudged < 25


def test_the_estimates_agree_with_the_labels_of_real_snow(data):
    samples, names = find_samples(data / "wads/train")[:5], ["raynet", "dror", "lior", "lior-dsor"]
    audit, true = desnow.audit(data / "wads/train", names, stop=5), {}
    for name in names:
        method = desnow.load_method(name)
        scans = ((Scan(cloud), snow) for cloud, snow in (each.read() for each in samples))
        counts = (Confusion.of(method.judge(s).snow, s.to_points(snow)) for s, snow in scans)
        true[name] = sum(counts, Confusion()).f1
    estimated = {name: own.counts.f1 for name, own in audit.methods.items()}
    assert estimated == pytest.approx(true, abs=5)
    assert sorted(names, key=estimated.get) == sorted(names, key=true.get)


def test_the_evidence_depends_on_neither_the_methods_nor_the_workers(audited, clouds, tmp_path):
    desnow.audit(clouds, Ball(centre=(5, 0, -2)), labels=tmp_path, workers=1)
    for ours, theirs in zip(find_samples(tmp_path), find_samples(audited[1]), strict=True):
        assert ours.labels.read_bytes() == theirs.labels.read_bytes()


def test_a_deleted_thing_is_listed_once_with_its_scan_and_place():
    frames = scan_sequence(1, SENSOR, scans=5, speed=0, traffic=False)
    first = frames[0]
    person = np.bincount(first.objects[first.things == Thing.PERSON]).argmax()
    rows = first.objects == person
    place = first.cloud.xyz[rows].mean(axis=0) + np.array([0, 0, 0.3])
    audit = desnow.audit([each.cloud for each in frames], Ball(centre=tuple(place)))
    (loss,) = audit.methods["ball"].losses
    assert re.fullmatch(r"scan \d", loss.scan)
    assert loss.place == pytest.approx(place, abs=0.5)
    assert loss.witnessed >= loss.removed >= 0.7 * rows.sum()
    assert (loss.kind, audit.snowing) == ("standing", False)
    assert "no snowfall was witnessed" in audit.notes[0]
    assert summary.scores(audit).rows["ball"][:3] == [None] * 3


def test_twigs_that_pass_for_snow_are_no_snowfall():
    sensor = Sensor(spinning(np.linspace(-30, 10, 32), 0.33))
    frames = scan_sequence(3, sensor, scans=5, speed=12, traffic=False)
    audit = desnow.audit([each.cloud for each in frames], "dror")
    assert audit.in_open_air < 0.1 * audit.snow
    assert not audit.snowing


def test_light_snow_gives_scores_and_says_that_they_are_rough(frames):
    audit = desnow.audit([each.cloud for each in snowy(frames, 0.1)], "dror")
    assert audit.snowing
    assert "the scores are rough" in audit.notes[0]


def removing(rows):
    """A method that removes some rows of each of some frames, which it knows by their length."""

    @dataclass(frozen=True, kw_only=True)
    class Removing(Method):
        name = "removing"

        def detect_points(self, scan):
            return scan.to_points(by_length[len(scan.cloud)])

    by_length = {len(each): each for each in rows}
    assert len(by_length) == len(rows)
    return Removing()


def test_a_deleted_cyclist_is_listed_once_and_whole():
    frames = scan_sequence(1, SENSOR, scans=5, speed=5)
    rows = [each.objects == Mover.CYCLIST for each in frames]
    audit = desnow.audit([each.cloud for each in frames], removing(rows))
    (loss,) = audit.methods["removing"].losses
    assert loss.kind == "moving"
    assert loss.removed >= 0.9 * rows[loss.number].sum()
    assert f"A moving thing lost {loss.removed} of" in summary.verdicts(audit)["removing"]


def test_the_own_vehicle_takes_one_place_among_the_losses():
    frames = scan_sequence(4, replace(SENSOR, sees_own_vehicle=True), scans=6, speed=25)
    rows = [each.objects == each.objects.max() for each in frames]
    clouds, poses = zip(*((each.cloud, each.pose) for each in frames), strict=True)
    losses = desnow.audit(clouds, removing(rows), poses=poses).methods["removing"].losses
    assert [each.kind == "own vehicle" for each in losses] == [True] + [False] * (len(losses) - 1)
    assert losses[0].removed > 0.8 * rows[losses[0].number].sum()


def test_the_flakes_that_are_left_in_open_air_are_counted_in_each_scan(falls, clouds):
    random, removed, expected = np.random.default_rng(0), [], []
    for share, fall in zip((0, 0.03, 0.05, 0.1, 0.2, 0.4), falls, strict=True):
        left = fall.snow & (random.random(len(fall.snow)) < share)
        apart = KDTree(fall.cloud.xyz[~fall.snow]).query(fall.cloud.xyz[left])[0] > 0.5
        removed.append(fall.snow & ~left)
        expected.append(apart.sum())
    own = desnow.audit(clouds, removing(removed)).methods["removing"]
    assert own.left_in_open_air == pytest.approx(dict(enumerate(expected)), rel=0.3, abs=10)
    assert own.left_in_open_air[0] < own.mean_left < own.most_left


def test_a_sensor_in_a_vehicles_frame_and_in_centimetres_gives_the_same(audited, clouds):
    moved = [100 * (each.xyz + np.float32([1.5, 0, 1.9])) for each in clouds]
    audit = desnow.audit(moved, "dror", origin=(150, 0, 190), units="cm")
    assert audit.snow == pytest.approx(audited[0].snow, rel=0.02)
    assert desnow.audit(moved, "dror", units="cm").snow == pytest.approx(audit.snow, rel=0.05)


def test_scans_that_cannot_be_registered_give_no_figure(tmp_path, cli):
    unrelated = [scan_sequence(seed, SENSOR, scans=1)[0].cloud for seed in range(5)]
    run = cli("audit", write_folder(tmp_path / "in", unrelated), "--labels", tmp_path / "out")
    assert (run.status, run.out) == (1, "")
    assert "cannot be registered, so there is no figure" in run.err
    assert not (tmp_path / "out").exists()


def test_poses_help_where_the_scene_does_not_show_the_motion(tmp_path):
    frames = scan_sequence(0, SENSOR, scans=5, speed=30, scene="motorway", traffic=False)
    clouds, poses = [each.cloud for each in snowy(frames)], [each.pose for each in frames]
    with pytest.raises(desnow.DesnowError, match="cannot be registered"):
        desnow.audit(write_folder(tmp_path / "in", clouds))
    np.savetxt(tmp_path / "in/poses.txt", np.reshape(poses, (5, 16)))
    ros, messages = Ros("ros1"), []
    for number, (cloud, pose) in enumerate(zip(clouds, poses, strict=True)):
        link = ros.transforms(("odom", "lidar", pose[:3, 3], (0, 0, 0, 1)))
        scan = ros.cloud(padded_rows(cloud.xyz))
        scan.header.stamp.sec = link.transforms[0].header.stamp.sec = number
        messages += [("/tf", 2 * number + 1, link), ("/points", 2 * number + 2, scan)]
    ros.write(tmp_path / "drive.bag", messages)
    expected = desnow.audit(clouds, poses=poses)
    assert expected.methods["raynet"].counts.f1 > 95
    for source in ("in", "drive.bag"):
        assert desnow.audit(tmp_path / source).snow == expected.snow


def test_wild_rows_change_next_to_nothing(audited, clouds):
    wild = [[np.nan, 0, 0], [0, 0, 0], [0, 0, 5], [3e38, 1, -3e38], [1e20, 1e20, 0], [1e-30, 0, 0]]
    audit = desnow.audit([np.vstack([each.xyz, np.float32(wild)]) for each in clouds], "dror")
    assert audit.snow == pytest.approx(audited[0].snow, rel=0.01)


def test_a_repeated_scan_is_no_witness(clouds):
    with pytest.raises(desnow.DesnowError, match="on 5 of 6 scans, the points repeat"):
        desnow.audit([clouds[0]] * 6)


def test_odd_files_are_left_out_and_named(audited, clouds, tmp_path):
    write_folder(tmp_path, [*clouds, clouds[-1], clouds[0].xyz[:0], clouds[0][:3]], first=7)
    (tmp_path / "20.pcd").write_text("damaged")
    audit = desnow.audit(tmp_path, "dror")
    assert (audit.scans, audit.judged_scans, audit.snow) == (10, 6, audited[0].snow)
    assert "20.pcd" in " ".join(audit.notes)
    assert "4 of 10 scans were not judged" in " ".join(audit.notes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stop": 4}, "needs 5 consecutive scans, not 4"),
        ({"poses": [np.eye(4)]}, "1 poses for 6 clouds"),
        ({"source": np.zeros((9, 4))}, "a list of clouds"),
        ({"start": -1}, "must be 0 or more"),
        ({"methods": ["dror", "dror"]}, "the same name"),
        ({"labels": Path(__file__).parent}, "is not empty"),
    ],
)
def test_bad_arguments_are_refused(clouds, arguments, message):
    with pytest.raises(desnow.DesnowError, match=message):
        desnow.audit(**{"source": clouds} | arguments)


def test_a_long_sequence_is_never_held_whole(clouds, monkeypatch):
    alive, counts, make = weakref.WeakSet(), [], Witness.of

    def counting(scan):
        alive.add(scan)
        counts.append(len(alive))
        return make(scan)

    monkeypatch.setattr(witnessing.Witness, "of", counting)
    gc.disable()  # Nothing may wait for the collector either.
    try:
        audit = desnow.audit((clouds + clouds[-2:0:-1]) * 3, "dror", workers=1)
    finally:
        gc.enable()
    assert audit.judged_scans == 30
    assert max(counts) < 20


def test_the_command_audits_a_recording_and_draws_the_losses(audited, clouds, tmp_path, cli):
    ros, bag, page = Ros("ros1"), tmp_path / "<b>.bag", tmp_path / "audit.html"
    ros.write(
        bag, [("/points", n + 1, ros.cloud(padded_rows(c.xyz))) for n, c in enumerate(clouds)]
    )
    result = cli("audit", bag, "-m", "dsor", "--json", "--report", page).json
    own, expected = result["methods"]["dsor"], audited[0].methods["dsor"]
    assert own.items() >= expected.counts.as_dict().items()
    assert own["scene_removed"] == pytest.approx(100 * own["false_positives"] / result["scene"])
    assert re.match(r"scan \d of /points", own["losses"][0]["scan"])
    text = page.read_text()
    assert own["losses"][0]["scan"] in text
    assert "image/png" in text
    assert "<b>" not in text
    assert f"desnow view &#39;{tmp_path}/&lt;b&gt;.bag&#39; -m dsor --audit" in text
    assert list(own["left_in_open_air"].values()) == list(expected.left_in_open_air.values())
    printed = cli("audit", bag, "-m", "dsor").out
    assert " ".join(map(str, expected.left_in_open_air.values())) in printed
    assert summary.verdicts(audited[0])["dsor"][:60] in printed


def test_the_labels_are_marked_and_unjudged_points_count_nowhere(audited, tmp_path, cli):
    audit, labels = audited
    assert json.loads((labels / "dataset.json").read_text())["labels"] == "model-made"
    assert cli("prepare", labels, "-o", tmp_path / "copy").status == 0
    for root in (labels, tmp_path / "copy"):
        run = cli("evaluate", root, "-m", "dror", "--json")
        assert run.json["methods"]["dror"].items() >= audit.methods["dror"].counts.as_dict().items()
        assert "model-made" in run.err
    tuned = cli("tune", labels, "-m", "dror", "--trials", 4, "-o", tmp_path / "a.json", "--json")
    assert tuned.json["f1_before"] == audit.methods["dror"].counts.f1


def test_raynet_learns_nothing_from_unjudged_points(audited, tmp_path, cli, monkeypatch):
    pytest.importorskip("torch")
    from desnow.methods.raynet.training import command

    examples = []

    def train(curriculum, *_):
        examples.extend(each.example for drive in curriculum.snowy for each in drive)
        return desnow.load_method().model

    monkeypatch.setattr(command, "train", train)
    assert cli("train", "raynet", audited[1], "-o", tmp_path / "w.safetensors").status == 0
    assert sum(np.count_nonzero(each.weight) for each in examples) == (
        audited[0].snow + audited[0].scene
    )
    (card,) = desnow.load_method(weights=str(tmp_path / "w.safetensors")).cards()
    assert (card["labelled_scans"], card["model_labelled_scans"]) == (0, 6)


def test_a_network_learns_nothing_from_unjudged_points(audited):
    torch = pytest.importorskip("torch")
    from desnow.papers.segmentation.recipes import recipe_for
    from desnow.papers.segmentation.task import SegmentationTask, measure

    sample = find_samples(audited[1])[0]
    stored, (_, labels) = desnow.read_labels(sample.labels), measure(sample)
    task = SegmentationTask.__new__(SegmentationTask)
    task.recipe, logits = (
        recipe_for("weathernet", "quick"),
        torch.zeros(len(labels), requires_grad=True),
    )
    task._cross_entropy(logits, torch.from_numpy(labels)).backward()
    assert int((logits.grad == 0).sum()) == np.count_nonzero(stored == UNJUDGED) > 0
    assert int((logits.grad < 0).sum()) == np.count_nonzero(stored == SNOW)
