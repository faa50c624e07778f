import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import desnow
from benchmarks import tracking
from desnow.objects.classes import PEDESTRIAN, VEHICLE, Classes, kind_of
from desnow.objects.tracking.matching import match
from desnow.objects.tracking.naming import rename
from desnow.objects.tracking.tracks import Sightings, blank_track
from desnow.simulation.figures import Figure
from desnow.simulation.sequences import Mover, scan_sequence
from desnow.simulation.solids import block
from desnow.simulation.town import lorries, people, vehicles
from desnow.training.augmentation import rotation

VELOCITIES = {Mover.PERSON: (0, 1.4, 0), Mover.CYCLIST: (5, 0, 0)}


@cache
def drive(**settings):
    return scan_sequence(4, tracking.SENSOR, **{"scans": 7, "speed": 5, "turn_rate": 10} | settings)


def tracked(clouds, times=None, poses=None, method="raynet", **settings):
    cleaner, tracker, nothing = desnow.Cleaner(method, **settings), desnow.Tracker(), [None] * 99
    scans = zip(clouds, times or nothing, poses or nothing, strict=False)
    return [tracker(cleaner(cloud, time=time, pose=pose)) for cloud, time, pose in scans]


def through(frames, **settings):
    return tracked([each.cloud for each in frames], [each.time for each in frames], **settings)


def on(number, frame, objects):
    """The object that has most of a thing's rows."""
    return max(objects, key=lambda each: np.count_nonzero(frame.objects[each.rows] == number))


@pytest.fixture(scope="module")
def lists():
    return through(drive())


@pytest.mark.parametrize("mover", VELOCITIES)
def test_what_moves_keeps_its_number_and_has_its_velocity_over_the_ground(lists, mover):
    frames = drive()
    own = [on(mover, *each) for each in zip(frames, lists, strict=True)]
    assert len({each.track for each in own[1:]}) == 1
    true = VELOCITIES[mover] @ frames[-1].pose[:3, :3]
    assert own[-1].velocity == pytest.approx(true, abs=0.5)
    assert own[-1].heading == pytest.approx(np.arctan2(true[1], true[0]), abs=0.3)
    assert own[0].velocity is None


def test_what_stands_has_no_velocity_and_mostly_keeps_its_number(lists):
    standing = [each for each in lists[-1] if not drive()[-1].moving[each.rows].any()]
    assert np.mean([each.heading is None for each in standing]) > 0.95
    assert np.mean([each.velocity == (0, 0, 0) for each in standing if each.sightings > 6]) > 0.6
    assert np.mean([each.sightings > 3 for each in standing]) > 0.7
    assert len({each.track for each in lists[-1]}) == len(lists[-1])


def test_a_tilted_sensor_in_centimetres_gives_the_same_velocity_in_its_own_axes(lists):
    frames, turn = drive(), rotation(0, 25)
    clouds = [100 * each.cloud.xyz @ turn.T for each in frames]
    found = tracked(clouds, [each.time for each in frames], units="cm")[-1]
    tilted, level = (on(Mover.CYCLIST, frames[-1], each) for each in (found, lists[-1]))
    assert tilted.velocity == pytest.approx(turn @ level.velocity, abs=0.4)
    assert tilted.box.centre == pytest.approx(turn @ level.box.centre, abs=0.3)


def test_without_times_or_without_the_sensors_motion_there_is_no_velocity():
    timeless = tracked([each.cloud for each in drive(traffic=False, scans=3)], method="dsor")[-1]
    frames = drive(scene="motorway", speed=25, turn_rate=0, scans=7)
    unsure = through(frames)[-1]
    for objects in (timeless, unsure):
        assert {each.velocity for each in objects} == {None}
        assert max(each.sightings for each in objects) > 2
    cyclist = on(Mover.CYCLIST, frames[-1], through(frames, poses=[e.pose for e in frames])[-1])
    assert cyclist.velocity == pytest.approx(VELOCITIES[Mover.CYCLIST], abs=0.5)


def test_unrelated_scans_and_a_jump_in_time_start_afresh(street):
    first = drive()[0].cloud
    for clouds, times in (([first, street.cloud], None), ([first, drive()[1].cloud], [9, 0])):
        before, after = tracked(clouds, times)
        assert min(each.track for each in after) > max(each.track for each in before)
        alone = desnow.find_objects(clouds[1])
        assert [(each.label, each.box) for each in after] == [(e.label, e.box) for e in alone]


