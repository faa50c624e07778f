import numpy as np
import pytest
from scipy.integrate import quad
from scipy.spatial import KDTree

import desnow
from desnow import Optics, PointCloud, simulate_snow
from desnow.simulation.gusts import gust_field
from desnow.simulation.physics import Particles, _interpolated, particle_echoes
from desnow.simulation.sensors import spinning


def unit(xyz):
    return xyz / np.linalg.norm(xyz, axis=1, keepdims=True)


def test_a_seed_fixes_the_fall(street):
    first, again, other = (
        simulate_snow(street.cloud, seed=seed).cloud.rows.tobytes() for seed in (1, 1, 2)
    )
    assert first == again != other


def test_flakes_stand_on_rays_before_the_surfaces_that_they_hide(street, fall):
    clear, on_ray = street.cloud, fall.snow & (fall.source_rows >= 0)
    flakes, behind = fall.cloud.xyz[on_ray], clear.xyz[fall.source_rows[on_ray]]
    assert len(flakes) > 100
    np.testing.assert_allclose(unit(flakes), unit(behind), atol=1e-6)
    assert (np.linalg.norm(flakes, axis=1) < np.linalg.norm(behind, axis=1)).all()
    kept = fall.source_rows[~fall.snow]
    assert fall.cloud[~fall.snow].rows.tobytes() == clear[kept].rows.tobytes()
    assert fall.hidden.rows.tobytes() == np.delete(clear.rows, kept).tobytes()
    assert not np.isin(fall.source_rows[on_ray], kept).any()


def test_a_dual_return_sensor_keeps_the_surface_behind(street):
    """A surface is then lost only if it has grown too faint, as on rays that meet no flake."""
    single, dual = (simulate_snow(street.cloud, returns=each) for each in ("single", "dual"))
    blocked = dual.source_rows[dual.snow & (dual.source_rows >= 0)]
    one, both = (each.source_rows[~each.snow] for each in (single, dual))
    np.testing.assert_array_equal(np.setdiff1d(both, blocked), one)
    # Without intensity, every surface up to 25 m is too bright to fade.
    plain = simulate_snow(street.cloud.xyz, returns="dual")
    near = np.flatnonzero(np.linalg.norm(street.cloud.xyz, axis=1) < 25)
    blocked = np.intersect1d(plain.source_rows[plain.snow], near)
    assert len(blocked) > 10
    assert np.isin(blocked, plain.source_rows[~plain.snow]).all()


def test_a_first_return_sensor_sees_more_and_nearer_flakes(street, fall):
    first = simulate_snow(street.cloud, 1.5, seed=1, returns="first")
    assert first.snow.sum() > fall.snow.sum()
    assert np.median(np.linalg.norm(first.cloud.xyz[first.snow], axis=1)) < np.median(
        np.linalg.norm(fall.cloud.xyz[fall.snow], axis=1)
    )


def test_flakes_fall_on_the_sensors_own_empty_rays(street):
    beams = np.linspace(-18, 10, 24)
    ring = np.abs(np.degrees(np.arcsin(unit(street.cloud.xyz)[:, 2:])) - beams).argmin(axis=1)
    fall = simulate_snow(
        PointCloud.from_array(np.c_[street.cloud.xyz, street.cloud.intensity, ring])
    )
    sky = fall.cloud[fall.source_rows < 0]
    assert len(sky) > 100
    np.testing.assert_allclose(
        np.degrees(np.arcsin(unit(sky.xyz)[:, 2])), beams[sky["ring"].astype(int)], atol=1e-3
    )


def test_more_snow_gives_more_flakes_and_rain_fewer(street):
    counts = [simulate_snow(street.cloud, rate, gusts=0).snow.sum() for rate in (0, 0.5, 2, 8)]
    assert 0 == counts[0] < counts[1] < counts[2] < counts[3]
    assert 0 < simulate_snow(street.cloud, 8, kind="rain").snow.sum() < counts[3]


def test_gusts_fill_some_sectors_and_not_others():
    dome = spinning(np.linspace(-2, 2, 20), 0.2) * 50

    def unevenness(gusts):
        fall = simulate_snow(dome, 0.4, gusts=gusts)
        counts = np.histogram(np.arctan2(*fall.cloud.xyz[fall.snow, :2].T), 24)[0]
        return counts.std() / counts.mean()

    assert unevenness(1) > 4 * unevenness(0)


@pytest.mark.parametrize(
    ("kind", "density"),
    [
        ("snow", lambda d: 7600 * 3**-0.87 * np.exp(-2.55 * 3**-0.48 * d)),
        ("rain", lambda d: 8000 * np.exp(-4.1 * 3**-0.21 * d)),
    ],
)
def test_the_number_of_echoes_follows_the_size_distribution(kind, density):
    optics, particles = Optics(floor=5e-6), Particles.falling(kind, 3)

    def per_metre(reach):
        width = 8 + 3 * reach  # Millimetres.
        overlap = min((reach - optics.blind_range) / (optics.full_range - optics.blind_range), 1)
        smallest = width * reach / overlap * np.sqrt(optics.floor / particles.reflectivity)
        return quad(density, smallest, np.inf)[0] * np.pi / 4 * (width / 1000) ** 2

    echoes = particle_echoes(
        particles, optics, np.full(50_000, 20.0), np.ones(50_000), np.random.default_rng(0)
    )
    assert len(echoes.ray) / 50_000 == pytest.approx(
        quad(per_metre, optics.blind_range + 1e-6, 20)[0], rel=0.03
    )


