"""KITTI's text files: lines of words, and calibrations with a named matrix on each line."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from desnow.cloud import Doubles
from desnow.errors import DesnowError, concerning


class Calibration:
    def __init__(self, path: Path) -> None:
        self._entries = {key.rstrip(":").lower(): values for _, (key, *values) in lines_of(path)}

    def __contains__(self, key: str) -> bool:
        return key.lower() in self._entries

    def transform(self, key: str, columns: int = 4) -> Doubles:
        """As a 4×4 matrix. With three columns, it is only a rotation."""
        matrix = np.eye(4)
        with concerning(key):
            values = numbers(self._entries.get(key.lower(), []), 3 * columns)
            matrix[:3, :columns] = values.reshape(3, columns)
            if abs(np.linalg.det(matrix) - 1) > 0.1:
                raise DesnowError("must hold a rotation")
        return matrix


def lines_of(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that is not blank."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DesnowError("is not UTF-8 text; save it in that encoding") from error
    for number, line in enumerate(lines, start=1):
        if words := line.split():
            yield number, words


def numbers(words: Sequence[str], count: int) -> Doubles:
    if len(words) != count:
        raise DesnowError(f"needs {count} numbers, and has {len(words)}")
    try:
        return np.asarray_chkfinite(words, np.float64)
    except ValueError as error:
        raise DesnowError(f"needs finite numbers with a decimal point: {error}") from error