def staged(things_at, scans, speed=0.0):
    frames, cleanings = tracking.staged(things_at, scans, speed)
    return frames, list(map(desnow.Tracker(), cleanings))


def test_a_person_who_steps_out_from_behind_a_truck_is_reported_at_once():
    person, truck = (
        people.person(np.random.default_rng(1)),
        lorries.box_truck().at(10, -6, 0, 1.57),
    )
    frames, lists = staged(lambda time: [person.at(12, -1.0 + 1.5 * time, 0, 1.57), truck], 10)

    def is_reported(frame, objects):
        walkers = (each for each in objects if each.label == "pedestrian")
        return any(np.mean(frame.objects[each.rows] == 0) > 0.5 for each in walkers)

    detected = [is_reported(each, desnow.find_objects(each.cloud)) for each in frames]
    reported = list(map(is_reported, frames, lists))
    assert 0 < detected.index(True) >= reported.index(True) - 1


def test_an_oncoming_car_keeps_its_number_and_its_front():
    car = vehicles.car(np.random.default_rng(0))
    frames, lists = staged(lambda time: [car.at(20 - 14 * time, 4, 0, np.pi)], 5, speed=10)
    own = [on(0, *each) for each in zip(frames, lists, strict=True)]
    assert len({each.track for each in own}) == 1
    assert own[-1].velocity == pytest.approx((-14, 0, 0), abs=0.5)
    assert abs(own[-1].heading) == pytest.approx(np.pi, abs=0.1)


def test_a_number_lasts_through_missed_scans_and_a_box_keeps_what_was_seen():
    car = vehicles.car(np.random.default_rng(0))
    screen = Figure.of([block(0.2, 2, 0, 3)], (0.2, 2, 3))

    def things_at(time):
        hidden = [screen.at(5, -0.9 + time, 0)] if time > 0.55 else []
        return [car.at(12, 3 * time, -9 * (0.25 < time < 0.55), 1.57), *hidden]

    frames, lists = staged(things_at, 8)
    first, last = (on(0, frames[n], lists[n]) for n in (2, 7))
    assert (last.track, last.sightings, kind_of(last.label)) == (first.track, 5, "vehicle")
    assert np.ptp(frames[7].cloud.xyz[last.rows, 1]) < car.size[0] - 0.7
    assert last.box.size[0] == pytest.approx(car.size[0], abs=0.4)


def test_what_rides_with_the_sensor_is_no_object_but_a_cyclist_who_keeps_pace_is():
    rack = Figure.of([block(0.4, 0.6, 1.0, 1.7)], (0.4, 0.6, 1.7))
    cyclist = people.cycle(np.random.default_rng(0), ridden=True, motor=False)

    def things_at(time):
        return [rack.at(6 * time + 1.8, 0, 0), cyclist.at(6 * time, -2 + 0.4 * time, 0)]

    frames, lists = staged(things_at, 9, speed=6)
    first, last = ({int(np.median(frames[n].objects[e.rows])) for e in lists[n]} for n in (0, -1))
    assert ({0, 1} <= first, 0 in last, 1 in last) == (True, False, True)


def test_empty_scans_do_no_harm_and_a_bare_cloud_is_refused():
    frames = drive()[:4]
    frames = [*frames[:2], replace(frames[2], cloud=frames[2].cloud[:0]), frames[3]]
    lists = through(frames)
    assert lists[2] == []
    before, after = (on(Mover.CYCLIST, frames[n], lists[n]) for n in (1, 3))
    assert before.track == after.track
    with pytest.raises(desnow.DesnowError, match="takes a Cleaner's result"):
        desnow.Tracker()(frames[0].cloud)


def test_the_command_tracks_through_a_folder(tmp_path, cli, lists):
    for number, frame in enumerate(drive()[:3]):
        desnow.write(tmp_path / f"{number}.bin", frame.cloud)
    (tmp_path / "times.txt").write_text("0\n0.1\n0.2\n")
    last = json.loads(cli("classify", "--scene", tmp_path, "--json").out.splitlines()[-1])
    assert [(each["track"], each["velocity"]) for each in last["objects"]] == [
        (each.track, each.velocity and pytest.approx(each.velocity)) for each in lists[2]
    ]


