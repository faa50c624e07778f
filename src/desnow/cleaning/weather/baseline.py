"""What healthy sensors see, kept in a file, so that a window that is caked from the start shows."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from desnow.cleaning.weather.profile import BANDS, SECTORS
from desnow.cleaning.weather.watch import Usual
from desnow.cloud import as_origin
from desnow.errors import DesnowError, concerning
from desnow.io.atomic import atomic

_FORMAT, _VERSION = "desnow baseline", 1
_MOST_BYTES = 16 << 20  # A sensor takes 10 kB.


@dataclass(frozen=True, eq=False)
class Baseline:
    """What a stream's sensors see when nothing hinders them, as `Cleaner.baseline` gives it."""

    sensors: tuple[Usual, ...]
    """For each sensor, its usual echoes by direction."""

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write it as JSON.

        Args:
            path: The file.
            overwrite: Whether one that exists may be replaced.

        Raises:
            DesnowError: If the file exists, or cannot be written.
        """
        with atomic(Path(path), overwrite=overwrite) as partial:
            partial.write_text(_as_json(self), encoding="utf-8")

    def __repr__(self) -> str:
        return f"Baseline({hashlib.sha256(_as_json(self).encode()).hexdigest()[:16]})"


def _as_json(baseline: Baseline) -> str:
    sensors = [
        {name: np.array(value, float).round(4).tolist() for name, value in each._asdict().items()}
        for each in baseline.sensors
    ]
    return json.dumps({"format": _FORMAT, "version": _VERSION, "sensors": sensors}) + "\n"


def as_baseline(source: Baseline | str | os.PathLike[str]) -> Baseline:
    if isinstance(source, Baseline):
        return source
    with concerning(source), Path(source).open("rb") as file:
        try:
            stored = json.loads(file.read(_MOST_BYTES))
            if stored["format"] != _FORMAT or not stored["sensors"]:
                raise ValueError
            if stored["version"] > _VERSION:
                raise DesnowError("was saved by a newer desnow; upgrade, or save it again")
            return Baseline(tuple(_usual(**each) for each in stored["sensors"]))
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise DesnowError("is no baseline; `desnow baseline` makes one") from error


def _usual(rays: object, near: object, up: list[float]) -> Usual:
    counts = np.array(rays, np.float32).reshape(BANDS, SECTORS)
    beside = np.array(near, np.float32).reshape(SECTORS)
    if not all(((each >= 0) & (each < 1e9)).all() for each in (counts, beside)):
        raise ValueError
    return Usual(counts, beside, as_origin(up))
