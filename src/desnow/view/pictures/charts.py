"""The reports' charts, as SVG."""

import io
import math
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from desnow.batch.records import ScanRecord, Series
from desnow.cleaning.weather.report import BOUNDS, LEVELS
from desnow.errors import printable
from desnow.evaluation.evaluate import BANDS, Result
from desnow.view.pictures.flat_views import plain_text

MOST_SERIES = 12
"""In one chart, which more would make unreadable."""

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vP"
_MARKED_UP_TO = 200  # Scans in a series. More markers would merge.
# Widths in inches, at which the text is large enough on a phone and on a monitor.
_NARROW = 4.2
_WIDE = 10.5
_LETTERS = 10  # Of a legend, that fit into an inch.
_LINE_HEIGHT = 0.06  # Of a chart's height.
_LONGEST_NAME = 80  # Letters. A path keeps its end.


class Chart(NamedTuple):
    narrow: bytes
    wide: bytes | None = None
    """For a chart that spans the page, where there is room."""


@contextmanager
def _chart(svg: io.BytesIO, names: Sequence[str], width: float = _NARROW) -> Iterator[Axes]:
    """The block draws one labelled line for each name, in order."""
    with plain_text(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "desnow"}):
        shortened = [printable(name)[-_LONGEST_NAME:] for name in names]
        wrapped = [textwrap.wrap(name, int(_LETTERS * width)) for name in shortened]
        figure = Figure((width, 3.3 + 0.2 * sum(map(len, wrapped))), layout="constrained")
        axes = figure.subplots()
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes
        lines = [line for line in axes.lines if line.get_label() == "named"]
        figure.legend(lines, list(map("\n".join, wrapped)), loc="outside lower left", frameon=False)
        figure.savefig(svg, format="svg", metadata={"Date": None})


def _in_both_widths(draw: Callable[[Axes], None], names: Sequence[str]) -> Chart:
    def svg_of(width: float) -> bytes:
        with _chart(svg := io.BytesIO(), names, width) as axes:
            draw(axes)
        return svg.getvalue()

    return Chart(svg_of(_NARROW), svg_of(_WIDE))


def _styles() -> Iterator[dict[str, str]]:
    for colour, marker in zip(cycle(_COLOURS), cycle(_MARKERS)):
        yield {"color": colour, "marker": marker, "label": "named"}


def _plot(axes: Axes, x: object, y: object, style: Mapping[str, object]) -> None:
    axes.plot(x, y, **style)  # type: ignore[arg-type]


def precision_recall(results: Mapping[str, Result]) -> Chart:
    with _chart(svg := io.BytesIO(), list(results)) as axes:
        for result, style in zip(results.values(), _styles(), strict=False):
            curve = [each for each in result.curve() if each.precision is not None]
            recalls, precisions = [c.recall for c in curve], [c.precision for c in curve]
            _plot(axes, recalls, precisions, {"color": style["color"]})
            _plot(axes, result.counts.recall or 0, result.counts.precision or 0, style)
        axes.set(xlabel="Recall, %", ylabel="Precision, %")
    return Chart(svg.getvalue())


def f1_by_range(results: Mapping[str, Result]) -> Chart:
    with _chart(svg := io.BytesIO(), list(results)) as axes:
        for result, style in zip(results.values(), _styles(), strict=False):
            scores = [each.f1 if each.snow else float("nan") for each in result.by_range.values()]
            _plot(axes, range(len(BANDS)), scores, style)
        snow = [each.snow for each in next(iter(results.values())).by_range.values()]
        ticks = [
            f"{band.removesuffix(' m')}\n{count:,}" for band, count in zip(BANDS, snow, strict=True)
        ]
        axes.set_xticks(range(len(BANDS)), ticks)
        axes.set(xlabel="Range in m, and its points of snow", ylabel="F1", ylim=(-3, 103))
    return Chart(svg.getvalue())


def speed_against_f1(results: Mapping[str, Result]) -> Chart:
    with _chart(svg := io.BytesIO(), [name for name in results if results[name].seconds]) as axes:
        for result, style in zip(results.values(), _styles(), strict=False):
            if result.seconds:
                _plot(axes, result.milliseconds, result.counts.f1 or 0, style | {"ls": ""})
        times = [each.milliseconds for each in results.values() if each.milliseconds] or [1]
        axes.set(xlabel="Milliseconds a scan", ylabel="F1", xscale="log")
        axes.set_xlim(min(times) / 2, max(times) * 2)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    return Chart(svg.getvalue())


