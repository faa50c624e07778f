import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import desnow
from desnow import DesnowError
from desnow.geometry.ground import heights_above_ground
from desnow.io.weights import find_weights, read_weights, write_weights
from desnow.objects.detector import grid
from desnow.objects.detector.grouping import group, whole_vehicles
from desnow.objects.detector.network import Network
from desnow.objects.detector.pillars import Pillars
from desnow.objects.detector.training import task
from desnow.objects.detector.training.convolution import convolve, pairs_of
from desnow.objects.detector.training.scenes import NONE, Scene
from desnow.objects.detector.training.sectors import STEPS, TrainingSector, stacked
from desnow.training.state import to_arrays
from tests.objects.towns import write_boxed


def sector_of(xyz):
    nothing = np.zeros(len(xyz), np.int32), np.array([NONE]), np.zeros((1, 3)), np.ones(1)
    return TrainingSector.of(Scene(xyz, *nothing))


@pytest.fixture(scope="module")
def xyz(street):
    return street.cloud.xyz.astype(np.float64)


def test_a_pillar_lies_at_the_mean_of_its_points(xyz):
    pillars = Pillars.of(xyz, heights_above_ground(xyz))
    own = pillars.of_points >= 0
    counts = np.bincount(pillars.of_points[own])
    means = [np.bincount(pillars.of_points[own], axis) / counts for axis in xyz[own].T[:2]]
    np.testing.assert_allclose(pillars.places, np.transpose(means), atol=0.01)
    assert abs(xyz[own, :2] - pillars.places[pillars.of_points[own]]).max() < 1.5 * grid.CELL
    assert abs(pillars.features).max() <= 2


def test_links_join_neighbours_both_ways_and_all_around():
    turns, ranges = np.meshgrid(np.linspace(0, 2 * np.pi, 2000), np.arange(8.05, 11, 0.1))
    xyz = np.column_stack([(ranges * f(turns)).ravel() for f in (np.cos, np.sin, np.zeros_like)])
    pillars = Pillars.of(xyz, np.ones(len(xyz), np.float32))
    table = grid.Links.of(pillars.cells).around[0]
    own, columns = np.nonzero(table >= 0)
    assert (table[table[own, columns], 8 - columns] == own).all()
    assert (table[:, 3:6] >= 0).all()
    assert (
        np.linalg.norm(pillars.places[own] - pillars.places[table[own, columns]], axis=1).max()
        < 0.5
    )


def test_the_kernel_agrees_with_pytorch(xyz):
    torch.manual_seed(0)
    module, (sector, links) = task.Network(), stacked([sector_of(xyz)] * 2, mirrored=False)
    for layer in module.values():
        torch.nn.init.normal_(layer.bias, std=0.1)
    expected = module(torch.from_numpy(sector.features) / STEPS, pairs_of(links)).detach()
    network = Network.from_arrays(to_arrays(module.state_dict()))
    outputs = network(sector.features / np.float32(STEPS), links, threads=2)
    assert expected.std() > 0.01
    np.testing.assert_allclose(outputs, expected, atol=1e-4)
    np.testing.assert_allclose(*np.split(outputs, 2), atol=1e-5)


