"""An audit as a page."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from desnow.cloud import Doubles
from desnow.evaluation.auditing.losses import Loss
from desnow.evaluation.auditing.result import Audit
from desnow.view.html import encoded, write_page

_PICTURED = 5  # Things for each method: as many as fit side by side.
_KEPT = "#8a93a3"
_LOST = "#d55e00"


def write_audit_report(path: Path, title: str, audit: Audit) -> None:
    drawings = {
        name: encoded(_drawing(own.losses[:_PICTURED]))
        for name, own in audit.methods.items()
        if own.losses
    }
    write_page(
        path, "audit.html", overwrite=True, title=title, audit=audit, drawings=drawings, pictures={}
    )


def _drawing(losses: Sequence[Loss]) -> bytes:
    figure = Figure((14, 6), dpi=90)
    columns = figure.subplots(2, _PICTURED, gridspec_kw={"wspace": 0.3}).T
    figure.subplots_adjust(left=0.06, right=0.99, top=0.94, bottom=0.06)
    for axes in columns[len(losses) :].flat:
        axes.remove()
    for number, (loss, (side, above)) in enumerate(zip(losses, columns, strict=False), start=1):
        x, y, _ = loss.place
        across = np.array([y, -x, 0]) / (np.hypot(x, y) or 1)
        _scatter(side, loss, np.array([across, (0, 0, 1)]))
        _scatter(above, loss, np.eye(3)[:2])
        side.set_title(f"{number}: {loss.removed:,} of {loss.witnessed:,} removed", size=11)
    columns[0, 0].set_ylabel("From the sensor: z, m")
    columns[0, 1].set_ylabel("From above: y against x, m")
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def _scatter(axes: Axes, loss: Loss, directions: Doubles) -> None:
    for xyz, colour, size in ((loss.kept, _KEPT, 1.5), (loss.lost, _LOST, 4)):
        axes.plot(*(directions @ xyz.T), ".", color=colour, markersize=size, mew=0.5)
    axes.set_aspect("equal", adjustable="datalim")
    axes.locator_params(nbins=4)
