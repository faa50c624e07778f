"""A disk cache of kernels that notices a change in any source that they depend on.

Numba's own looks at a kernel's file alone, though helpers and constants from other files are
compiled into it. This one is keyed on the kernel's module and all that it imports from its package.
"""

import ast
import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, get_origin

from numba.core.caching import FunctionCache, IndexDataCacheFile

# Parsing whole files would add a tenth of a second to every start.
_IMPORT = re.compile(rb"^(?:from \S+ import (?:\([^)]*\)|.+)|import .+)", re.MULTILINE)
_CACHE_FILES = "*.nb[ic]"


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._module = function.__module__
        self._digest = _digest(self._module)
        name = f"{self._impl.filename_base}.{self._digest}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, self._digest)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        super().save_overload(signature, compiled)
        for path in list(self._stale_files()):
            with suppress(OSError):
                path.unlink()

    def _stale_files(self) -> Iterator[Path]:
        """Those of this module's earlier sources, and those of modules that are gone."""
        source = _file(self._module)
        for path in Path(self.cache_path).glob(_CACHE_FILES):
            owner = source.with_name(_source_name(path))
            if not owner.exists() or (owner == source and self._digest not in path.name):
                yield path
        for path in _file(_package(self._module)).parent.rglob(f"__pycache__/{_CACHE_FILES}"):
            if not path.parent.with_name(_source_name(path)).exists():
                yield path


def _source_name(cache_file: Path) -> str:
    return cache_file.name.partition(".")[0] + ".py"


def _package(module: str) -> str:
    return module.partition(".")[0]


def _file(module: str) -> Path:
    return Path(sys.modules[module].__file__ or "")


@cache
def _digest(module: str) -> str:
    modules, new = set[str](), {module}
    while new:
        modules |= new
        new = {name for each in new for name in _read(each)[1]} - modules
    return hashlib.sha256(b"".join(_read(each)[0] for each in sorted(modules))).hexdigest()[:16]


@cache
def _read(module: str) -> tuple[bytes, set[str]]:
    """The hash of a module's source, and the modules of its own package that it imports."""
    source, package = _file(module).read_bytes(), _package(module)
    own = [line for line in _IMPORT.findall(source) if package.encode() in line or b" ." in line]
    imported = {name for line in own for name in _imported(line, sys.modules[module].__package__)}
    return hashlib.sha256(source).digest(), {
        name for name in imported if _package(name) == package and name in sys.modules
    }


def _imported(statement: bytes, inside: str | None) -> Iterator[str]:
    match ast.parse(statement).body[0]:
        case ast.Import(names):
            yield from (each.name for each in names)
        case ast.ImportFrom(module, names, level):
            parent = resolve_name("." * level + (module or ""), inside)
            for each in names:
                if f"{parent}.{each.name}" in sys.modules:
                    yield f"{parent}.{each.name}"
                # A type alias, such as `Doubles`, serves annotations and is never compiled.
                elif not get_origin(getattr(sys.modules.get(parent), each.name, None)):
                    yield parent
