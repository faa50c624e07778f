"""The portable targets: families of processors that can all run the same machine code."""

import platform
from functools import cache
from typing import NamedTuple

from llvmlite import binding


class Target(NamedTuple):
    machines: tuple[str, ...]
    llvm_name: str
    features: str
    """Those that LLVM may use, and so that a processor must have."""


_X86 = ("x86_64", "amd64")
_V2 = "cx16 popcnt sahf sse3 ssse3 sse4.1 sse4.2"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_V4 = f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"

TARGETS = {
    "x86-64-v4": Target(_X86, "x86-64-v4", _V4),
    "x86-64-v3": Target(_X86, "x86-64-v3", _V3),
    "x86-64-v2": Target(_X86, "x86-64-v2", _V2),
    "armv8-a": Target(("aarch64", "arm64"), "generic", ""),
}
"""The fastest first."""


@cache
def runnable_targets() -> list[str]:
    """Those whose code this processor can run, the fastest first."""
    return [
        name
        for name, target in TARGETS.items()
        if platform.machine().lower() in target.machines
        and all(binding.get_host_cpu_features().get(each) for each in target.features.split())
    ]
