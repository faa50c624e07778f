import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree
from torch import nn

import desnow
from desnow.io.weights import read_weights
from desnow.papers.gans.chamfer import chamfer_distance, distances_to
from desnow.papers.gans.evaluation import Fidelity
from desnow.papers.gans.models import GANS, filled
from desnow.papers.grids.range_image import Projection
from desnow.papers.networks.generator import Discriminator, Generator

TINY = ("--width", 4, "--depth", 1, "--epochs", 1, "--device", "cpu", "--no-mixed-precision")
# The networks that each loss may train, and must.
REACH = {
    "cyclegan": {
        "adversarial": {"to_clear", "to_snowy"},
        "critic": {"clear_critic", "snow_critic"},
        "cycle": {"to_clear", "to_snowy"},
    },
    "masked-gan": {
        "adversarial": {"masker", "painter"},
        "critic": {"clear_critic"},
        "identity": {"masker", "painter"},
        "mask": {"masker"},
    },
    "style-cyclegan": {
        "adversarial": {"to_clear", "to_snowy"},
        "critic": {"clear_critic", "snow_critic"},
        "cycle": {"to_clear", "to_snowy"},
        "identity": {"to_clear"},
        "code consistency": {"to_clear", "to_snowy"},
        "code size": {"to_clear"},
    },
}
LOSSES = [(name, loss) for name, losses in REACH.items() for loss in losses]


def images():
    """Walls with flakes before them, and other walls without; each has holes of its own."""
    torch.manual_seed(0)
    snowy, clear = torch.tensor([3.0, 2.0]).view(2, 1, 1) + 0.05 * torch.randn(2, 2, 2, 8, 16)
    snowy = torch.where(torch.rand(2, 1, 8, 16) < 0.2, torch.tensor([1.5, 0]).view(2, 1, 1), snowy)
    return [each * (torch.rand(2, 1, 8, 16) > 0.1) for each in (snowy, clear)]


def test_the_published_generator_has_the_thesis_blocks():
    generator = Generator(2, 2, depth=3, width=32, dropout=0)
    assert [block.shortcut.out_channels for block in generator.encoder.blocks] == [64, 128, 256]
    assert [block.shortcut.out_channels for block in generator.decoders] == [128, 64, 32]
    assert generator.head.kernel_size == (5, 5)
    assert generator(torch.zeros(2, 2, 16, 24)).shape == (2, 2, 16, 24)
    assert Discriminator(2, 3, 32)(torch.zeros(2, 2, 8, 8)).shape == (2, 1)


def test_pooling_is_a_pixel_unshuffle_and_a_one_by_one_convolution():
    pool, image = Generator(2, 2, 1, 4, 0).encoder.pools[0], torch.randn(1, 8, 4, 6)
    unshuffled = nn.functional.pixel_unshuffle(image, 2)
    expected = nn.functional.conv2d(unshuffled, pool.weight.reshape(8, 32, 1, 1), pool.bias)
    torch.testing.assert_close(pool(image), expected)


@pytest.mark.parametrize(("name", "loss"), LOSSES)
def test_each_loss_trains_its_own_networks_and_no_others(name, loss):
    snowy, clear = images()
    gan = GANS[name](1, 4)
    assert (
        set(gan.losses(snowy, clear))
        == {"adversarial", "critic", *gan.penalties}
        == set(REACH[name])
    )

    def train(loss):
        optimiser, history = torch.optim.Adam(gan.parameters(), 5e-3), []
        for _ in range(25):
            optimiser.zero_grad()
            history.append(gan.losses(snowy, clear)[loss])
            history[-1].backward()
            optimiser.step()
        return history

    if loss == "adversarial":  # An untrained critic has no opinion to overturn.
        train("critic")
    before = {key: value.clone() for key, value in gan.state_dict().items()}
    history = train(loss)
    changed = {
        key.split(".")[0] for key, now in gan.state_dict().items() if (now != before[key]).any()
    }
    assert changed == REACH[name][loss]
    assert history[-1] < 0.7 * history[0]


def test_the_masked_gans_penalties_concern_clear_input_alone():
    snowy, clear = (each.requires_grad_() for each in images())
    losses = GANS["masked-gan"](1, 4).losses(snowy, clear)
    (losses["mask"] + losses["identity"]).backward()
    assert clear.grad.any()
    assert not snowy.grad.any()


