"""The options that choose methods and set their parameters."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from desnow.cli import options
from desnow.cli.commands import option_group
from desnow.errors import DesnowError, unknown

if TYPE_CHECKING:
    from desnow.methods.base import Method
    from desnow.restoring.restoration import Restores

_NAMES = "A name from `desnow methods`, a file from `tune`, or FILE.py:FUNCTION. May be repeated."
_NAMES_OR_NONE = "What removes the snow: raynet, another, or none."

Methods = Annotated[
    list[str] | None, Option("--method", "-m", metavar="NAME[:KEY=VALUE,...]", help=_NAMES)
]
MethodsOrNone = Annotated[
    list[str] | None, Option("--method", "-m", metavar="NAME", help=_NAMES_OR_NONE)
]
Preset = Annotated[str | None, Option(help="Published parameters: thesis or original.")]
Threads = Annotated[int | None, Option(min=1, help="Threads for each scan.")]


@option_group
class MethodOptions:
    """The method."""

    threshold: Annotated[
        float | None, Option(help="Points likelier than this are snow. Higher removes less.")
    ] = None
    weights: options.Weights = None
    pairs: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A parameter for every method that has it."),
    ] = None
    preset: Preset = None
    device: options.Device = None
    any_sensor: options.AnySensor = False
    threads: Threads = None

    def parameters(self) -> dict[str, Any]:
        """Those that were given, for every method that has them."""
        names = ("preset", "threads", "threshold", "weights", "device")
        named = {name: getattr(self, name) for name in names}
        return options.given(**named, any_sensor=self.any_sensor or None) | _parse(self.pairs or ())

    def build(self, texts: Sequence[str] | None) -> "dict[str, Method]":
        """Methods by the text that named them. Each takes the parameters that it knows."""
        from desnow.cleaning.last_steps import warm_up_last_steps
        from desnow.cleaning.registry import DEFAULT, class_of, make_method, parameter_names
        from desnow.compute.ahead import compile_alongside

        methods, parameters = {}, self.parameters()
        known: dict[str, None] = {}
        for text in texts or [DEFAULT]:
            name, own = parse_method(text)
            names = parameter_names(class_of(name))
            known |= dict.fromkeys(names)
            shared = {key: value for key, value in parameters.items() if key in names}
            methods[text] = make_method(name, **shared | own)
            if methods[text].name == DEFAULT:
                compile_alongside(warm_up_last_steps)
        for key in parameters:
            if key not in known:
                raise unknown(f"{' or '.join(methods)} parameter", key, known)
        return methods

    def build_or_none(self, texts: list[str] | None) -> "dict[str, Method]":
        from desnow.methods.base import KeepAll

        real = [text for text in texts or () if text != "none"]
        built = self.build(real) if real or not texts else {}
        return {text: built.get(text, KeepAll()) for text in texts or built}


@option_group
class VoteOptions(MethodOptions):
    """The method."""

    vote: Annotated[str | None, Option(metavar="RULE", help="unanimous, majority or weighted.")] = (
        None
    )
    vote_weights: Annotated[
        str | None, Option(metavar="W,W,...", help="Each method's weight in a weighted vote.")
    ] = None

    def vote_among(self, methods: "dict[str, Method]") -> "dict[str, Method]":
        """The vote by its name, if one was asked for."""
        from desnow.cleaning.registry import vote

        if not (self.vote or self.vote_weights):
            return {}
        members = list(methods.values())
        shares: Any = self.vote_weights.split(",") if self.vote_weights else None
        rule: Any = self.vote or "weighted"
        return {f"{rule} vote": vote(members, rule, weights=shares, threads=members[0].threads)}

    def build_one(self, texts: Sequence[str] | None) -> "Method":
        """The method that was named, or the vote among several."""
        methods = self.build(texts)
        chosen, *others = (self.vote_among(methods) or methods).values()
        if others:
            raise DesnowError("several methods need --vote unanimous, majority or weighted")
        return chosen


@option_group
class PredictionOptions:
    """Another tool's verdicts."""

    predictions: Annotated[
        list[Path] | None, Option(help="A folder of another tool's label files. May be repeated.")
    ] = None
    predicted_label: Annotated[
        list[int] | None, Option(help="Snow's class in --predictions, if not 1 or the data set's.")
    ] = None

    def stand_alone(self, texts: Sequence[str] | None, choosing: MethodOptions) -> bool:
        """Whether they take the default method's place."""
        return bool(self.predictions) and not (texts or choosing.parameters())

    def build(self, of_data_set: Sequence[int] | None, here: Path = Path()) -> "dict[str, Method]":
        from desnow.evaluation.predictions import Predictions

        classes, theirs = tuple(self.predicted_label or ()), tuple(of_data_set or ())
        return {
            str(root): Predictions(root=here / root, snow_classes=classes, of_data_set=theirs)
            for root in self.predictions or ()
        }


@option_group
class RestoreOptions:
    """Restoring."""

    restore: Annotated[
        bool, Option("--restore", help="Put back the surface points that the snow hid, flagged.")
    ] = False
    restore_confidence: Annotated[
        float | None, Option(help="How sure a restored point must be. Higher restores fewer.")
    ] = None
    restore_weights: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="default, simulated, a file, or a GAN's: method."),
    ] = None

    def restorer(self, method: "Method") -> "Restores | bool":
        from desnow.restoring.restoration import Restores
        from desnow.restoring.restorer import Restorer, weights_beside

        given = options.given(confidence=self.restore_confidence, weights=self.restore_weights)
        if not self.restore:
            if given:
                raise DesnowError("--restore-confidence and --restore-weights need --restore")
            return False
        if self.restore_weights != "method":
            given.setdefault("weights", weights_beside([method]))
            return Restorer(**given)
        if not isinstance(method, Restores):
            raise DesnowError(f"{method.name} makes no points; only a GAN restores by itself")
        return method


def parse_method(text: str) -> tuple[str, dict[str, Any]]:
    """The name or file, and the parameters after its colon."""
    name, colon, pairs = text.rpartition(":")
    if name.endswith(".py"):
        return text, {}
    if not colon or Path(text).is_file() or (text.lower().endswith(".json") and "=" not in pairs):
        return text, {}
    return name, _parse(pairs.split(","))


def _parse(pairs: Iterable[str]) -> dict[str, Any]:
    parameters = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise DesnowError(f"a parameter is written KEY=VALUE, not {pair!r}")
        parameters[key.strip().replace("-", "_")] = value.strip()
    return parameters
