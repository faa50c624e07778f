import torch

from desnow.training.muon import Muon


def test_its_steps_are_those_of_pytorchs_muon():
    torch.manual_seed(0)
    starts = [torch.randn(shape) for shape in ((40, 8), (8, 40), (1, 8))]
    ours, theirs = ([each.clone().requires_grad_() for each in starts] for _ in range(2))
    optimisers = (
        Muon(ours, 0.9, 0.05),
        torch.optim.Muon(theirs, momentum=0.9, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = b.grad = torch.randn_like(a)
        for optimiser in optimisers:
            optimiser.step()
    for start, a, b in zip(starts, ours, theirs, strict=True):
        assert (a - b).norm() < 0.05 * (b - start).norm()
