"""ROS's own arguments among the command's, and ROS parameters as the values of its options."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from desnow.errors import unknown


def split_ros_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The command's own, and ROS's: those from --ros-args to --, and any FROM:=TO."""
    own: list[str] = []
    ros: list[str] = []
    inside = False
    for argument in arguments:
        inside |= argument == "--ros-args"
        (ros if inside or ":=" in argument else own).append(argument)
        inside &= argument != "--"
    return own, ros


def as_defaults(
    parameters: Mapping[str, Any], options: Iterable[Any]
) -> tuple[dict[str, Any], list[str]]:
    """The options' values as a user would type them, and a note on each parameter that is none.

    A parameter has its option's name, with underscores. `set.k` stands for --set k=VALUE.
    """
    by_name = {max(each.opts, key=len).lstrip("-").replace("-", "_"): each for each in options}
    defaults: dict[str, Any] = {}
    unused = []
    for name, value in parameters.items():
        head, _, key = name.partition(".")
        option = by_name.get(head.replace("-", "_"))
        if option is None or (key and head != "set"):
            unused.append(f"Ignored an {unknown('parameter', name, by_name)}")
        elif value is None or value == "":  # A launch file's argument that was left empty.
            continue
        elif option.multiple or option.nargs < 0:
            texts = [f"{key}={value}"] if key else _texts(value)
            defaults[option.name] = [*defaults.get(option.name, ()), *texts]
        else:
            defaults[option.name] = ",".join(map(str, _items(value)))
    return defaults, unused


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _texts(value: Any) -> list[str]:
    """Numbers are the coordinates of places. ROS 2 has no lists of lists, so they run on."""
    items = [item for each in _items(value) for item in _items(each)]
    size = 1 if any(isinstance(item, str) for item in items) else 3
    return [",".join(map(str, items[at : at + size])) for at in range(0, len(items), size)]
