"""What a user says of scan files that the files do not say themselves."""

from dataclasses import dataclass
from pathlib import Path

from desnow.cloud import Origin, PointCloud
from desnow.io.formats import read


@dataclass(frozen=True)
class ReadSettings:
    """The keywords of `desnow.read`, kept for many files."""

    columns: str | None = None
    origin: Origin | None = None
    units: str | None = None

    def read(self, path: Path) -> PointCloud:
        return read(path, columns=self.columns, origin=self.origin, units=self.units)


AS_STORED = ReadSettings()
