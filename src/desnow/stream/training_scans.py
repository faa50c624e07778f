"""The scans of any sources, as every training reads them."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from desnow.cloud import PointCloud, as_cloud
from desnow.datasets.reading import AS_STORED, ReadSettings
from desnow.errors import DesnowError, concerning
from desnow.io.folders import entries_under, find_scans, scans_among
from desnow.io.ros.recording import is_recording
from desnow.sensors.placement import located
from desnow.stream.opening import SourceReader
from desnow.stream.sources import Source, in_runs
from desnow.training.run import Run
from desnow.training.unlabelled import Scans

_IN_A_ROW = 8  # Scans, so that the restorer finds short drives among them.


@dataclass(frozen=True)
class _Held(ReadSettings):
    """A scan of a recording or of a map has a path within that file, and is held in memory."""

    clouds: Mapping[Path, PointCloud] = field(default_factory=dict, compare=False, repr=False)

    def read(self, path: Path) -> PointCloud:
        return self.clouds[path] if path in self.clouds else super().read(path)


def scans_under(
    roots: Sequence[Path] | None, reading: ReadSettings = AS_STORED, most: int = Run.most_scans
) -> Scans:
    """Of each root's files, and of its recordings and maps. Those share the `most` scans."""
    reader = SourceReader.of_arguments(None, None, **vars(reading))
    roots = [root.absolute() for root in roots or ()]
    paths: list[Path] = []
    sources: dict[Path, Source] = {}
    for root in roots:
        with concerning(root):
            is_tree = root.is_dir() and not is_recording(root)
            found = list(entries_under(root)) if is_tree else [root]
            recordings = list(filter(is_recording, found))
            sources |= {path: reader.open(path) for path in recordings}
            if not (is_tree or recordings) and (source := reader.open(root)).topic:
                sources[root] = source
            else:
                paths += scans_among(found) if recordings else find_scans(root)
    held = {}
    for path, source in sources.items():
        for note in source.notes:
            logging.getLogger(__name__).info("%s: %s", path, note)
        wanted = in_runs(source.total, max(most // len(sources) // _IN_A_ROW, 1), _IN_A_ROW)
        with concerning(path):
            for entry in (each for each in source.entries if each.number in wanted):
                with suppress(DesnowError):  # A damaged message is one among thousands.
                    held[path / f"{entry.number:06}"] = _placed(entry.read())
    held = {path: cloud for path, cloud in held.items() if len(cloud)}
    if sources and not (held or paths):
        raise DesnowError(f"{next(iter(sources))}: none of its scans can be read")
    names_from = [root.parent if root in sources else root for root in roots]
    return Scans([*paths, *held], _Held(**vars(reading), clouds=held), names_from)


def _placed(cloud: PointCloud) -> PointCloud:
    """A map's slice has only a guess at its sensor's place."""
    if not cloud.seeks_origin:
        return cloud
    if (scan := located(cloud)).basis not in ("found", "confirmed"):
        raise DesnowError("does not show its sensor")
    return as_cloud(cloud, scan.origins_in_cloud)
