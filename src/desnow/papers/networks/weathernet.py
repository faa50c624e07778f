"""WeatherNet (Heinzler and others)."""

from itertools import pairwise

import torch
from torch import Tensor, nn


def _layer(inputs: int, outputs: int, size: tuple[int, int], dilation: int = 1) -> nn.Sequential:
    padding = (dilation * (size[0] // 2), dilation * (size[1] // 2))
    convolution = nn.Conv2d(inputs, outputs, size, padding=padding, dilation=dilation)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Block(nn.Module):
    """Convolutions of four shapes, side by side."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        shapes = (((7, 3), 1), ((3, 3), 1), ((3, 3), 2), ((3, 7), 1))
        self.branches = nn.ModuleList(_layer(inputs, outputs, *shape) for shape in shapes)
        self.fusion = _layer(len(shapes) * outputs, outputs, (1, 1))

    def forward(self, image: Tensor) -> Tensor:
        fused: Tensor = self.fusion(torch.cat([branch(image) for branch in self.branches], dim=1))
        return fused


class WeatherNet(nn.Sequential):
    """From (batch, inputs, height, width) to logits (batch, outputs, height, width)."""

    def __init__(self, inputs: int, outputs: int, depth: int, width: int, dropout: float) -> None:
        sizes = [inputs, *(width * min(level + 1, 3) for level in range(depth - 1)), 2 * width]
        *blocks, last = (_Block(*pair) for pair in pairwise(sizes))
        super().__init__(*blocks, nn.Dropout(dropout), last, nn.Conv2d(sizes[-1], outputs, 1))
