"""A module's numbers as arrays, for the weights file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from desnow.errors import DesnowError

Arrays = Mapping[str, NDArray[Any]]


def to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    return {
        name: np.array(tensor.detach().cpu().numpy(), order="C") for name, tensor in tensors.items()
    }


def halved(arrays: Arrays) -> dict[str, NDArray[Any]]:
    """In half precision. Vectors stay as they are: they are small, and a variance may not fit."""
    return {
        name: each.astype(np.float16) if each.ndim > 1 else each for name, each in arrays.items()
    }


def load_arrays(module: nn.Module, arrays: Arrays) -> None:
    try:
        module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except RuntimeError as error:
        raise DesnowError("its numbers do not fit the network that it describes") from error
