"""What a user says of scan files that the files do not say themselves."""

from dataclasses import dataclass
from pathlib import Path

from desnow.cloud import AUTO, Placement, PointCloud, as_cloud
from desnow.errors import DesnowError
from desnow.io.formats import read
from desnow.sensors.placement import located


@dataclass(frozen=True)
class ReadSettings:
    """The keywords of `desnow.read`, kept for many files."""

    columns: str | None = None
    origin: Placement | None = None
    units: str | None = None

    def read(self, path: Path) -> PointCloud:
        """With "auto", the cloud comes with the origins that were found, as if they were given."""
        cloud = read(path, columns=self.columns, origin=self.origin, units=self.units)
        if self.origin != AUTO:
            return cloud
        if (scan := located(cloud)).basis == "unsure":
            raise DesnowError(f"{path}: does not show its sensor; give its place with `origin=`")
        return as_cloud(cloud, scan.origins_in_cloud)


AS_STORED = ReadSettings()
