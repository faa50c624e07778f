from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import counted, print_json, print_outline, print_table, say, show_notes
from desnow.cli.reading import ScanOptions
from desnow.errors import DesnowError, concerning, needing_extras

if TYPE_CHECKING:
    from desnow.cloud import PointCloud
    from desnow.stream.opening import SourceReader

_BASES = {
    "given": "The {} at {}, as given.",
    "confirmed": "The {} at {}, which the points confirm.",
    "found": "The {} at {}, as found from the points.",
    "assumed": "The {} taken to be at {}, which the points neither confirm nor rule out.",
    "unsure": "The points do not show where they were all seen from; give --origin.",
    "map": "The cloud seems to be gathered from many places, as a map is, so it has no sensor.",
}


def info(
    file: Annotated[Path, Argument(help="A scan, a map, a folder, a recording or weights.")],
    reading: ScanOptions,
    weather: Annotated[
        bool, Option(help="Measure the weather, for which a recording is read to its end.")
    ] = True,
    as_json: options.AsJson = False,
) -> None:
    """Show what a file or a folder holds."""
    from desnow.io.ros.recording import is_recording
    from desnow.io.weights import read_weights
    from desnow.stream.opening import SourceReader

    summary: Mapping[str, Any]
    show: Callable[[Mapping[str, Any]], None]
    if file.suffix == ".safetensors":
        weights = read_weights(file)
        summary, show = {"model": weights.model, **weights.card}, print_outline
    elif is_recording(file):
        with concerning(file), needing_extras():
            from desnow.stream.overview import describe

            summary, show = describe(file, with_weather=weather), _print_topics
        show_notes(summary["notes"])
    else:
        reader = SourceReader.of_arguments(None, None, **vars(reading.settings()))
        summary, show = _describe_files(reader, file, with_weather=weather), _print_files
    (print_json if as_json else show)(summary)


def _describe_files(reader: "SourceReader", path: Path, *, with_weather: bool) -> dict[str, Any]:
    from desnow.stream.sampled_weather import weather_of

    with concerning(path):
        source = reader.open(path)
    if not (source.topic or path.is_dir()):
        return _describe_scan(next(iter(source.entries)).read(), with_weather=with_weather)
    show_notes(source.notes)
    whole: dict[str, Any] = {}
    if source.topic:
        with suppress(DesnowError):  # A map may be too large to hold.
            whole = _describe_scan(reader.read(path), with_weather=False)
    weather = weather_of(source) if with_weather else None
    return whole | {"scans": source.total, "times_in": source.topic, "weather": weather}


def _describe_scan(cloud: "PointCloud", *, with_weather: bool) -> dict[str, Any]:
    from desnow.cleaning.functions import clean
    from desnow.geometry.summary import summarise
    from desnow.sensors.placement import located

    if with_weather:
        with suppress(DesnowError):  # A map, or one object, has no weather.
            cleaning = clean(cloud)
            show_notes(cleaning.notes)
            return summarise(cleaning.scan) | {"weather": cleaning.weather.as_json()}
    return summarise(located(cloud)) | {"weather": None}


def _print_scan(summary: Mapping[str, Any]) -> None:
    from desnow.geometry.summary import as_text

    counts = (
        "{rows:,} rows: {distinct:,} distinct, {duplicate_rows:,} duplicate, {empty_rows:,} empty"
    )
    grid = ", in a grid of {} by {}".format(*summary["grid"]) if summary["grid"] else ""
    sensors = "sensors are" if len(summary["origins"]) > 1 else "sensor is"
    basis = "map" if summary["is_map"] else summary["origin_basis"]
    where = _BASES[basis].format(sensors, as_text(summary["origins"]))
    say(f"{counts.format_map(summary)}{grid}. {where}")
    if weather := summary["weather"]:
        if weather["severity"] is None:
            say("The weather is unknown, since the scan could not be judged.")
        else:
            say("The weather is {level}, with a severity of {severity:.3f}.".format_map(weather))
        if weather["visibility"] is not None:
            say("The sensor sees the scene with {visibility:.0%} of its rays.".format_map(weather))
    print()
    fields = {**summary["fields"], "(range)": {"type": "", **summary["range"]}}
    print_table(
        ["Field", "Type", "Min", "Median", "Max"],
        ([name, *figures.values()] for name, figures in fields.items()),
    )


def _print_files(summary: Mapping[str, Any]) -> None:
    if "scans" in summary:
        cut = f", cut from a map by its {summary['times_in']}" if summary["times_in"] else ""
        weather = _over_a_drive(summary["weather"])
        say(
            f"{counted(summary['scans'], 'scan')}{cut}."
            + f" The weather is {weather}." * bool(weather)
        )
        summary = {**summary, "weather": None}
    if "rows" in summary:
        _print_scan(summary)


def _print_topics(summary: Mapping[str, Any]) -> None:
    from desnow.geometry.summary import as_text

    print_table(
        ["Topic", "Type", "Messages", "Cleaning", "Sensors at", "Weather"],
        (
            [*list(each.values())[:4], as_text(each["origins"]), _over_a_drive(each["weather"])]
            for each in summary["topics"]
        ),
    )


def _over_a_drive(weather: Mapping[str, Any] | None) -> str:
    if weather is None:
        return ""
    text = "{level} ({severity:.3f}), at worst {worst_level} ({worst_severity:.3f})"
    text = "{level}" if weather["severity"] is None else text
    text += "; visibility down to {worst_visibility:.2f}" * (weather["visibility"] is not None)
    return text.format_map(weather) + ", with blind sectors" * bool(weather["blocked"])
