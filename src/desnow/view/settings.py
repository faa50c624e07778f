"""The settings behind a result, in words, so that a tuned run never reads as the default."""

from collections.abc import Iterator

import numpy as np

from desnow.cleaning.steps import CleanerSettings
from desnow.cloud import AUTO
from desnow.geometry.summary import as_text
from desnow.io.weights import shipped_weights
from desnow.methods.base import Method
from desnow.methods.learned import LearnedMethod
from desnow.methods.voting import Vote
from desnow.restoring.restorer import Restorer
from desnow.stream.opening import SourceReader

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


def reader_settings(reader: SourceReader) -> str:
    """What the user said of the input."""
    choice = reader.choice
    places = {
        topic: AUTO if each == AUTO else as_text(np.atleast_2d(each).tolist())
        for topic, each in choice.origins.items()
    }
    frames = {topic: " and ".join(each) for topic, each in choice.sensor_frames.items()}
    parts = [
        f"{name}={value}{f' for {topic}' if topic else ''}"
        for name, by_topic in (("origin", places), ("sensor_frame", frames))
        for topic, value in by_topic.items()
    ]
    others = {
        "topic": " and ".join(choice.topics),
        "units": reader.units,
        "columns": reader.columns,
    }
    parts += [f"{name}={value}" for name, value in others.items() if value]
    return f"reading: {', '.join(parts)}" if parts else ""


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
