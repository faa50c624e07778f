"""What SalsaNext and the thesis's generator share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def convolution(inputs: int, outputs: int, size: int, dilation: int = 1) -> nn.Conv2d:
    """One that keeps the image's size."""
    return nn.Conv2d(inputs, outputs, size, padding=dilation * (size - 1) // 2, dilation=dilation)


class Chain(nn.Module):
    """Three layers in a row, whose outputs are fused. `layer` takes `convolution`'s arguments."""

    def __init__(
        self, inputs: int, outputs: int, layer: Callable[..., nn.Module], activation: nn.Module
    ) -> None:
        super().__init__()
        shapes = (inputs, outputs, 3), (outputs, outputs, 3, 2), (outputs, outputs, 2, 2)
        self.links = nn.ModuleList(layer(*shape) for shape in shapes)
        self.fusion, self.activation = layer(3 * outputs, outputs, 1), activation

    def forward(self, image: Tensor) -> Tensor:
        stages = [image := self.activation(link(image)) for link in self.links]
        fused: Tensor = self.fusion(torch.cat(stages, dim=1))
        return fused
