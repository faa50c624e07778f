"""What a thing is, by all its sightings.

A detector's errors repeat from scan to scan, so sightings are averaged, and not multiplied as
independent evidence would be. Its false road users mostly hover about the least confidence.
"""

import numpy as np

from desnow.cloud import Doubles, Mask
from desnow.objects.classes import CLUTTER, CYCLE, PEDESTRIAN, VEHICLE, Classes, Numbers
from desnow.objects.tracking.tracks import YOUNG, Sightings, Tracks, doubt_velocities

_NEWEST = 0.2  # The least weight of a sighting.
_GRACE = (0.05, 0.2)  # By which a road user that stands, or that moves, may miss the confidence.
_SURE_VEHICLE = 0.2  # Beyond the confidence, at which two sightings outweigh the past.
_IDLE_DOUBT = 0.4  # The probability that counts as none for a vehicle or cycle that never moves.
_SURE = 0.85  # Unless it has had this probability twice in a row.
_STEADY = (0.3, 0.1)  # The lead in share that changes the class of a vehicle, or of clutter.
_REVEALED = 1.25  # Times the most points that a thing has had, at which more of it is in view.
_AGAIN = 8  # Sightings, after which the shape of a known thing is looked at again.


def to_examine(tracks: Tracks, sightings: Sightings) -> Numbers:
    """The classifier is slow, and says little new of what stands still. So those take turns."""
    counts, is_detected = tracks["sightings"], sightings.of_kinds[:, CLUTTER] < 1
    is_new = (counts == 1) | (sightings.counts > 2 * tracks["most_points"])
    may_change = (counts <= YOUNG) | tracks["velocity"].any(axis=1)
    is_due = (counts + tracks["number"]) % _AGAIN == 0
    return np.flatnonzero(is_new | is_due | (is_detected & may_change))


def add_shapes(tracks: Tracks, examined: Numbers, shares: Doubles) -> None:
    weights = np.maximum(1 / tracks["sightings"][examined], _NEWEST)[:, None]
    tracks["shares"][examined] += weights * (shares - tracks["shares"][examined])


def rename(tracks: Tracks, sightings: Sightings, classes: Classes, confidence: float) -> None:
    """Each track by its own sighting, which is already counted."""
    counts, kinds, own = tracks["sightings"], tracks["kind"].copy(), np.arange(len(tracks))
    is_fresh = (counts == 1) | _outweighs_past(tracks, sightings, confidence)
    weights = np.where(is_fresh, 1, np.maximum(1 / counts, _NEWEST))[:, None]
    tracks["of_kinds"] += weights * (sightings.of_kinds - tracks["of_kinds"])
    twice = np.minimum(sightings.of_kinds, tracks["last_kinds"])[:, :CLUTTER].max(axis=1)
    tracks["surest"] = np.maximum(tracks["surest"], twice)
    tracks["last_kinds"] = sightings.of_kinds
    tracks["most_points"] = np.maximum(tracks["most_points"], sightings.counts)

    of_kinds, shares = tracks["of_kinds"].copy(), tracks["shares"].copy()
    moves = tracks["velocity"].any(axis=1)
    # What stands and stays in doubt is mostly clutter. A person gets the benefit of that doubt.
    is_idle = (counts >= YOUNG) & ~moves & ~tracks["course"].any(axis=1)
    idle = np.flatnonzero(is_idle & (tracks["surest"] < _SURE))[:, None], [VEHICLE, CYCLE]
    of_kinds[idle] = np.maximum(of_kinds[idle] - _IDLE_DOUBT, 0) / (1 - _IDLE_DOUBT)
    graces = np.where(moves, _GRACE[1], _GRACE[0])
    of_kinds[own, kinds] += graces * (kinds != CLUTTER) * ~is_fresh
    leads = np.select([kinds == VEHICLE, kinds == CLUTTER], _STEADY)
    shares[own, tracks["label"]] += leads * ~is_fresh
    tracks["label"] = classes.choose(of_kinds, shares, confidence)
    tracks["kind"] = classes.kinds[tracks["label"]]
    doubt_velocities(tracks, (kinds == CLUTTER) & (tracks["kind"] != CLUTTER))


def _outweighs_past(tracks: Tracks, sightings: Sightings, confidence: float) -> Mask:
    """What was first seen of a person who steps out from behind a car was a sliver of clutter."""
    twice = np.minimum(sightings.of_kinds, tracks["last_kinds"]) - confidence
    twice[:, VEHICLE] -= _SURE_VEHICLE
    has_changed = (tracks["sightings"] <= YOUNG) | tracks["velocity"].any(axis=1)
    has_changed |= sightings.counts > _REVEALED * tracks["most_points"]
    as_person = (twice[:, PEDESTRIAN] >= 0) | (
        has_changed & (sightings.of_kinds[:, PEDESTRIAN] >= confidence)
    )
    as_other = (twice[:, [VEHICLE, CYCLE]] >= 0).any(axis=1)
    is_person = np.isin(tracks["kind"], (PEDESTRIAN, CYCLE))
    return np.asarray((as_person & ~is_person) | (as_other & (tracks["kind"] == CLUTTER)))
