"""Ctrl-C, and a cluster that cannot begin."""

import logging
import os
import signal
import threading
import time

import pytest

from desnow.cleaning import steps
from desnow.compute.workers import in_order, run_each
from tests.batch.bags import Ros, padded_rows

MESSAGES = 100


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, **loopback) as made:
        yield made


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with SIGINT ignored, and the tests may be one."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_stops_recordings_and_journals_those_that_ended(tmp_path, cli, fall, monkeypatch):
    ros, source, output = Ros("ros1"), tmp_path / "in", tmp_path / "out"
    message = ros.cloud(padded_rows(fall.cloud.xyz))
    source.mkdir()
    for name, count in (("a", 1), ("b", MESSAGES), ("c", MESSAGES)):
        ros.write(source / f"{name}.bag", [("/points", time, message) for time in range(count)])
    clean, scans, once = steps.recall, [], threading.Lock()

    def interrupting(*arguments, **keywords):
        scans.append(time.sleep(0.02))
        if (output / "a.bag").exists() and once.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)
        return clean(*arguments, **keywords)

    command = ["clean", source, "-o", output, "--workers", 2, "-m", "dror", "--json"]
    with monkeypatch.context() as patch:
        patch.setattr(steps, "recall", interrupting)
        run = cli(*command)
    assert (run.status, "resume" in run.err) == (130, True)
    assert len(scans) < MESSAGES
    assert sorted(path.name for path in output.iterdir()) == [".desnow-journal.jsonl", "a.bag"]
    assert cli(*command).json["resumed"] == 1


def test_a_result_that_comes_after_the_interruption_is_recorded():
    recorded, begun = [], threading.Barrier(2)

    def job(seconds):
        begun.wait()
        time.sleep(seconds)

    run = run_each(job, [0, 0.2], workers=2, record=lambda item, _: recorded.append(item))
    next(run)
    run.close()
    assert sorted(recorded) == [0, 0.2]


def test_a_cluster_without_workers_is_said_to_be_waited_for(cluster, caplog):
    def add_a_worker():
        deadline = time.monotonic() + 20
        while "has no workers" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.05)
        cluster.scale(1)

    caplog.set_level(logging.INFO, "desnow")
    (adding := threading.Thread(target=add_a_worker)).start()
    assert list(run_each(abs, [-3], scheduler=cluster.scheduler_address)) == [(-3, 3)]
    adding.join()
    assert caplog.text.count("has no workers") == 1


def test_a_cluster_drops_the_recording_of_a_run_that_has_gone(cluster, tmp_path):
    def stream(steps):
        count = 0
        try:
            for _ in in_order(((step, None) for step in range(steps)), 1, lambda _: 1):
                count += 1
                time.sleep(0.01)
        finally:
            (tmp_path / f"{steps} ended after {count}").touch()

    def wait_for(pattern):
        while not (found := list(tmp_path.glob(pattern))):
            time.sleep(0.01)
        return found[0].name

    cluster.scale(2)
    cluster.wait_for_workers(2)
    run = run_each(stream, [50, 2000], scheduler=cluster.scheduler_address)
    next(run)
    run.close()
    assert wait_for("2000 ended*") != "2000 ended after 2000"
