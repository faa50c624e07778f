"""`desnow.audit`."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from desnow.cleaning.registry import DEFAULT, MethodLike, make_methods
from desnow.cloud import CloudLike, PlacementLike
from desnow.datasets.model_labels import LabelWriter
from desnow.errors import DesnowError, concerning
from desnow.evaluation.auditing.audit import run_audit
from desnow.evaluation.auditing.result import Audit
from desnow.stream.opening import SourceReader
from desnow.stream.sources import of_clouds


def audit(
    source: str | PathLike[str] | Sequence[CloudLike],
    methods: MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike] = DEFAULT,
    *,
    poses: Sequence[ArrayLike] | None = None,
    labels: str | PathLike[str] | None = None,
    start: int = 0,
    stop: int | None = None,
    topic: str | None = None,
    sensor_frame: str | None = None,
    origin: PlacementLike | None = None,
    units: str | None = None,
    columns: str | None = None,
    workers: int | None = None,
) -> Audit:
    """Score methods on unlabelled scans, by what the scans before and after each one witness.

    Args:
        source: A folder, a recording, or a list of clouds: at least five consecutive scans.
        methods: One or several, each as `load_method` takes it. A mapping gives them names.
        poses: For a list of clouds, the matrices that take each into a fixed frame. They help
            where the scene does not show the motion, as a `poses.txt` or `/tf` does.
        labels: A new folder for the judged scans and their model-made labels.
        start: The first scan to use, from 0.
        stop: The scan before which to stop.
        topic: A recording's topic. By default, its first LiDAR.
        sensor_frame: The frame in a recording's fixed transforms that gives the origin.
        origin: The sensor's place in the clouds' frame. By default it is found.
        units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.
        columns: The names of those in files without a header, as in "x,y,z,intensity".
        workers: Scans at once. By default one for each core, up to four.

    Returns:
        Each method's estimated scores and largest losses, and how much could not be judged.

    Raises:
        DesnowError: If the scans cannot be read or registered, or an argument is not valid.
    """
    if start < 0 or (stop or 0) < 0 or (workers is not None and workers < 1):
        raise DesnowError("`start=` and `stop=` must be 0 or more, and `workers=` 1 or more")
    reader = SourceReader.of_arguments(topic, sensor_frame, origin, units, columns)
    named, writer = make_methods(methods), None if labels is None else LabelWriter(Path(labels))
    if not isinstance(source, str | PathLike):
        if not isinstance(source, Sequence):
            raise DesnowError("an audit takes a folder, a recording or a list of clouds")
        listed = of_clouds(source, poses, reader.choice.origin, reader.units)
        return run_audit(listed.between(start, stop), named, writer, workers)
    with concerning(source):
        if poses is not None:
            raise DesnowError("`poses=` is for a list of clouds; a folder takes a poses.txt")
        return run_audit(reader.open(Path(source)).between(start, stop), named, writer, workers)
