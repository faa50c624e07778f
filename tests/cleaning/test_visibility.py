"""The visibility, and sectors of which only some beams are blind. The faults' truth is known."""

import json
from itertools import islice

import numpy as np
import pytest

import desnow
from benchmarks._drives import MOUNTS, elevations, long_drive, with_flakes, within
from desnow.cleaning.weather.measurement import Measurement
from desnow.cleaning.weather.tracker import WeatherTracker, in_hindsight
from desnow.simulation.solids import turning
from desnow.training.thinning import voxel_grid
from tests.cleaning.test_weather import blocked, measured, tracked


@pytest.fixture(scope="module")
def xyz(street):
    return street.cloud.xyz


@pytest.fixture(scope="module")
def room(xyz):
    """Every ray meets the floor or a round wall."""
    rays = xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
    rays = np.vstack([rays[rays[:, 2] < 0], rays[rays[:, 2] < -0.01] * (1, 1, -1)])
    return rays * np.minimum(12, 1.9 / np.maximum(-rays[:, 2:], 1e-9))


@pytest.mark.parametrize(
    ("low", "high", "beams"),
    [(-90, -2, "lower"), (-2, 90, "upper"), (-90, -8, "lower"), (-4, 5, "upper"), (7, 90, "upper")],
)
@pytest.mark.parametrize("width", [20, 360])
def test_some_beams_are_reported_until_they_clear(room, low, high, beams, width):
    hidden = within(room, 100, width) & (elevations(room) > low) & (elevations(room) < high)
    whole, caked, tracker = measured(room), measured(room[~hidden]), WeatherTracker()
    weather = [tracker(each) for each in [whole] * 3 + [caked] * 40 + [whole]]
    assert not any(each.blocked for each in (*weather[:8], weather[-1]))
    sector = (100, 120, 0, beams) if width == 20 else (0, 360, 0, beams)
    assert all(each.blocked == (sector,) for each in weather[8:-1])
    last, is_lower = weather[-2], elevations(room) < -1.85
    found = (
        last.visibility,
        last.lower_visibility,
        last.upper_visibility,
        last.sector_visibility[0, 21],
    )
    parts = slice(None), is_lower, ~is_lower, within(room, 105, 5)
    assert found == pytest.approx([1 - hidden[each].mean() for each in parts], abs=0.15)
    assert last.visibility == pytest.approx(1 - hidden.mean(), abs=0.1)


def test_a_window_that_cakes_for_two_minutes_never_becomes_usual(xyz):
    chance = np.random.default_rng(0).random(len(xyz))
    shares = np.linspace(1, 0.2, 17)
    weather = tracked([each for left in shares for each in [measured(xyz[chance < left])] * 60])
    assert [each.visibility for each in weather[59::60]] == pytest.approx(shares, abs=0.1)


def test_flakes_lower_it_all_the_way_into_a_whiteout(xyz):
    shares, random = np.array([0.1, 0.3, 0.5, 0.7, 0.85, 0.95]), np.random.default_rng(0)
    results = [desnow.clean(with_flakes(xyz, share, random)[0]) for share in shares]
    assert {each.weather.level for each in results} == {"heavy"}
    assert (np.diff([each.weather.severity for each in results]) > 0).all()
    assert [each.weather.visibility for each in results] == pytest.approx(1 - shares, abs=0.1)
    assert not results[-1].snow.any()
    assert ["whiteout" in note for note in results[-1].notes] == [True]


def test_a_whiteout_in_a_vehicles_frame_is_heavy_at_once(xyz):
    cleaner, random, mount = desnow.Cleaner(), np.random.default_rng(0), np.float32([1.3, 0, 1.9])
    for number, share in enumerate([0, 0, 0.8, 0.9, 0.97]):
        weather = cleaner(with_flakes(xyz, share, random)[0] + mount, time=number / 10).weather
        assert weather.level == ("heavy" if share else "clear")
        assert weather.visibility == pytest.approx(1 - share, abs=0.1)


def test_a_sensor_that_is_never_placed_is_not_blind(xyz):
    unsure = measured(xyz)._replace(basis="unsure")
    assert [each.visibility for each in tracked([unsure] * 8)] == [1] * 8


@pytest.mark.parametrize("size", [0.4, 1.5])
def test_a_thinned_cloud_is_no_whiteout(fall, size):
    weather = desnow.clean(voxel_grid(fall.cloud.xyz, size)[0], origin=(0, 0, 0)).weather
    assert (weather.level, weather.as_json()["visibility"]) == ("unknown", None)


def test_a_flake_with_an_echo_behind_it_hides_nothing(xyz):
    snowy, flakes = with_flakes(xyz, 0.25, np.random.default_rng(0))
    assert desnow.clean(np.vstack([xyz, snowy[flakes]])).weather.visibility > 0.95


def test_flakes_before_the_sky_hide_nothing():
    xyz, sky = next(long_drive(MOUNTS["16 beams"], 1, 0))
    random = np.random.default_rng(0)
    flakes = (sky * random.uniform(2, 12, (len(sky), 1)))[random.random(len(sky)) < 0.4]
    result = desnow.clean(np.vstack([xyz, flakes]))
    assert result.snow.mean() > 0.1
    assert result.weather.visibility > 0.95


