"""The two decorators that make machine code of a function."""

import logging
from collections.abc import Callable
from inspect import signature
from typing import Annotated, Any, TypeAlias, TypeVar, cast

from numba import types
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numpy.typing import NDArray

from desnow.compute.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

Strided: TypeAlias = Annotated[NDArray[Any], "any layout"]
"""A kernel's argument that it only reads. One compilation serves every layout of a dtype."""

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without the runtime, passing an array costs no atomic reference count.
_HELPER_OPTIONS = _OPTIONS | {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function on first use. It runs without the GIL and is cached on disk.

    A kernel that another one calls is compiled into that one again, so prefer calls from Python.
    """
    return cast(Function, _Kernel(function))


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. It may not allocate arrays."""
    return cast(Function, _Compiled(function, {}, dict(_HELPER_OPTIONS)))


class _Compiled(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile the function anew for each constant that it is called with."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _Kernel(_Compiled):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, {}, dict(_OPTIONS))
        self._cache = KernelCache(function)
        parameters = signature(function).parameters.values()
        self._is_strided = [each.annotation is Strided for each in parameters]
        self._served: set[Any] = set()

    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compile(self, given: Any) -> Any:
        general = tuple(
            each.copy(layout="A", readonly=True) if is_strided else each
            for each, is_strided in zip(given, self._is_strided, strict=True)
        )
        entry_point = super().compile(general)
        if given != general and given not in self._served:
            self._served.add(given)
            self._insert([each._code for each in given], entry_point, False)
        return entry_point


def _announce() -> None:
    logging.getLogger(__name__).info("Compiling for this machine; later runs start fast.")


before_compiling: list[Callable[[], None]] = [_announce]
"""Each is called once, when a kernel next turns out to be missing from the cache."""


class _Compiling(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        while before_compiling and isinstance(started.data["dispatcher"], _Kernel):
            before_compiling.pop(0)()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Compiling())
