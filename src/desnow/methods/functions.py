"""A user's own function as a method."""

import hashlib
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from desnow.cloud import Mask, PointCloud
from desnow.errors import DesnowError, concerning, unknown
from desnow.geometry.scan import Scan
from desnow.interop import as_array
from desnow.methods.base import KeepAll, Method, Verdict
from desnow.methods.parameters import About

Function = Callable[[PointCloud], Any]
"""From a cloud to True or False, or a probability, for each of its rows."""

_LOADING = Lock()


@dataclass(frozen=True, kw_only=True)
class FunctionMethod(Method):
    """A function of your own. Of equal rows, the likeliest to be snow counts."""

    function: Function = field(hash=False)
    threshold: Annotated[
        float, About("probability above which a point is snow", 0, 1, tuned=(0.05, 0.99))
    ] = 0.5

    @property
    def name(self) -> str:  # type: ignore[override]
        function = getattr(self.function, "func", self.function)  # Within a `partial`.
        return str(getattr(function, "__name__", type(function).__name__))

    def detect_points(self, scan: Scan) -> Mask:
        return self.verdict_on(scan).snow

    def verdict_on(self, scan: Scan) -> Verdict:
        cloud = scan.cloud
        values = self._values(cloud)
        if values.shape not in ((len(cloud),), (len(cloud), 1), cloud.grid) or (
            values.dtype.kind not in "biuf"
        ):
            raise self._misfit(f"{values.dtype} of the shape {values.shape}", cloud)
        if (values := values.ravel()).dtype == np.bool_:
            return Verdict(scan.to_points(values))
        scores = scan.largest(values)  # A missing echo's row may have anything.
        if not ((scores >= 0) & (scores <= 1)).all():
            raise self._misfit("numbers that are not from 0 to 1", cloud)
        return Verdict(scores > self.threshold, scores)

    def _values(self, cloud: PointCloud) -> NDArray[Any]:
        try:
            return as_array(self.function(cloud.copy()))  # Whatever it changes, no point moves.
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = next((each for each in frames if each.filename != __file__), frames[-1])
            raise DesnowError(
                f"the function {self.name} failed in {Path(place.filename).name}, line "
                f"{place.lineno}, with {type(error).__name__}: {error}"
            ) from error

    def _misfit(self, given: str, cloud: PointCloud) -> DesnowError:
        return DesnowError(
            f"the function {self.name} must give True or False, or a probability, for each of the "
            f"cloud's {len(cloud):,} rows, but gave {given}"
        )

    def warm_up(self) -> Self:
        KeepAll().warm_up()  # The function may need fields that a made-up cloud lacks.
        return self

    def settings(self) -> dict[str, Any]:
        if isinstance(self.function, FunctionInFile):
            return super().settings() | {"file": self.function.digest}
        return super().settings()


@dataclass(frozen=True)
class FunctionInFile:
    """It loads its file in whichever process calls it, so it can be sent to a cluster."""

    path: Path
    name: str
    digest: str
    """Of the file, so that a run does not resume once that has been edited."""

    @classmethod
    def named_by(cls, text: str) -> "FunctionInFile":
        """From FILE.py:FUNCTION. This runs the file."""
        file, _, name = text.rpartition(":") if ".py:" in text else (text, "", "")
        if not name:
            raise DesnowError(f"{file}: name its function too, as in {file}:FUNCTION")
        with concerning(file):
            digest = hashlib.sha256(Path(file).read_bytes()).hexdigest()[:12]
            own = cls(Path(file).absolute(), name, digest)
            own.load()
        return own

    @property
    def __name__(self) -> str:
        return self.name

    def load(self) -> Function:
        with _LOADING:
            found = vars(_module(self.path, self.digest))
        functions = {n: f for n, f in found.items() if callable(f) and not isinstance(f, type)}
        if self.name not in functions:
            raise unknown("function", self.name, functions)
        return functions[self.name]  # type: ignore[no-any-return]

    def __call__(self, cloud: PointCloud) -> Any:
        return self.load()(cloud)


def names_a_function(text: str) -> bool:
    return ".py:" in text or text.endswith(".py")


@cache
def _module(path: Path, digest: str) -> ModuleType:
    """It may import the files beside it, as when Python runs it."""
    module = ModuleType(f"{path.stem}_{digest}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.append(str(path.parent))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise DesnowError(f"cannot be run: {type(error).__name__}: {error}") from error
    return module
