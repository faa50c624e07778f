"""What every method with weights shares."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from desnow.cloud import Mask, Singles
from desnow.geometry.scan import Scan
from desnow.io.weights import Stamp, Weights, stamped_weights
from desnow.methods.base import Method, Verdict
from desnow.methods.parameters import About


@dataclass(frozen=True, kw_only=True)
class LearnedMethod(Method):
    """Gives probabilities, and cuts them at a threshold."""

    weights: Annotated[str, About("a shipped set's name, or a file from `desnow train`")] = (
        "default"
    )
    threshold: Annotated[
        float, About("probability above which a point is snow", 0, 1, tuned=(0.05, 0.99))
    ] = 0.5
    file: Stamp = field(init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "file", stamped_weights(self.name, self.weights))
        self.stored  # noqa: B018  # A bad file is reported now, and not at the first scan.

    @property
    @abstractmethod
    def stored(self) -> Weights: ...

    @abstractmethod
    def score_points(self, scan: Scan) -> Singles: ...

    def detect_points(self, scan: Scan) -> Mask:
        return self.verdict_on(scan).snow

    def verdict_on(self, scan: Scan) -> Verdict:
        scores = self.score_points(scan)
        return Verdict(scores > self.threshold, scores)

    def cards(self) -> list[Mapping[str, Any]]:
        return [{**self.stored.card, "sha256": self.stored.digest}]
