"""The thesis's cleaning of WADS, for any labelled data set."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from desnow.datasets.model_labels import SNOW, UNJUDGED, classes
from desnow.datasets.semantic_kitti import Sample, write_manifest
from desnow.io.atomic import check_apart
from desnow.io.formats import save
from desnow.io.labels import write_labels
from desnow.sensors.placement import as_stated


@dataclass
class Preparation:
    """What was kept and what was dropped."""

    scans: int = 0
    rows: int = 0
    snow_rows: int = 0
    duplicate_rows: int = 0
    empty_rows: int = 0
    repeated_drives: dict[str, list[str]] = field(default_factory=dict)
    """Drives with no scan of their own, and the drives that they copy."""
    repeated_files: dict[str, str] = field(default_factory=dict)
    """Repeated scans of the other drives, and the scans that they copy."""


def prepare(samples: Iterable[Sample], output: Path, *, overwrite: bool = False) -> Preparation:
    """Copy a data set without its repeated drives, files and rows, and with snow labelled 1."""
    report = Preparation()
    originals: dict[bytes, Sample] = {}
    copies: dict[Sample, Sample] = {}
    for sample in samples:
        cloud, snow = sample.read()
        digest = hashlib.sha256(cloud.rows.tobytes()).digest()
        if originals.setdefault(digest, sample) is not sample:
            copies[sample] = originals[digest]
            continue
        drive = output / "sequences" / sample.drive
        scan_path = drive / "velodyne" / sample.scan.name
        labels_path = drive / "labels" / sample.labels.name
        check_apart([sample.scan, sample.labels], [scan_path, labels_path])
        if not report.scans:  # First, so that even an interrupted copy is read rightly.
            write_manifest(
                output, SNOW, UNJUDGED if sample.is_model_labelled else None, overwrite=overwrite
            )

        scan = as_stated(cloud)
        kept = np.sort(scan.first_rows())
        kept_snow = scan.to_rows(scan.to_points(snow))[kept]
        save(scan_path, cloud[kept], overwrite=overwrite)
        write_labels(labels_path, classes(kept_snow, sample.judged()[kept]), overwrite=overwrite)
        report.scans += 1
        report.rows += len(kept)
        report.snow_rows += int(kept_snow.sum())
        report.empty_rows += scan.empty_rows
        report.duplicate_rows += scan.duplicate_rows

    own_scans = Counter(sample.drive for sample in originals.values())
    for copy, original in copies.items():
        if own_scans[copy.drive]:
            report.repeated_files[str(copy.scan)] = str(original.scan)
        else:
            copied = {*report.repeated_drives.get(copy.drive, ()), original.drive}
            report.repeated_drives[copy.drive] = sorted(copied)
    return report
