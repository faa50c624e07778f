"""Everything that fixes a network and its input. It is stored with the weights."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from desnow.errors import DesnowError, unknown
from desnow.papers.grids.cylinder import CylindricalGrid
from desnow.papers.grids.range_image import Projection

_VERSION = 1
_IMAGE_CHANNELS = ("range", "x", "y", "z", "intensity")
_RANGE_AND_INTENSITY = ("range", "intensity")


@dataclass(frozen=True)
class Design:
    model: str
    depth: int
    """Encoder blocks; for WeatherNet, all blocks."""
    dropout: float
    layout: Projection | CylindricalGrid
    channels: tuple[str, ...] = ()
    """A range image's. A grid's nine features are fixed."""
    width: int = 32
    """Channels in the first block, to which all the others are in proportion."""

    def __post_init__(self) -> None:
        even_width = self.width % 2 == 0 and 2 <= self.width <= 128
        if not (1 <= self.depth <= 6 and 0 <= self.dropout < 1 and even_width):
            raise DesnowError(
                "depth must be 1 to 6, dropout under 1, and width even and at most 128"
            )
        if bool(self.channels) != isinstance(self.layout, Projection):
            raise DesnowError("input channels are chosen for the range-image networks alone")
        for channel in self.channels:
            if channel not in _IMAGE_CHANNELS:
                raise unknown("channel", channel, _IMAGE_CHANNELS)

    @property
    def stride(self) -> int:
        """What an input's sides must be multiples of."""
        return 1 if self.model == "weathernet" else 1 << self.depth

    @property
    def reads_intensity(self) -> bool:
        return not self.channels or "intensity" in self.channels

    def to_config(self) -> dict[str, Any]:
        return {"version": _VERSION, **asdict(self)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Design":
        if config["version"] != _VERSION:
            raise DesnowError("describes a network that this desnow lacks; upgrade it")
        values: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in config["layout"].items()
        }
        layout = Projection(**values) if "rows" in values else CylindricalGrid(**values)
        shape = {name: config[name] for name in ("model", "depth", "dropout", "width")}
        return cls(layout=layout, channels=tuple(config["channels"]), **shape)


PUBLISHED = {
    "salsanext": Design("salsanext", 2, 0.2, Projection.thesis(), _IMAGE_CHANNELS),
    "weathernet": Design("weathernet", 5, 0.5, Projection.thesis(), _RANGE_AND_INTENSITY),
    "basic-segmenter": Design("basic-segmenter", 3, 0.0, Projection.thesis(), _RANGE_AND_INTENSITY),
    "cylinder3d": Design("cylinder3d", 2, 0.0, CylindricalGrid((0, 50), (-4, 2))),
    "polarnet": Design("polarnet", 3, 0.2, CylindricalGrid((3, 50), (-3, 1.5))),
}
