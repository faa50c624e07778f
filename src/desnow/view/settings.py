"""The settings behind a result, in words, so that a tuned run never reads as the default."""

from collections.abc import Iterator

from desnow.cleaning.steps import CleanerSettings
from desnow.io.weights import shipped_weights
from desnow.methods.base import Method
from desnow.methods.learned import LearnedMethod
from desnow.methods.voting import Vote
from desnow.restoring.restorer import Restorer

_DIGITS = 12  # Of a checksum: enough to tell two sets of weights apart.


def method_settings(method: Method, memory: int = 0) -> str:
    """Its name and each parameter in force, spelt as `--set` takes it."""
    parts = [*_parameters(method), *[f"memory={memory}"] * (bool(memory) or method.uses_memory)]
    return f"{method.name}: {', '.join(parts)}" if parts else ""


def cleaner_settings(settings: CleanerSettings) -> str:
    text, restorer = method_settings(settings.method, settings.memory), settings.restorer
    if isinstance(restorer, Restorer):
        own = f"restorer: weights={restorer.weights}, confidence={restorer.confidence:g}"
        return f"{text}; {own}" if text else own
    return text


def _parameters(method: Method) -> Iterator[str]:
    if isinstance(method, Vote):
        yield f"rule={method.rule}"
        for index, member in enumerate(method.members):
            weight = f" × {method.weights[index]:g}" if method.weights else ""
            yield f"({member.name}: {', '.join(_parameters(member))}){weight}"
        return
    for name, value in method.settings().items():
        if value is not None:
            yield f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
    if isinstance(method, LearnedMethod) and method.weights not in shipped_weights(method.name):
        yield f"sha256 of the weights {method.stored.digest[:_DIGITS]}"