def share_over_time(series: Series, odd: Sequence[ScanRecord]) -> Chart:
    def draw(axes: Axes) -> None:
        places = _plot_over_time(axes, series, names, lambda each: 100 * each.share)
        for each in filter(places.__contains__, odd):
            axes.plot(places[each], 100 * each.share, "ko", fillstyle="none", ms=11)
        axes.set(ylabel="Rows removed, %", ylim=(0, 1.1 * axes.get_ylim()[1]))

    names = _highest(series, lambda each: each.share)
    return _in_both_widths(draw, names)


def severity_over_time(series: Series) -> Chart:
    def draw(axes: Axes) -> None:
        _plot_over_time(axes, series, names, lambda each: each.severity)
        for bound in BOUNDS:
            axes.axhline(bound, color="grey", linewidth=0.7, linestyle="--")
        axes.set(ylabel="Severity", ylim=(0, None))
        # Under a high peak, the lowest name would overlap the next.
        first = int(BOUNDS[1] - BOUNDS[0] < _LINE_HEIGHT * axes.get_ylim()[1])
        axes.secondary_yaxis("right").set_ticks(BOUNDS[first:], LEVELS[1 + first : 1 + len(BOUNDS)])

    names = _highest(series, lambda each: each.severity)
    return _in_both_widths(draw, names)


def visibility_over_time(series: Series) -> Chart:
    def draw(axes: Axes) -> None:
        _plot_over_time(axes, series, names, lambda each: each.visibility)
        axes.set(ylabel="Visibility", ylim=(0, 1.05))

    names = _highest(series, lambda each: 1 - each.visibility)
    return _in_both_widths(draw, names)


def left_by_scan(counts: Mapping[str, Mapping[int, int]]) -> Chart:
    def draw(axes: Axes) -> None:
        for own, style in zip(counts.values(), _styles(), strict=False):
            dots = {"markersize": 3 if len(own) <= _MARKED_UP_TO else 0, "linewidth": 1}
            _plot(axes, list(own), list(own.values()), style | dots)
        axes.set_yscale("symlog", linthresh=1)
        most = max((left for own in counts.values() for left in own.values()), default=0)
        axes.set(xlabel="Scan", ylabel="Flakes left", ylim=(-0.1, 2 * most + 2))
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        axes.yaxis.set_major_formatter("{x:,.0f}")

    return _in_both_widths(draw, list(counts))


def _highest(series: Series, value: Callable[[ScanRecord], float]) -> list[str]:
    """The names of those that a chart has room for, by their highest values; in their order."""
    peaks = {
        name: max((each for each in map(value, records) if each >= 0), default=0)
        for name, records in series.items()
    }
    chosen = sorted(series, key=lambda name: -peaks[name])[:MOST_SERIES]
    return [name for name in series if name in chosen]


def _plot_over_time(
    axes: Axes, series: Series, names: Sequence[str], value: Callable[[ScanRecord], float]
) -> dict[ScanRecord, float]:
    """In seconds if all are recordings, and otherwise by their numbers. Gives each scan's x."""
    timed = all(each.topic and each.time is not None for name in names for each in series[name])
    places: dict[ScanRecord, float] = {}
    styles = dict(zip(series, _styles(), strict=False))  # The same in every chart.
    for name in names:
        records, line = series[name], []
        start, expected = records[0].time or 0, records[0].number
        for each in records:
            places[each] = ((each.time or 0) - start) / 1e9 if timed else each.number
            line += [(math.nan, math.nan)] * (each.number > expected)  # Where scans failed.
            line.append((places[each], value(each)))
            expected = each.number + 1
        dots = {"markersize": 3 if len(records) <= _MARKED_UP_TO else 0, "linewidth": 1}
        _plot(axes, [x for x, _ in line], [y for _, y in line], styles[name] | dots)
    axes.set(xlabel="Seconds" if timed else "Scan")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=not timed, min_n_ticks=1))
    return places
