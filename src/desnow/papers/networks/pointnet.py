"""PointNet (Qi, Su, Mo and Guibas), without its alignment networks: z is known to be up."""

from itertools import pairwise

from torch import Tensor, nn

POINTS = 128  # Taken from each object, so that objects stack into a batch.


def _layers(*sizes: int) -> nn.Sequential:
    return nn.Sequential(
        *(
            layer
            for inputs, outputs in pairwise(sizes)
            for layer in (nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(True))
        )
    )


class PointNet(nn.Module):
    """From (batch, points, 3) in metres to logits."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.each_point = _layers(3, 64, 64, 64, 128, 1024)
        self.head = nn.Sequential(
            *_layers(1024, 512, 256), nn.Dropout(0.3), nn.Linear(256, classes)
        )

    def forward(self, points: Tensor) -> Tensor:
        features = self.each_point(points.flatten(0, 1)).unflatten(0, points.shape[:2])
        logits: Tensor = self.head(features.max(dim=1).values)
        return logits
