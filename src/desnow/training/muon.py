"""Muon (Jordan et al.): momentum, whose step on each matrix is made nearly orthogonal.

PyTorch's own computes in bfloat16 alone. Most processors emulate that, which doubles the time of
a whole training.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_QUINTIC = (3.4445, -4.7750, 2.0315)  # Repeated, it brings every singular value near to 1.
_ROUNDS = 5
_ADAMS_STEP = 0.2  # The usual root mean square of Adam's step, whose learning rates then serve.


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    first, third, fifth = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    # The rounds work on squares of the shorter side, and only their product meets the matrix.
    gram, product = matrix @ matrix.T, torch.eye(len(matrix), device=matrix.device)
    for _ in range(_ROUNDS):
        factor = gram.addmm(gram, gram, beta=third, alpha=fifth)
        factor.diagonal().add_(first)
        gram, product = factor @ gram @ factor, factor @ product
    return product @ matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], momentum: float, decay: float) -> None:
        super().__init__(matrices, {"lr": 1e-3})
        self.momentum, self.decay = momentum, decay

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        (group,) = self.param_groups
        with torch.no_grad():
            for matrix in group["params"]:
                mean = self.state[matrix].setdefault("mean", torch.zeros_like(matrix))
                ahead = matrix.grad.lerp(mean.lerp_(matrix.grad, 1 - self.momentum), self.momentum)
                size = group["lr"] * _ADAMS_STEP * max(matrix.shape) ** 0.5
                matrix.mul_(1 - group["lr"] * self.decay)
                matrix.sub_(_orthogonal(ahead), alpha=size)
        return loss
