"""The weather in JSON, in a CSV file, in the report and in `desnow info`."""

import csv

import pytest

import desnow
from tests.batch.bags import Ros, padded_rows
from tests.cleaning.test_weather import within
from tests.drives import caked_drive

SECTOR = {"start": 30, "end": 60, "sensor": 0, "beams": "all"}


@pytest.fixture(scope="module")
def scans(fall):
    xyz = fall.cloud.xyz
    return [xyz] * 2 + [xyz[~within(xyz, 30, 30)]] * 8


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_folder_has_a_streams_weather_however_it_is_run(tmp_path, cli, scans):
    for index, xyz in enumerate(scans):
        desnow.write(tmp_path / f"in/{index}.npy", xyz)
    arguments = "clean", tmp_path / "in", "-o", tmp_path / "out", "--json", "--workers", 2
    run = cli(*arguments, "--weather", tmp_path / "w.csv", "--report", tmp_path / "r.html")
    weather, cleaner = run.json["weather"], desnow.Cleaner()
    live = [cleaner(xyz).weather.as_json() for xyz in scans]
    for number in (0, 1, 7, 8, 9):  # Between these, the live alarm waits to be sure.
        assert live[number].items() <= weather[number].items()
    assert [row["severity"] for row in weather] == [each["severity"] for each in live]
    assert [row["blocked"] for row in weather] == [[]] * 2 + [[SECTOR]] * 8
    assert weather[2]["visibility"] == pytest.approx(weather[0]["visibility"] * 11 / 12, abs=0.03)
    assert "gone blind" in run.err

    rows = table(tmp_path / "w.csv")
    assert [float(row["severity"]) for row in rows] == [row["severity"] for row in weather]
    assert rows[-1]["blocked"] == "30 to 60 degrees"
    assert [float(row["visibility"]) for row in rows] == [row["visibility"] for row in weather]
    page = (tmp_path / "r.html").read_text()
    assert "heavy, 10." in page
    assert "30 to 60 degrees" in page
    assert f".npy, at {weather[-1]['visibility']:.2f}." in page

    (tmp_path / "out/9.npy").unlink()
    again = cli(*arguments).json
    assert (again["resumed"], again["weather"]) == (9, weather)


def test_a_change_is_dated_to_its_start(tmp_path, cli, street):
    for index, rate in enumerate([0.1] * 7 + [4] * 5):
        fall = desnow.simulate_snow(street.cloud, rate, seed=index, gusts=0)
        desnow.write(tmp_path / f"in/{index}.npy", fall.cloud.xyz)
    weather = cli("clean", tmp_path / "in", "-o", tmp_path / "out", "--json").json["weather"]
    assert [row["level"] for row in weather] == ["light"] * 7 + ["heavy"] * 5


def test_a_baseline_shows_a_window_that_starts_out_caked(tmp_path, cli, scans):
    for index, xyz in enumerate(scans):
        desnow.write(tmp_path / f"{'healthy' if index < 2 else 'caked'}/{index}.npy", xyz)
    file = tmp_path / "healthy.json"
    assert cli("baseline", tmp_path / "healthy", "-o", file).status == 0
    assert "already exists" in cli("baseline", tmp_path / "caked", "-o", file).err
    arguments = "clean", tmp_path / "caked", "-o", tmp_path / "out", "--json", "--overwrite"
    assert not any(row["blocked"] for row in cli(*arguments).json["weather"])
    weather = cli(*arguments, "--baseline", file).json["weather"]
    assert [row["blocked"] for row in weather] == [[SECTOR]] * 8


def test_a_moving_drive_needs_no_times_to_show_a_blind_sector(tmp_path, cli):
    cleaner = desnow.Cleaner()
    for index, rows in enumerate(caked_drive()):
        desnow.write(tmp_path / f"in/{index}.bin", rows)
        weather = cleaner(rows).weather
    assert weather.as_json()["blocked"] == [SECTOR]
    for _ in ("afresh", "resumed"):
        run = cli("clean", tmp_path / "in", "-o", tmp_path / "out", "--json")
        assert run.json["weather"][-1]["blocked"] == [SECTOR]


def test_a_recording(tmp_path, cli, scans, street):
    ros, source = Ros("ros1"), tmp_path / "in/drive.bag"
    source.parent.mkdir()
    topics = {"/snowy": scans, "/clear": [street.cloud.xyz] * 10}
    ros.write(
        source,
        [
            (topic, (index + 1) * 10**8, ros.cloud(padded_rows(clouds[index])))
            for index in range(10)
            for topic, clouds in topics.items()
        ],
    )
    arguments = "clean", source.parent, "-o", tmp_path / "out", "--json"
    weather = cli(*arguments).json["weather"]
    assert [row["level"] for row in weather] == ["clear"] * 10 + ["heavy"] * 10
    assert (weather[-1]["time"], weather[-1]["blocked"]) == (1.0, [SECTOR])
    assert cli(*arguments).json["weather"] == weather

    found = {each["name"]: each["weather"] for each in cli("info", source, "--json").json["topics"]}
    assert (found["/clear"]["worst_level"], found["/clear"]["blocked"]) == ("clear", [])
    assert (found["/snowy"]["level"], found["/snowy"]["blocked"]) == ("heavy", [SECTOR])
    assert "with blind sectors" in cli("info", source).out
    assert "heavy" not in cli("info", source, "--no-weather").out


def test_info_on_a_scan(tmp_path, cli, fall):
    desnow.write(tmp_path / "scan.pcd", fall.cloud)
    expected = desnow.clean(fall.cloud).weather.as_json()
    assert cli("info", tmp_path / "scan.pcd", "--json").json["weather"] == expected
    told = cli("info", tmp_path / "scan.pcd").out
    assert "The weather is heavy" in told
    assert f"with {expected['visibility']:.0%} of its rays" in told


def test_names_stay_text_and_no_file_is_lost(tmp_path, cli, street, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = '=HYPERLINK("x"),;@1\n.csv'
    desnow.write(name, street.cloud.xyz[::4])
    assert cli("clean", name, "-o", "out.npy", "--weather", "w.csv").status == 0
    assert table(tmp_path / "w.csv")[0]["source"] == "'=HYPERLINK(\"x\"),;'@1\\n.csv"
    assert "already exists" in cli("clean", name, "-o", "b.npy", "--weather", "w.csv").err
    assert "name a .csv" in cli("clean", name, "-o", "b.npy", "--weather", "w.txt").err
    assert "is the input" in cli("clean", name, "-o", "b.npy", "--weather", name, "--overwrite").err


def test_the_table_has_plain_notes_and_is_no_scan(tmp_path, cli, scans):
    for index, xyz in enumerate(scans):
        desnow.write(tmp_path / f"in/{index}.npy", xyz[::2])
    cli("clean", tmp_path / "in", "-o", tmp_path / "out", "--weather", tmp_path / "out/w.csv")
    assert table(tmp_path / "out/w.csv")[-1]["notes"].endswith(", --weather lists the sectors")
    for path in sorted((tmp_path / "out").glob("*.npy"))[1:]:
        path.unlink()
    run = cli("classify", "--scene", tmp_path / "out", "--json")
    assert (run.status, run.json["scan"]) == (0, "0.npy")
