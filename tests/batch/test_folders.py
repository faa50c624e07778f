import os
import resource
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import desnow


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("[!.]*")
        if path.is_file()
    }


@pytest.fixture
def many(tmp_path, fall):
    for index in range(150):
        desnow.write(tmp_path / "many" / f"{index:03d}.bin", fall.cloud[index:])
    return tmp_path / "many"


def wait_for_output(folder):
    deadline = time.monotonic() + 120
    while len(list(folder.glob("*.bin"))) < 3:
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_a_tree_is_mirrored_with_its_snow_and_labels(tmp_path, cli, dataset):
    (dataset / "sequences/11/poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0")
    (dataset / "sequences/11/velodyne/._000000.bin").write_text("resource fork")
    extras = [
        "--removed",
        tmp_path / "snow",
        "--labels",
        tmp_path / "out",
        "-m",
        "lior-dsor",
        "--json",
    ]
    assert cli("clean", dataset, "-o", tmp_path / "out", *extras).json["scans"] == 4
    name = "sequences/12/velodyne/000003.bin"
    cloud = desnow.read(dataset / name)
    snow = desnow.detect(cloud, "lior-dsor")
    assert (tmp_path / "out" / name).read_bytes() == cloud[~snow].rows.tobytes()
    assert (tmp_path / "snow" / name).read_bytes() == cloud[snow].rows.tobytes()
    np.testing.assert_array_equal(
        desnow.read_labels(tmp_path / "out/sequences/12/predictions/000003.label"), 110 * snow
    )


def test_one_bad_file_stops_no_other(tmp_path, cli, dataset):
    (dataset / "broken.pcd").write_text("FIELDS x y z")
    run = cli("clean", dataset, "-o", tmp_path / "out", "--format", "ply")
    assert (run.status, len(list((tmp_path / "out").rglob("*.ply")))) == (1, 4)
    assert run.err.splitlines()[-1].startswith(f"error: {dataset / 'broken.pcd'}: ")


def test_a_rerun_skips_only_what_is_really_finished(tmp_path, cli, dataset):
    command = ["clean", dataset, "-o", tmp_path / "out", "--json"]
    first = cli(*command).json
    scans = sorted(dataset.rglob("*.bin"))
    assert cli(*command).json | {"seconds": 0} == first | {"seconds": 0, "resumed": 4}

    before = contents(tmp_path / "out")
    other = cli(*command, "--threshold", 0.99)
    assert (other.status, other.err.count("--overwrite"), contents(tmp_path / "out")) == (
        1,
        4,
        before,
    )

    scans[0].write_bytes(scans[1].read_bytes())
    (tmp_path / "out" / scans[2].relative_to(dataset)).write_bytes(b"")
    assert cli(*command, "--overwrite").json["resumed"] == 1  # The second is weighed against it.
    assert cli(*command, "--overwrite", "--threshold", 0.99).json["resumed"] == 0


def test_no_output_may_be_an_input_or_another_output(tmp_path, cli, dataset):
    scan = next(dataset.rglob("*.bin"))
    before = contents(dataset)
    (tmp_path / "link.bin").symlink_to(scan)
    os.link(scan, tmp_path / "hard.bin")
    for arguments in [
        (scan, "-o", scan),
        (scan, "-o", scan.parent),
        (scan, "-o", tmp_path / "link.bin"),
        (scan, "-o", tmp_path / "hard.bin"),
        (scan, "-o", tmp_path / "a.bin", "--removed", scan),
        (dataset, "-o", dataset),
        (dataset, "-o", dataset / "cleaned"),
    ]:
        assert "the output is the input" in cli("clean", *arguments, "--overwrite").err
    assert (
        "two results"
        in cli("clean", scan, "-o", tmp_path / "a.bin", "--removed", tmp_path / "a.bin").err
    )
    assert contents(dataset) == before


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, street):
    (tmp_path / "a.pcd").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))  # Writing then fails half-way.
    try:
        with pytest.raises(desnow.DesnowError, match=r"a\.pcd: cannot be written"):
            desnow.write(tmp_path / "a.pcd", street.cloud)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.pcd", "old")]


def test_a_killed_run_leaves_only_whole_files_and_the_next_completes_it(tmp_path, cli, many):
    assert cli("clean", many, "-o", tmp_path / "whole").status == 0
    whole, output = contents(tmp_path / "whole"), tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "desnow", "clean", many, "-o", output]) as process:
        wait_for_output(output)
        process.send_signal(signal.SIGKILL)
    assert contents(output).items() < whole.items()
    # The worst moment for a kill: a file is in place, and the journal does not yet say so.
    journal = output / ".desnow-journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20] if journal.exists() else b"")
    assert cli("clean", many, "-o", output).status == 0
    assert contents(output) == whole
    assert [path.name for path in output.glob(".*")] == [journal.name]


def test_a_dask_cluster_gives_the_same_bytes_though_it_loses_a_worker(tmp_path, cli, many, dataset):
    from distributed import LocalCluster

    assert cli("clean", many, "-o", tmp_path / "local").status == 0
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        victim = cluster.workers[0].pid
        killer = threading.Thread(
            target=lambda: (wait_for_output(tmp_path / "out"), os.kill(victim, signal.SIGKILL))
        )
        killer.start()
        run = cli("clean", many, "-o", tmp_path / "out", "--scheduler", cluster.scheduler_address)
        killer.join()
        scores = cli("evaluate", dataset, "--json", "--scheduler", cluster.scheduler_address).json
    assert run.status == 0, run.err
    assert contents(tmp_path / "out") == contents(tmp_path / "local")
    assert (
        scores["methods"]["raynet"]["by_range"]
        == cli("evaluate", dataset, "--json").json["methods"]["raynet"]["by_range"]
    )
