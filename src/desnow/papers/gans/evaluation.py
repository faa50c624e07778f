"""How true a GAN's corrected scans are, as images and in 3-D; and which of two GANs is stronger."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch import Tensor

from desnow.cloud import Singles
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import Sample
from desnow.errors import DesnowError, concerning
from desnow.geometry.scan import Scan
from desnow.io.weights import read_weights
from desnow.papers.gans.chamfer import chamfer_distance
from desnow.papers.gans.correcting import to_metres
from desnow.papers.gans.images import image_of
from desnow.papers.gans.methods import GAN_METHODS
from desnow.papers.gans.models import Gan, critic_loss, filled
from desnow.papers.grids.range_image import Projection
from desnow.papers.segmentation.design import Design
from desnow.sensors.placement import as_stated
from desnow.training.unlabelled import Scans

_FULL_RANGE = 200.0  # Metres that count as white in PSNR and SSIM.
_FINEST = 1e-4  # Equal images would have an infinite PSNR.


@dataclass(frozen=True)
class Fidelity:
    """Of ranges against true ones, over the pixels that have both. Errors are in metres."""

    median_error: float
    mean_error: float
    chamfer: float
    psnr: float
    ssim: float

    @classmethod
    def of(cls, ranges: Singles, truth: Singles, projection: Projection) -> "Fidelity":
        shared = (ranges > 0) & (truth > 0)
        errors, images = abs(ranges - truth)[shared], (truth * shared, ranges * shared)
        clouds = (projection.unproject(image[..., None]) for image in (ranges, truth))
        return cls(
            float(np.median(errors)),
            float(errors.mean()),
            chamfer_distance(*clouds),
            float(peak_signal_noise_ratio(images[0], images[1] + _FINEST, data_range=_FULL_RANGE)),
            float(structural_similarity(*images, data_range=_FULL_RANGE)),
        )


def _mean(scores: Iterable[Fidelity]) -> dict[str, float]:
    rows = [asdict(each) for each in scores]
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


class TrainedGan:
    def __init__(self, weights: Path, **parameters: Any) -> None:
        model = read_weights(weights).model
        if model not in GAN_METHODS:
            raise DesnowError(f"{weights}: holds weights for {model}, which is no GAN")
        kind = GAN_METHODS[model]
        method = kind(weights=str(weights), device="cpu", precision="float32", **parameters)
        gan = method.runner.network
        assert isinstance(gan, Gan)
        self.method, self.gan = method, gan
        self.design: Design = method.runner.design

    def image(self, scan: Scan) -> Tensor:
        return image_of(self.design, self.method.measure(scan))

    def cleared(self, image: Tensor) -> Tensor:
        return image + self.gan.correction(image)

    def fidelity(self, image: Tensor, truth: Tensor) -> Fidelity:
        layout = self.design.layout
        assert isinstance(layout, Projection)
        ranges, true_ranges = (to_metres(each[0, 0, : len(layout.rows)]) for each in (image, truth))
        return Fidelity.of(ranges, true_ranges, layout)


@torch.inference_mode()
def compare(
    gans: Mapping[str, TrainedGan], clear: Scans, labelled: Sequence[Sample]
) -> dict[str, dict[str, Any]]:
    """For each GAN, the identity test; and with labelled scans, all the other scores."""
    results: dict[str, dict[str, Any]] = {}
    for name, own in gans.items():
        identities = []
        for path in clear.paths:
            with concerning(path):
                image = own.image(as_stated(clear.reading.read(path)))
            identities.append(own.fidelity(own.cleared(image), image))
        results[name] = {"identity": _mean(identities)}
        if labelled:
            results[name] |= _on_labelled(own, gans, labelled)
    return results


def _on_labelled(
    own: TrainedGan, gans: Mapping[str, TrainedGan], labelled: Sequence[Sample]
) -> dict[str, Any]:
    """The truth is the scan less its snow, which shows the second echoes behind the flakes."""
    critics = {
        name: other.gan.clear_critic
        for name, other in gans.items()
        if other.design.layout == own.design.layout
    }
    counts, corrected, unchanged = Confusion(), [], []
    losses: dict[str, list[float]] = {name: [] for name in critics}
    for sample in labelled:
        cloud, snow = sample.read()
        with concerning(sample.scan):
            scan = as_stated(cloud)
            judged = scan.to_points(sample.judged())
            counts += Confusion.of(
                own.method.detect_points(scan)[judged], scan.to_points(snow)[judged]
            )
            image, truth = own.image(scan), own.image(as_stated(cloud[~snow]))
        cleared = own.cleared(image)
        corrected.append(own.fidelity(cleared, truth))
        unchanged.append(own.fidelity(image, truth))
        for name, critic in critics.items():
            torch.manual_seed(0)
            losses[name].append(float(critic_loss(critic, truth, cleared, filled(truth))))
    return {
        "mask": counts.as_dict(),
        "corrected": _mean(corrected),
        "unchanged": _mean(unchanged),
        "critic_losses": {name: float(np.mean(each)) for name, each in losses.items()},
    }
