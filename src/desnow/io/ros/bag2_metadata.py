"""A ROS 2 bag's description, in `metadata.yaml` and again inside newer storage files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from io import StringIO
from pathlib import PureWindowsPath
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from desnow.errors import DesnowError
from desnow.io.ros.decoding import POINT_CLOUD2, cloud_definition
from desnow.io.ros.recording import NewTopic, Topic, as_damaged

_ROOT = "rosbag2_bagfile_information"
_LAST_PREFIXED_VERSION = 3  # Up to it, ROS looks for the files from the folder above the bag.
FAULTS = (YAMLError, LookupError, TypeError, AttributeError, ValueError)


def parse(text: str) -> Any:
    with as_damaged(*FAULTS):
        document = YAML(typ="safe").load(text)
        return document.get(_ROOT, document)


def topics(bag: Any) -> list[Topic]:
    with as_damaged(*FAULTS):
        return [
            Topic(about["name"], about["type"], about["serialization_format"], int(count))
            for entry in bag["topics_with_message_count"]
            for about, count in [(entry["topic_metadata"], entry["message_count"])]
        ]


def file_name(path: str) -> str:
    """Without the folders of the machine that recorded it, under either kind of slash."""
    return PureWindowsPath(path).name


def of_copy(
    text: str, added: Sequence[NewTopic], files: Mapping[str, Counter[str]], folder: str = ""
) -> str:
    """The description of a copy: `files` has each file's name, and its messages by topic.

    A part of a split bag also describes the parts before it. Its counts then stay as they are.
    """
    yaml, result = YAML(), StringIO()
    yaml.preserve_quotes = True
    with as_damaged(*FAULTS):
        document = yaml.load(text)
        bag = document.get(_ROOT, document)
        original = deepcopy(bag)
        _add_topics(bag, added)
        names = [file_name(path) for path in bag["relative_file_paths"]]
        covered = len(names) == len(files)
        if covered:
            _recount(bag, list(files.values()))
        _rename(bag, dict(zip(names, files if covered else names, strict=True)), folder)
    if bag == original:
        return text
    yaml.dump(document, result)
    return result.getvalue()


def of_part(text: str, added: Sequence[NewTopic], name: str, counts: Counter[str]) -> str:
    """The same inside a storage file. That is whole without it, so a damaged one stays as it is."""
    try:
        return of_copy(text, added, {name: counts})
    except DesnowError:
        return text


def claims_of_part(text: str) -> dict[str, int]:
    """Each topic's count by a storage file's description, unless that covers other files too."""
    with suppress(DesnowError, *FAULTS):
        if len((bag := parse(text))["relative_file_paths"]) == 1:
            return {topic.name: topic.count for topic in topics(bag)}
    return {}


def _add_topics(bag: Any, added: Sequence[NewTopic]) -> None:
    """Each has the settings and the count of its original."""
    for entry in list(bag["topics_with_message_count"]):
        for topic in added:
            if topic.like == entry["topic_metadata"]["name"]:
                bag["topics_with_message_count"].append(new := deepcopy(entry))
                about = new["topic_metadata"]
                about.update(of_clouds(about) if topic.holds_clouds else {}, name=topic.name)
                bag["message_count"] += entry["message_count"]


def of_clouds(topic: Mapping[str, Any]) -> dict[str, Any]:
    """A topic's description, here or in SQLite, with `PointCloud2` for its type."""
    changes = {"type": POINT_CLOUD2, "type_description_hash": cloud_definition("cdr").digest}
    return {key: changes.get(key, value) for key, value in topic.items()}


def _recount(bag: Any, files: list[Counter[str]]) -> None:
    listed = set()
    for entry in bag["topics_with_message_count"]:
        listed.add(topic := entry["topic_metadata"]["name"])
        entry["message_count"] = sum(counts[topic] for counts in files)
    totals = [sum(counts[topic] for topic in listed) for counts in files]
    bag["message_count"] = sum(totals)
    for file, total in zip(bag.get("files") or (), totals, strict=False):
        file["message_count"] = total


def _rename(bag: Any, names: Mapping[str, str], folder: str) -> None:
    def renamed(path: str) -> str:
        name = file_name(path)
        prefixed = folder and name != path and int(bag["version"]) <= _LAST_PREFIXED_VERSION
        return (f"{folder}/" if prefixed else "") + names.get(name, name)

    bag["relative_file_paths"] = [renamed(path) for path in bag["relative_file_paths"]]
    for file in bag.get("files") or ():
        file["path"] = renamed(file["path"])
