"""The `desnow` command. Commands import the library only when run, so that help is instant."""

import atexit
import gc
import sys

import typer

from desnow.cli import (
    classify,
    clean,
    cross_validate,
    demo,
    evaluate,
    evaluate_gans,
    export,
    info,
    methods,
    prepare,
    simulate,
    train,
    tune,
    view,
    voxnet_table,
)
from desnow.cli.console import complain, show_library_notes
from desnow.errors import DesnowError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    clean.clean,
    view.view,
    classify.classify,
    demo.demo,
    info.info,
    methods.methods,
    evaluate.evaluate,
    evaluate_gans.evaluate_gans,
    cross_validate.cross_validate,
    voxnet_table.voxnet_table,
    tune.tune,
    prepare.prepare,
    simulate.simulate,
    export.export,
):
    app.command(no_args_is_help=command not in (demo.demo, methods.methods))(command)
app.add_typer(train.app, name="train")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"desnow {version('desnow')}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Take falling snow out of LiDAR scans, and name the objects that remain.

    \b
      desnow clean scan.pcd -o clean.pcd
      desnow clean drive.bag -o clean.bag
      desnow clean winter/ -o out/
      desnow view scan.pcd
      desnow classify --scene scan.pcd
      desnow evaluate wads/ --method raynet --method lior-dsor
    """
    show_library_notes()


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="desnow")
    except DesnowError as error:
        complain(str(error))
        sys.exit(1)


def start() -> None:
    """`main`, in a process of its own."""
    # Searching Numba's objects for cycles, as they load and at exit, took a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main()
