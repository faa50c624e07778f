import threading

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import desnow
from desnow.batch import cleaning, recordings
from desnow.cleaning import steps
from desnow.datasets.metrics import Confusion
from desnow.io.poses import read_poses
from desnow.io.recordings import open_recording
from desnow.io.ros.transforms import Transforms
from tests.batch.bags import Ros, padded_rows
from tests.batch.test_folders import contents
from tests.drives import STRICT, drive

OPTIONS = ["-m", STRICT, "--memory", 3]
FIRST = 7  # So that the names' natural order is not their alphabetical one.


@pytest.fixture
def scans():
    return drive(scans=8)


@pytest.fixture
def folder(tmp_path, scans):
    for index, scan in enumerate(scans, FIRST):
        desnow.write(tmp_path / f"in/{index}.bin", scan.rows)
    return tmp_path / "in"


def streamed(scans, memory=3):
    cleaner = desnow.Cleaner(STRICT, memory=memory)
    return [cleaner(scan.rows).cloud for scan in scans]


def written(folder):
    return [path.read_bytes() for path in sorted(folder.glob("*.bin"), key=lambda p: int(p.stem))]


def as_bytes(clouds):
    return [cloud.rows.tobytes() for cloud in clouds]


def motions_of(cli, monkeypatch, *command):
    motions, recall = [], steps.recall

    def watched(*arguments):
        result = recall(*arguments)
        motions.append(bool(result.earlier))
        return result

    with monkeypatch.context() as patch:
        patch.setattr(steps, "recall", watched)
        assert cli("clean", *command, "--workers", 1, "--overwrite").status == 0
    return motions


def test_a_folder_gives_the_streams_bytes_on_any_workers_and_on_dask(tmp_path, cli, folder, scans):
    from distributed import LocalCluster

    expected = as_bytes(streamed(scans))
    assert expected != as_bytes(streamed(scans, 0))
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=3, threads_per_worker=1, processes=False, **loopback) as cluster:
        ways = [("--workers", 1), ("--workers", 5), ("--scheduler", cluster.scheduler_address)]
        for index, way in enumerate(ways):
            assert cli("clean", folder, "-o", tmp_path / f"{index}", *OPTIONS, *way).status == 0
            assert written(tmp_path / f"{index}") == expected


def test_a_resume_gives_the_same_bytes_and_notices_a_changed_neighbour(
    tmp_path, cli, folder, scans
):
    output = tmp_path / "out"
    command = ["clean", folder, "-o", output, *OPTIONS, "--json", "--overwrite"]
    assert cli(*command).json["resumed"] == 0
    whole = contents(output)
    for name in ("11.bin", "14.bin"):
        (output / name).unlink()
    assert (cli(*command).json["resumed"], contents(output)) == (6, whole)

    changed = [*scans[:2], drive(speed=35, seed=1)[0], *scans[3:]]
    desnow.write(folder / "9.bin", changed[2].rows)
    assert cli(*command).json["resumed"] == 2
    assert written(output) == as_bytes(streamed(changed))
    (folder / "7.bin").unlink()
    assert cli(*command).json["resumed"] == 0


def test_threads_judge_each_scan_once(tmp_path, cli, folder, monkeypatch):
    calls, judge = [], steps.Observation
    monkeypatch.setattr(steps, "Observation", lambda *given: calls.append(1) or judge(*given))
    assert cli("clean", folder, "-o", tmp_path / "out", *OPTIONS, "--workers", 3).status == 0
    assert len(calls) == 8


def test_memory_steps_over_a_damaged_file(tmp_path, cli, folder, scans):
    (folder / "10.bin").write_bytes(b"cut")
    assert cli("clean", folder, "-o", tmp_path / "out", *OPTIONS).err.count("error: ") == 1
    assert written(tmp_path / "out") == as_bytes(streamed(scans[:3] + scans[4:]))


def test_raynet_remembers_a_folder_unless_told_not_to(tmp_path, cli, folder, monkeypatch):
    command = [folder, "-o", tmp_path / "out"]
    assert motions_of(cli, monkeypatch, *command) == [False] + [True] * 7
    assert not any(motions_of(cli, monkeypatch, *command, "--memory", 0))


def test_a_poses_file_carries_a_folder_along_a_motorway(tmp_path, cli, monkeypatch):
    scans = drive(scene="motorway", speed=30, traffic=False)
    for index, scan in enumerate(scans):
        desnow.write(tmp_path / f"in/velodyne/{index}.bin", scan.rows)
    command, poses = [tmp_path / "in", "-o", tmp_path / "out", *OPTIONS], tmp_path / "in/poses.txt"
    assert not any(motions_of(cli, monkeypatch, *command))
    np.savetxt(poses, [each.frame.pose[:3].ravel() for each in scans])
    (tmp_path / "out/velodyne/0.bin").unlink()  # The poses of the rest have changed.
    assert motions_of(cli, monkeypatch, *command) == [False] + [True] * 4
    np.savetxt(poses, [each.frame.pose[:3].ravel() for each in scans[1:]])
    run = cli("clean", *command, "--overwrite")
    assert (run.status, "has 4 poses for the folder's 5 scans" in run.err) == (0, True)


def test_poses_are_read_as_people_save_them(tmp_path):
    path, line = tmp_path / "poses.txt", "1 0 0 4 0 1 0 5 0 0 1 6"
    for text in (f"\ufeff{line}\r\n\r\n", f"# x\n{line} 0 0 0 1", line.replace(" ", ", ")):
        path.write_bytes(text.encode())
        assert read_poses(path, 1).ravel().tolist() == list(map(float, line.split()))
    for content in (b"", b"0.1 0 0 0 0 0 0 1", line.encode("utf-16"), f"{line}\n1".encode()):
        path.write_bytes(content)
        with pytest.raises(desnow.DesnowError, match=r"poses\.txt: must be .* 12 or 16 numbers"):
            read_poses(path, 1)


