from dataclasses import replace

import numpy as np
import pytest

import desnow


@pytest.mark.parametrize("method", ["raynet", "dror"])
def test_the_result_agrees_with_its_views(fall, method):
    result = desnow.clean(fall.cloud, method)
    np.testing.assert_array_equal(result.snow, desnow.detect(fall.cloud, method))
    np.testing.assert_array_equal(result.probability, desnow.score(fall.cloud, method))
    np.testing.assert_array_equal(result.cloud.rows, fall.cloud.rows[~result.snow])
    np.testing.assert_array_equal(result.removed.rows, fall.cloud.rows[result.snow])
    assert len(result.restored) == 0


def test_restoring_flags_the_points_that_restore_gives(fall):
    result = desnow.Cleaner(restore=True)(fall.cloud, time=12.3)
    flagged = result.cloud[result.cloud["restored"] == 1]
    assert len(flagged) > 100
    np.testing.assert_array_equal(flagged.xyz, desnow.restore(fall.cloud, result.snow).xyz)
    np.testing.assert_array_equal(flagged.xyz, result.restored.xyz)
    assert len(result.cloud) == len(fall.cloud) - result.snow.sum() + len(flagged)
    assert result.time == 12.3


def test_a_restorer_brings_its_own_confidence(fall):
    usual, strict = (
        len(desnow.clean(fall.cloud, restore=each).restored)
        for each in (True, desnow.Restorer(confidence=0.9))
    )
    assert 0 < strict < usual


def test_the_origin_is_reported_in_the_clouds_units(fall):
    origin = (1000.0, 0.0, 1800.0)
    result = desnow.clean(fall.cloud.xyz * 1000.0 + origin, origin=origin, units="mm")
    assert result.origins == [origin]
    assert result.notes == []


def test_the_result_outlives_the_callers_buffer(fall):
    buffer = fall.cloud.xyz.copy()
    result = desnow.clean(buffer)
    buffer[:] = 0
    np.testing.assert_array_equal(result.cloud.xyz, fall.cloud.xyz[~result.snow])
    np.testing.assert_array_equal(result.probability, desnow.score(fall.cloud.xyz))


def test_an_empty_cloud_passes_through_every_method():
    for method in ("raynet", "lior", "dsor"):
        result = desnow.clean(np.zeros((0, 3)), method, restore=True)
        assert (len(result.cloud), len(result.snow), len(result.probability)) == (0, 0, 0)


def test_a_stream_keeps_its_way_of_marking_missing_echoes(fall):
    whole = replace(fall.cloud[: len(fall.cloud) // 2 * 2].copy(), grid=(2, len(fall.cloud) // 2))
    with_zeros = whole.copy()
    with_zeros.xyz[:10] = 0
    assert np.isnan(desnow.clean(whole).cloud.xyz).any()
    cleaner = desnow.Cleaner()
    cleaner(with_zeros)
    assert not np.isnan(cleaner(whole).cloud.xyz).any()
