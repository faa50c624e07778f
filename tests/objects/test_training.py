import numpy as np
import pytest
import torch

import desnow
from desnow.datasets.object_sets import read_objects
from desnow.evaluation import classifiers as experiments
from desnow.objects.training.ensemble import _Layer
from desnow.papers.networks.voxnet import VoxNet
from desnow.papers.voxnet.classifier import ObjectDesign
from desnow.papers.voxnet.occupancy import occupancy
from desnow.papers.voxnet.training import Copies, ObjectRecipe, train_object_network
from desnow.training.augmentation import rotation
from desnow.training.run import Run

SIZES = {"crate": (2, 1.5, 1), "mast": (0.2, 0.2, 3), "sheet": (3, 0.05, 2)}


def shape(name, random):
    return random.uniform(0, SIZES[name], (150, 3)) @ rotation(random.uniform(0, 360), 0)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("objects"), np.random.default_rng(0)
    for name in SIZES:
        for index in range(4):
            desnow.write(root / name / f"{index + 8}.npy", shape(name, random) + 30)
    return root


def test_folds_take_runs_of_files_in_their_numbers_order(folders):
    first = read_objects(folders).in_folds([0]).items[0].xyz
    expected = desnow.read(folders / "crate" / "8.npy").xyz
    np.testing.assert_allclose(first, expected - expected.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("voxel", [0.1, None])
def test_occupancy_agrees_with_a_histogram(voxel):
    xyz = np.random.default_rng(0).normal(0, (1, 0.3, 0.5), (400, 3))
    half = 12 * voxel if voxel else np.ptp(xyz, axis=0).max() / 2 + 5e-7
    centred = xyz - (xyz.min(axis=0) + xyz.max(axis=0)) / 2
    expected = np.pad(np.histogramdd(centred, 24, [(-half, half)] * 3)[0] > 0, 4)
    assert (occupancy(xyz, voxel) == expected).all()
    assert (
        occupancy(xyz, voxel, np.array([2.0, 0, -1])) == np.roll(expected, (2, -1), (0, 2))
    ).all()


@pytest.mark.parametrize(
    ("model", "convolutions", "flat"),
    [("voxnet", 1, 32 * 6**3), ("voxnet-dmp", 1, 32 * 2**3), ("voxnet-conv", 2, 32 * 2**3)],
)
def test_the_voxnets_have_the_reports_layers(model, convolutions, flat):
    expected = 32 * 126 + convolutions * 32 * (27 * 32 + 1) + 128 * (flat + 1) + 14 * 129
    assert sum(each.numel() for each in VoxNet(model, 14).parameters()) == expected


def test_the_reports_split_has_its_sizes_and_copies_are_turned_about_z(data):
    objects, design = read_objects(data / "sydney"), ObjectDesign("pointnet")
    training = Copies(objects.in_folds([0, 1, 2]), design, ObjectRecipe(), 0)
    assert (len(training), len(Copies(objects.in_folds([3]), design, ObjectRecipe(), 0))) == (
        5629,
        2015,
    )
    assert (training[0][:, 2] == training[5][:, 2]).all()
    assert not np.allclose(training[0], training[5])
    varied = Copies(objects.in_folds([0]), design, ObjectRecipe(jitter=0.01, scaling=0.1), 0)
    assert 0 < abs(varied[0][:, 2] - varied[5][:, 2]).max() < 0.2


def test_outliers_go_as_open3d_would_have_it():
    open3d = pytest.importorskip("open3d")
    xyz = np.vstack([shape("crate", np.random.default_rng(0)), [[0, 0, 0], [4, 4, 4]]])
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz))
    kept = xyz[cloud.remove_statistical_outlier(nb_neighbors=3, std_ratio=3.0)[1]]
    ours = ObjectDesign("voxnet", remove_outliers=True).prepare(xyz)
    assert len(kept) < len(xyz)
    np.testing.assert_allclose(ours, kept - kept.mean(axis=0), atol=1e-5)


def test_l2_shrinks_the_kernels(folders):
    def kernels(l2):
        recipe, design = ObjectRecipe(copies=3, l2=l2, batch=4), ObjectDesign("voxnet-dmp")
        weights, _ = train_object_network(
            read_objects(folders), Run(2, device="cpu"), design, recipe
        )
        return np.linalg.norm(weights.arrays["body.0.weight"])

    assert kernels(0.1) < 0.9 * kernels(0)


def test_a_members_folded_layer_gives_what_it_gave_in_training():
    layer, values = _Layer(3, 5, 4, last=False), torch.randn(3, 16, 5)
    layer(3 * values + 1)
    weight, bias = layer.folded(1)
    expected = layer.eval()(values)[1].detach().numpy()
    np.testing.assert_allclose(
        np.maximum(values[1].numpy() @ weight.T + bias, 0), expected, atol=1e-5
    )


@pytest.mark.parametrize(
    ("model", "epochs"), [("classifier", 1), ("voxnet-dmp", 6), ("pointnet", 12)]
)
def test_users_train_on_their_own_classes(tmp_path, cli, folders, model, epochs):
    weights, random = tmp_path / "a.safetensors", np.random.default_rng(1)
    run = cli("train", model, folders, "-o", weights, "--epochs", epochs, "--device", "cpu")
    assert run.status == 0, run.err
    for name in SIZES:
        assert desnow.classify(shape(name, random), weights=weights, confidence=0).label == name


@pytest.mark.parametrize(
    ("validate", "trainings"), [(experiments.cross_validate, 4), (experiments.validate_inside, 6)]
)
def test_no_object_is_scored_by_a_model_that_learnt_from_its_fold(
    folders, monkeypatch, validate, trainings
):
    trained, scored = [], []

    def train(objects, run):
        trained.append(set(objects.folds))
        return trained[-1], []

    def predict(folds, objects):
        scored.append(folds & set(objects.folds))
        return np.eye(3)[objects.labels]

    monkeypatch.setattr(experiments, "_predict", predict)
    folds, pooled = validate(read_objects(folders), train, Run(1))
    assert (len(trained), len(folds), pooled.f1, any(scored)) == (trainings, 4, 100, False)


def test_scores_by_hand():
    scores = experiments.Scores.of(np.array([[0.9, 0.1]] * 3 + [[0.4, 0.6]]), [0, 0, 1, 1])
    assert (scores.accuracy, scores.confusion) == (75, [[2, 0], [1, 1]])
    assert scores.f1 == pytest.approx(100 * (4 / 5 + 2 / 3) / 2)
    assert scores.calibration_error == pytest.approx(100 * (0.7 + 0.4) / 4)


def test_the_two_experiments_run_as_commands(cli, folders):
    table = cli("voxnet-table", folders, "--epochs", 1, "--voxel", 0, "--device", "cpu").out
    assert all(name in table for name in (*experiments.TABLE_3, "Report's F1", "3 sheet"))
    result = cli("cross-validate", folders, "--model", "voxnet-dmp", "--epochs", 1, "--json").json
    assert np.sum(result["seeds"][0]["pooled"]["confusion"]) == 12
    assert "only --epochs" in cli("cross-validate", folders, "--jitter", 0.1).err
    assert "two classes" in cli("cross-validate", folders / "mast").err
