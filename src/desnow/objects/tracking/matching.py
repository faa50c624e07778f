"""Which track each object of a scan continues."""

import numpy as np

from desnow.cloud import Doubles
from desnow.geometry.index.places import nearest_to
from desnow.geometry.index.tree import build_tree
from desnow.objects.classes import CLUTTER, VEHICLE, Numbers
from desnow.objects.tracking.tracks import YOUNG, Sightings, Tracks, spreads

_CLOSE = 0.6  # Metres within which a point lies on what is expected there.
_LEAST_OVERLAP = 0.25
_OTHER_KIND = 0.5  # The factor on the overlap of two things of different kinds.
_LONGER = 2.0  # Times a road user's length, from which a vehicle or clutter is not the same thing.
_SPREADS = 3.0  # Of a track's place, within which a road user of its kind may be the same.
_JUMP = (0.4, 0.25)  # Metres and a share of its length, by which a thing that jumps may be off.
_INHERITED = [
    "number",
    "sightings",
    "label",
    "of_kinds",
    "shares",
    "surest",
    "estimate",
    "velocity",
    "course",
]


def match(tracks: Tracks, sightings: Sightings) -> Numbers:
    """Each sighting's track, or −1."""
    seen, kinds = sightings.samples, sightings.of_kinds.argmax(axis=1)
    if not (len(tracks) and len(seen)):
        return np.full(len(seen), -1)
    alike, road_users = kinds[:, None] == tracks["kind"], np.flatnonzero(kinds != CLUTTER)
    overlaps = (_shares(seen, tracks["sample"]) + _shares(tracks["sample"], seen).T) / 2
    ages = tracks["sightings"] / (1 + tracks["sightings"]) / tracks["misses"] ** 0.2
    scores = (overlaps >= _LEAST_OVERLAP) * (1 + overlaps * np.where(alike, 1, _OTHER_KIND) * ages)

    # One that steps out of a hedge or from behind a van is a thing of its own.
    plans, lengths = seen[road_users, :, :2], tracks["size"][:, :2].max(axis=1)
    is_longer = lengths > _LONGER * np.hypot(*np.ptp(plans, axis=1).T)[:, None]
    scores[road_users] *= ~(
        is_longer & ~alike[road_users] & np.isin(tracks["kind"], (VEHICLE, CLUTTER))
    )

    # A road user whose velocity is not known yet may be far from where it was.
    apart = _apart(plans.mean(axis=1), tracks["centre"])
    nearness = alike[road_users] * (1 - apart / (_SPREADS * spreads(tracks) + lengths / 2))
    scores[road_users] = np.maximum(scores[road_users], nearness)
    return _best_first(scores)


def hand_over(seen: Tracks, missed: Tracks) -> Tracks:
    """Let young tracks take the place of the road users that they are. Gives those still missed.

    A spinning sensor sees a thing twice or never where its sweep begins, and the thing then jumps
    by one step's drift. A long vehicle alongside is cut in pieces, of which any may last.
    """
    young = np.flatnonzero((seen["sightings"] <= YOUNG) & (seen["kind"] != CLUTTER))
    lost = np.flatnonzero((missed["sightings"] > YOUNG) & (missed["kind"] != CLUTTER))
    if not (len(young) and len(lost)):
        return missed
    heirs, old = seen[young], missed[lost]
    places = (old["centre"][:, :2] + steps * old["drift"] for steps in (-1, 0, 1))
    apart = np.min([_apart(heirs["centre"], each) for each in places], axis=0)
    nearness = 1 - apart / (_JUMP[0] + _JUMP[1] * old["size"][:, :2].max(axis=1))
    chosen = _best_first(nearness * (heirs["kind"][:, None] == old["kind"]))
    young, lost = young[chosen >= 0], lost[chosen[chosen >= 0]]
    for name in _INHERITED:
        seen[name][young] = missed[name][lost]
    seen["sightings"][young] += 1
    seen["covariance"][young] = missed["covariance"][lost]
    return np.delete(missed, lost)


def _apart(places: Doubles, others: Doubles) -> Doubles:
    return np.hypot(places[:, :1] - others[:, 0], places[:, 1:2] - others[:, 1])


def _best_first(scores: Doubles) -> Numbers:
    """A column of its own for each row, or −1. Only scores above zero count."""
    chosen, taken, (rows, columns) = [-1] * len(scores), set(), np.nonzero(scores > 0)
    order = np.argsort(-scores[rows, columns], kind="stable")
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if chosen[row] < 0 and column not in taken:
            chosen[row] = column
            taken.add(column)
    return np.array(chosen, np.intp)


def _shares(things: Doubles, others: Doubles) -> Doubles:
    """(things, others): the share of each thing's sample that lies on each of the others."""
    count, tree = things.shape[1], build_tree(np.ascontiguousarray(others).reshape(-1, 3))
    owners = np.full(len(tree) + 1, len(others))
    owners[tree.point_of_row] = np.arange(len(others)).repeat(count)
    nearest = owners[nearest_to(tree, things.reshape(-1, 3), within=_CLOSE)[0][:, 0]]
    pairs = np.arange(len(things)).repeat(count) * (len(others) + 1) + nearest
    shared = np.bincount(pairs, minlength=len(things) * (len(others) + 1))
    return np.asarray(shared.reshape(len(things), -1)[:, :-1] / count)
