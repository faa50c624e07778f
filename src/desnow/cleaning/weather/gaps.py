"""Beams that go blind where they need not have had echoes.

A ray above the ground echoes only while something stands in its way. The loss of such echoes is the
sensor's fault if it comes all at once, and keeps its place while the scene moves on.
"""

from dataclasses import dataclass

import numpy as np

from desnow.cleaning.weather.profile import BANDS, DEPTH_POWER, SECTORS, Profile
from desnow.cleaning.weather.sectors import (
    DELAY,
    EMPTY,
    FEWEST,
    RECOVERED,
    beside,
    in_runs,
    runs,
    widened,
)
from desnow.cloud import Mask, Singles
from desnow.compute.jit import kernel

_STEADY = 0.45  # Seconds for which a cell must have had echoes, for their loss to count.
_LEAST_LOST = 0.03  # Of a sector's echoes: those of a third of its beams, which see much sky.
_ONE_BEAM = 0.15  # Of them, from one band next to the sky: a beam slips off a roof at a bump.
_DEEPER = 1.5  # Times that band's loss, if the next band has lost beams too.
_IN_THE_OPEN = 5.0  # Seconds without echoes beside a gap, after which it would have none either.
_WIDEST_SWEEP = 20  # Sectors that the edge of a passing thing uncovers from one scan to the next.
_SWEPT = 0.4  # Of one sector's loss, beside a gap, which shows that its edge moves.
_NEAR = 8.0  # Metres. The edge of a farther thing moves by less than a run at a time.
_FARTHER = 1.15  # Times a sector's last ranges.


@dataclass
class _Gap:
    lost: Singles
    """(BANDS, SECTORS): the echoes that its cells had."""
    seconds: float = 0.0
    seconds_open: float = 0.0
    """Since the cells beside it last had echoes."""

    def wait(self, rays: Singles, step: float) -> None:
        cells = self.lost > 0
        flanks = widened(widened(cells)) & ~cells.any(axis=0) & rays.any(axis=0)
        self.seconds += step
        self.seconds_open = (
            self.seconds_open + step if flanks.any() and not rays[flanks].any() else 0
        )

    def lasts(self, rays: Singles, vanished: Singles) -> bool:
        """Give up its sectors that see again, and say whether the rest still count."""
        lost, is_blind = self.lost.sum(axis=0), self.seconds > DELAY
        if not is_blind and self.is_swept(vanished):
            return False
        back = np.minimum(rays, self.lost).sum(axis=0) > (RECOVERED if is_blind else EMPTY) * lost
        self.lost *= (left := in_runs((lost > 0) & ~back))
        # Once most of it sees, the rest may look at the sky, and so never show that it does too.
        return bool(2 * left.sum() > np.count_nonzero(lost))

    def is_swept(self, vanished: Singles) -> bool:
        """Whether cells next to it lost their echoes in another scan, as behind a moving edge."""
        cells = self.lost > 0
        if (width := np.count_nonzero(cells.any(axis=0))) > _WIDEST_SWEEP:
            return False
        around = widened(widened(cells))
        around[1:] |= cells[:-1]
        around[:-1] |= cells[1:]
        return bool(vanished[around & ~cells].sum() > _SWEPT * self.lost.sum() / width)


class Gaps:
    """Give it each scan's profile of one sensor."""

    def __init__(self) -> None:
        self.last: Profile | None = None
        self._before: Profile | None = None
        self._vanished = np.zeros((BANDS, SECTORS), np.float32)
        self._seconds_filled = np.full((BANDS, SECTORS), _STEADY, np.float32)
        self._gaps: list[_Gap] = []

    def __call__(
        self, now: Profile, ground: Mask, covered: Mask, step: float, *, is_sure: bool
    ) -> Singles | None:
        """The echoes that each cell has lacked for long enough, if any has."""
        last, (vanished, lost) = self.last or now, np.empty((2, BANDS, SECTORS), np.float32)
        before, self._before = self._before or last, self.last
        chosen = _compare(
            before.rays, last.rays, now.rays, self._seconds_filled, step, vanished, lost
        )
        self._gaps = [gap for gap in self._gaps if gap.lasts(now.rays, vanished)]
        if not is_sure:
            self._seconds_filled[:] = 0
        elif np.count_nonzero(chosen) > 2:
            for run in runs(chosen & ~beside(covered, chosen)):
                gap = _Gap(np.zeros_like(lost))
                gap.lost[:, run] = lost[:, run]
                # When a near thing has passed, the beams below its place reach farther too.
                farther = now.depth[run] > _FARTHER**DEPTH_POWER * last.depth[run]
                farther &= last.depth[run] < _NEAR**DEPTH_POWER
                has_passed = (
                    farther.mean() > 0.5 and gap.lost[ground].sum() < EMPTY * gap.lost.sum()
                )
                self._gaps += [] if has_passed or gap.is_swept(self._vanished) else [gap]
        self.last, self._vanished = now, vanished
        for gap in self._gaps:
            gap.wait(now.rays, step)
        blind = [
            gap.lost
            for gap in self._gaps
            if gap.seconds > DELAY and gap.seconds_open < _IN_THE_OPEN
        ]
        return np.max(blind, axis=0) if blind else None


@kernel
def _compare(
    earlier: Singles,
    last: Singles,
    now: Singles,
    seconds_filled: Singles,
    step: float,
    vanished: Singles,
    lost: Singles,
) -> Mask:
    """The sectors that have lost much. `lost` is what has `vanished` from steady cells."""
    chosen = np.empty(SECTORS, np.bool_)
    for sector in range(SECTORS):
        amount = before = most = 0.0
        for band in range(BANDS):
            cell = band, sector
            had = min(earlier[cell], last[cell])  # A pattern may crowd a cell just once.
            vanished[cell] = had if now[cell] < EMPTY * had else 0
            lost[cell] = vanished[cell] if seconds_filled[cell] >= np.float32(_STEADY) else 0
            seconds_filled[cell] = seconds_filled[cell] + step if now[cell] > 0 else 0
            amount, before = amount + lost[cell], before + last[cell]
            most = max(most, lost[cell])
        is_enclosed = False
        fall = 0.0  # A beam that has only slipped into the next band leaves their sum as it was.
        for band in range(BANDS):
            below, above = max(band - 1, 0), min(band + 1, BANDS - 1)
            if lost[below, sector] or lost[band, sector] or lost[above, sector]:
                fall += last[band, sector] - now[band, sector]
            if lost[band, sector]:
                is_enclosed = now[below, sector] > 0 and now[above, sector] > 0
        is_deep = is_enclosed or amount > most or fall > _DEEPER * most
        least = _LEAST_LOST if is_deep else _ONE_BEAM
        chosen[sector] = max(least * before, FEWEST) <= amount < 2 * fall
    return chosen