@pytest.mark.parametrize("name", GANS)
def test_empty_pixels_are_never_altered_and_give_a_critic_no_clue(name):
    snowy, clear = images()
    gan, seen = GANS[name](1, 4), []
    assert not (gan.correction(snowy) * ~filled(snowy)).any()
    for critic in (each for each in gan.children() if isinstance(each, Discriminator)):
        critic.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0].split(2)))
    gan.losses(snowy, clear)
    assert len(seen) >= 3
    for image in seen:
        assert ((image[:, :1] != 0) == (filled(snowy) & filled(clear))).all()


def test_distances_between_clouds_agree_with_scipy():
    random = np.random.default_rng(0)
    first, second = random.normal(0, [20, 20, 1], (5000, 3)), random.normal(3, 9, (700, 3))
    expected = [cKDTree(a).query(b)[0] for a, b in ((first, second), (second, first))]
    np.testing.assert_allclose(distances_to(first, second), expected[0])
    assert chamfer_distance(first, second) == pytest.approx(np.mean([*map(np.mean, expected)]))


def test_image_scores_hide_an_error_that_is_plain_in_metres():
    truth = np.full((16, 256), 20, np.float32)
    scores = Fidelity.of(truth + 0.5, truth, Projection(tuple(np.linspace(5, -10, 16)), 256))
    assert (scores.median_error, scores.mean_error, scores.chamfer) == pytest.approx([0.5] * 3)
    assert scores.psnr == pytest.approx(20 * np.log10(200 / 0.5), abs=0.01)
    assert scores.ssim > 0.999


@pytest.fixture
def domains(tmp_path, street, dataset):
    desnow.write(tmp_path / "clear" / "a.bin", street.cloud)
    return "--snowy", dataset, "--clear", tmp_path / "clear"


@pytest.mark.parametrize("name", GANS)
def test_a_trained_gan_is_a_method_that_also_corrects(tmp_path, cli, domains, dataset, fall, name):
    labels = {path: path.read_bytes() for path in dataset.rglob("*.label")}
    for path in labels:
        path.write_bytes(b"not to be read")
    weights = tmp_path / "gan.safetensors"
    run = cli("train", name, *domains, "-o", weights, *TINY)
    assert run.status == 0, run.err
    assert read_weights(weights).config["design"]["layout"]["width"] == 900

    method = desnow.load_method(name, weights=str(weights))
    assert method.detect(fall.cloud).shape == fall.snow.shape
    before, after = fall.cloud.xyz, method.correct(fall.cloud).xyz
    assert (before != after).any()
    np.testing.assert_allclose(np.cross(before, after), 0, atol=0.05)

    scan = next(dataset.rglob("*.bin"))
    options = ["-m", f"{name}:threshold=0", "--weights", weights, "--restore-weights", "method"]
    assert cli("clean", scan, "-o", tmp_path / "a.pcd", "--restore", *options, "--json").json[
        "restored"
    ]

    for path, content in labels.items():
        path.write_bytes(content)
    options = [weights, "--clear", domains[-1], "--labelled", dataset / "sequences/11"]
    (scores,) = cli("evaluate-gans", *options, "--json").json.values()
    assert scores["unchanged"]["median_error"] == 0 < scores["unchanged"]["mean_error"]
    assert 0 < scores["identity"]["chamfer"] <= scores["identity"]["mean_error"]
    if name != "cyclegan":  # It paints whole images. The others start out near the identity.
        assert scores["identity"]["median_error"] < 1
    assert list(scores["critic_losses"]) == [str(weights)]
    assert "Identity test" in cli("evaluate-gans", *options).out


def test_a_frame_in_both_domains_is_refused_but_for_the_identity_test(tmp_path, cli, dataset):
    assert cli("clean", dataset, "-o", tmp_path / "same", "-m", "dror").status == 0
    command = ["train", "masked-gan", "-o", tmp_path / "a.safetensors", *TINY, "--snowy", dataset]
    run = cli(*command, "--clear", tmp_path / "same")
    assert run.status == 1
    assert "among the snowy scans too" in run.err
    assert cli(*command, "--clear", dataset).status == 0
    assert read_weights(tmp_path / "a.safetensors").card["identity_test"]


def test_a_method_without_shipped_weights_says_how_to_get_some(fall):
    with pytest.raises(desnow.DesnowError, match="desnow train style-cyclegan"):
        desnow.detect(fall.cloud, "style-cyclegan")
