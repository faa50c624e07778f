"""Numba's compiler, less the work that it would repeat or throw away.

Only the functions of `desnow.compute.jit` go through it, so a program's own are not affected.
"""

import gc
import operator
from functools import partial
from typing import Any, ClassVar

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_WRAPPER = "wrapper"  # Numba's name for the module that unpacks a call from Python.
_OPERATORS = {each for each in vars(operator).values() if callable(each)}


class _KernelCode(JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        if module.name == _WRAPPER:  # It is often larger than its kernel, and runs once a call.
            for function in _defined(module):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Numba would also set up its passes for each function that is only declared."""
        if module.name != _WRAPPER:
            super()._optimize_functions(_Definitions(module))


class _Definitions:
    """A module, as seen without its declarations."""

    def __init__(self, module: Any) -> None:
        self._module, self.functions = module, _defined(module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def _defined(module: Any) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration]


class _HelperCode(_KernelCode):
    def finalize(self) -> None:
        """Only link it. It is optimised and made machine code as a part of each kernel."""
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalized = True


class _Typing:
    """A typing context that remembers each operator's result. Numba tries dozens of rules anew."""

    _known: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, kws: Any) -> Any:
        if kws or type(function) is not types.Function or function.typing_key not in _OPERATORS:
            return self._context.resolve_function_type(function, args, kws)
        if (key := (function, *args)) not in self._known:
            self._known[key] = self._context.resolve_function_type(function, args, kws)
        return self._known[key]


class KernelCompiler(Compiler):  # type: ignore[misc]
    _code = _KernelCode

    def compile_extra(self, function: Any) -> Any:
        self.state.typingctx = _Typing(self.state.typingctx)
        self.state.library = self._code(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # Searching a compilation's objects for cycles takes a tenth of its time.
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class HelperCompiler(KernelCompiler):
    _code = _HelperCode

    def compile_extra(self, function: Any) -> Any:
        # Numba tells a function's compilations apart by their entry points, so each needs one.
        self.state.targetctx.get_executable = lambda *_: partial(function)
        return super().compile_extra(function)
