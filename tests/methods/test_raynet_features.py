"""raynet's features against their definitions, written plainly with NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree

import desnow
from desnow.geometry.scan import Scan
from desnow.io.weights import write_weights
from desnow.methods.raynet import features
from desnow.methods.raynet.isolation import Screen
from desnow.methods.raynet.stages import Stages, first_stage, second_stage

norm, log = np.linalg.norm, np.log2


def nearest(places, points, k):
    return cKDTree(places).query(places[points], k + 1)[1][:, 1:]


def isolation(xyz):
    ranges, second = norm(xyz, axis=1), cKDTree(xyz).query(xyz, 3)[0][:, 2]
    apart = second > np.maximum(0.012 * ranges, 0.03)
    return apart & (ranges < 25), ~apart & (ranges < 25)


def odds_by_range(name, xyz, points, some, others):
    mantissa, exponent = np.frexp(norm(xyz, axis=1).clip(0.16))
    bands = 4 * exponent + (8 * mantissa).astype(int)

    def odds(first, last):
        within = (bands >= first) & (bands <= last)
        return log((1 + (some & within).sum()) / (1 + (others & within).sum()))

    return {
        name: np.full(len(points), odds(-np.inf, np.inf)),
        f"{name}_here": [odds(band - 1, band + 1) for band in bands[points]],
        f"{name}_beyond": [odds(band + 2, band + 6) for band in bands[points]],
    }


def shape_features(xyz, points):
    ranges, (isolated, dense) = norm(xyz, axis=1), isolation(xyz)
    near, own = nearest(xyz, points, 8), ranges[points, None]
    offsets, excess = xyz[near] - xyz[points, None], ranges[near] - own
    distances = norm(offsets, axis=2) + 1e-4
    units = offsets / distances[..., None]
    found = {"range": log(own[:, 0]), "isolated": isolated[points]}
    for n in range(1, 9):
        cosines = np.einsum("pia,pja->pij", units[:, :n], units[:, :n])
        pairs = np.tril(cosines, -1)
        found |= {
            f"spacing_{n}": log(distances / own + 1e-4)[:, n - 1],
            f"along_ray_{n}": abs(excess / distances)[:, :n].mean(axis=1),
            f"isolated_{n}": isolated[near[:, :n]].mean(axis=1),
            f"one_sided_{n}": norm(units[:, :n].mean(axis=1), axis=1),
            f"spread_{n}": log(1.01 - (cosines**2).mean(axis=(1, 2))),
            f"opposed_{n}": log(1.001 + pairs.min(axis=(1, 2))),
            f"aligned_{n}": log(1.001 - pairs.max(axis=(1, 2))),
        }
    centre = offsets.mean(axis=1)
    covariance = np.array([np.cov(each.T, bias=True) for each in offsets])
    size = np.trace(covariance, axis1=1, axis2=2) + 1e-5
    patch = covariance / size[:, None, None] + 1e-3 * np.eye(3)
    inverse, volume = np.linalg.inv(patch), np.linalg.det(patch)
    aside = norm(np.cross(offsets[:, None], units[:, :, None]), axis=3)
    return found | {
        **odds_by_range("isolation", xyz, points, isolated, dense),
        "line_support": (1 / (1 + (aside / 0.035) ** 4)).sum(axis=2).max(axis=1) - 1,
        "behind": (excess / distances).mean(axis=1),
        "to_surface": log((distances + 4 * isolated[near]).min(axis=1).clip(max=4)),
        "narrowest": log(
            abs(distances**2 - excess**2).min(axis=1).clip(max=4) / own[:, 0] ** 2 + 1e-7
        ),
        "patch_size": log(size),
        "patch_area": log(np.trace(inverse, axis1=1, axis2=2) * volume + 1e-4),
        "patch_volume": log(volume),
        "off_patch": log(np.einsum("pa,pab,pb->p", centre, inverse, centre) / size + 0.1),
    }


def ray_features(xyz, points, scores):
    ranges = norm(xyz, axis=1)
    directions = xyz / ranges[:, None]
    near, rays = nearest(xyz, points, 8), nearest(directions, points, 12)
    across = directions[rays] - directions[points, None]
    angles, excess = norm(across, axis=2), ranges[rays] - ranges[points, None]
    sideways = across / (angles + 1e-3 / ranges[rays])[..., None]
    steps, surface = np.sign(excess) * log(1 + abs(excess) / 0.05), 1 - scores[rays]
    distances = norm(xyz[near] - xyz[points, None], axis=2)
    found = {
        "logit": log((scores[points] + 1e-4) / (1.0001 - scores[points])),
        "to_scored_surface": log((distances + 4 * scores[near] ** 2).min(1).clip(max=4) + 1e-3),
        "surface_step": (steps * surface).sum(axis=1) / (surface.sum(axis=1) + 0.5),
        "least_surface_step": (abs(steps) + 12 * scores[rays]).min(axis=1).clip(max=12),
        "gentlest_slope": log(abs(excess) / (angles * ranges[points, None] + 2e-3) + 0.5).min(1),
    }
    for n in range(1, 13):
        found |= {
            f"score_{n}": scores[near[:, :n]].mean(axis=1),
            f"least_score_{n}": scores[near[:, :n]].min(axis=1),
            f"angle_{n}": log(angles[:, n - 1] + 3e-4),
            f"step_{n}": steps[:, n - 1],
            f"ray_score_{n}": scores[rays[:, :n]].mean(axis=1),
            f"surface_beside_{n}": (surface / (1 + 16 * excess**2))[:, :n].mean(axis=1),
            f"rays_one_sided_{n}": norm(sideways[:, :n].mean(axis=1), axis=1),
            f"step_{n}_of_4": np.sort(steps[:, :4])[:, min(n, 4) - 1],
            f"step_{n}_of_12": np.sort(steps)[:, n - 1],
            f"step_size_{n}": np.sort(abs(steps))[:, n - 1],
        }
    # Each point lies between two bands of range, three to an octave, and counts for both.
    bands = np.maximum(1 - abs(3 * log((4 * ranges[:, None]).clip(1, 256)) - np.arange(32)), 0)
    sure = ((scores - 0.8) / 0.2).clip(0) @ bands
    here, onward = (log((each + 1) / len(xyz) + 1e-5) for each in (sure, sure[::-1].cumsum()[::-1]))
    isolated, dense = isolation(xyz)
    return found | {
        **odds_by_range("thinness", xyz, points, isolated & (scores < 0.3), dense),
        "sure_flakes": np.full(len(points), onward[0]),
        "sure_flakes_here": bands[points] @ here,
        "sure_flakes_beyond": bands[points, :-1] @ onward[1:],
    }


@pytest.fixture(scope="module")
def computed(fall):
    """The kernels' features and the oracle's. Jitter keeps neighbours from being equally near."""
    jitter = np.random.default_rng(0).normal(0, 1e-3, fall.cloud.xyz.shape)
    xyz = fall.cloud.xyz + jitter * norm(fall.cloud.xyz, axis=1, keepdims=True)
    scan, seen = Scan(desnow.PointCloud.from_array(xyz), threads=1), []
    stages, random = Stages(), np.random.default_rng(1)
    candidates = first_stage(scan, stages, lambda points, _: random.random(len(points)))
    second_stage(scan, stages, candidates, lambda *given: seen.append(given) or given[1][0])
    ((points, table),) = seen
    assert len(points) > 500
    expected = shape_features(scan.xyz, points)
    expected |= ray_features(scan.xyz, points, candidates.score.astype(float))
    return dict(zip(stages.inputs()["rays"], table, strict=True)), expected


@pytest.mark.parametrize("name", [*features.SHAPE, *features.RAYS])
def test_a_feature_is_what_it_is_defined_to_be(computed, name):
    """The kernels' logarithm is within 0.008, and nearly equal rays may swap places."""
    ours, expected = (each[name] for each in computed)
    assert np.isclose(ours, expected, rtol=0, atol=0.02).mean() > 0.99


