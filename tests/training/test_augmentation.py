import numpy as np

from desnow.simulation.obstacles import rod
from desnow.training.augmentation import Example, snowed_on, with_things


def test_intensity_follows_its_points_and_new_ones_are_on_its_scale(street):
    clear, random = Example.of(street.cloud), np.random.default_rng(1)
    clear = Example(clear.xyz, clear.snow, clear.intensity, 255 * clear.intensity)
    pole = rod(0.1, 0, 3).painted(0.12).at(4, 0, -2)
    made = with_things(snowed_on(clear, random), [pole], random)
    is_pole, median = made.weight > 1, np.median(clear.intensity)
    own = ~made.snow & ~is_pole
    np.testing.assert_allclose(made.intensity[own], 255 * made.weight[own])
    assert np.median(made.intensity[made.snow]) < 0.2 * median
    assert 0.4 * median < np.median(made.intensity[is_pole]) < 1.3 * median