def stamped(header, seconds):
    header.stamp.sec, header.stamp.nanosec = divmod(round(1e9 * (100 + seconds)), 10**9)
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def clouds_of(ros, scans, topic="/points"):
    for scan in scans:
        message = ros.cloud(padded_rows(scan.rows[:, :3]))
        yield topic, stamped(message.header, scan.frame.time) + 30_000_000, message


def odometry_of(ros, pose_at, times):
    yield "/tf_static", 1, ros.transforms(("base_link", "lidar", (1, 0, 2), (0, 0, 0, 1)))
    for time in times:
        pose = pose_at(time)
        turn = Rotation.from_matrix(pose[:3, :3]).as_quat() * (-1) ** round(50 * time)
        message = ros.transforms(("odom", "base_link", pose[:3, 3], turn))
        yield "/tf", stamped(message.transforms[0].header, time), message


@pytest.mark.parametrize("kind", ["ros1", "mcap"])
def test_each_topic_of_a_recording_is_a_stream_on_any_workers(tmp_path, cli, scans, kind):
    ros, topics = Ros(kind), {"/a": scans, "/b": drive(speed=35, seed=1)}
    messages = [each for name, own in topics.items() for each in clouds_of(ros, own, name)]
    bag = ros.write(tmp_path / f"in{ros.suffix}", sorted(messages, key=lambda each: each[1]))
    for workers in (1, 4):
        output = tmp_path / f"{workers}{ros.suffix}"
        assert cli("clean", bag, "-o", output, *OPTIONS, "--workers", workers).status == 0
        for name, own in topics.items():
            widths = [each.width for each in ros.decoded(output, name)]
            assert widths == list(map(len, streamed(own)))
    assert ros.read(tmp_path / f"1{ros.suffix}") == ros.read(output)


@pytest.mark.parametrize("unpacking", [[], ["--format", "bin"]])
def test_tf_carries_a_recording_along_a_motorway(tmp_path, cli, monkeypatch, unpacking):
    ros, scans = Ros("ros1"), drive(scene="motorway", speed=30, traffic=False)
    times = np.arange(-0.045, 0.5, 0.02)
    odometry = odometry_of(ros, lambda time: np.eye(4) + 30 * time * np.eye(4, k=3), times)
    messages = sorted([*clouds_of(ros, scans), *odometry], key=lambda each: each[1])
    command = [ros.write(tmp_path / "in.bag", messages), "-o", f"{tmp_path}/out/", *unpacking]
    assert motions_of(cli, monkeypatch, *command, *OPTIONS) == [False] + [True] * 4


def test_tf_is_interpolated_and_a_little_extrapolated(tmp_path):
    def pose_at(time):
        pose = np.eye(4) + 10 * time * np.eye(4, k=3)
        pose[:3, :3] = Rotation.from_euler("zx", (time, 0.1)).as_matrix()
        return pose

    ros = Ros("sqlite")
    bag = open_recording(ros.write(tmp_path / "in", odometry_of(ros, pose_at, np.arange(9) / 50)))
    transforms, mount = Transforms(bag.topics()), np.eye(4)
    mount[:3, 3] = 1, 0, 2
    for message in bag.messages(transforms.topics):
        transforms.add(message)
    tree = transforms.tree_of("/points")
    for time in (0.013, 0.2):
        found = tree.pose("/lidar", 100 + time)
        np.testing.assert_allclose(found, pose_at(time) @ mount, atol=1e-4)
    assert tree.pose("lidar", 101) is tree.pose("camera", 100) is None


def test_evaluate_scores_what_a_stream_gives(tmp_path, cli, scans):
    for index, scan in enumerate(scans):
        desnow.write(tmp_path / f"11/velodyne/{index}.bin", scan.rows)
        desnow.write_labels(tmp_path / f"11/labels/{index}.label", 110 * scan.snow)
    found = []
    for memory in (0, 3):
        cleaner = desnow.Cleaner(STRICT, memory=memory)
        counts = sum((Confusion.of(cleaner(s.rows).snow, s.snow) for s in scans), Confusion())
        run = cli("evaluate", tmp_path, "-m", STRICT, "--memory", memory, "--workers", 3, "--json")
        found.append(run.json["methods"][STRICT]["f1"])
        assert found[-1] == pytest.approx(counts.f1)
    assert found[1] > found[0]


@pytest.mark.parametrize("name", ["in", "in.bag"])
@pytest.mark.parametrize("workers", [(), ("--workers", 4)])
def test_large_scans_take_turns_on_all_cores(
    tmp_path, cli, monkeypatch, folder, scans, name, workers
):
    ros, seen, recall = Ros("ros1"), set(), steps.recall
    clouds = [ros.cloud(padded_rows(scan.rows[:, :3])) for scan in scans]
    ros.write(tmp_path / "in.bag", [("/points", *each) for each in enumerate(clouds, 1)])

    def watched(method, current, before):
        seen.add((threading.current_thread() is threading.main_thread(), current.scan.threads))
        return recall(method, current, before)

    monkeypatch.setattr(steps, "recall", watched)
    monkeypatch.setattr(cleaning, "default_threads", lambda: 4)
    monkeypatch.setattr(cleaning, "_LARGE_FILE", 1000)
    monkeypatch.setattr(recordings, "_LARGE", 1000)
    assert (
        cli("clean", tmp_path / name, "-o", tmp_path / f"o{name}", *OPTIONS, *workers).status == 0
    )
    assert seen == ({(False, 1)} if workers else {(True, 4)})
