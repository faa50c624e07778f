"""Scans as the GANs see them."""

from pathlib import Path

import torch
from torch import Tensor

from desnow.errors import DesnowError, concerning
from desnow.io.formats import stem
from desnow.papers.segmentation.design import Design
from desnow.papers.segmentation.encoding import ImageInput, encode
from desnow.papers.segmentation.sensor import Measurements
from desnow.sensors.placement import as_stated
from desnow.training.unlabelled import Scans


def measure(scans: Scans, path: Path) -> Measurements:
    with concerning(path):
        return Measurements.to_learn_from(as_stated(scans.reading.read(path)))


def images_of(design: Design, scans: Scans) -> Tensor:
    """(scans, 2, rows, columns)."""
    return torch.cat([image_of(design, measure(scans, path)) for path in scans.paths])


def image_of(design: Design, scan: Measurements) -> Tensor:
    """(1, 2, rows, columns)."""
    pixels = encode(design, scan.xyz, scan.intensity).input
    assert isinstance(pixels, ImageInput)
    return pixels.image()


def check_unpaired(snowy: Scans, clear: Scans, of_snowy: Tensor, of_clear: Tensor) -> None:
    """A frame in both domains would be a label in disguise. Drives reuse names, so look inside."""
    by_name: dict[str, list[Tensor]] = {}
    for path, image in zip(snowy.paths, of_snowy, strict=True):
        by_name.setdefault(stem(path), []).append(image[0])
    for path, (ranges, _) in zip(clear.paths, of_clear, strict=True):
        for namesake in by_name.get(stem(path), ()):
            if (namesake == ranges)[ranges > 0].float().mean() > 0.5:
                raise DesnowError(
                    f"{path}: this frame is among the snowy scans too; keep it in one domain. "
                    "For the identity test, give the same folder as both"
                )
