"""Following what one sensor sees, against what it used to.

Rays at the ground echo wherever a vehicle goes, so any lasting loss there is the sensor's, however
slowly it comes. The window is taken to cost the higher rays of a sector as much.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.weather.gaps import Gaps
from desnow.cleaning.weather.profile import (
    BANDS,
    DEGREES,
    HALVES,
    LOWER,
    SECTORS,
    Profile,
    ground_cells,
)
from desnow.cleaning.weather.sectors import (
    DELAY,
    EMPTY,
    FEWEST,
    LONGEST_STEP,
    RECOVERED,
    Sector,
    beside,
    in_runs,
    runs,
    widened,
)
from desnow.cloud import Mask, Origin, Singles
from desnow.compute.jit import inline, kernel
from desnow.compute.sampling import quantile

# A view with fewer of its usual echoes teaches nothing, or a slow caking would become usual.
_SOUND, _SOUND_SECTOR = 0.92, 0.85
_SMOOTHING = 0.35  # The weight of one scan in a sector, since some patterns never repeat.
_LEAST_SHARE = 0.25  # Of the median sector's echoes. With fewer, it sees only what passes by.
_MORE_NEAR = 1.5  # Times a sector's usual echoes from close by, which are the vehicle's own.
_COVERED = 0.15  # Of all its usual echoes. With so many more from close by, something is there.
_MOST_TURN = 8  # Sectors by which a sensor turns from one scan to the next.
_GAIN = 2.0  # Times its usual echoes, with which a sector has come into view.
_UNEVEN = 0.2  # The share by which a sector's echoes differ without any turn.
_TURNING = 10.0  # Seconds for which a sensor that has turned in its frame may do so again.
_SAME_SENSOR = 0.15  # The share by which a band's rays differ in two scans of one sensor.
_SAVED_SCANS = 1000  # As which a baseline weighs.
_USUAL_NEAR, _SCANS, _RATIO, _SECONDS_EMPTY = range(4)  # What is kept for each sector.


class Usual(NamedTuple):
    """What one sensor sees when nothing hinders it."""

    rays: Singles
    """(BANDS, SECTORS)."""
    near: Singles
    up: Origin


class Watch:
    """Give it each scan's profile of one sensor."""

    def __init__(self, sensor: int, healthy: Usual | None = None) -> None:
        self._sensor, self._gaps, self._seconds_turning = sensor, Gaps(), 0.0
        self._usual = np.zeros((BANDS, SECTORS), np.float32)
        self._ground = np.zeros((BANDS, SECTORS), np.bool_)
        self._state = np.zeros((4, SECTORS), np.float32)
        self._state[_RATIO] = 1
        self._up: Origin | None = None
        if healthy:
            self._usual[:], self._state[_USUAL_NEAR], self._up = healthy
            self._state[_SCANS], self._ground = _SAVED_SCANS, ground_cells(healthy.rays, healthy.up)

    @property
    def has_learnt(self) -> bool:
        return self._up is not None

    @property
    def usual(self) -> Usual | None:
        """None until it has had echoes to learn from."""
        return self._up and Usual(self._usual.copy(), self._state[_USUAL_NEAR].copy(), self._up)

    def is_same_sensor(self, rays: Singles) -> bool:
        """Whether its rays meet the ground as densely as those of the last scan did."""
        last = self._gaps.last
        if not last or not (both := self._ground & (rays * last.rays > 0)).any():
            return True
        now, before = ((each * both).sum(axis=1) for each in (rays, last.rays))
        alike = now[abs(now - before) < _SAME_SENSOR * before].sum()
        new = rays[self._ground & (self._usual == 0) & both.any(axis=0)].sum()
        return bool(alike > RECOVERED * now.sum() and new < EMPTY * now.sum())

    def dimmed(self, echoes: float) -> Profile:
        """The usual view with only so many echoes, for a scan whose directions are unknown."""
        share = min(echoes / max(float(self._usual.sum()), 1), 1)
        none = np.zeros((2, SECTORS), np.float32)
        return Profile(share * self._usual, none, none, share * self._state[_USUAL_NEAR], none[0])

    def __call__(
        self, profile: Profile, up: Origin, step: float, *, is_sure: bool
    ) -> tuple[list[Sector], Singles]:
        """What is blind, `step` seconds after the last scan; and the rays that see, and should.

        Those are (2, 2, SECTORS), for the lower and the upper beams, and 0 where it is too soon to
        say. Only a scan whose flakes and directions are sure shows what is usual.
        """
        rays, step, state = profile.rays, min(step, LONGEST_STEP), self._state
        if self._up is None and is_sure and rays.any():
            self._up, self._ground = up, ground_cells(rays, up)
        sums = self._turned_sums(rays, step)
        on_ground, usual = sums[:2]
        typical = quantile(usual[usual > 0], 0.5) if usual.any() else 0.0
        least, is_turning = max(float(FEWEST), _LEAST_SHARE * typical), self._seconds_turning > 0
        empty, covered = _judge(sums, profile.near, state, least, is_turning)
        lost = self._gaps(profile, self._ground, covered, step, is_sure=is_sure and not is_turning)
        expected = _expected(rays, self._usual, self._ground, sums, empty, least)
        if lost is not None:
            expected = np.maximum(expected, lost)
        view = _by_halves(rays, expected, profile.stopped, profile.on_window)

        sectors, unsound = [], covered
        if lost is None and not empty.any():
            state[_SECONDS_EMPTY] = 0
            view *= ~covered  # A truck hides the ground without any fault.
        else:
            counting = empty & ((state[_SECONDS_EMPTY] > 0) | ~beside(covered, empty))
            state[_SECONDS_EMPTY] = (state[_SECONDS_EMPTY] + step) * counting
            blind = in_runs(state[_SECONDS_EMPTY] > DELAY) | (lost is not None and lost.any(axis=0))
            sectors = [
                self._named(run, HALVES @ rays[:, run], view[1][:, run]) for run in runs(blind)
            ]
            unsure = widened(in_runs(empty) & ~blind) | covered  # A part of a turn has blunt edges.
            view *= ~(unsure & ~blind & (on_ground.max() >= least))
            unsound = unsure | blind | empty
        _learn(rays, profile.near, sums, unsound, is_sure, self._usual, state)
        return sectors, view

    def _turned_sums(self, rays: Singles, step: float) -> Singles:
        """As `_sums` gives them, once what is usual has followed the sensor's turn.

        In a frame that stands still, a view gains on one side what it loses on the other.
        """
        sums, self._seconds_turning = (
            _sums(rays, self._usual, self._ground),
            self._seconds_turning - step,
        )
        now, before, seconds_empty = sums[0], sums[1], self._state[_SECONDS_EMPTY]
        if seconds_empty.any():
            before = before * ~in_runs(seconds_empty > 0)
        if not (gained := now[now > _GAIN * before + FEWEST].sum()):
            return sums
        turns = np.arange(-_MOST_TURN, _MOST_TURN + 1)
        turned = before[(np.arange(SECTORS) - turns[:, None]) % SECTORS]
        misfits = (abs(turned - now) - _UNEVEN * np.minimum(turned, now)).clip(0).sum(axis=1)
        if misfits.min() >= min(misfits[_MOST_TURN] / 2, misfits[_MOST_TURN] - 1.2 * gained):
            return sums
        self._seconds_turning = _TURNING
        for each in (self._usual, self._ground, self._state):
            each[:] = np.roll(each, turns[misfits.argmin()], axis=1)
        return _sums(rays, self._usual, self._ground)

    def _named(self, run: NDArray[np.intp], rays: Singles, expected: Singles) -> Sector:
        seen, wanted = rays.sum(axis=1), expected.sum(axis=1)
        beams: Literal["all", "lower", "upper"] = "all"
        if (seen > RECOVERED * wanted).any():
            beams = "upper" if (wanted - seen).argmax() else "lower"
        return Sector(DEGREES * int(run[0]), DEGREES * int(run[0] + len(run)), self._sensor, beams)


