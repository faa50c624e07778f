import time
from typing import Annotated

from typer import Option

from desnow.cli.console import note, say
from desnow.errors import DesnowError, unknown

_NATIVE = "native"
_RARE = "x86-64-v4"  # Most robots' processors lack AVX-512, so it is no default.
_PROCESSORS = (
    "native for this one, or a family: x86-64-v2, x86-64-v3 (AVX2), x86-64-v4 (AVX-512) or "
    "armv8-a. May be repeated. By default, native and a family that most others belong to."
)


def compile(
    processor: Annotated[list[str] | None, Option(metavar="NAME", help=_PROCESSORS)] = None,
) -> None:
    """Compile every kernel now, for an image or a robot's first boot."""
    from desnow.cli.every_kernel import fill_cache
    from desnow.compute.ahead import start
    from desnow.compute.kernel_cache import users_folder, writable_folder
    from desnow.compute.threads import default_threads, run

    names, begun = _checked(processor), time.perf_counter()
    if (folder := writable_folder("desnow")) is None:
        raise DesnowError("no folder for the kernels is writable; name one in NUMBA_CACHE_DIR")

    def compile_for(index: int) -> None:
        process = start(fill_cache, None if names[index] == _NATIVE else names[index])
        _, errors = process.communicate()
        if process.returncode:
            cause = errors.strip().rpartition("\n")[2] or f"status {process.returncode}"
            raise DesnowError(f"compiling for {names[index]} failed with {cause}")

    note(f"Compiling for {' and '.join(names)}. It may take a few minutes.")
    run(compile_for, len(names), default_threads())
    say(f"Every kernel is in {folder}, after {time.perf_counter() - begun:.0f} s.")
    if folder == users_folder("desnow"):
        note("note: only this user will find them there; see NUMBA_CACHE_DIR in the manual")


def _checked(names: list[str] | None) -> list[str]:
    from desnow.compute.processors import TARGETS, runnable_targets

    runnable = [_NATIVE, *runnable_targets()]
    for name in names or ():
        if name not in (_NATIVE, *TARGETS):
            raise unknown("processor", name, [_NATIVE, *TARGETS])
        if name not in runnable:
            raise DesnowError(
                f"this machine cannot run {name} code, which compiling it involves. Choose "
                f"{' or '.join(runnable)}, or compile on the other machine or an emulator of it"
            )
    return list(dict.fromkeys(names or [name for name in runnable if name != _RARE][:2]))