def test_the_gaps_are_those_to_the_neighbours_that_a_screen_gives(fall):
    screen = Screen(scan := Scan(fall.cloud))
    points, ranges = screen.isolated, scan.ranges[screen.isolated, None]
    near, table = screen.describe(points)
    found = dict(zip(Stages(screens=True).inputs()["shape"], table, strict=True))
    distances = norm(scan.xyz[near] - scan.xyz[points, None], axis=2) + 1e-4
    ways = scan.xyz[near] - scan.xyz[points, None]
    units = ways / distances[..., None], ways / norm(ways, axis=2, keepdims=True)
    cosines = abs(np.tril(np.einsum("pia,pja->pij", *units), -1)).max(axis=(1, 2))
    expected = {
        "range": log(ranges[:, 0]),
        "gaps_in_line": log(1.002 - cosines),
        **{f"gap_{n}": log(distances / ranges + 1e-4)[:, n - 1] for n in (1, 2, 4)},
        "gaps_along_ray": (abs(scan.ranges[near] - ranges) / distances).mean(axis=1),
        "gaps_isolated": np.isin(near, points).mean(axis=1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=0, atol=0.02, err_msg=name)


def test_weights_that_lack_a_feature_ignore_it(tmp_path, fall):
    """As when a feature is appended after they were trained."""
    stored = desnow.load_method().model.to_weights({})
    zeroed, lacking = dict(stored.arrays), dict(stored.arrays)
    inputs = {name: list(names) for name, names in stored.config["inputs"].items()}
    for network in ("shape", "rays"):
        key, column = f"{network}.0.weight", inputs[network].index("isolation")
        zeroed[key] = zeroed[key] * (np.arange(len(inputs[network])) != column)
        lacking[key] = np.delete(lacking[key], column, axis=1)
        inputs[network].remove("isolation")
    config = {**stored.config, "inputs": inputs}
    write_weights(tmp_path / "zeroed.safetensors", replace(stored, arrays=zeroed))
    write_weights(tmp_path / "lacking.safetensors", replace(stored, arrays=lacking, config=config))
    np.testing.assert_array_equal(
        desnow.score(fall.cloud, weights=tmp_path / "lacking.safetensors"),
        desnow.score(fall.cloud, weights=tmp_path / "zeroed.safetensors"),
    )


def test_weights_with_a_feature_from_the_future_are_refused(tmp_path):
    stored = desnow.load_method().model.to_weights({})
    inputs = {name: ["doppler", *names[1:]] for name, names in stored.config["inputs"].items()}
    newer = replace(stored, config={**stored.config, "inputs": inputs})
    write_weights(tmp_path / "newer.safetensors", newer)
    with pytest.raises(desnow.DesnowError, match="upgrade"):
        desnow.load_method(weights=tmp_path / "newer.safetensors")
