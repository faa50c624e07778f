"""The methods and votes of the thesis's tables 5 and 7."""

from collections.abc import Mapping

from desnow.methods.base import Method
from desnow.methods.voting import Vote

_FILTERS = ("dror", "dsor", "lior", "lior-dror", "lior-dsor")
TABLE_5 = (*_FILTERS, "salsanext", "weathernet", "cylinder3d", "polarnet")
_WEIGHTS = {"cylinder3d": 0.26, "salsanext": 0.25, "polarnet": 0.26, "lior-dsor": 0.23}


def table_7(methods: Mapping[str, Method]) -> dict[str, Method]:
    """The votes among the methods of table 5, which are found by their names."""
    cylinder, salsa, polar, _ = members = tuple(methods[name] for name in _WEIGHTS)
    four = Vote(members=members, rule="weighted", weights=tuple(_WEIGHTS.values()))
    return {
        "unanimous: cylinder3d, polarnet": Vote(members=(cylinder, polar), rule="unanimous"),
        "unanimous: cylinder3d, salsanext": Vote(members=(cylinder, salsa), rule="unanimous"),
        "majority: cylinder3d, salsanext, polarnet": Vote(members=(cylinder, salsa, polar)),
        "weighted: those and lior-dsor": four,
    }
