"""VoxNet (Maturana and Scherer), and the report's two variants."""

import torch
from torch import Tensor, nn

from desnow.papers.voxnet.occupancy import SIDE

_FILTERS = 32  # In a convolution, as published.
_HIDDEN = 128  # Units in the dense layer, as published.
LAYERS = {
    "voxnet": ("convolve", "pool"),
    "voxnet-dmp": ("pool", "convolve", "pool"),
    "voxnet-conv": ("convolve", "pool", "convolve", "pool"),
}
"""What follows the first convolution."""


class VoxNet(nn.Module):
    """From (batch, 32, 32, 32) occupancies to logits."""

    def __init__(self, model: str, classes: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Conv3d(1, _FILTERS, 5, stride=2), nn.LeakyReLU(0.1, True))
        for layer in LAYERS[model]:
            self.body.extend(
                [nn.MaxPool3d(2)]
                if layer == "pool"
                else [nn.Conv3d(_FILTERS, _FILTERS, 3), nn.LeakyReLU(0.1, True)]
            )
        features = self.body(torch.zeros(1, 1, SIDE, SIDE, SIDE)).numel()
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, classes)
        )
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, grids: Tensor) -> Tensor:
        logits: Tensor = self.head(self.body(grids[:, None].float()))
        return logits
