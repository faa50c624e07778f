from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from desnow.cli import options
from desnow.cli.console import note, print_json, print_table, progress, say

if TYPE_CHECKING:
    from desnow.datasets.metrics import Confusion
    from desnow.evaluation.evaluate import Result

_SCORES = ("Precision", "Recall", "F1", "IoU")


def evaluate(
    dataset: options.Dataset,
    method: options.Methods = None,
    threshold: options.Threshold = None,
    weights: options.Weights = None,
    device: options.Device = None,
    any_sensor: options.AnySensor = False,
    settings: options.Settings = None,
    preset: options.Preset = None,
    vote: options.VoteRule = None,
    vote_weights: options.VoteWeights = None,
    thesis: Annotated[
        bool, Option("--thesis", help="Add every method and vote of the thesis's tables 5 and 7.")
    ] = False,
    predictions: Annotated[
        list[Path] | None, Option(help="A folder of another tool's label files. May be repeated.")
    ] = None,
    predicted_label: Annotated[
        list[int] | None, Option(help="Snow's class in --predictions, if not 1 or the data set's.")
    ] = None,
    split: options.Split = None,
    drives: options.Drives = None,
    snow_labels: options.SnowLabels = None,
    origin: options.OriginText = None,
    columns: options.Columns = None,
    threads: options.Threads = None,
    workers: Annotated[
        int | None,
        Option(min=1, help="Scans at once: 1, or batches for a GPU. Times then include waiting."),
    ] = None,
    scheduler: options.Scheduler = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Score methods against labels. Tables go by range and by drive too.

    \b
      desnow evaluate wads/ --split thesis-test -m dsor -m dsor:preset=original
      desnow evaluate wads/ --predictions their-output/
    """
    from desnow.compute.workers import run_each
    from desnow.datasets.semantic_kitti import find_samples
    from desnow.evaluation.evaluate import Predictions, ScoringJob, pool, seen_in_training
    from desnow.papers.tables import TABLE_5, table_7

    options.check_report(report, overwrite=overwrite)
    given = options.parse_settings(
        settings,
        preset=preset,
        threads=threads,
        threshold=threshold,
        weights=weights,
        device=device,
        any_sensor=any_sensor or None,
    )
    texts = list(method or ())
    if thesis:
        named = {options.parse_method(text)[0] for text in texts}
        texts = [name for name in TABLE_5 if name not in named] + texts
    methods = options.build_methods(texts, given) if texts or given or not predictions else {}
    if vote or vote_weights:
        methods[f"{vote or 'weighted'} vote"] = options.build_vote(methods, vote, vote_weights)
    if thesis:
        methods |= table_7({each.name: each for each in methods.values()})
    workers = workers or max((each.scans_at_once or 1 for each in methods.values()), default=1)
    here = Path.cwd() if scheduler else Path()  # Workers have working folders of their own.
    files = {
        str(root): Predictions(here / root, tuple(predicted_label or ()))
        for root in predictions or ()
    }
    samples = find_samples(
        here / dataset,
        split=split,
        drives=drives or (),
        snow_classes=snow_labels or (),
        columns=columns,
        origin=options.parse_origin(origin),
    )
    job = ScoringJob({**methods, **files}, with_curves=bool(report))
    results = pool(
        progress(
            run_each(job, samples, workers=workers, scheduler=scheduler), len(samples), "Scoring"
        )
    )

    counts = next(iter(results.values())).overall
    seen = {name: seen_in_training(each, samples) for name, each in methods.items()}
    notes = [
        f"{name} was trained on a drive {drive}; its scores on these {scans} scans flatter it"
        for name, scans_of_drive in seen.items()
        for drive, scans in scans_of_drive.items()
    ]
    if not counts.snow:
        notes.append(f"no point has the class {samples[0].snow_classes[0]}; see --snow-label")
    for text in notes:
        note(f"note: {text}")
    if as_json:
        scores = {
            name: {**result.as_dict(), "scans_from_training_drives": seen.get(name, {})}
            for name, result in results.items()
        }
        print_json({"dataset": str(dataset), "scans": len(samples), "methods": scores})
    else:
        say(
            f"{len(samples):,} scans, {counts.points:,} distinct rows, {counts.snow:,} of them snow"
        )
        _print_tables(results)
    if report:
        from desnow.view.evaluation_report import write_evaluation_report

        write_evaluation_report(report, str(dataset), job.contestants, results, notes)
        note(f"Wrote {report}.")


def _scores(counts: "Confusion") -> list[float | None]:
    return [counts.precision, counts.recall, counts.f1, counts.iou]


def _print_tables(results: "dict[str, Result]") -> None:
    print()
    print_table(
        ["Method", *_SCORES, "ms/scan"],
        ([name, *_scores(result.overall), result.milliseconds] for name, result in results.items()),
    )
    for title in ("Range", "Drive"):
        print()
        print_table(
            ["Method", title, *_SCORES, "Snow"],
            (
                [name, part, *_scores(counts), counts.snow]
                for name, result in results.items()
                for part, counts in (
                    result.by_range.items() if title == "Range" else sorted(result.by_drive.items())
                )
            ),
        )
