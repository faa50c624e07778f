"""A short snowy drive made in code, cleaned, audited and drawn."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.registry import DEFAULT, make_method
from desnow.cleaning.result import Cleaning
from desnow.cleaning.weather.report import PERIOD
from desnow.cloud import AUTO, Mask, PointCloud
from desnow.datasets.metrics import Confusion
from desnow.evaluation.auditing.audit import run_audit
from desnow.evaluation.auditing.result import Audit
from desnow.io.atomic import atomic
from desnow.io.formats import read, write
from desnow.io.poses import TIMES
from desnow.simulation.sequences import scan_sequence
from desnow.simulation.snowfall import simulate_snow
from desnow.stream.files import of_files
from desnow.view.frames import Panel
from desnow.view.labels import Labelling, Labels
from desnow.view.layers import Layer
from desnow.view.pages.audit_report import write_audit_report
from desnow.view.pages.html import Preface, write_page
from desnow.view.pages.viewer import viewer_page
from desnow.view.pictures.before_after import draw_before_after
from desnow.view.sequences import Framer

_SCANS = 6  # Enough for memory and for an audit.
_RATE = 0.5  # Millimetres of water an hour: a snowfall that shows in the picture.
_MOUNT = (1.4, 0.0, 1.9)  # The sensor's place in the vehicle's frame, which desnow is not told.
_METHODS = (DEFAULT, "dsor")  # The default, and the best known of the published filters.
_TITLE = "A synthetic drive in simulated snow"
_PAGE, _AUDIT_PAGE = "demo.html", "demo-audit.html"
_ABOUT = (
    "desnow takes falling snow out of LiDAR scans. This street and its snow were made in code, so "
    "every flake is known, and the scores say little about real snow. raynet is desnow's own "
    "method; DSOR is a published filter, shown as a baseline."
)


class Demo(NamedTuple):
    cleanings: dict[str, Cleaning]
    """By the names of the drive's files."""
    audit: Audit
    truth: dict[str, Confusion]
    """Each method's counts, by what the simulator knows."""
    left_in_open_air: dict[str, int]
    """The same for the flakes that it left there."""


def run_demo(folder: Path, seed: int) -> Demo:
    """Write the drive, its last scan before and after cleaning, a picture and two pages."""
    clouds, flakes = zip(*_snowy_drive(seed), strict=True)
    paths = [folder / "demo-drive" / f"{number}.pcd" for number in range(_SCANS)]
    cleaner, cleanings = Cleaner(), {}
    times = [round(PERIOD * number, 3) for number in range(_SCANS)]
    for path, cloud, time in zip(paths, clouds, times, strict=True):
        write(path, cloud)
        cleanings[path.name] = cleaner(cloud, time=time)
    with atomic(paths[0].with_name(TIMES)) as partial:
        partial.write_text("".join(f"{time}\n" for time in times))

    last = cleanings[paths[-1].name]
    write(folder / "demo-snowy.pcd", clouds[-1])
    write(folder / "demo-cleaned.pcd", last.cloud)
    caption = (
        "A synthetic street in simulated snow, cleaned with no settings. Flakes are white. "
        f"The weather is reported as {last.weather.level}, and the visibility as "
        f"{last.weather.visibility:.2f}."
    )
    xyz = clouds[-1].xyz - np.array(last.origins[0])
    draw_before_after(folder / "demo-before-after.png", xyz, flakes[-1], last.snow, caption)

    methods = {name: make_method(name) for name in _METHODS}
    drive = of_files(paths, read)
    audited = run_audit(drive, methods)
    arguments = [str(paths[0].parent), *(word for name in _METHODS for word in ("-m", name))]
    text = f"{_ABOUT} The audit is not told where the flakes are, as on a drive of your own."
    preface = Preface(text, "See the drive in 3-D, with its true scores.", _PAGE)
    write_audit_report(folder / _AUDIT_PAGE, _TITLE.lower(), audited, methods, arguments, preface)

    # The filter is told to find the sensor too, which is only fair to it.
    settings = {name: Cleaner(method, origin=AUTO).settings for name, method in methods.items()}
    framer = Framer(
        settings,
        Labelling(given=dict(enumerate(map(Labels.of_mask, flakes)))),
        objects=True,
        for_page=True,
    )
    frames = list(framer.frames(drive, range(_SCANS)))
    worst = min(frames, key=lambda frame: _pooled(frame.panels[:1]).f1 or 0).number
    text = f"{_ABOUT} The page opens on scan {worst}, where raynet scores least. F1 is 100 at best."
    preface = Preface(text, "See how the audit scores the drive without labels.", _AUDIT_PAGE)
    page = viewer_page(_TITLE, frames, preface=preface, first=worst, shows_boxes=False)
    write_page(folder / _PAGE, page)
    panels = {name: [frame.panels[n] for frame in frames] for n, name in enumerate(methods)}
    return Demo(
        cleanings,
        audited,
        {name: _pooled(own) for name, own in panels.items()},
        {name: sum(each.left_in_open_air for each in own) for name, own in panels.items()},
    )


def _snowy_drive(seed: int) -> Iterator[tuple[PointCloud, Mask]]:
    """Each scan in the vehicle's frame, and which of its rows are flakes."""
    for number, clear in enumerate(scan_sequence(seed, scans=_SCANS, traffic=False)):
        fall = simulate_snow(clear.cloud, _RATE, seed=seed * _SCANS + number)
        rows = np.column_stack([fall.cloud.xyz + np.array(_MOUNT), fall.cloud["intensity"]])
        yield PointCloud.from_array(rows.astype(np.float32)), fall.snow


def _pooled(panels: Sequence[Panel]) -> Confusion:
    layers = Layer.REMOVED, Layer.WRONGLY_REMOVED, Layer.MISSED
    return Confusion(*(sum(panel.counts()[layer] for panel in panels) for layer in layers))
