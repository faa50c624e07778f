from typing import TYPE_CHECKING, Annotated

from typer import Option

from desnow.cli import options
from desnow.cli.console import note, print_json, print_table, progress, say, show_notes
from desnow.cli.method_options import Methods, PredictionOptions, VoteOptions, parse_method
from desnow.cli.reading import DatasetOptions, DatasetRoot
from desnow.errors import as_options

if TYPE_CHECKING:
    from desnow.datasets.metrics import Confusion
    from desnow.evaluation.evaluate import Result

_SCORES = ("Precision", "Recall", "F1", "IoU")


def evaluate(
    dataset: DatasetRoot,
    choosing: VoteOptions,
    reading: DatasetOptions,
    others: PredictionOptions,
    running: options.WorkerOptions,
    method: Methods = None,
    thesis: Annotated[
        bool, Option("--thesis", help="Add every method and vote of the thesis's tables 5 and 7.")
    ] = False,
    memory: options.Memory = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Score methods against labels. Tables go by range and by drive too.

    Scans go one at a time, or in batches for a GPU. With --workers, times include waiting.

    \b
      desnow evaluate wads/ --split thesis-test -m dsor -m dsor:preset=original
      desnow evaluate wads/ --predictions their-output/
    """
    from desnow.datasets.semantic_kitti import find_samples
    from desnow.evaluation import evaluate as scoring
    from desnow.papers.tables import TABLE_5, table_7

    options.check_report(report, overwrite=overwrite)
    texts = list(method or ())
    if thesis:
        named = {parse_method(text)[0] for text in texts}
        texts = [name for name in TABLE_5 if name not in named] + texts
    methods = {} if others.stand_alone(texts, choosing) else choosing.build(texts)
    methods |= choosing.vote_among(methods)
    if thesis:
        methods |= table_7({each.name: each for each in methods.values()})
    workers = running.workers or max((m.scans_at_once or 1 for m in methods.values()), default=1)
    files = others.build(reading.snow_labels, running.here)
    samples = find_samples(reading.dataset(running.here / dataset))
    job = scoring.ScoringJob({**methods, **files}, for_report=bool(report), memory=memory)
    outcomes = job.run(samples, workers=workers, scheduler=running.scheduler)
    results = scoring.pool(progress(outcomes, len(samples), "Scoring"))

    notes = list(map(as_options, scoring.notes_on(results, methods, samples)))
    show_notes(notes)
    if as_json:
        seen = {name: scoring.seen_in_training(each, samples) for name, each in methods.items()}
        scores = {
            name: {**result.as_dict(), "scans_from_training_drives": seen.get(name, {})}
            for name, result in results.items()
        }
        print_json({"dataset": str(dataset), "scans": len(samples), "methods": scores})
    else:
        _print_tables(results, len(samples))
    if report:
        from desnow.view.pages.evaluation_report import write_evaluation_report

        write_evaluation_report(report, str(dataset), job, results, notes)
        note(f"Wrote {report}.")


def _scores(counts: "Confusion") -> list[float | None]:
    return [counts.precision, counts.recall, counts.f1, counts.iou]


def _print_tables(results: "dict[str, Result]", scans: int) -> None:
    total = next(iter(results.values())).counts
    say(f"{scans:,} scans, {total.points:,} distinct rows, {total.snow:,} of them snow")
    print()
    print_table(
        ["Method", *_SCORES, "ms/scan"],
        ([name, *_scores(result.counts), result.milliseconds] for name, result in results.items()),
    )
    by_range = {name: list(result.by_range.items()) for name, result in results.items()}
    by_drive = {name: sorted(result.by_drive.items()) for name, result in results.items()}
    for title, parts in (("Range", by_range), ("Drive", by_drive)):
        rows = [[name, part, *_scores(c), c.snow] for name in parts for part, c in parts[name]]
        print()
        print_table(["Method", title, *_SCORES, "Snow"], rows)
