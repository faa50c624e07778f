"""The options that say how to read scans, recordings and data sets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from desnow.cli.commands import option_group

if TYPE_CHECKING:
    from desnow.cleaning.weather.baseline import Baseline
    from desnow.cloud import Placement
    from desnow.datasets.reading import ReadSettings
    from desnow.datasets.semantic_kitti import Dataset
    from desnow.stream.opening import SourceReader
    from desnow.stream.sources import TopicChoice

_ORIGIN = "The sensor's place, repeated for a merged cloud; or auto, as raynet does unasked."

DatasetRoot = Annotated[Path, Argument(help="A SemanticKITTI-style folder of labelled scans.")]
SnowLabels = Annotated[
    list[int] | None,
    Option("--snow-label", help="Snow's class: 110, or 1 in SnowyKITTI and after prepare."),
]
Baselines = Annotated[
    list[str] | None,
    Option(metavar="[TOPIC=]FILE", help="What the healthy sensor sees, from `desnow baseline`."),
]
_Units = Annotated[
    str | None, Option(metavar="m|cm|mm|ft|in", help="Of the coordinates and any origin; m.")
]


def parse_origins(texts: Sequence[str]) -> "Placement":
    from desnow.cloud import AUTO, as_origin, as_placement

    if [text.lower() for text in texts] == [AUTO]:
        return AUTO
    return as_placement([as_origin(text.replace(",", " ").split()) for text in texts])


@option_group
class FileOptions:
    """Reading."""

    columns: Annotated[
        str | None, Option(metavar="x,y,z,...", help="Of headerless files; ring:u2 gives a type.")
    ] = None
    units: _Units = None

    def settings(self) -> "ReadSettings":
        from desnow.cloud import as_units
        from desnow.datasets.reading import ReadSettings

        return ReadSettings(self.columns, units=self.units and as_units(self.units))


@option_group
class ScanOptions(FileOptions):
    """Reading."""

    origin: Annotated[list[str] | None, Option(metavar="X,Y,Z", help=_ORIGIN)] = None

    def settings(self) -> "ReadSettings":
        origin = parse_origins(self.origin) if self.origin else None
        return replace(super().settings(), origin=origin)


@option_group
class DatasetOptions(ScanOptions):
    """Reading."""

    split: Annotated[
        str | None, Option(help="A WADS split: thesis- or later-, then train, val or test.")
    ] = None
    drive: Annotated[list[str] | None, Option(help="Only this drive. May be repeated.")] = None
    snow_labels: SnowLabels = None

    def dataset(self, root: Path) -> "Dataset":
        from desnow.datasets.semantic_kitti import Dataset

        return Dataset(root, self.split, self.drive or (), self.snow_labels or (), self.settings())


@option_group
class TopicOptions:
    """Reading."""

    units: _Units = None
    origin: Annotated[list[str] | None, Option(metavar="[TOPIC=]X,Y,Z", help=_ORIGIN)] = None
    sensor_frame: Annotated[
        list[str] | None,
        Option(metavar="[TOPIC=]FRAME", help="Find the origin in TF. May be repeated."),
    ] = None

    def choice(self, topics: list[str] | None) -> "TopicChoice":
        from desnow.stream.sources import TopicChoice

        places = {topic: parse_origins(texts) for topic, texts in _by_topic(self.origin).items()}
        return TopicChoice(tuple(topics or ()), places, _by_topic(self.sensor_frame))


@option_group
class RecordingOptions(TopicOptions, FileOptions):
    """Reading."""

    def reader(self, *topics: str | None) -> "SourceReader":
        from desnow.stream.opening import SourceReader

        choice = self.choice(list(filter(None, topics)))
        return SourceReader(choice, self.columns, self.settings().units)


def read_baselines(texts: list[str] | None) -> dict[str, "Baseline"]:
    from desnow.cleaning.weather.baseline import as_baseline

    return {topic: as_baseline(files[-1]) for topic, files in _by_topic(texts).items()}


def _by_topic(texts: list[str] | None) -> dict[str, tuple[str, ...]]:
    """Values written [TOPIC=]VALUE. Those without a topic have the key ""."""
    values: dict[str, tuple[str, ...]] = {}
    for topic, _, value in (text.rpartition("=") for text in texts or ()):
        key = topic and "/" + topic.lstrip("/")
        values[key] = (*values.get(key, ()), value)
    return values
