from typing import Annotated

from typer import Argument

from desnow.cli import options
from desnow.cli.console import print_json, print_outline, print_table, say


def methods(
    name: Annotated[str | None, Argument(help="Show this method's parameters.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """List the methods, or one method's parameters and weights."""
    from desnow.cleaning.registry import DEFAULT, METHODS, describe

    described = {each: describe(each) for each in ([name] if name else METHODS)}
    if as_json:
        print_json(described)
    elif not name:
        print_table(["Method", "What it does"], ([n, d["summary"]] for n, d in described.items()))
        print(f"\nThe default is {DEFAULT}. `desnow methods NAME` lists a method's parameters.")
    else:
        say(f"{name}: {described[name]['summary']}")
        print()
        parameters = described[name]["parameters"].items()
        print_table(
            ["Parameter", "Default", "Meaning"],
            ([key, _text(p["default"]), p["meaning"]] for key, p in parameters),
        )
        for preset, values in described[name]["presets"].items():
            changes = ", ".join(f"{key}={_text(value)}" for key, value in values.items())
            say(f"Preset {preset}: {changes or 'the defaults'}")
        for weights, card in described[name]["weights"].items():
            print()
            print_outline({f"Weights {weights}": card})


def _text(value: object) -> str:
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
