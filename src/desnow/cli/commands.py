"""Commands that take groups of options as dataclasses, and help that lists entries by heading."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, is_dataclass
from functools import cache
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeVar, get_args

from typer import Typer
from typer.core import TyperCommand, TyperGroup
from typing_extensions import dataclass_transform

Group = TypeVar("Group")


@dataclass_transform()
def option_group(group: type[Group]) -> type[Group]:
    """A dataclass without the methods that options never use, and that every run would compile."""
    return dataclass(eq=False, repr=False)(group)


def add_command(app: Typer, name: str, function: Callable[..., None], **settings: Any) -> None:
    """A parameter that is an `option_group` becomes an option for each of its fields.

    The first line of the group's docstring is their heading in the help.
    """
    own = signature(function).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    parameters = [each for each in own if each.name not in groups]
    for group in groups.values():
        parameters += _options_of(group)

    def command(**values: Any) -> None:
        for key, group in groups.items():
            values[key] = group(**{field: values.pop(field) for field in group.__match_args__})
        function(**values)

    flat = Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters])
    command.__signature__ = flat  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    settings.setdefault("cls", OptionsByHeading)
    app.command(name, help=function.__doc__, **settings)(command)


@cache
def _options_of(group: type) -> list[Parameter]:
    parameters = []
    for parameter in signature(group).parameters.values():
        kind, shared = get_args(parameter.annotation)
        option = copy(shared)
        option.rich_help_panel = (group.__doc__ or "").partition(".")[0]
        parameters.append(parameter.replace(annotation=Annotated[kind, option]))
    return parameters


def _write_sections(formatter: Any, entries: Iterable[tuple[str, tuple[str, str] | None]]) -> None:
    """In plain text: importing rich for its panels would double the time that help takes."""
    sections = defaultdict(list)
    for heading, entry in entries:
        if entry:
            sections[heading].append(entry)
    for heading, section in sections.items():
        with formatter.section(heading):
            formatter.write_dl(section)


class OptionsByHeading(TyperCommand):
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
