"""PolarNet (Zhang and others): a U-Net on a polar bird's-eye view."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from desnow.papers.networks.pillars import CellEncoder, GridInput

_DROPPED_BLOCK = 7  # Cells along the side of a square that DropBlock drops.


class _WrapAzimuth(nn.Module):
    def forward(self, image: Tensor) -> Tensor:
        return torch.cat([image[..., -1:], image, image[..., :1]], dim=3)


def _double(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for size in (inputs, outputs):
        convolution = nn.Conv2d(size, outputs, 3, padding=(1, 0))
        layers += [_WrapAzimuth(), convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, heights: int, depth: int, width: int, dropout: float) -> None:
        super().__init__()
        sizes = [2 * width << level for level in range(depth)]
        self.entry = nn.Sequential(nn.BatchNorm2d(width), _double(width, sizes[0]))
        self.downs = nn.ModuleList(_double(*pair) for pair in pairwise([*sizes, sizes[-1]]))
        self.ups = nn.ModuleList(
            _double(2 * size, max(size // 2, sizes[0])) for size in sizes[::-1]
        )
        self.head = nn.Conv2d(sizes[0], heights, 1)
        self.dropout = dropout

    def forward(self, image: Tensor) -> Tensor:
        image, skips = self.entry(image), []
        for down in self.downs:
            skips.append(image)
            image = down(nn.functional.max_pool2d(image, 2))
        for up, skip in zip(self.ups, reversed(skips), strict=True):
            raised = nn.functional.interpolate(
                image, skip.shape[2:], mode="bilinear", align_corners=True
            )
            image = self._drop_blocks(up(torch.cat([skip, raised.to(skip.dtype)], dim=1)))
        logits: Tensor = self.head(image)
        return logits

    def _drop_blocks(self, image: Tensor) -> Tensor:
        """DropBlock: whole squares vanish, since single pixels are implied by their neighbours."""
        if not (self.training and self.dropout):
            return image
        seeds = (
            torch.rand_like(image[:, :1], dtype=torch.float32) < self.dropout / _DROPPED_BLOCK**2
        )
        kept = 1 - nn.functional.max_pool2d(seeds.float(), _DROPPED_BLOCK, 1, _DROPPED_BLOCK // 2)
        return image * (kept / kept.mean().clamp(min=0.1)).to(image.dtype)


class PolarNet(nn.Module):
    """Gives a logit for each point."""

    def __init__(self, inputs: int, outputs: int, depth: int, width: int, dropout: float) -> None:
        super().__init__()
        self.cells = CellEncoder(inputs, width, 16 * width, width)
        self.unet = UNet(outputs, depth, width, dropout)

    def forward(self, grid: GridInput) -> Tensor:
        features = self.cells(grid)
        canvas = features.new_zeros((math.prod(grid.shape), features.shape[1]))
        canvas[grid.cells] = features
        logits: Tensor = self.unet(canvas.view(*grid.shape, -1).permute(0, 3, 1, 2))
        return logits.permute(0, 2, 3, 1).flatten(0, 2)[grid.cells[grid.groups], grid.heights]
