"""SalsaNext (Cortinhal, Tzelepis and Aksoy), as the thesis cut it down."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from desnow.papers.networks.blocks import Chain, convolution


def _layer(
    inputs: int, outputs: int, size: int, dilation: int = 1, *, norm: bool = True
) -> nn.Sequential:
    after = [nn.LeakyReLU(inplace=True), *[nn.BatchNorm2d(outputs)] * norm]
    return nn.Sequential(convolution(inputs, outputs, size, dilation), *after)


class _Context(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.entry = _layer(inputs, outputs, 1, norm=False)
        self.branch = nn.Sequential(_layer(outputs, outputs, 3), _layer(outputs, outputs, 3, 2))

    def forward(self, image: Tensor) -> Tensor:
        image = self.entry(image)
        return torch.add(image, self.branch(image))


def _chain(inputs: int, outputs: int) -> Chain:
    return Chain(inputs, outputs, _layer, nn.Identity())


class _Encoder(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shortcut, self.chain = _layer(inputs, outputs, 1, norm=False), _chain(inputs, outputs)

    def forward(self, image: Tensor) -> Tensor:
        return torch.add(self.shortcut(image), self.chain(image))


class SalsaNext(nn.Module):
    """From (batch, inputs, height, width) to logits (batch, outputs, height, width)."""

    def __init__(self, inputs: int, outputs: int, depth: int, width: int, dropout: float) -> None:
        super().__init__()
        sizes = [width << level for level in range(depth + 1)]
        self.context = nn.Sequential(_Context(inputs, width), _Context(width, width))
        self.encoders = nn.ModuleList(_Encoder(*pair) for pair in pairwise(sizes))
        self.middle = _Encoder(sizes[-1], sizes[-1])
        self.decoders = nn.ModuleList(_chain(size // 4 + size, size // 2) for size in sizes[:0:-1])
        self.head = nn.Sequential(_Context(width, width), nn.Conv2d(width, outputs, 1))
        self.dropout = nn.Dropout2d(dropout)

    def forward(self, image: Tensor) -> Tensor:
        image, skips = self.context(image), []
        for encoder in self.encoders:
            skips.append(image := encoder(image))
            image = self.dropout(image) if len(skips) > 1 else image
            image = nn.functional.avg_pool2d(image, 3, 2, 1)
        image = self.dropout(self.middle(image))
        for decoder in self.decoders:
            layout = _layout_of(image)
            raised = nn.functional.pixel_shuffle(image, 2).contiguous(memory_format=layout)
            image = decoder(torch.cat([raised, skips.pop()], dim=1))
            image = self.dropout(image) if skips else image
        logits: Tensor = self.head(image)
        return logits


def _layout_of(image: Tensor) -> torch.memory_format:
    """On a GPU, pixel shuffling loses the channels-last layout, which slows all after it."""
    return torch.contiguous_format if image.is_contiguous() else torch.channels_last