@pytest.mark.parametrize("rows", [np.empty((0, 3)), [[5.0, 0, 0]], [[np.nan, 0, 0], [0, 0, 0]]])
def test_tiny_clouds_work(rows):
    fall = simulate_snow(rows)
    assert (~fall.snow).sum() + len(fall.hidden) == len(rows)


@pytest.mark.parametrize(
    "settings",
    [
        {"rate": -1},
        {"rate": 1e9},
        {"kind": "hail"},
        {"returns": "all"},
        {"seed": -1},
        {"plumes": 1.5},
        {"flake_size": 3},
    ],
)
def test_bad_settings_are_refused(street, settings):
    with pytest.raises(desnow.DesnowError):
        simulate_snow(street.cloud, **settings)


def test_the_command_makes_a_data_set(tmp_path, cli, street):
    for name in "ab":
        desnow.write(tmp_path / f"clear/{name}.pcd", street.cloud)
    report = cli(
        "simulate",
        tmp_path / "clear",
        "-o",
        tmp_path / "snowy",
        "--hidden",
        tmp_path / "hidden",
        "--json",
    ).json
    assert (
        cli("evaluate", tmp_path / "snowy", "--json").json["methods"]["raynet"]["snow"]
        == report["particles"]
    )
    assert (
        sum(len(desnow.read(path)) for path in (tmp_path / "hidden").iterdir()) == report["hidden"]
    )
    assert (tmp_path / "snowy/a.label").read_bytes() != (tmp_path / "snowy/b.label").read_bytes()


def test_interpolation_equals_numpys_on_flat_stretches_and_beyond_the_ends():
    random = np.random.default_rng(0)
    known = np.cumsum(random.exponential(size=600) ** 8 * (random.random(600) < 0.7))
    places = np.r_[random.uniform(-9, 1.1 * known[-1], 5000), known, np.inf, -np.inf]
    values = random.normal(size=600)
    found = _interpolated(places, known, values)
    np.testing.assert_allclose(found, np.interp(places, known, values), atol=1e-12)


def test_gusts_are_a_sum_of_cosines():
    directions, random = np.random.default_rng(1).normal(size=(999, 3)), np.random.default_rng(2)
    waves = np.cos(directions @ random.normal(0, 3, (8, 3)).T + random.uniform(0, 7, 8))
    found = gust_field(directions, 1.0, np.random.default_rng(2))
    np.testing.assert_allclose(np.log(found), waves.sum(axis=1) / 2 - 0.5, atol=1e-12)


DOME = spinning(np.linspace(-8, 8, 32), 0.2) * 40
INTENSITY = np.arange(len(DOME)) % 20 + 1


def flakes_in(cloud, rate=1.0, **settings):
    fall = simulate_snow(cloud, rate, gusts=0, **settings)
    return fall.cloud[fall.snow]


def test_a_core_stops_far_more_of_its_rays_than_even_snow():
    def densest(cores):
        xyz = flakes_in(DOME, 0.3, cores=cores).xyz
        return np.histogram(np.arctan2(xyz[:, 1], xyz[:, 0]), 90)[0].max() / (len(DOME) / 90)

    assert densest(0) < 0.1
    assert densest(3) > 0.25


@pytest.mark.parametrize("settings", [{"plumes": 20}, {"flake_size": 0.01}])
def test_plumes_and_large_flakes_put_echoes_side_by_side(settings):
    def crowded(**more):
        xyz = flakes_in(DOME, optics=Optics(blind_range=1, full_range=4, sharing=0), **more).xyz
        return np.mean(KDTree(xyz).query(xyz, 2)[0][:, 1] / np.linalg.norm(xyz, axis=1) < 0.01)

    assert crowded(**settings) > 1.2 * crowded()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_flakes_are_nearly_black_except_near_the_sensor_and_in_plumes(dtype):
    cloud = PointCloud.from_fields(
        dict(zip("xyz", DOME.T, strict=True), intensity=INTENSITY.astype(dtype))
    )
    assert 0.95 < np.mean(flakes_in(cloud).intensity == 0) < 1
    flakes = flakes_in(cloud, optics=Optics(blind_range=0.8, full_range=2.5))
    near = flakes.intensity[np.linalg.norm(flakes.xyz, axis=1) < 2]
    assert 1 <= np.median(near) <= 4
    assert (near == near.round()).all()
    assert np.mean(flakes_in(cloud, plumes=30).intensity == 0) < 0.95


def test_a_generator_gives_new_snow_each_time(street):
    random = np.random.default_rng(5)
    first, second = (desnow.simulate_snow(street.cloud, seed=random).cloud.xyz for _ in range(2))
    assert np.array_equal(first, desnow.simulate_snow(street.cloud, seed=5).cloud.xyz)
    assert not np.array_equal(first, second)