@pytest.mark.parametrize("links", ["around", "children", "parents"])
def test_a_convolution_and_its_gradients_are_those_of_a_plain_product(xyz, links):
    _, tables = stacked([sector_of(xyz)], mirrored=True)
    table, pairs = torch.from_numpy(getattr(tables, links)[1]), pairs_of(tables)[links][1]
    values = torch.randn(len(pairs.sources.starts), 3, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(3 * table.shape[1], 2, dtype=torch.float64, requires_grad=True)
    gradient = torch.randn(len(table), 2, dtype=torch.float64)
    plain = (values[table] * (table >= 0)[..., None]).flatten(1) @ weight
    ours, plain = (
        (sums, *torch.autograd.grad(sums, (values, weight), gradient))
        for sums in (convolve(values, weight, pairs), plain)
    )
    torch.testing.assert_close(ours, plain)


def test_votes_part_two_people_and_a_car():
    random, middles = np.random.default_rng(0), np.array([(5, 0), (5, 0.6), (5.9, 0.3)])
    owners = np.repeat([0, 1, 2], [8, 8, 100])
    votes = middles[owners] + random.normal(0, 0.05, (len(owners), 2))
    leaders = group(votes, np.array([0.35, 0.35, 1.2])[owners], np.ones(len(owners)))
    assert len({*zip(owners, leaders, strict=True)}) == len({*leaders}) == 3


@pytest.mark.parametrize("turn", [0, 2.2])
def test_the_pieces_of_a_bus_are_joined_but_not_to_its_neighbours(turn):
    def side(start, stop, y):
        return np.arange(start, stop, 0.2) + 1j * (y - 1.25)

    things = [  # What is seen of each, its votes, its length, and whether it is a vehicle.
        (side(-6, 2, 10), -1 + 10j, 11, 1),
        (side(2, 6, 10), 3.5 + 10.2j, 8, 1),
        (side(6.5, 11, 10), 8.7 + 10j, 4.5, 1),  # A car behind it,
        (side(-6, 0, 13.2), 13.2j, 12, 1),  # a bus beside it,
        (side(-1, -0.5, 10.2), -0.8 + 9j, 0.6, 0),  # and a person at its door.
    ]
    seen, *rest = zip(*things, strict=True)
    numbers = np.arange(len(things)).repeat([*map(len, seen)])
    votes, lengths, as_vehicle = (np.array(each)[numbers] for each in rest)
    places, votes = np.exp(1j * turn) * np.array([np.concatenate(seen), votes])
    assert whole_vehicles(numbers, places, votes, lengths, as_vehicle).tolist() == [0, 0, 2, 3, 4]


def test_users_fine_tune_on_their_boxes_and_score_them(tmp_path, cli):
    write_boxed(tmp_path / "boxed/a.pcd")
    weights = tmp_path / "a.safetensors"
    write_boxed(tmp_path / "clear/b.pcd", seed=1)
    options = ["--from", "default", "--examples", 40, "--epochs", 1, "--device", "cpu"]
    run = cli(
        "train",
        "detector",
        tmp_path / "boxed",
        "--unboxed",
        tmp_path / "clear",
        *options,
        "-o",
        weights,
    )
    assert run.status == 0, run.err
    card = read_weights(weights).card
    assert card["files"] == {"boxed": ["a.pcd"], "unboxed": ["b.pcd"]}
    assert "terms" in card["started_from"]
    scores = cli("evaluate-objects", tmp_path / "boxed", "--weights", weights, "--json").json
    for kind in ("pedestrian", "vehicle"):
        own = scores["kinds"][kind]
        assert own["found"] > 0.6 * own["boxes"] > 0
        assert own["found"] == sum(band["found"] for band in own["by_range"])
    table = cli("evaluate-objects", tmp_path / "boxed", "--weights", weights).out
    rows = [line.split()[2:4] for line in table.splitlines() if line.startswith("vehicle")]
    vehicles = scores["kinds"]["vehicle"]
    assert rows == [
        [f"{each['found']}", f"{each['boxes']}"] for each in (vehicles, *vehicles["by_range"])
    ]


def test_boxes_in_another_frame_are_refused(tmp_path, cli, street):
    desnow.write(tmp_path / "a.pcd", street.cloud)
    box = '{"kind": "cycle", "centre": [5000, 0, 0], "size": [2, 1, 1], "heading": 0}'
    (tmp_path / "a.json").write_text(f'{{"boxes": [{box}]}}')
    assert (
        "scans' frame" in cli("train", "detector", tmp_path, "-o", tmp_path / "a.safetensors").err
    )


def test_weights_that_do_not_fit_are_refused(tmp_path, street):
    good = read_weights(find_weights("detector", "default"))
    short = {**good.arrays, "up1.weight": good.arrays["up1.weight"][1:]}
    for name, weights, message in (
        ("short", replace(good, arrays=short), "whole detector"),
        ("empty", replace(good, arrays={"a": np.ones(1)}), "whole"),
        ("newer", replace(good, config={"features": 99}), "upgrade"),
    ):
        write_weights(tmp_path / name, weights)
        with pytest.raises(DesnowError, match=message):
            desnow.find_objects(street.cloud, weights=tmp_path / name)


def test_the_shipped_detector_is_small_has_a_card_and_needs_no_pytorch():
    path = find_weights("detector", "default")
    assert path.stat().st_size < 2e6
    assert {"data", "terms", "limits"} <= set(read_weights(path).card)
    program = (
        "import sys, numpy, desnow; desnow.find_objects(numpy.random.randn(999, 3) * 9, None);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
