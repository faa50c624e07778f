"""The weights file: safetensors, with a format version, the model's settings and its card."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from desnow.errors import DesnowError, concerning
from desnow.io.atomic import atomic

Built = TypeVar("Built")
Stamp = tuple[Path, int]
"""A file and when it changed: the key under which a process keeps its weights loaded."""

_SHIPPED = Path(__file__).parents[1] / "weights"
_KEY = "desnow"
_VERSION = 1  # Of the file's layout.

NON_COMMERCIAL = "non_commercial"
"""A card's field: whether terms forbid commercial use of the weights. Every card has it."""
# The first two releases said that in prose, which began so.
_NON_COMMERCIAL_TERMS = ("Treat as CC BY-NC-SA", "KITTI and nuScenes are CC BY-NC-SA")


@dataclass(frozen=True)
class Weights:
    model: str
    arrays: Mapping[str, NDArray[Any]]
    config: Mapping[str, Any] = field(default_factory=dict)
    """What is needed to rebuild the model and prepare its input."""
    card: Mapping[str, Any] = field(default_factory=dict)
    """For people: the training data with its credit and terms, scores, and known limits."""

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the numbers, which safetensors itself does not check."""
        digest = hashlib.sha256()
        for name in sorted(self.arrays):
            digest.update(name.encode() + self.arrays[name].tobytes())
        return digest.hexdigest()


@cache
def shipped_weights(model: str) -> Mapping[str, Path]:
    paths = sorted(_SHIPPED.glob(f"{model}-*.safetensors"))
    return {path.stem.removeprefix(f"{model}-"): path for path in paths}


def find_weights(model: str, name: str) -> Path:
    """A shipped set by its name, or else the user's file."""
    shipped = shipped_weights(model)
    if name == "default" and not shipped:
        raise DesnowError(
            f"{model} ships no weights; make some with `desnow train {model}`, and name them "
            "with `weights=`"
        )
    if name not in shipped and not Path(name).is_file():
        names = ", ".join(shipped) or "none"
        raise DesnowError(
            f"{name}: no such weights file; the sets shipped for {model} are: {names}"
        )
    return shipped.get(name, Path(name))


def stamped_weights(model: str, name: str) -> Stamp:
    path = find_weights(model, name).absolute()
    return path, path.stat().st_mtime_ns


def kept_loaded(
    model: str | None,
) -> Callable[[Callable[[Weights], Built]], Callable[[Stamp], Built]]:
    """Turns what builds a model from its weights into what loads it once from its file."""

    def loader(build: Callable[[Weights], Built]) -> Callable[[Stamp], Built]:
        @lru_cache(maxsize=8)
        def load(stamp: Stamp) -> Built:
            with concerning(stamp[0]):
                return build(read_weights(stamp[0], model))

        return load

    return loader


def card_for(
    notes: Mapping[str, Any] | None, parent: Weights | None, drives: Iterable[str]
) -> dict[str, Any]:
    """What every new card starts with. A parent's terms still bind; its scores do not."""
    inherited = dict(parent.card) if parent else {}
    inherited.pop("scores", None)
    card = {**(notes or {}), "drives": sorted({*inherited.get("drives", ()), *drives})}
    return _with_terms(card | {"started_from": inherited} if parent else card)


def _with_terms(card: dict[str, Any]) -> dict[str, Any]:
    """With `NON_COMMERCIAL`, by its own terms and by those of the weights that it started from."""
    own = card.get(NON_COMMERCIAL, str(card.get("terms")).startswith(_NON_COMMERCIAL_TERMS))
    parent = card.get("started_from")
    inherited = isinstance(parent, dict) and _with_terms(parent)[NON_COMMERCIAL]
    return card | {NON_COMMERCIAL: bool(own or inherited)}


def checkpoints_for(path: Path) -> Path:
    return path.with_name(path.name + ".checkpoints")


def write_trained(path: Path, weights: Weights, *, overwrite: bool) -> None:
    """Write a training's result, which makes its checkpoints needless."""
    write_weights(path, weights, overwrite=overwrite)
    shutil.rmtree(checkpoints_for(path), ignore_errors=True)


def read_notes(path: Path) -> dict[str, Any]:
    """What a user has written for a card, as a JSON object."""
    with concerning(path):
        try:
            notes = dict(json.loads(path.read_bytes()).items())
        except (ValueError, AttributeError) as error:
            raise DesnowError(f"does not hold a JSON object: {error}") from error
        if not isinstance(notes.get(NON_COMMERCIAL, False), bool):
            raise DesnowError(f'"{NON_COMMERCIAL}" must be true or false')
        return notes


def write_weights(path: Path, weights: Weights, *, overwrite: bool = True) -> None:
    about = {
        "version": _VERSION,
        "model": weights.model,
        "sha256": weights.digest,
        "config": weights.config,
        "card": weights.card,
    }
    with atomic(path, overwrite=overwrite) as partial:
        partial.write_bytes(safetensors.numpy.save(dict(weights.arrays), {_KEY: json.dumps(about)}))


def read_weights(path: Path, model: str | None = None) -> Weights:
    """Read a file, which must be for `model` if that is given."""
    with concerning(path):
        try:
            with safetensors.safe_open(path, "numpy") as file:
                about = json.loads((file.metadata() or {}).get(_KEY, "null"))
                arrays = {name: file.get_tensor(name) for name in file.keys()} if about else {}  # noqa: SIM118
        except (safetensors.SafetensorError, ValueError, TypeError) as error:
            raise DesnowError(f"is damaged, or is no safetensors file: {error}") from error
        match about:
            case {"version": int(version)} if version > _VERSION:
                raise DesnowError(f"has format version {version}; upgrade desnow to read it")
            case {"model": str(kind), "sha256": digest, "config": dict(config), "card": dict(card)}:
                weights = Weights(kind, arrays, config, _with_terms(card))
            case _:
                raise DesnowError("is not a weights file, as `desnow train` writes them")
        if weights.digest != digest:
            raise DesnowError("is damaged: its numbers do not match their checksum")
        if model and weights.model != model:
            raise DesnowError(f"holds weights for {weights.model}, not for {model}")
        return weights