def test_a_tracker_that_is_given_every_other_scan_finds_the_motion_itself():
    cleaner, tracker = desnow.Cleaner(), desnow.Tracker()
    cleanings = [cleaner(each.cloud, time=each.time) for each in drive()]
    objects = list(map(tracker, cleanings[::2]))[-1]
    true = VELOCITIES[Mover.CYCLIST] @ drive()[-1].pose[:3, :3]
    assert on(Mover.CYCLIST, drive()[-1], objects).velocity == pytest.approx(true, abs=0.5)


def test_a_person_who_is_seen_twice_where_the_sweep_begins_keeps_their_number():
    person = people.person(np.random.default_rng(1))

    def things_at(time):
        places = [5.2] * int(time < 0.45) + [5.2 - 1.3] * int(time > 0.35)
        return [person.at(x, 8, 0) for x in places]

    frames, lists = staged(things_at, 7, speed=13)
    before, after = (on(0, frames[n], lists[n]) for n in (3, 6))
    assert (after.track, after.label, after.velocity) == (before.track, "pedestrian", (0, 0, 0))


def test_a_car_that_has_stopped_keeps_its_front():
    car = vehicles.car(np.random.default_rng(0))
    frames, lists = staged(lambda t: [car.at(10, 3 + 2.5 * max(1.1 - t, 0) ** 2, 0, -1.57)], 16)
    last = on(0, frames[-1], lists[-1])
    assert (last.velocity, last.heading) == ((0, 0, 0), pytest.approx(-1.57, abs=0.2))


@pytest.mark.parametrize(("kind", "expected"), [(PEDESTRIAN, -1), (VEHICLE, 0)])
def test_a_person_does_not_go_on_as_the_truck_that_hid_them(kind, expected):
    xyz = np.random.default_rng(0).uniform((9, 0, 0), (9.5, 0.5, 1.8), (50, 3)).T
    sightings, truck = Sightings.of(xyz, [np.arange(50)], np.eye(4)[[kind]]), blank_track(2)
    truck[["sightings", "misses", "kind", "size"]] = (5, 1, VEHICLE, (6, 2, 3))
    truck["sample"] = sightings.samples
    assert match(truck, sightings).tolist() == [expected]


@pytest.mark.parametrize(
    ("kind", "chances", "points", "expected"),
    [
        ("car", [0.4, 0.3, 0.55, 0.55, 0.3, 0.6], 50, "......"),
        ("car", [0.9, 0.9, 0.2, 0.0, 0.9, 0.9], 50, "xxxxxx"),
        ("car", [0.6, 0.55, 0.6, 0.65, 0.55, 0.6], 50, "xx...."),
        ("pedestrian", [0.6, 0.55, 0.6, 0.65, 0.55, 0.6], 50, "xxxxxx"),
        ("car", [0, 0, 0, 0, 0.8, 0.8], 50, ".....x"),
        ("pedestrian", [0, 0, 0, 0, 0.6, 0.6], 50, ".....x"),
        ("pedestrian", [0, 0, 0, 0, 0.6, 0.0], 70, "....xx"),
    ],
)
def test_a_road_user_is_named_by_all_its_sightings(kind, chances, points, expected):
    classes, track = Classes.of((kind, "unknown")), blank_track(2)
    track["shares"] = 1
    for number, (chance, mark) in enumerate(zip(chances, expected, strict=True)):
        of_kinds = classes.split(np.array([[chance, 1 - chance]]))[0]
        group = np.arange(points if number > 3 else 50)
        track["sightings"] += 1
        rename(track, Sightings.of(np.zeros((3, 99)), [group], of_kinds), classes, 0.5)
        assert mark == "x."[track["label"][0]]


def test_the_notes_say_why_there_are_no_velocities():
    frames = drive(scene="motorway", speed=25, turn_rate=0, scans=7)[:2]
    for times, saying in (((0, 0.1), "the sensor's motion"), ((0, 5), "began anew")):
        cleaner, tracker = desnow.Cleaner(), desnow.Tracker(threads=1)
        for frame, time in zip(frames, times, strict=True):
            tracker(cleaner(frame.cloud, time=time))
        assert saying in tracker.notes[0]
