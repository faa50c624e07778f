"""A ROS 2 bag's description, in `metadata.yaml` and again inside newer storage files."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from desnow.io.ros.recording import damage

_ROOT = "rosbag2_bagfile_information"
FAULTS = (YAMLError, LookupError, TypeError, AttributeError, ValueError)


def parse(text: str) -> Any:
    with damage(*FAULTS):
        document = YAML(typ="safe").load(text)
        return document.get(_ROOT, document)


def with_twins(text: str, twins: Mapping[str, str], added_to_files: Sequence[int] = ()) -> str:
    """The description with new topics, each with the settings and the count of its original."""
    if not twins:
        return text
    yaml, result = YAML(), StringIO()
    yaml.preserve_quotes = True
    with damage(*FAULTS):
        document = yaml.load(text)
        bag = document.get(_ROOT, document)
        for entry in list(bag["topics_with_message_count"]):
            if twin := twins.get(entry["topic_metadata"]["name"]):
                bag["topics_with_message_count"].append(deepcopy(entry))
                bag["topics_with_message_count"][-1]["topic_metadata"]["name"] = twin
                bag["message_count"] += entry["message_count"]
        for file, added in zip(bag.get("files") or (), added_to_files, strict=False):
            file["message_count"] += added
    yaml.dump(document, result)
    return result.getvalue()
