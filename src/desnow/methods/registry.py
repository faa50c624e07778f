"""Methods by name, and the one-call functions on top of them."""

from dataclasses import replace
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from desnow.cloud import CloudLike, Mask, Singles
from desnow.errors import DesnowError, concerning, unknown
from desnow.io.weights import read_weights, shipped_weights
from desnow.methods.base import Method
from desnow.methods.parameter_file import read_parameters
from desnow.methods.parameters import parameters_of

MethodLike: TypeAlias = str | PathLike[str] | Method

DEFAULT = "raynet"

# Classes are named and not imported, so that a method costs nothing until it is used.
METHODS = {
    "raynet": "desnow.methods.raynet.method:Raynet",
    "dsor": "desnow.methods.filters:Dsor",
    "dror": "desnow.methods.filters:Dror",
    "lior": "desnow.methods.lior:Lior",
    "lior-dsor": "desnow.methods.lior:LiorDsor",
    "lior-dror": "desnow.methods.lior:LiorDror",
    "sor": "desnow.methods.filters:Sor",
    "ror": "desnow.methods.filters:Ror",
    "salsanext": "desnow.nn.segmentation.methods:SalsaNext",
    "weathernet": "desnow.nn.segmentation.methods:WeatherNet",
    "cylinder3d": "desnow.nn.segmentation.methods:Cylinder3D",
    "polarnet": "desnow.nn.segmentation.methods:PolarNet",
    "basic-segmenter": "desnow.nn.segmentation.methods:BasicSegmenter",
    "cyclegan": "desnow.nn.gans.methods:CycleGan",
    "masked-gan": "desnow.nn.gans.methods:MaskedGan",
    "style-cyclegan": "desnow.nn.gans.methods:StyleCycleGan",
}


def method_class(name: str) -> type[Method]:
    if name.lower() not in METHODS:
        raise unknown("method", name, METHODS)
    module, _, attribute = METHODS[name.lower()].partition(":")
    found: type[Method] = getattr(import_module(module), attribute)
    return found


def class_of(name_or_file: str) -> type[Method]:
    """Without making the method, which would load its default weights."""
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
    """A method from its name, a parameter file or another method, with these parameters."""
    if isinstance(method, Method):
        return replace(method, **_resolved(type(method), parameters)) if parameters else method
    if not isinstance(method, str | PathLike):
        raise DesnowError(f"a method is a name, a parameter file or a Method, not {method!r}")
    name = fspath(method)
    if name.lower().endswith(".json"):
        saved_name, saved = read_parameters(Path(name))
        with concerning(name):
            kind = method_class(saved_name)
            loaded = kind(**_resolved(kind, saved))
        return make_method(loaded, **parameters)
    kind = method_class(name)
    return kind(**_resolved(kind, parameters))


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
    """A reusable method, loaded and warm, for loops and live nodes."""
    return make_method(method, **parameters).warm_up()


def detect(
    cloud: CloudLike,
    method: MethodLike = DEFAULT,
    *,
    origin: ArrayLike | None = None,
    units: str | None = None,
    **parameters: Any,
) -> Mask:
    """True for each row that is snow. `origin` is the sensor's place in the cloud's frame."""
    return make_method(method, **parameters).detect(cloud, origin=origin, units=units)


def score(
    cloud: CloudLike,
    method: MethodLike = DEFAULT,
    *,
    origin: ArrayLike | None = None,
    units: str | None = None,
    **parameters: Any,
) -> Singles:
    """Each row's probability of being snow. A filter, which has none, gives 0 or 1."""
    return make_method(method, **parameters).score(cloud, origin=origin, units=units)
