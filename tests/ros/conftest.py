"""These tests need real ROS, in a network namespace of its own. `.ci/platforms` gives them both."""

import os
import signal
from contextlib import contextmanager

import pytest

from benchmarks import _ros as ros
from benchmarks.common import raw_array

if not (ros.VERSION and ros.is_isolated()):
    assert not os.environ.get("DESNOW_NEEDS_ROS"), __doc__
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def peer():
    with ros.graph() as peer:
        yield peer


@pytest.fixture(scope="session")
def scans(data):
    """Consecutive scans of real snow, of over 3 MB each."""
    return [raw_array(path) for path in sorted(data.glob("wads/train/*/*/velodyne/*.bin"))[:5]]


@pytest.fixture(scope="session")
def node(peer, tmp_path_factory):
    """Runs `desnow node`, and checks that a signal ends it cleanly."""

    @contextmanager
    def run(*arguments, ending=signal.SIGINT):
        log = tmp_path_factory.mktemp("node") / "log"
        command = *ros.DESNOW, "node", *arguments
        with log.open("w") as output, ros.running(*command, output=output) as process:
            ros.wait_until(lambda: "Cleaning " in log.read_text() or process.poll(), 600)
            assert process.poll() is None, log.read_text()
            yield log
            assert process.poll() is None, log.read_text()
            process.send_signal(ending)
            assert process.wait(30) == 0, log.read_text()
        assert "Traceback" not in log.read_text()
        assert "Compiling" not in log.read_text().partition("Cleaning ")[2]

    return run
