"""Clouds with very dense rays. The oracle is the simulator's labels."""

import numpy as np
import pytest

import desnow
from desnow.geometry.scan import Scan, Unjudged
from desnow.methods.base import Verdict
from desnow.methods.interleaving import interleaved
from desnow.simulation.sensors import Sensor, rosette, spinning
from desnow.simulation.street import scan_street


@pytest.fixture(scope="module")
def fine():
    rays = spinning(np.arange(-10, 0, 0.05), 0.05, half_width=8)
    return desnow.simulate_snow(scan_street(1, Sensor(rays)).cloud, 1.5, seed=1)


@pytest.fixture(scope="module")
def joined():
    random = np.random.default_rng(0)
    clear = [scan_street(1, Sensor(rosette(8000, 20, random))).cloud for _ in range(20)]
    falls = [desnow.simulate_snow(each, 0.7, seed=seed) for seed, each in enumerate(clear)]
    return np.vstack([each.cloud.xyz for each in falls]), np.hstack([each.snow for each in falls])


def test_fine_steps_and_joined_frames_are_cleaned(fine, joined):
    for xyz, snow in ((fine.cloud.xyz, fine.snow), joined):
        result = desnow.clean(xyz)
        assert result.snow[snow].mean() > 0.85
        assert result.snow[~snow].mean() < 0.005
        assert not result.notes


def test_a_cloud_whose_parts_cannot_be_judged_says_so(fine):
    scan = Scan(fine.cloud)

    def judge(part):
        if part is not scan:
            part.notes.append(Unjudged("too thin"))
        return Verdict((part.ranges < 4) & (part is scan))

    assert not interleaved(scan, judge).snow.any()
    assert ["too dense" in note for note in scan.notes] == [True]


def test_an_ordinary_scan_is_judged_once(fall):
    seen = []
    interleaved(Scan(fall.cloud), lambda scan: seen.append(scan) or Verdict(scan.ranges < 4))
    assert len(seen) == 1
