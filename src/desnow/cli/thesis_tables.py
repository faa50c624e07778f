from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from desnow.cli import options
from desnow.cli.commands import option_group
from desnow.cli.console import exit_on, note, print_json, print_table, say
from desnow.cli.reading import DatasetOptions, DatasetRoot
from desnow.errors import DesnowError, needing_extras

if TYPE_CHECKING:
    from desnow.datasets.metrics import Confusion
    from desnow.datasets.semantic_kitti import Dataset, Sample
    from desnow.papers.ablations import Variant


@option_group
class SizeOptions:
    """The size, which is the thesis's on a GPU and smaller on a CPU."""

    width: Annotated[int | None, Option(help="The first block's channels: 32, or 8.")] = None
    sector: Annotated[
        float | None, Option(min=1, max=360, help="Degrees to train on at a time: 360, or 22.5.")
    ] = None
    share: Annotated[float | None, Option(min=0, help="Of the thesis's epochs: 1, or 0.25.")] = None


def thesis_tables(
    dataset: DatasetRoot,
    output: Annotated[Path, options.output_path("A folder for the weights and checkpoints.")],
    resizing: SizeOptions,
    reading: DatasetOptions,
    val: Annotated[
        Path | None, Option(help="Validation scans; else the split's, or the last tenth.")
    ] = None,
    test: Annotated[Path | None, Option(help="The scans to score on; else the split's.")] = None,
    table: Annotated[
        list[int] | None, Option(min=8, max=13, help="Only this table. May be repeated.")
    ] = None,
    seeds: Annotated[int, Option(min=1, help="Repeat with so many seeds.")] = 2,
    jobs: Annotated[int, Option(min=1, help="Trainings side by side.")] = 1,
    device: options.Device = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Train afresh, not resume.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Rerun the thesis's tables 8 to 13. A killed run resumes when it is started again.

    \b
      desnow thesis-tables wads/ --split thesis-train -o tables/
    """
    with needing_extras():
        from desnow.cleaning.registry import load_method
        from desnow.evaluation.evaluate import ScoringJob, pool
        from desnow.papers.ablations import TABLES, Size, Trial, train_trials

    device = device or "auto"
    training, held_out, tested = _parts(reading.dataset(dataset), val, test)
    size = replace(Size.for_device(device), **options.given(**vars(resizing)))
    tables = {number: TABLES[number] for number in sorted(table or TABLES)}
    scores: dict[Variant, dict[int, Confusion]] = {v: {} for pair in tables.values() for v in pair}
    trials = [Trial(variant, size, seed) for seed in range(seeds) for variant in scores]
    note(f"Training {len(trials)} networks: {size}.")
    failures = []
    for trial, weights in train_trials(
        trials, training, held_out, output, device=device, jobs=jobs, overwrite=overwrite
    ):
        if isinstance(weights, DesnowError):
            note(f"{trial}: failed")
            failures.append(str(weights))
            continue
        method = load_method(
            trial.variant.model, weights=str(weights), device=device, any_sensor=True
        )
        counts = pool(ScoringJob({str(trial): method}).run(tested))[str(trial)].counts
        scores[trial.variant][trial.seed] = counts
        note(f"{trial}: F1 {counts.f1 or 0:.2f}")
    exit_on(set(failures))

    results = {number: _compared({v: scores[v] for v in pair}) for number, pair in tables.items()}
    if as_json:
        print_json({"size": asdict(size), "tables": results})
        return
    say(f"Size: {size}. Scans: {len(training)} to train on, and {len(tested)} to score on.")
    for number, result in results.items():
        _print_result(number, result)


def _parts(dataset: "Dataset", val: Path | None, test: Path | None) -> Sequence[list["Sample"]]:
    """The scans to train on, to validate on and to score on."""
    from desnow.datasets.semantic_kitti import find_samples, hold_out

    paper, _, part = (dataset.split or "").partition("-")
    if not test and part != "train":
        raise DesnowError("name the scans to score on with --test, or use --split thesis-train")
    training, held_out = hold_out(dataset, val)
    split = None if test else f"{paper}-test"
    tested = find_samples(replace(dataset, root=test or dataset.root, split=split, drives=()))
    used = {sample.scan.resolve() for sample in (*training, *held_out)}
    for sample in tested:
        if sample.scan.resolve() in used:
            raise DesnowError(f"{sample}: is trained or validated on; keep the test scans apart")
    return training, held_out, tested


def _compared(scores: Mapping["Variant", Mapping[int, "Confusion"]]) -> dict[str, Any]:
    from desnow.papers.ablations import better_of

    runs = {variant: [own[seed] for seed in sorted(own)] for variant, own in scores.items()}
    networks = {
        str(variant): {"reported_f1": variant.reported_f1, "seeds": [run.as_dict() for run in own]}
        for variant, own in runs.items()
    }
    f1s = {variant: [run.f1 or 0.0 for run in own] for variant, own in runs.items()}
    return {"networks": networks, "better": better_of(f1s)}


def _print_result(number: int, result: Mapping[str, Any]) -> None:
    rows = []
    for name, network in result["networks"].items():
        own = [
            [run[key] or 0.0 for run in network["seeds"]] for key in ("precision", "recall", "f1")
        ]
        spread = max(own[-1]) - min(own[-1]) if result["better"] else None
        rows.append([name, *map(mean, own), spread, network["reported_f1"]])
    say("")
    header = "Precision", "Recall", "F1", "Seeds differ by", "Thesis's F1"
    print_table([f"Table {number}", *header], rows)
    if result["better"]:
        say(f"Better by more than the seeds differ: {result['better']}")
