import gc
import pickle
import weakref

import numpy as np
import pytest

import desnow
from benchmarks.memory import rod_losses
from desnow.cleaning.memory import recall
from desnow.methods.base import KeepAll
from tests.batch.bags import Ros, padded_rows
from tests.drives import STRICT, assert_close, drive, step

METHODS = ["raynet", STRICT]


def run(scans, method=STRICT, times=None, poses=None):
    """Each scan's result, and its mask alone. Memory must not cost scene, or keep many flakes."""
    cleaner, nothing = desnow.Cleaner(method, memory=3), [None] * len(scans)
    results, alone, flakes, spared, gained = [], [], 0, 0, 0
    for scan, time, pose in zip(scans, times or nothing, poses or nothing, strict=True):
        results.append(cleaner(scan.rows, time=time, pose=pose))
        alone.append(desnow.clean(scan.rows, method).snow)
        added = results[-1].snow & ~alone[-1]
        assert method == "raynet" or not added.any()
        assert not added.any() or desnow.score(scan.rows)[added].min() > 0.07
        gained += (alone[-1] & ~scan.snow).sum() - (results[-1].snow & ~scan.snow).sum()
        assert results[-1].motion is not None or (results[-1].snow == alone[-1]).all()
        flakes += (alone[-1] & scan.snow).sum()
        spared += (alone[-1] & scan.snow & ~results[-1].snow).sum()
    assert spared <= 0.005 * flakes
    assert gained >= -2  # A point in doubt may tip either way.
    return results, alone


def used(results):
    return [each.motion is not None for each in results]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "settings",
    [
        {"seed": 0},
        {"speed": 35, "seed": 1},
        {"speed": 5, "turn_rate": 90, "seed": 2},
        {"speed": 0, "rate": 8},
    ],
    ids=["beside a truck", "35 m/s", "a sharp turn", "standing in dense snow"],
)
def test_the_motion_is_found_and_nothing_gets_worse(method, settings):
    scans = drive(**settings)
    results, _ = run(scans, method)
    for earlier, later, result in zip(scans, scans[1:], results[1:], strict=False):
        if result.motion is not None:
            assert_close(result.motion, step(earlier, later))
    assert sum(used(results)) >= 3


