"""What the library raises for bad input, and helpers that word its messages."""

import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from numbers import Real

_EXTRAS = {
    "distributed": "dask",
    "laspy": "las",
    "lazrs": "las",
    "lightning": "nn",
    "lz4": "ros",
    "mcap": "ros",
    "onnxruntime": "nn",
    "pyarrow": "arrow",
    "rosbags": "ros",
    "ruamel": "ros",
    "skimage": "nn",
    "sklearn": "nn",
    "torch": "nn",
    "velodyne_decoder": "velodyne",
    "zstandard": "ros",
}
_OPTION_OF_ARGUMENT = {"topics": "topic", "snow_classes": "snow-label", "drives": "drive"}


class DesnowError(Exception):
    """Something is wrong with the input. The message names the cause and, if it can, a remedy.

    It is the one error that the library raises for bad input.
    """


class DesnowWarning(UserWarning):
    """The work was done, with a loss or a doubt that the caller should know of."""


def warn_of(notes: Iterable[str], depth: int = 1) -> None:
    """For calls whose result has no place for notes. Python shows each text once."""
    for note in notes:
        warnings.warn(note, DesnowWarning, stacklevel=depth + 2)


def printable(text: object) -> str:
    """Text that a terminal or a page cannot mistake for a command, whatever a name holds."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def as_options(text: str) -> str:
    """The library's `origin=` is the command's --origin, and its `units="ft"` is --units ft."""

    def option(argument: re.Match[str]) -> str:
        name, value = argument[1], argument[2].strip('"')
        spelt = "--" + _OPTION_OF_ARGUMENT.get(name, name).replace("_", "-")
        return spelt if value in ("", "True") else f"{spelt} {value}"

    return re.sub(r"`([a-z_]+)=([^`]*)`", option, text)


def unknown(kind: str, name: object, known: Iterable[str]) -> DesnowError:
    """The error for a name that is not among the known ones."""
    choices = list(known)
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return DesnowError(f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}")


def damaged(cause: object) -> DesnowError:
    return DesnowError(f"is damaged or truncated: {cause}")


def check_confidence(confidence: float) -> float:
    if not (isinstance(confidence, Real) and 0 <= confidence <= 1):
        raise DesnowError(f"the confidence must be from 0 to 1, not {confidence!r}")
    return confidence


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Put a file's name before the errors of a block, and turn system errors into ours."""
    try:
        yield
    except OSError as error:
        raise DesnowError(f"{subject}: {error.strerror or error}") from error
    except DesnowError as error:
        if str(error).startswith(f"{subject}: "):
            raise
        raise DesnowError(f"{subject}: {error}") from error


@contextmanager
def needing_extras() -> Iterator[None]:
    """Around imports that may need an extra: say how to install the one that is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _EXTRAS:
            raise
        raise DesnowError(
            f"this needs {package}, which is not installed; {_how_to_install(_EXTRAS[package])}"
        ) from error


def _how_to_install(extra: str) -> str:
    """By its packages, since an install from a wheel or from git leaves no folder to name."""
    from importlib.metadata import PackageNotFoundError, requires  # It is slow to import.

    pip, packages = f"{sys.executable} -m pip install", []
    with suppress(PackageNotFoundError):
        listed = (line.partition(";") for line in requires("desnow") or ())
        packages = [f'"{name}"' for name, _, marker in listed if extra in re.split("['\"]", marker)]
    if not packages:
        return f'in desnow\'s folder, run: {pip} ".[{extra}]"'
    return f"for the `{extra}` extra, run: {pip} {' '.join(packages)}"