@kernel
def _sums(rays: Singles, usual: Singles, ground: Mask) -> Singles:
    """For each sector: its echoes from the ground, and the usual ones; then the same for all."""
    sums = np.zeros((4, SECTORS), np.float32)
    for band in range(BANDS):
        for sector in range(SECTORS):
            cell = band, sector
            sums[0, sector] += rays[cell] if ground[cell] else 0
            sums[1, sector] += usual[cell] if ground[cell] else 0
            sums[2, sector] += rays[cell]
            sums[3, sector] += usual[cell]
    return sums


@kernel
def _judge(sums: Singles, near: Singles, state: Singles, least: float, is_turning: bool) -> Mask:
    """The sectors that are empty, and those that a thing right beside the sensor covers."""
    found = np.empty((2, SECTORS), np.bool_)
    for sector in range(SECTORS):
        share = RECOVERED if state[_SECONDS_EMPTY, sector] > DELAY else EMPTY
        is_empty = sums[1, sector] >= least and sums[0, sector] < share * sums[1, sector]
        # A sensor that turns may nod too, which moves its rays from band to band.
        found[0, sector] = is_empty and not (
            is_turning and sums[2, sector] >= share * sums[3, sector]
        )
        most = _MORE_NEAR * state[_USUAL_NEAR, sector] + _COVERED * sums[3, sector] + FEWEST
        found[1, sector] = near[sector] > most and state[_SCANS, sector] > 0
    return found


