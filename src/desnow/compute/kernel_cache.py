"""The disk cache of kernels, which `docs/compiling.md` describes for users.

A file's name says all that its code depends on: the sources, the argument types, the processor and
the compiler. So there is no index for two processes to overwrite, and neither a file's time nor the
package's path counts. Numba's own cache has both faults, and cannot read a read-only folder.
"""

import hashlib
import pickle
import sys
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import llvmlite
import numba
import numpy as np
from numba.core import config
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from desnow.compute.processors import TARGETS, runnable_targets
from desnow.compute.source_digest import digest, file_of, package_of

_COMPILER = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__


def folders(package: str) -> list[Path]:
    """Kernels are read from all of these, and written to the first that is writable."""
    chosen = [Path(config.CACHE_DIR, package)] if config.CACHE_DIR else []
    return [*chosen, _inside(package), users_folder(package)]


def users_folder(package: str) -> Path:
    return Path(user_cache_dir("numba", appauthor=False), package)


def _inside(package: str) -> Path:
    return file_of(package).with_name("__pycache__")


def writable_folder(package: str) -> Path | None:
    for folder in folders(package):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


class KernelCache(NullCache):  # type: ignore[misc]
    filling: ClassVar[Path | None] = None
    """A folder that is to hold every kernel for this very processor. No other kernel is read."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._function = function.__module__, function.__qualname__
        self._package, self._digest = package_of(self._module), digest(self._module)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for path in self._candidates(signature, context.codegen().magic_tuple()):
            try:
                content = zlib.decompress(path.read_bytes())  # This finds a damaged file too.
            except (OSError, zlib.error):
                continue
            return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        folder = writable_folder(self._package)
        if folder is None or compiled.library.has_dynamic_globals:  # They are this process's.
            return
        partial = folder / f"{uuid.uuid4().hex}.partial"
        try:
            partial.write_bytes(zlib.compress(dumps(compiled._reduce()), 1))
            partial.replace(folder / self._name(signature, compiled.codegen.magic_tuple()))
            if folder == _inside(self._package):  # Other installs may share the other folders.
                self._remove_stale(folder)
        except OSError:  # A full disk must not stop the cleaning.
            partial.unlink(missing_ok=True)
            if self.filling:
                raise

    def _candidates(self, signature: Any, processor: tuple[str, str, str]) -> Iterator[Path]:
        """The files for this processor, and then those for the portable targets that it can run."""
        if self.filling:
            yield self.filling / self._name(signature, processor)
            return
        portable = [] if config.CPU_NAME else runnable_targets()
        for each in [processor, *((processor[0], TARGETS[n].llvm_name, "") for n in portable)]:
            name = self._name(signature, each)
            yield from (folder / name for folder in folders(self._package))

    def _name(self, signature: Any, processor: tuple[str, str, str]) -> str:
        key = repr((self._function, [each.name for each in signature], processor, _COMPILER))
        return f"{self._module}-{self._digest}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"

    def _remove_stale(self, folder: Path) -> None:
        """The files of this module's earlier sources, and those of modules that are gone."""
        for path in folder.glob(f"{self._package}.*-*-*.nbc"):
            module, of_sources, _ = path.name.split("-")
            source = Path(folder.parents[1], *module.split(".")).with_suffix(".py")
            if not source.exists() or (module == self._module and of_sources != self._digest):
                path.unlink(missing_ok=True)
