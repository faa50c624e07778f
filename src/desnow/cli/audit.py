from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from desnow.cli import options
from desnow.cli.console import note, print_json, print_table, progress, say, show_notes
from desnow.cli.method_options import Methods, PredictionOptions, VoteOptions
from desnow.cli.reading import RecordingOptions
from desnow.errors import as_options, concerning

if TYPE_CHECKING:
    from desnow.evaluation.auditing.result import Audit

_PRINTED_LOSSES = 5  # For each method. --json and --report have more.
_PRINTED_SCANS = 12  # Of a longer sequence, only --json and --report give each scan's figure.


def audit(
    source: Annotated[Path, Argument(help="A recording, or a folder of consecutive scans.")],
    choosing: VoteOptions,
    reading: RecordingOptions,
    others: PredictionOptions,
    method: Methods = None,
    topic: Annotated[str | None, Option(help="A recording's topic; else its first LiDAR.")] = None,
    start: Annotated[int, Option(min=0, help="The first scan to use, from 0.")] = 0,
    stop: Annotated[int | None, Option(min=1, help="The scan before which to stop.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write model-made labels, for tune and train.")
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="Scans at once; by default up to 4.")] = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Score methods without labels, by what the scans before and after each one witness.

    \b
      desnow audit drive.bag --report audit.html
      desnow audit winter/ -m raynet -m dsor --labels labelled/
    """
    from desnow.datasets.model_labels import LabelWriter
    from desnow.evaluation.auditing.audit import run_audit

    options.check_report(report, overwrite=overwrite)
    methods = {} if others.stand_alone(method, choosing) else choosing.build(method)
    methods |= choosing.vote_among(methods) | others.build(None)
    writer = LabelWriter(labels) if labels else None
    with concerning(source):
        scans = reading.reader(topic).open(source).between(start, stop)
        shown = scans._replace(entries=progress(scans.entries, scans.total, "Auditing"))
        result = run_audit(shown, methods, writer, workers)

    result.notes = list(map(as_options, result.notes))
    show_notes(result.notes)
    if as_json:
        print_json({"dataset": str(source), **result.as_dict()})
    else:
        _print_tables(result)
    if labels:
        note(f"Wrote {result.judged_scans:,} scans with model-made labels to {labels}.")
    if report:
        from desnow.view.pages.audit_report import write_audit_report

        chosen = options.given(
            topic=topic,
            start=start or None,
            stop=stop,
            units=reading.units,
            columns=reading.columns,
        )
        arguments = [str(source), *(word for each in method or () for word in ("-m", each))]
        arguments += [f"--set={name}={value}" for name, value in choosing.parameters().items()]
        repeated = {
            "origin": reading.origin,
            "sensor-frame": reading.sensor_frame,
            "predictions": others.predictions,
            "predicted-label": others.predicted_label,
        }
        arguments += [f"--{name}={each}" for name, own in repeated.items() for each in own or ()]
        arguments += [f"--{name}={value}" for name, value in chosen.items()]
        write_audit_report(report, str(source), result, methods, arguments)
        note(f"Wrote {report}.")


def _print_tables(result: "Audit") -> None:
    from desnow.evaluation.auditing import summary

    say(
        f"{result.judged_scans:,} scans, {result.points:,} distinct rows: {result.snow:,} witnessed"
        f" snow, {result.scene:,} witnessed scene, {result.unjudged:.1f}% not judged"
    )
    say("The scores are estimates from model-made labels, in percent.")
    print()
    columns, rows = summary.scores(result)
    print_table(["Method", *columns], ([name, *cells] for name, cells in rows.items()))
    if result.snowing:
        print()
        say("Flakes left in open air, over 0.5 m from everything real:")
        columns, rows = summary.left_in_open_air(result)
        if result.judged_scans <= _PRINTED_SCANS:
            columns.append("In each scan")
        each = {
            n: [" ".join(map(str, own.left_in_open_air.values()))]
            for n, own in result.methods.items()
        }
        table = ([name, *[*cells, *each[name]][: len(columns)]] for name, cells in rows.items())
        print_table(["Method", *columns], table, decimals=1)
    losses = [
        [name, loss.scan, loss.what, loss.removed, loss.witnessed, *loss.place]
        for name, own in result.methods.items()
        for loss in own.losses[:_PRINTED_LOSSES]
    ]
    print()
    if losses:
        say("The real things that lost most:")
        print_table(["Method", "Scan", "Thing", "Removed", "Of", "x", "y", "z"], losses, decimals=1)
        print()
    for name, verdict in summary.verdicts(result).items():
        say(f"{name} {verdict}")
    say(summary.BLIND_SPOT)
