"""Choosing a device, and the number format that is fast on it."""

import torch
from llvmlite.binding import get_host_cpu_features

from desnow.errors import DesnowError


def find_device(name: str) -> torch.device:
    """`auto` is the best one present."""
    present = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    if name == "auto":
        return present or torch.device("cpu")
    kind, _, number = name.partition(":")
    accelerated = (
        present
        and kind == present.type
        and (not number or (number.isdecimal() and int(number) < torch.accelerator.device_count()))
    )
    if name != "cpu" and not accelerated:
        choices = f"cpu or {present.type}" if present else "cpu"
        raise DesnowError(f"there is no device {name!r} here; choose auto or {choices}")
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """Sixteen bits where the hardware computes in them; emulated, they are slower than 32."""
    if device.type == "cpu":
        return torch.bfloat16 if get_host_cpu_features().get("avx512bf16") else torch.float32
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16
