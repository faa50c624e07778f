"""Options that several commands share, and their translation into the library's terms."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from desnow.errors import DesnowError, unknown

if TYPE_CHECKING:
    from desnow.batch.job import TopicChoice
    from desnow.batch.plan import Destination
    from desnow.cloud import Origin
    from desnow.methods.base import Method


def output_file(*names: str, help: str, metavar: str = "FILE") -> Any:
    """An option that names one file to write."""
    return Option(*names, help=help, metavar=metavar, parser=_parse_file)


def _parse_file(text: str) -> Path:
    if ends_as_folder(text):
        raise DesnowError(f"{text}: names a folder, but this output is one file; name the file")
    return Path(text)


def ends_as_folder(text: str) -> bool:
    """`Path` forgets a trailing slash, so it is looked for in what the user typed."""
    return text.removesuffix(".").endswith(("/", os.sep))


def destination(text: str, inside: Path) -> "Destination":
    from desnow.batch.plan import Destination

    return Destination(inside / text, ends_as_folder(text))


Methods = Annotated[
    list[str] | None,
    Option(
        "--method",
        "-m",
        metavar="NAME[:KEY=VALUE,...]",
        help="A name from `desnow methods`, or a file from `desnow tune`. May be repeated.",
    ),
]
MethodsOrNone = Annotated[
    list[str] | None,
    Option(
        "--method", "-m", metavar="NAME", help="What removes the snow: raynet, another, or none."
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A parameter for every method that has it."),
]
Threshold = Annotated[
    float | None, Option(help="The probability above which a point is snow. Higher removes less.")
]
Weights = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="default, simulated, or a file from `desnow train`."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster that shares these files.")
]
Preset = Annotated[str | None, Option(help="Published parameters: thesis or original.")]
VoteRule = Annotated[
    str | None, Option("--vote", metavar="RULE", help="unanimous, majority or weighted.")
]
VoteWeights = Annotated[
    str | None, Option(metavar="W,W,...", help="Each method's weight in a weighted vote.")
]
Threads = Annotated[int | None, Option(min=1, help="Threads for each scan.")]
Columns = Annotated[
    str | None,
    Option(
        metavar="x,y,z,...", help="The columns of files without a header; ring:u2 gives a type."
    ),
]
Units = Annotated[
    str | None, Option(metavar="m|cm|mm|ft|in", help="Of the coordinates and --origin; m.")
]
OriginText = Annotated[
    str | None,
    Option("--origin", metavar="X,Y,Z", help="The sensor's place in the cloud's frame, in metres."),
]
Origins = Annotated[
    list[str] | None,
    Option(
        "--origin",
        metavar="[TOPIC=]X,Y,Z",
        help="The sensor's place in the cloud's frame, in metres.",
    ),
]
SensorFrames = Annotated[
    list[str] | None,
    Option("--sensor-frame", metavar="[TOPIC=]FRAME", help="Find the origin in /tf_static."),
]
Dataset = Annotated[Path, Argument(help="A SemanticKITTI-style folder of labelled scans.")]
Split = Annotated[
    str | None, Option(help="A WADS split: thesis- or later-, then train, val or test.")
]
Drives = Annotated[list[str] | None, Option("--drive", help="Only this drive. May be repeated.")]
SnowLabels = Annotated[
    list[int] | None,
    Option(
        "--snow-label", help="Snow's class: by default 110, or 1 in SnowyKITTI and after prepare."
    ),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Device = Annotated[
    str | None, Option(help="For a network: cpu, cuda or mps; by default the best present.")
]
AnySensor = Annotated[
    bool, Option("--any-sensor", help="Run a network on another sensor than its own.")
]
Report = Annotated[
    Path | None,
    output_file(metavar="FILE.html", help="Also write a report, with charts and pictures."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def parse_point(text: str) -> "Origin":
    from desnow.cloud import as_origin

    return as_origin(text.replace(",", " ").split())


def parse_origin(text: str | None) -> "Origin | None":
    return None if text is None else parse_point(text)


def choose_topics(
    topics: list[str] | None, origins: list[str] | None, sensor_frames: list[str] | None
) -> "TopicChoice":
    from desnow.batch.job import TopicChoice

    places = {topic: parse_point(text) for topic, text in _by_topic(origins).items()}
    return TopicChoice(tuple(topics or ()), places, _by_topic(sensor_frames))


def _by_topic(texts: list[str] | None) -> dict[str, str]:
    """Values written [TOPIC=]VALUE. One without a topic has the key ""."""
    return {topic: value for topic, _, value in (text.rpartition("=") for text in texts or ())}


def check_report(report: Path | None, *, overwrite: bool) -> None:
    from desnow.io.atomic import check_writable

    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise DesnowError(f"{report}: a report is a page; name a .html file")
        check_writable(report, overwrite=overwrite)


def given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def parse_settings(pairs: Iterable[str] | None, **options: object) -> dict[str, Any]:
    """KEY=VALUE pairs, with those of the options that were given."""
    settings = given(**options)
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise DesnowError(f"a parameter is written KEY=VALUE, not {pair!r}")
        settings[key.strip().replace("-", "_")] = value.strip()
    return settings


def parse_method(text: str) -> tuple[str, dict[str, Any]]:
    """The name or file, and the parameters after its colon."""
    name, colon, pairs = text.rpartition(":")
    if not colon or Path(text).is_file() or (text.lower().endswith(".json") and "=" not in pairs):
        return text, {}
    return name, parse_settings(pairs.split(","))


def build_methods(texts: Sequence[str] | None, settings: dict[str, Any]) -> "dict[str, Method]":
    """Methods by the text that named them. Each takes the settings that it knows."""
    from desnow.cleaning.registry import DEFAULT, class_of, make_method, parameter_names

    methods = {}
    known: dict[str, None] = {}
    for text in texts or [DEFAULT]:
        name, own = parse_method(text)
        names = parameter_names(class_of(name))
        known |= dict.fromkeys(names)
        shared = {key: value for key, value in settings.items() if key in names}
        methods[text] = make_method(name, **shared | own)
    for key in settings:
        if key not in known:
            raise unknown(f"{' or '.join(methods)} parameter", key, known)
    return methods


def build_methods_or_none(texts: list[str] | None, settings: dict[str, Any]) -> "dict[str, Method]":
    from desnow.methods.base import KeepAll

    real = [text for text in texts or () if text != "none"]
    built = build_methods(real, settings) if real or not texts else {}
    return {text: built.get(text, KeepAll()) for text in texts or built}


def build_vote(methods: "dict[str, Method]", rule: str | None, weights: str | None) -> "Method":
    from desnow.cleaning.registry import vote

    members = list(methods.values())
    shares: Any = weights.split(",") if weights else None
    chosen: Any = rule or "weighted"
    return vote(members, chosen, weights=shares, threads=members[0].threads)
