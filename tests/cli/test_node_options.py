import array
from xml.etree import ElementTree

import pytest

from desnow.cli.ros_arguments import split_ros_arguments
from tests.live.graph import Graph


@pytest.fixture
def settings_for(cli, monkeypatch):
    """Runs the command with some ROS parameters, as far as the node's settings."""

    def run(parameters, *arguments):
        graph, found = Graph(), []
        graph.parameters, graph.close = lambda: parameters, lambda: None
        monkeypatch.setattr("desnow.live.connecting.connect", lambda _: graph)
        monkeypatch.setattr("desnow.live.node.run_node", lambda _, made, __: found.append(made))
        ended = cli("node", *arguments)
        return found[0] if found else ended, graph.logged

    return run


def test_ros_arguments_are_set_aside():
    line = (
        "/a --ros-args -p k:=1 --log-level warn -- --origin /a=1,2,3 __name:=b --ros-args -r c:=d"
    )
    own, ros = map(" ".join, split_ros_arguments(line.split()))
    assert own == "/a --origin /a=1,2,3"
    assert ros == "--ros-args -p k:=1 --log-level warn -- __name:=b --ros-args -r c:=d"


def test_parameters_are_the_options_defaults(settings_for):
    parameters = {"topics": ["/a", "/b"], "method": "dsor", "set.k": 7, "memory": 2, "queue": 9}
    parameters |= {"flatten": True, "restore": False, "sensor_frame": "/b=roof", "units": ""}
    settings, logged = settings_for(parameters, "--queue", 4)
    assert (settings.topics, settings.queue) == (("/a", "/b"), 4)
    assert settings.sensor_frames == {"/b": ("roof",)}
    cleaner = settings.cleaner
    assert (cleaner.method.k, cleaner.memory, cleaner.flatten) == (7, 2, True)
    assert not cleaner.restorer
    assert not logged


def test_tracking_is_asked_for_by_an_option_or_a_parameter(settings_for):
    assert settings_for({"confidence": 0.7})[0].tracking is None
    tracking = settings_for({"track": True, "confidence": 0.7}, "--markers-topic", "m")[0].tracking
    assert (tracking.confidence, tracking.markers) == (0.7, "m")


@pytest.mark.parametrize(
    "origin", [array.array("d", [1, 2, 3, 4, 5, 6]), [[1, 2, 3], [4, 5, 6]], ["1,2,3", "4 5 6"]]
)
def test_places_may_be_numbers_or_text(settings_for, origin):
    assert settings_for({"origin": origin})[0].origins == {"": ((1, 2, 3), (4, 5, 6))}


def test_a_foreign_parameter_is_named_and_a_bad_value_is_refused(settings_for):
    settings, logged = settings_for({"treshold": 0.9})
    assert (settings.topics, settings.cleaner.method.threshold) == (("points",), 0.5)
    assert "Did you mean 'threshold'" in logged[0]
    ended, _ = settings_for({"threshold": "high"})
    assert ended.status
    assert "--threshold" in ended.err


def test_without_ros_it_says_what_to_do(cli, monkeypatch):
    monkeypatch.setattr("desnow.live.connecting.find_spec", lambda _: None)
    ended = cli("node", "/points")
    assert ended.status == 1
    assert "setup.bash" in ended.err


@pytest.mark.parametrize("is_local", ["0", "1"])
def test_the_profile_adds_no_way_to_other_hosts(cli, monkeypatch, is_local):
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", is_local)
    profile = ElementTree.fromstring(cli("node", "--fastdds-profile").out)
    assert [each.text for each in profile.findall(".//{*}type")] == ["SHM"]
    assert profile.find(".//{*}useBuiltinTransports") is None
