"""The thesis's generator and discriminator: SalsaNext's blocks, mended."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, pixel_shuffle

from desnow.papers.networks.blocks import Chain, convolution

_SLOPE = 0.1  # Of the leaky ReLUs, below zero.


class _Residual(nn.Module):
    """The branch joins the shortcut before the activation, and the block's only norm comes last."""

    def __init__(self, inputs: int, outputs: int, branch: nn.Module, norm: bool) -> None:
        super().__init__()
        self.shortcut, self.branch = convolution(inputs, outputs, 1), branch
        self.norm = nn.BatchNorm2d(outputs) if norm else nn.Identity()

    def forward(self, image: Tensor) -> Tensor:
        joined: Tensor = self.norm(leaky_relu(self.shortcut(image) + self.branch(image), _SLOPE))
        return joined


def _context(inputs: int, outputs: int, norm: bool) -> _Residual:
    branch = nn.Sequential(
        convolution(inputs, outputs, 5), nn.LeakyReLU(_SLOPE), convolution(outputs, outputs, 3, 3)
    )
    return _Residual(inputs, outputs, branch, norm)


def _block(inputs: int, outputs: int, norm: bool) -> _Residual:
    chain = Chain(inputs, outputs, convolution, nn.LeakyReLU(_SLOPE))
    return _Residual(inputs, outputs, chain, norm)


def _initialise(module: nn.Module) -> None:
    """PyTorch's default shrinks the signal in every layer, which only norms would make up for."""
    if isinstance(module, nn.Conv2d):
        nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
        assert module.bias is not None
        nn.init.zeros_(module.bias)


class _Encoder(nn.Module):
    def __init__(self, inputs: int, depth: int, width: int, norm: bool) -> None:
        super().__init__()
        self.sizes = sizes = [width << level for level in range(depth + 1)]
        self.context = nn.Sequential(_context(inputs, width, norm), _context(width, width, norm))
        self.blocks = nn.ModuleList(_block(*pair, norm) for pair in pairwise(sizes))
        # The same sums as a pixel unshuffle and a 1×1 convolution, without the copy.
        self.pools = nn.ModuleList(nn.Conv2d(size, size, 2, stride=2) for size in sizes[1:])
        self.middle = _block(sizes[-1], sizes[-1], norm)

    def forward(self, image: Tensor) -> list[Tensor]:
        """Each level's features, the coarsest last."""
        image, levels = self.context(image), []
        for block, pool in zip(self.blocks, self.pools, strict=True):
            levels.append(block(image))
            image = pool(levels[-1])
        return [*levels, self.middle(image)]


class Generator(nn.Module):
    """From (batch, inputs, height, width) to (batch, outputs, height, width).

    With a logit for its output, this is the basic segmentation model.
    """

    def __init__(
        self, inputs: int, outputs: int, depth: int, width: int, dropout: float, norm: bool = True
    ) -> None:
        super().__init__()
        self.encoder = _Encoder(inputs, depth, width, norm)
        self.dropout = nn.Dropout2d(dropout)
        self.decoders = nn.ModuleList(
            _block(size // 4 + size, size // 2, norm) for size in self.encoder.sizes[:0:-1]
        )
        self.context, self.head = _context(width, width, norm), convolution(width, outputs, 5)
        self.apply(_initialise)

    def forward(self, image: Tensor) -> Tensor:
        *skips, image = self.encoder(image)
        image = self.dropout(image)
        for decoder in self.decoders:
            image = decoder(torch.cat([pixel_shuffle(image, 2), skips.pop()], dim=1))
        output: Tensor = self.head(self.context(image))
        return output


class Discriminator(nn.Module):
    """Gives (batch, patches) logits, positive where an image seems real. Their mean is its score.

    It has no norms: their statistics would tell it which batch is the real one.
    """

    def __init__(self, inputs: int, depth: int, width: int) -> None:
        super().__init__()
        self.encoder = _Encoder(inputs, depth, width, norm=False)
        self.head = convolution(width << depth, 1, 1)
        self.apply(_initialise)

    def forward(self, image: Tensor) -> Tensor:
        logits: Tensor = self.head(self.encoder(image)[-1])
        return logits.float().flatten(1)