@inline
def _is_dead(rays: Singles, usual: Singles, ground: Mask, band: int, sector: int) -> bool:
    cell = min(max(band, 0), BANDS - 1), sector
    return bool(ground[cell] and rays[cell] == 0 and usual[cell] > FEWEST)


@kernel
def _expected(
    rays: Singles, usual: Singles, ground: Mask, sums: Singles, empty: Mask, least: float
) -> Singles:
    """The rays of each cell that should see the scene."""
    surplus = deficit = 0.0
    for sector in range(SECTORS):
        if sums[1, sector] >= least and not empty[sector]:
            surplus += max(sums[0, sector] - sums[1, sector], 0)
            deficit += max(sums[1, sector] - sums[0, sector], 0)
    lacking = max(1 - surplus / (deficit + 1e-6), 0)  # The rest of a deficit is only chance.

    expected = np.empty((BANDS, SECTORS), np.float32)
    for sector in range(SECTORS):
        now, before, is_watched = sums[0, sector], sums[1, sector], sums[1, sector] >= least
        scale = 1.0 if empty[sector] else (now + lacking * max(before - now, 0)) / (before + 1e-6)
        got = wanted = 0.0
        for band in range(BANDS):  # The edge of a patch tells nothing of the rest of the window.
            is_edge = _is_dead(rays, usual, ground, band - 1, sector) or _is_dead(
                rays, usual, ground, band + 1, sector
            )
            if ground[band, sector] and rays[band, sector] > 0 and not is_edge:
                got, wanted = got + rays[band, sector], wanted + scale * usual[band, sector]
        factor = wanted / got if is_watched and not empty[sector] and wanted > got else 1.0
        is_dark = empty[sector] and sums[2, sector] < RECOVERED * sums[3, sector]
        for band in range(BANDS):
            cell, is_known = (band, sector), is_dark or (is_watched and ground[band, sector])
            expected[cell] = scale * usual[cell] if is_known else factor * rays[cell]
    return expected


@kernel
def _by_halves(rays: Singles, expected: Singles, stopped: Singles, on_window: Singles) -> Singles:
    view = np.zeros((2, 2, SECTORS), np.float32)
    for band in range(BANDS):
        for sector in range(SECTORS):
            view[0, int(band >= LOWER), sector] += rays[band, sector]
            view[1, int(band >= LOWER), sector] += expected[band, sector]
    for half in range(2):
        for sector in range(SECTORS):
            cell = half, sector
            view[1][cell] = max(view[1][cell], view[0][cell] + on_window[cell])
            view[0][cell] = max(view[0][cell] - stopped[cell], 0)
    return view


@kernel
def _learn(
    rays: Singles,
    near: Singles,
    sums: Singles,
    unsound: Mask,
    is_sure: bool,
    usual: Singles,
    state: Singles,
) -> None:
    """What is usual is the mean of the scans in which a sector was sound."""
    now = before = 0.0
    for sector in range(SECTORS):
        if not unsound[sector] and sums[1, sector] > 0:
            now, before = now + sums[0, sector], before + sums[1, sector]
            ratio = min(sums[0, sector] / sums[1, sector], 2)
            state[_RATIO, sector] += _SMOOTHING * (ratio - state[_RATIO, sector])
    for sector in range(SECTORS if is_sure and now >= _SOUND * before else 0):
        if not unsound[sector] and state[_RATIO, sector] >= _SOUND_SECTOR:
            state[_SCANS, sector] += 1
            weight = 1 / state[_SCANS, sector]
            state[_USUAL_NEAR, sector] += weight * (near[sector] - state[_USUAL_NEAR, sector])
            for band in range(BANDS):
                usual[band, sector] += weight * (rays[band, sector] - usual[band, sector])
