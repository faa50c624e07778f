import pytest
import torch
from torch.nn import functional

from desnow.papers.networks.sparse import SparseConvolution, Voxels

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(params=[(2, 7, 6, 5), (1, 4, 8, 2), (1, 70, 60, 20)])
def occupied(request):
    return torch.rand(request.param, generator=torch.Generator().manual_seed(0)) < 0.12


def dense(features, where):
    grid = features.new_zeros((*where.shape, features.shape[1]))
    grid[where] = features
    return grid.movedim(-1, 1)


def compare(device, size, where, wiring, dense_convolution, outputs):
    """Outputs and both gradients, against a dense convolution of the same weights."""
    torch.manual_seed(0)
    layer = SparseConvolution(2, 4, size).to(device, torch.float64)
    features = torch.randn(
        int(where.sum()), 2, dtype=torch.float64, device=device, requires_grad=True
    )
    kernel = layer.weight.view(*size, 2, 4).permute(4, 3, 0, 1, 2)
    expected = dense_convolution(dense(features, where), kernel).movedim(1, -1)[outputs]
    actual, direction = layer(features, wiring), torch.randn_like(expected)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(
            torch.autograd.grad(each, (features, layer.weight), direction)
            for each in (actual, expected)
        )
    )


def voxels_of(occupied, device):
    return Voxels(occupied.flatten().nonzero()[:, 0].to(device), occupied.shape)


def reached_by_stride(occupied):
    return functional.max_pool3d(functional.pad(occupied[:, None].float(), [1] * 6), 3, 2)[:, 0] > 0


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("size", [(3, 3, 3), (1, 3, 3), (3, 1, 3), (1, 1, 3), (3, 1, 1)])
def test_submanifold(occupied, size, device):
    def convolve(grid, kernel):
        return functional.conv3d(grid, kernel, padding="same")

    compare(device, size, occupied, voxels_of(occupied, device), convolve, occupied)


@pytest.mark.parametrize("device", DEVICES)
def test_strided(occupied, device):
    coarse, wiring = voxels_of(occupied, device).strided()
    assert torch.stack(coarse.places, 1).tolist() == reached_by_stride(occupied).nonzero().tolist()

    def convolve(grid, kernel):
        return functional.conv3d(grid, kernel, stride=2, padding=1)

    compare(device, (3, 3, 3), occupied, wiring, convolve, reached_by_stride(occupied))


@pytest.mark.parametrize("device", DEVICES)
def test_inverse(occupied, device):
    def convolve(grid, kernel):
        spare = [1 - size % 2 for size in occupied.shape[1:]]
        return functional.conv_transpose3d(grid, kernel.transpose(0, 1), None, 2, 1, spare)

    _, wiring = voxels_of(occupied, device).strided()
    compare(device, (3, 3, 3), reached_by_stride(occupied), wiring.transposed, convolve, occupied)


def test_bfloat16_agrees_with_float32(occupied):
    layer, voxels = SparseConvolution(8, 8), voxels_of(occupied, "cpu")
    features = torch.randn(int(occupied.sum()), 8)
    torch.testing.assert_close(
        layer(features.bfloat16(), voxels).float(), layer(features, voxels), atol=0.05, rtol=0.02
    )
