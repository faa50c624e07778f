"""Commands that take groups of options as dataclasses, and help that lists entries by heading."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import is_dataclass
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

from typer import Typer
from typer.core import TyperCommand, TyperGroup


def add_command(app: Typer, name: str, function: Callable[..., None], **settings: Any) -> None:
    """A parameter that is a dataclass becomes an option for each of its fields.

    The first line of the dataclass's docstring is their heading in the help.
    """
    own = signature(function).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    parameters = [each for each in own if each.name not in groups]
    for group in groups.values():
        parameters += map(_with_heading(group), signature(group).parameters.values())

    def command(**values: Any) -> None:
        for key, group in groups.items():
            values[key] = group(**{field: values.pop(field) for field in group.__match_args__})
        function(**values)

    flat = Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters])
    command.__signature__ = flat  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    app.command(name, cls=_Command, help=function.__doc__, **settings)(command)


def _with_heading(group: type) -> Callable[[Parameter], Parameter]:
    def headed(parameter: Parameter) -> Parameter:
        kind, option = map(copy, get_args(parameter.annotation))
        option.rich_help_panel = (group.__doc__ or "").partition(".")[0]
        return parameter.replace(annotation=Annotated[kind, option])

    return headed


def _write_sections(formatter: Any, entries: Iterable[tuple[str, tuple[str, str] | None]]) -> None:
    """In plain text: importing rich for its panels would double the time that help takes."""
    sections = defaultdict(list)
    for heading, entry in entries:
        if entry:
            sections[heading].append(entry)
    for heading, section in sections.items():
        with formatter.section(heading):
            formatter.write_dl(section)


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        def heading(parameter: Any) -> str:
            own = getattr(parameter, "rich_help_panel", None)  # Click's --help has none.
            return own or f"{parameter.param_type_name.title()}s"

        ordered = sorted(self.get_params(ctx), key=lambda each: each.param_type_name)
        _write_sections(formatter, [(heading(each), each.get_help_record(ctx)) for each in ordered])


class CommandsByHeading(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        commands: dict[str, Any] = dict(self.commands)
        room = formatter.width - 6 - max(map(len, commands))
        entries = [
            (each.rich_help_panel, (name, each.get_short_help_str(room)))
            for name, each in commands.items()
        ]
        _write_sections(formatter, entries)