def test_a_very_dense_scan_is_remembered_by_a_part_of_its_points(monkeypatch):
    scans = drive()
    monkeypatch.setattr(recall, "_REMEMBERED", len(scans[0].rows) * 2 // 5)
    cleaner = desnow.Cleaner(STRICT, memory=3)
    wholes = [weakref.ref(cleaner(scan.rows).scan) for scan in scans[:-1]]
    gc.collect()
    assert not any(whole() for whole in wholes)
    copied, result = pickle.loads(pickle.dumps(cleaner)), cleaner(scans[-1].rows)
    assert_close(result.motion, step(*scans[-2:]))
    np.testing.assert_array_equal(copied(scans[-1].rows).snow, result.snow)


def test_thin_things_that_stand_are_kept():
    (*_, result), (*_, alone) = run(scans := drive())
    kept = alone & ~result.snow
    assert (kept & ~scans[-1].snow).sum() >= max(10, 5 * (kept & scans[-1].snow).sum())
    np.testing.assert_array_equal(result.probability > 0.5, result.snow)
    assert len(result.cloud) == np.count_nonzero(~result.snow)


def test_standing_rods_in_real_snow_lose_half_as_much(data):
    alone, remembered = rod_losses("train", draws=6, scans=8)
    assert remembered <= max(0.01, 0.6 * alone)


@pytest.mark.parametrize("method", METHODS)
def test_a_person_and_a_cyclist_who_move_or_appear_lose_nothing_to_memory(method):
    scans = [*drive(traffic=False)[:3], *drive()[3:]]
    results, alone = run(scans, method)
    assert used(results)[3:] == [True, True]
    for scan, result, single in zip(scans[3:], results[3:], alone[3:], strict=True):
        assert (scan.moving & ~result.snow).sum() >= (scan.moving & ~single).sum() > 50


@pytest.mark.parametrize("method", METHODS)
def test_a_scan_that_is_sent_again_is_no_witness(method):
    results, _ = run([drive()[index] for index in (0, 1, 1, 1, 2)], method)
    assert used(results) == [False, True, False, False, True]


def test_dropped_and_swapped_scans_are_still_laid_right():
    scans = [drive()[index] for index in (0, 3, 2, 4)]
    for earlier, later, result in zip(scans, scans[1:], run(scans)[0][1:], strict=False):
        assert_close(result.motion, step(earlier, later))


@pytest.mark.parametrize("jump", [-0.05, -1e6, 5, np.nan])
def test_a_jump_in_time_starts_afresh(jump):
    results, _ = run(drive(), times=[0, 0.1, 0.2, 0.2 + jump, 0.3 + jump])
    assert used(results) == [False, True, True, False, jump == jump]


def test_unrelated_and_empty_scans_get_the_single_scans_answer():
    first, nothing = drive()[0], slice(0)
    empty = first._replace(rows=first.rows[nothing], snow=first.snow[nothing])
    few = first._replace(rows=first.rows[:20], snow=first.snow[:20])
    others = drive(speed=35, seed=1)[0], drive(speed=5, turn_rate=90, seed=2)[0]
    assert not any(used(run([first, *others, empty, empty, first, few, few, first])[0]))


def test_a_featureless_motorway_needs_poses():
    scans = drive(scene="motorway", speed=30, traffic=False)
    assert not any(used(run(scans)[0]))
    assert all(used(run(scans, poses=[each.frame.pose[:3] for each in scans])[0])[1:])


@pytest.mark.parametrize(
    "spoil",
    [np.linalg.inv, lambda pose: np.eye(4), lambda pose: pose[[1, 2, 0]], np.zeros_like, np.log],
    ids=["inverse", "stuck", "camera's axes", "zeros", "not finite"],
)
def test_a_wrong_pose_is_overruled(spoil):
    scans = drive()
    with np.errstate(all="ignore"):
        poses = [spoil(each.frame.pose) for each in scans]
    for earlier, later, result in zip(
        scans, scans[1:], run(scans, poses=poses)[0][1:], strict=False
    ):
        assert_close(result.motion, step(earlier, later))


def test_other_units_and_a_far_origin_keep_the_same_things():
    scans, cleaner = drive(), desnow.Cleaner(STRICT, memory=3, units="cm", origin=(4e7, 5e8, 0))
    for scan in scans:
        result = cleaner(100 * scan.rows[:, :3].astype(float) + (4e7, 5e8, 0))
    (*_, usual), (*_, alone) = run(scans)
    assert (result.snow != usual.snow).sum() < (alone != usual.snow).sum() / 2


def test_only_the_last_few_scans_count():
    whole, late = desnow.Cleaner(STRICT, memory=2), desnow.Cleaner(STRICT, memory=2)
    *_, first = (whole(each.rows) for each in drive())
    *_, second = (late(each.rows) for each in drive()[2:])
    assert first.snow.tobytes() == second.snow.tobytes()


@pytest.mark.parametrize(
    ("method", "memory", "is_on"),
    [("raynet", None, True), ("raynet", 0, False), ("dror", None, False)],
)
def test_it_is_on_unasked_for_raynet_alone(method, memory, is_on):
    cleaner = desnow.Cleaner(method, memory=memory)
    *_, result = (cleaner(each.rows) for each in drive())
    assert (result.motion is not None) == is_on
    assert is_on or (result.snow == desnow.detect(drive()[-1].rows, method)).all()


def test_messages_are_remembered_by_their_stamps():
    ros, cleaner, (results, alone) = (
        Ros("sqlite"),
        desnow.MessageCleaner(STRICT, memory=3),
        run(drive()),
    )
    widths = []
    for scan, second in zip(drive(), (7, 7, 7, 7, 3), strict=True):
        message = ros.cloud(padded_rows(scan.rows[:, :3]))
        message.header.stamp.sec = second
        widths.append(cleaner(message).width)
    assert (
        widths[3:] == [len(results[3].cloud), (~alone[4]).sum()] != [(~e).sum() for e in alone[3:]]
    )


def test_bad_arguments_are_named():
    for memory in (-1, 11, 1.5, True, "3"):
        with pytest.raises(desnow.DesnowError, match="`memory=` must be from 0 to 10"):
            desnow.Cleaner(memory=memory)
    for pose in ([1, 2, 3], "here", np.eye(3)):
        with pytest.raises(desnow.DesnowError, match="`pose=` must be a 4×4"):
            desnow.Cleaner()(drive()[0].rows, pose=pose)


def test_in_clear_air_the_motion_is_found_only_when_asked_for(monkeypatch):
    scans, cleaner = drive()[:2], desnow.Cleaner(KeepAll(), memory=3)
    with monkeypatch.context() as patch:
        patch.setattr("desnow.cleaning.memory.recall.register", None)
        first, second = (cleaner(each.frame.cloud, time=each.frame.time) for each in scans)
    assert first.motion is None
    for result in (pickle.loads(pickle.dumps(second)), second):
        assert_close(result.motion, step(*scans))
