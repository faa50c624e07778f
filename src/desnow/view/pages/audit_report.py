"""An audit as a page."""

import io
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from desnow.cloud import Doubles
from desnow.evaluation.auditing import summary
from desnow.evaluation.auditing.losses import Loss
from desnow.evaluation.auditing.result import Audit
from desnow.methods.base import Method
from desnow.view.pages.html import Preface, render, write_page
from desnow.view.pictures.charts import left_by_scan
from desnow.view.settings import method_settings

_PICTURED = 6  # Things for each method: two rows on a wide screen.
_KEPT = "#3d4757"
_LOST = "#f0882d"


def write_audit_report(
    path: Path,
    title: str,
    audit: Audit,
    methods: Mapping[str, Method],
    arguments: Sequence[str],
    preface: Preface | None = None,
) -> None:
    """`arguments` are those that give `desnow view` the same scans and methods."""
    drawings = {
        name: list(map(_drawing, own.losses[:_PICTURED])) for name, own in audit.methods.items()
    }
    settings = {name: method_settings(method) for name, method in methods.items()}
    page = render(
        "audit.html",
        title=title,
        preface=preface,
        audit=audit,
        summary=summary,
        settings=settings,
        drawings=drawings,
        chart=left_by_scan({name: own.left_in_open_air for name, own in audit.methods.items()}),
        command=shlex.join(["desnow", "view", *arguments, "--audit"]),
    )
    write_page(path, page)


def _drawing(loss: Loss) -> bytes:
    """Small enough for its text to be read on a phone."""
    figure = Figure((4.2, 2.3), dpi=150)
    side, above = figure.subplots(1, 2, gridspec_kw={"wspace": 0.45})
    figure.subplots_adjust(left=0.13, right=0.98, top=0.88, bottom=0.12)
    x, y, _ = loss.place
    across = np.array([y, -x, 0]) / (np.hypot(x, y) or 1)
    _scatter(side, loss, np.array([across, (0, 0, 1)]))
    _scatter(above, loss, np.eye(3)[:2])
    side.set_title("From the sensor, m", size=10)
    above.set_title("From above, m", size=10)
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def _scatter(axes: Axes, loss: Loss, directions: Doubles) -> None:
    """The kept points go on top, and are smaller, so that both show where they overlap."""
    for xyz, colour, size in ((loss.lost, _LOST, 4.5), (loss.kept, _KEPT, 1.5)):
        axes.plot(*(directions @ xyz.T), ".", color=colour, markersize=size, mew=0.5)
    axes.set_aspect("equal", adjustable="datalim")
    axes.locator_params(nbins=4)
