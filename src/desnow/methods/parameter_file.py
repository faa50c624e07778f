"""The JSON file in which `tune` saves a method with its parameters."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from desnow.errors import DesnowError, concerning
from desnow.io.atomic import atomic
from desnow.methods.base import Method

_FORMAT = "desnow-parameters"
_VERSION = 1  # Of the file's layout.


def write_parameters(
    path: Path, method: Method, fitted: Mapping[str, Any], *, overwrite: bool = True
) -> None:
    """Save every setting, so that a later change of the defaults cannot alter the result."""
    content = {
        "format": _FORMAT,
        "version": _VERSION,
        "method": method.name,
        "parameters": method.settings(),
        "fitted": fitted,
    }
    with atomic(path, overwrite=overwrite) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n")


def read_parameters(path: Path) -> tuple[str, dict[str, Any]]:
    """A method's name and parameters."""
    with concerning(path):
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise DesnowError(f"is not valid JSON: {error}") from error
        match content:
            case {"version": int(version)} if version > _VERSION:
                raise DesnowError(f"has format version {version}; upgrade desnow to read it")
            case {"version": 1, "method": str(name), "parameters": dict(parameters)}:
                return name, parameters
        raise DesnowError("is not a parameter file, as `desnow tune` writes them")
