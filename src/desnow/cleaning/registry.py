"""Methods by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

from desnow.errors import DesnowError, concerning, unknown
from desnow.io.weights import read_weights, shipped_weights
from desnow.methods import filters, lior
from desnow.methods.base import Method
from desnow.methods.functions import Function, FunctionInFile, FunctionMethod, names_a_function
from desnow.methods.parameter_file import read_parameters
from desnow.methods.parameters import parameters_of
from desnow.methods.raynet.method import Raynet
from desnow.methods.voting import Rule, Vote
from desnow.papers.gans import methods as gans
from desnow.papers.segmentation import methods as networks

MethodLike: TypeAlias = str | PathLike[str] | Method | Function

DEFAULT = "raynet"

METHODS: dict[str, type[Method]] = {
    kind.name: kind
    for kind in (
        *(Raynet, filters.Dsor, filters.Dror, lior.Lior, lior.LiorDsor, lior.LiorDror),
        *(filters.Sor, filters.Ror, networks.SalsaNext, networks.WeatherNet, networks.Cylinder3D),
        *(networks.PolarNet, networks.BasicSegmenter, gans.CycleGan, gans.MaskedGan),
        gans.StyleCycleGan,
    )
}


def method_class(name: str) -> type[Method]:
    if name.lower() not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name.lower()]


def class_of(name_or_file: str) -> type[Method]:
    """Without making the method, which would load its default weights."""
    if names_a_function(name_or_file):
        return FunctionMethod
    is_file = name_or_file.lower().endswith(".json")
    return method_class(read_parameters(Path(name_or_file))[0] if is_file else name_or_file)


def parameter_names(kind: type[Method]) -> list[str]:
    return [*parameters_of(kind), *(["preset"] if kind.presets else [])]


def describe(name: str) -> dict[str, Any]:
    """A method's summary, parameters, presets, and the cards of its shipped weights."""
    kind = method_class(name)
    parameters = {
        key: {"default": parameter.default, "meaning": parameter.about.meaning}
        for key, parameter in reversed(parameters_of(kind).items())
    }
    summary = (kind.__doc__ or "").partition("\n")[0]
    cards = {key: read_weights(path).card for key, path in shipped_weights(kind.name).items()}
    return {
        "summary": summary,
        "parameters": parameters,
        "presets": dict(kind.presets),
        "weights": cards,
    }


def make_method(method: MethodLike, /, **parameters: Any) -> Method:
    """From a name, a parameter file, a function or another method, with these parameters."""
    if isinstance(method, Method):
        return replace(method, **_resolved(type(method), parameters)) if parameters else method
    if callable(method) and not isinstance(method, type):
        return FunctionMethod(function=method, **_resolved(FunctionMethod, parameters))
    if not isinstance(method, str | PathLike):
        raise DesnowError(
            f"a method is a name, a parameter file, a function or a Method, not {method!r}"
        )
    if names_a_function(name := fspath(method)):
        return make_method(FunctionInFile.named_by(name), **parameters)
    if name.lower().endswith(".json"):
        saved_name, saved = read_parameters(Path(name))
        with concerning(name):
            kind = method_class(saved_name)
            loaded = kind(**_resolved(kind, saved))
        return make_method(loaded, **parameters)
    kind = method_class(name)
    return kind(**_resolved(kind, parameters))


def make_methods(
    methods: MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike],
) -> dict[str, Method]:
    """One or several, by their names."""
    if isinstance(methods, Mapping):
        return {name: make_method(method) for name, method in methods.items()}
    is_several = isinstance(methods, Iterable) and not (
        isinstance(methods, str) or callable(methods)
    )
    listed: list[Any] = list(methods) if is_several else [methods]  # type: ignore[arg-type]
    made = list(map(make_method, listed))
    named = zip(listed, made, strict=True)
    names = [fspath(each) if isinstance(each, str | PathLike) else own.name for each, own in named]
    if len(set(names)) < len(names):
        raise DesnowError("two methods have the same name; give `methods=` as a mapping of names")
    return dict(zip(names, made, strict=True))


def _resolved(kind: type[Method], given: dict[str, Any]) -> dict[str, Any]:
    """The given parameters, checked by name, over those of the preset that they name."""
    for name in given:
        if name not in parameter_names(kind):
            raise unknown(f"{kind.name} parameter", name, parameter_names(kind))
    if "preset" not in given:
        return given
    preset, rest = given["preset"], {name: given[name] for name in given if name != "preset"}
    if preset not in list(kind.presets):
        raise unknown(f"{kind.name} preset", preset, kind.presets)
    # A preset also undoes what another preset, or a parameter file, had changed.
    changed = {name for values in kind.presets.values() for name in values}
    defaults = {name: parameters_of(kind)[name].default for name in changed}
    return {**defaults, **kind.presets[preset], **rest}


def load_method(method: MethodLike = DEFAULT, **parameters: Any) -> Method:
    """Make a method that is loaded and warm, for loops. Threads may share it.

    Args:
        method: A method's name, a parameter file from `desnow tune`, a function, or a `Method`.
        **parameters: The method's, which `desnow methods NAME` lists.

    Returns:
        A `Method`, with `detect` and `score`.

    Raises:
        DesnowError: If the method or a parameter is unknown, or a value is not valid.
    """
    return make_method(method, **parameters).warm_up()


def vote(
    methods: Iterable[MethodLike],
    rule: Rule = "majority",
    *,
    weights: Sequence[float] | None = None,
    threads: int | None = None,
) -> Method:
    """Join several methods into one. A tie keeps the point.

    Args:
        methods: The members, each as `load_method` takes it.
        rule: unanimous, majority or weighted.
        weights: Each member's say in a weighted vote.
        threads: For each scan; by default all cores, up to 8.

    Returns:
        A `Method`, whose score is the share of the votes that call a row snow.

    Raises:
        DesnowError: If a member is unknown, or the weights do not fit the rule and the members.
    """
    if isinstance(methods, str):
        raise DesnowError(f"a vote needs a list of methods, not the text {methods!r}")
    members, shares = tuple(map(make_method, methods)), None if weights is None else tuple(weights)
    return Vote(members=members, rule=rule, weights=shares, threads=threads)