def test_one_beam_that_slips_off_a_roof_is_no_alarm(room):
    low = room[elevations(room) < 4]
    assert (elevations(low) > 3.2).any()
    assert not any(blocked(*[low] * 6, *[low[~within(low, 0, 40) | (elevations(low) < 3.2)]] * 9))


def test_a_lone_scan_shows_the_echoes_from_its_window(xyz):
    window = 0.15 * xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
    half = desnow.clean(np.where(within(xyz, 0, 180)[:, None], window, xyz)).weather
    assert half.visibility == pytest.approx(1 - within(xyz, 0, 180).mean(), abs=0.03)
    for origin in (None, (0, 0, 0)):
        whole = desnow.clean(window, origin=origin).weather
        assert (whole.level, whole.visibility) == ("unknown", 0)


def test_unlike_scans_of_one_sensor_keep_its_alarm():
    scans = [xyz for xyz, _ in long_drive(MOUNTS["16 beams"], 1, 0)]
    scans = [scans[0] * scale for scale in (1, 1.3) * 7]
    tracker = WeatherTracker()
    weather = [tracker(measured(xyz[(xyz[:, 1] < 0) | (n < 2)])) for n, xyz in enumerate(scans)]
    assert tracker.has_restarted
    assert all(each.blocked == ((0, 180, 0, "all"),) for each in weather[7:])


def test_the_vehicle_beside_a_gap_is_no_truck(xyz):
    rays = xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
    with_roof = np.where((elevations(xyz) < -12)[:, None], 1.5 * rays, xyz)
    assert blocked(with_roof, *[with_roof[~within(xyz, 31, 28)]] * 6)[-1]


@pytest.mark.parametrize("rate", [10, 60, -150])
def test_a_narrow_sensor_that_turns_in_a_fixed_frame_is_no_alarm(xyz, rate):
    weather = tracked([measured(xyz[within(xyz, rate * n / 10, 70)]) for n in range(40)])
    assert not any(each.blocked for each in weather)
    assert min(each.visibility for each in weather) > 0.8


def test_a_blind_sector_that_turns_with_its_sensor_stays_reported(xyz):
    caked = xyz[~within(xyz, 0, 30)]
    assert all(blocked(xyz, *(caked @ turning(0.08 * n).T for n in range(20)))[7:])


def test_two_sensors_that_take_turns_are_no_alarm(xyz):
    weather = tracked([measured(xyz[within(xyz, 180 * side, 100)]) for side in (0, 1)] * 15)
    assert not any(each.blocked or each.visibility < 0.9 for each in weather)


@pytest.mark.parametrize("mount", ["16 beams", "120° by 25°, in a bumper"])
def test_a_drive_past_houses_and_trucks_is_no_alarm(mount):
    weather = tracked([measured(xyz) for xyz, _ in islice(long_drive(MOUNTS[mount], 600, 3), 80)])
    assert not any(each.blocked or each.visibility < 0.9 for each in weather)


def test_in_hindsight_a_gust_is_still_no_change(xyz):
    def levels(severities):
        scans = [
            (measured(xyz[:0])._replace(severity=each), n / 10, True)
            for n, each in enumerate(severities)
        ]
        return "".join(each.level[0] for each in in_hindsight(scans))

    assert levels([0] * 25 + [0.3] * 25 + [0.005] * 4) == "c" * 25 + "h" * 25 + "l" * 4
    assert levels([0.3] + [0] * 9 + [0.3] * 4 + [0] * 25 + [np.nan, 0.3]) == "c" * 39 + "uc"


def test_a_baseline_is_kept_in_a_file(tmp_path, xyz):
    healthy, path = desnow.Cleaner(), tmp_path / "healthy.json"
    with pytest.raises(desnow.DesnowError, match="no scan"):
        healthy.baseline()
    healthy(xyz)
    healthy.baseline().save(path)
    caked = xyz[np.random.default_rng(0).random(len(xyz)) < 0.5]
    assert desnow.Cleaner(baseline=path)(caked).weather.visibility == pytest.approx(0.5, abs=0.05)

    stored = json.loads(path.read_text())
    path.write_text("\ufeff" + json.dumps(stored, indent=2), encoding="utf-8")
    assert repr(desnow.Cleaner(baseline=path).baseline()) == repr(healthy.baseline())
    wrong = {"newer": stored | {"version": 2}, "no baseline": stored | {"sensors": [{"rays": 1}]}}
    for cause, content in wrong.items():
        path.write_text(json.dumps(content))
        with pytest.raises(desnow.DesnowError, match=f"healthy.json: .*{cause}"):
            desnow.Cleaner(baseline=path)


def test_the_second_releases_measurements_still_show_a_blind_sector():
    def stored(echoes):
        profile = np.float16([echoes, echoes, np.full(72, 2.0)])
        return Measurement.from_json([0.01, profile.tobytes().hex()])

    whole = np.full(72, 200)
    last = tracked([stored(whole)] + [stored(whole * (np.arange(72) > 5))] * 6)[-1]
    assert (last.level, last.blocked[0][:2], last.as_json()["visibility"]) == (
        "light",
        (0, 30),
        None,
    )
