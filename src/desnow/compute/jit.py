"""How kernels are compiled and cached."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from desnow.compute.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function on first use. It runs without the GIL and is cached on disk."""
    compiled = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # Neither the package nor the user's cache folder is writable.
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. It may not allocate arrays."""
    # Without the runtime, passing an array costs no atomic reference count.
    return cast(Function, numba.njit(function, forceinline=True, _nrt=False, **_OPTIONS))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains, once, why a call takes seconds. Loading from the cache does not trigger it."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].__module__.startswith("desnow."):
            self.announced = True
            logging.getLogger(__name__).info("Compiling for this machine; later runs start fast.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
