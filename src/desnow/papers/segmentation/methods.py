"""The four networks as methods. Listing them needs no PyTorch; making one does."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

from typing_extensions import Self

from desnow.cloud import Singles
from desnow.errors import DesnowError, needing_extras
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights
from desnow.methods.learned import LearnedMethod
from desnow.methods.parameters import About
from desnow.papers.segmentation.sensor import Measurements, SensorProfile

if TYPE_CHECKING:
    from desnow.papers.segmentation.runner import Runner


@dataclass(frozen=True, kw_only=True)
class Network(LearnedMethod):
    takes_one_sensor = True

    device: Annotated[str, About("cpu, cuda, cuda:1 or mps; auto is the best one present")] = "auto"
    precision: Annotated[
        Literal["auto", "float32"], About("auto is 16 bits where that is fast")
    ] = "auto"
    any_sensor: Annotated[bool, About("run on scans unlike those that trained the weights")] = False

    def _load(self) -> "tuple[Weights, SensorProfile, Runner]":
        """Cached for the process, so that the method itself stays light enough to send."""
        with needing_extras():
            from desnow.papers.segmentation.runner import load_runner
        return load_runner(self.file, self.name, self.device, self.precision == "auto")

    @property
    def stored(self) -> Weights:
        return self._load()[0]

    @property
    def scans_at_once(self) -> int:
        batch_size = self.runner.batch_size
        return 2 * batch_size if batch_size > 1 else 1  # One batch is prepared while another runs.

    def warm_up(self) -> Self:
        LearnedMethod.warm_up(replace(self, any_sensor=True))
        return self

    @property
    def runner(self) -> "Runner":
        return self._load()[2]

    def score_points(self, scan: Scan) -> Singles:
        return self.runner.probabilities(self.measure(scan))

    def measure(self, scan: Scan) -> Measurements:
        sensor, measured = self._load()[1], Measurements.of(scan)
        if not self.any_sensor and (difference := sensor.difference(measured)):
            raise DesnowError(
                f"{self.name}'s weights know one sensor, and {difference}. Use raynet, which works "
                f"on any; train your own with `desnow train {self.name}`; or pass `any_sensor=True`"
            )
        return measured


class SalsaNext(Network):
    """A U-Net on range images. It knows the WADS sensor, and needs the nn extra."""

    name = "salsanext"


class WeatherNet(Network):
    """A full-resolution range-image network. It knows the WADS sensor, and needs the nn extra."""

    name = "weathernet"


class Cylinder3D(Network):
    """A sparse U-Net on cylindrical voxels. It knows the WADS sensor, and needs the nn extra."""

    name = "cylinder3d"


class PolarNet(Network):
    """A U-Net on a polar bird's-eye view. It knows the WADS sensor, and needs the nn extra."""

    name = "polarnet"


class BasicSegmenter(Network):
    """The GANs' generator, trained with labels. It needs your own weights, and the nn extra."""

    name = "basic-segmenter"
