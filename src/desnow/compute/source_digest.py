"""A hash of a module's source and of all that it imports from its package.

Helpers and constants from other files are compiled into a kernel, so its own file is not enough.
"""

import ast
import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import get_origin

# Parsing whole files would add a tenth of a second to every start.
_IMPORT = re.compile(rb"^(?:from \S+ import (?:\([^)]*\)|.+)|import .+)", re.MULTILINE)


def package_of(module: str) -> str:
    return module.partition(".")[0]


def file_of(module: str) -> Path:
    return Path(sys.modules[module].__file__ or "")


@cache
def digest(module: str) -> str:
    modules, new = set[str](), {module}
    while new:
        modules |= new
        new = {name for each in new for name in _read(each)[1]} - modules
    return hashlib.sha256(b"".join(_read(each)[0] for each in sorted(modules))).hexdigest()[:16]


@cache
def _read(module: str) -> tuple[bytes, set[str]]:
    """The hash of a module's source, and the modules of its own package that it imports."""
    source, package = file_of(module).read_bytes(), package_of(module)
    own = [line for line in _IMPORT.findall(source) if package.encode() in line or b" ." in line]
    imported = {name for line in own for name in _imported(line, sys.modules[module].__package__)}
    return hashlib.sha256(source).digest(), {
        name for name in imported if package_of(name) == package and name in sys.modules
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
