"""Which track each object of a scan continues."""

from collections.abc import Sequence

import numpy as np

from desnow.cloud import Doubles
from desnow.geometry.index.places import nearest_to
from desnow.geometry.index.tree import build_tree
from desnow.objects.classifier import kind_of
from desnow.objects.tracking.track import Sighting, Track

_CLOSE = 0.6  # Metres within which a point lies on what is expected there.
_LEAST_OVERLAP = 0.25
_OTHER_KIND = 0.5  # The factor on the overlap of two things of different kinds.
_LONGER = 2.0  # Times a road user's length, from which clutter is not the same thing.
_SPREADS = 3.0  # Of a track's place, within which a road user of its kind may be the same.


def match(tracks: Sequence[Track], sightings: Sequence[Sighting]) -> dict[int, Track]:
    """By the sightings' numbers. The best pairs are taken first."""
    if not (tracks and sightings):
        return {}
    kinds = np.array([kind_of(each.named.label) or "" for each in sightings])
    alike = kinds[:, None] == [each.kind or "" for each in tracks]
    seen, expected = [each.sample for each in sightings], [each.sample for each in tracks]
    overlaps = (_shares(seen, expected) + _shares(expected, seen).T) / 2
    ages = np.array([each.sightings / (1 + each.sightings) / each.misses**0.2 for each in tracks])
    scores = (overlaps >= _LEAST_OVERLAP) * (1 + overlaps * np.where(alike, 1, _OTHER_KIND) * ages)
    # One that steps out of a hedge, or that is told from a wall at last, is a thing of its own.
    lengths = np.array([np.hypot(*np.ptp(each[:, :2], axis=0)) for each in seen])
    clutter = np.array([each.size[:2].max() * (each.kind is None) for each in tracks])
    scores[(kinds != "")[:, None] & (clutter > _LONGER * lengths[:, None])] = 0

    # A road user whose velocity is not known yet may be far from where it was.
    middles = np.array([each.mean(axis=0)[:2] for each in seen])
    apart = np.linalg.norm(middles[:, None] - [each.centre[:2] for each in tracks], axis=2)
    reaches = [_SPREADS * each.spread + each.size[:2].max() / 2 for each in tracks]
    scores = np.maximum(scores, (alike & (kinds != "")[:, None]) * (1 - apart / reaches))

    matched: dict[int, Track] = {}
    free, (rows, columns) = set(range(len(tracks))), np.nonzero(scores > 0)
    for pair in np.argsort(-scores[rows, columns], kind="stable"):
        if rows[pair] not in matched and columns[pair] in free:
            matched[int(rows[pair])] = tracks[columns[pair]]
            free.remove(columns[pair])
    return matched


def _shares(things: Sequence[Doubles], others: Sequence[Doubles]) -> Doubles:
    """(things, others): the share of each thing's points that lie on each of the others."""
    counts, tree = np.array([len(each) for each in things]), build_tree(np.concatenate(others))
    owners = np.full(len(tree) + 1, len(others))
    owners[tree.point_of_row] = np.repeat(np.arange(len(others)), [len(each) for each in others])
    nearest = owners[nearest_to(tree, np.concatenate(things), within=_CLOSE)[0][:, 0]]
    shares = np.zeros((len(things), len(others) + 1))
    np.add.at(shares, (np.repeat(np.arange(len(things)), counts), nearest), 1)
    return np.asarray(shares[:, :-1] / counts[:, None])
