"""`desnow.show`."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from desnow.cleaning.registry import DEFAULT, MethodLike, make_methods
from desnow.cloud import CloudLike, PlacementLike, as_cloud, as_mask
from desnow.errors import DesnowError, warn_of
from desnow.stream.opening import SourceReader
from desnow.view.labels import Labelling, Labels
from desnow.view.outputs import Output
from desnow.view.selection import Selection, left_out


def show(
    source: str | PathLike[str] | CloudLike | Sequence[CloudLike],
    methods: MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike] = DEFAULT,
    output: str | PathLike[str] | None = None,
    *,
    snow: ArrayLike | None = None,
    colour: str | None = None,
    audit: bool = False,
    restore: bool = False,
    objects: bool = False,
    memory: int | None = None,
    frames: int = 20,
    start: int = 0,
    stop: int | None = None,
    radius: float | None = None,
    topic: str | None = None,
    sensor_frame: str | None = None,
    origin: PlacementLike | None = None,
    units: str | None = None,
    columns: str | None = None,
) -> None:
    """Look at what methods remove, as `desnow view` does. Notes become warnings.

    Args:
        source: A cloud, a list of clouds, or the path of a scan, a folder or a recording.
        methods: Up to nine, each as `load_method` takes it. A mapping gives them names.
        output: A .html, .png or .gif file, which is replaced. Without it, the browser opens.
        snow: For one cloud, True for each row that really is snow. Files' labels are found.
        colour: verdict, errors, probability, intensity, range or class.
        audit: Whether an audit gives the labels, and chooses the scans that lost most.
        restore: Whether to show the restored points.
        objects: Whether to show the objects' boxes and names.
        memory: How many earlier scans count. By default, as many as in each method's `Cleaner`.
        frames: At most so many scans, up to 100, evenly spread.
        start: The first scan to consider, from 0.
        stop: The scan before which to stop.
        radius: The metres that a picture shows from above.
        topic: A recording's topic. By default, its first LiDAR.
        sensor_frame: The frame in a recording's fixed transforms that gives the origin.
        origin: The sensor's place in the clouds' frame. By default it is found.
        units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.
        columns: The names of those in files without a header, as in "x,y,z,intensity".

    Raises:
        DesnowError: If an argument is not valid, no scan can be shown, or no browser opens.
    """
    target = Output(None if output is None else Path(output), colour, radius, overwrite=True)
    labelling = Labelling()
    scans = Path(source) if isinstance(source, str | PathLike) else _clouds_in(source)
    if snow is not None:
        if isinstance(scans, Path) or len(scans) != 1:
            raise DesnowError("`snow=` is for one cloud; a file's labels are found beside it")
        labelling = Labelling(given={0: Labels.of_mask(as_mask(snow, as_cloud(scans[0])))})
    selection = Selection(
        methods=make_methods(methods),
        reader=SourceReader.of_arguments(topic, sensor_frame, origin, units, columns),
        start=start,
        stop=stop,
        most=1 if target.kind == ".png" else frames,
        labelling=labelling,
        audit=audit,
        memory=memory,
        restore=restore,
        objects=objects,
        for_page=target.kind == ".html",
    )
    shown = selection.of(scans)
    warn_of([*shown.all_notes, *left_out(shown.failures)])
    if not target.present(shown, scans.resolve().name if isinstance(scans, Path) else "desnow"):
        raise DesnowError("no browser took the page; name a .html or .png file with `output=`")


def _clouds_in(source: CloudLike | Sequence[CloudLike]) -> Sequence[CloudLike]:
    """A list of lists of numbers is one cloud."""
    is_listed = isinstance(source, list | tuple) and not any(
        isinstance(each, list | tuple) for each in source[:1]
    )
    return source if is_listed else [source]  # type: ignore[return-value]
