"""The `desnow` command. Commands import the library only when run, so that help is instant."""

import atexit
import gc
import sys
from collections.abc import Callable

import typer

from desnow.cli import (
    audit,
    baseline,
    classify,
    clean,
    compile,
    cross_validate,
    demo,
    evaluate,
    evaluate_gans,
    evaluate_objects,
    export,
    info,
    methods,
    node,
    prepare,
    simulate,
    thesis_tables,
    train,
    tune,
    view,
    voxnet_table,
)
from desnow.cli.commands import CommandsByHeading, add_command
from desnow.cli.console import complain, showing_library_notes
from desnow.errors import DesnowError

app = typer.Typer(
    cls=CommandsByHeading,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_TRAINING = "Your own sensor and data"
_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Everyday commands": [
        clean.clean,
        view.view,
        classify.classify,
        info.info,
        demo.demo,
        compile.compile,
    ],
    "Comparing methods": [
        methods.methods,
        evaluate.evaluate,
        evaluate_objects.evaluate_objects,
        audit.audit,
    ],
    _TRAINING: [
        baseline.baseline,
        tune.tune,
        simulate.simulate,
        prepare.prepare,
        cross_validate.cross_validate,
    ],
    "The papers' models": [
        evaluate_gans.evaluate_gans,
        thesis_tables.thesis_tables,
        voxnet_table.voxnet_table,
        export.export,
    ],
}
for heading, commands in _COMMANDS.items():
    for command in commands:
        name = command.__name__.replace("_", "-")
        needs_input = name not in ("compile", "demo", "methods")
        add_command(app, name, command, rich_help_panel=heading, no_args_is_help=needs_input)
add_command(app, "node", node.node, cls=node.NodeCommand, rich_help_panel="On a robot")
app.add_typer(train.app, name="train", rich_help_panel=_TRAINING)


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
      desnow node /lidar/points
      desnow view scan.pcd
      desnow classify --scene scan.pcd
      desnow evaluate wads/ --method raynet --method lior-dsor
    """


def main(arguments: list[str] | None = None) -> None:
    try:
        with showing_library_notes():
            app(arguments, prog_name="desnow")
    except DesnowError as error:
        complain(str(error))
        sys.exit(1)


def start() -> None:
    """`main`, in a process of its own."""
    # Searching Numba's objects for cycles, as they load and at exit, took a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(_freeze)
    main()


def _freeze() -> None:
    """The makers' libraries would list each of their frozen objects as a leak."""
    if not {"ouster", "velodyne_decoder"} & sys.modules.keys():
        gc.freeze()
