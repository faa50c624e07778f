"""Training the default classifier: all its members at once, and their temperature."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise

import numpy as np
import torch
from torch import Tensor, nn

from desnow.cloud import Singles
from desnow.compute.perceptron import Perceptron
from desnow.datasets.object_sets import CYCLE, SYDNEY_CLASSES, ObjectSet
from desnow.geometry.boxes import Posed
from desnow.objects.classifier import UNKNOWN
from desnow.objects.ensemble import INPUTS, NAME, Ensemble, Standard
from desnow.objects.training.table import Table, tabulate
from desnow.training.run import Run, Trained
from desnow.training.task import TrainingTask, warm_up_and_anneal
from desnow.training.trainer import fit

_EPOCHS = 16  # By default.
_STEPS_PER_EPOCH = 100  # Rows are drawn at random, so an epoch only spaces the checkpoints.
_BATCH = 64  # Rows for each member in a step.
_RATE = 5e-3  # The peak learning rate.
_DECAY = 1.0  # AdamW's weight decay: strong, since a few hundred objects are easily memorised.
_MEMBERS = 5  # Perceptrons whose logits are averaged.
_HIDDEN = (128, 64)  # Units in each one's hidden layers.
_INPUT_DROPOUT = 0.2  # The share of features dropped, so that none is relied on alone.
_DROPOUT = 0.3  # The share of hidden units dropped.
_SMOOTHING = 0.02  # The share of each label that is spread over all classes.
_TEMPERATURES = np.geomspace(0.5, 4, 60)  # Those that calibration tries.


class _Layer(nn.Module):
    """One layer of every member, from (members, batch, inputs) to (members, batch, outputs)."""

    def __init__(self, members: int, inputs: int, outputs: int, *, last: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter((torch.rand(members, inputs, outputs) * 2 - 1) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))
        self.norm = None if last else nn.BatchNorm1d(members * outputs)

    def forward(self, values: Tensor) -> Tensor:
        sums = torch.baddbmm(self.bias, values, self.weight)
        if self.norm is None:
            return sums
        normed = self.norm(sums.transpose(0, 1).flatten(1)).unflatten(1, (len(sums), -1))
        return nn.functional.dropout(normed.transpose(0, 1).relu(), _DROPOUT, self.training)

    @torch.no_grad()
    def folded(self, member: int) -> tuple[Singles, Singles]:
        weight, bias = self.weight.data, self.bias.data
        if norm := self.norm:
            assert norm.running_var is not None
            assert norm.running_mean is not None
            gain = (norm.weight / (norm.running_var + norm.eps).sqrt()).view_as(bias)
            centred = bias - norm.running_mean.view_as(bias)
            weight, bias = weight * gain, centred * gain + norm.bias.view_as(bias)
        return weight[member].T.cpu().numpy(), bias[member, 0].cpu().numpy()


class _EnsembleTask(TrainingTask):
    def __init__(
        self, table: Table, left_out: Sequence[int | None], checksum: int, seed: int
    ) -> None:
        """Each member has a fold that it leaves out, or None."""
        self.title, self.fingerprint, self.seed = NAME, str(checksum), seed
        self.features, self.right = map(torch.from_numpy, (table.descriptors, table.right))
        self.frequencies = [table.frequencies * (table.folds != fold) for fold in left_out]
        torch.manual_seed(seed)
        sizes = (INPUTS, *_HIDDEN, table.right.shape[1])
        self.layers = [
            _Layer(len(left_out), *pair, last=index == len(_HIDDEN))
            for index, pair in enumerate(pairwise(sizes))
        ]
        self.network = nn.Sequential(*self.layers)

    def steps(self, processes: int) -> int:
        return _STEPS_PER_EPOCH

    def batches(self, first_epoch: int, rank: int, processes: int) -> Iterator[list[Tensor]]:
        for epoch in count(first_epoch):
            random, size = np.random.default_rng((self.seed, epoch)), (_STEPS_PER_EPOCH, _BATCH)
            drawn = [random.choice(len(own), size, p=own / own.sum()) for own in self.frequencies]
            for rows in torch.from_numpy(np.stack(drawn, axis=1)):
                # Dropout, with NumPy's random bytes: PyTorch's would take half of each step.
                draws = random.integers(256, size=(*rows.shape, INPUTS), dtype=np.uint8)
                kept = (draws >= 256 * _INPUT_DROPOUT) * np.float32(1 / (1 - _INPUT_DROPOUT))
                yield [self.features[rows] * torch.from_numpy(kept), self.right[rows]]

    def loss(self, batch: list[Tensor]) -> Tensor:
        features, right = batch
        log_probabilities: Tensor = self.network(features).log_softmax(dim=-1)
        of_right = log_probabilities.masked_fill(~right, -torch.inf).logsumexp(dim=-1)
        return -(1 - _SMOOTHING) * of_right.mean() - _SMOOTHING * log_probabilities.mean()

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.network.parameters(), weight_decay=_DECAY, fused=True)

    def rate(self, epoch: int) -> float:
        return _RATE * warm_up_and_anneal(self.progress)


def train_ensemble(objects: ObjectSet, run: Run) -> Trained:
    """Beside the members, one more for each fold learns without it, and shows how sure to be."""
    run = run.with_default_epochs(_EPOCHS)
    classes = objects.classes + (UNKNOWN, CYCLE) * (objects.classes == SYDNEY_CLASSES)
    table = tabulate(objects, classes, run.seed)
    standard = Standard(table.descriptors.mean(axis=0), table.descriptors.std(axis=0) + 1e-3)
    table = table._replace(descriptors=standard.apply(table.descriptors))
    folds = objects.folds if len(objects.folds) > 1 else []
    task = _EnsembleTask(table, [*folds, *[None] * _MEMBERS], objects.checksum, run.seed)
    history = fit(task, run) or []

    members = [
        Perceptron([layer.folded(member) for layer in task.layers])
        for member in range(len(folds) + _MEMBERS)
    ]
    held_out = [
        (Ensemble(classes, standard, [member], 1), objects.in_folds([fold]))
        for fold, member in zip(folds, members, strict=False)
    ]
    ensemble = Ensemble(classes, standard, members[len(folds) :], _temperature(held_out))
    card = run.card({"objects": objects.names}, {}) | {"objects": len(objects)}
    return ensemble.to_weights(card), history


def _temperature(held_out: Sequence[tuple[Ensemble, ObjectSet]]) -> float:
    """The one at which members best predict the objects that they have not seen."""
    losses = np.zeros(len(_TEMPERATURES))
    for member, objects in held_out:
        logits = torch.from_numpy(member.logits([Posed.of(each.xyz) for each in objects.items]))
        labels = torch.tensor(objects.labels)
        losses += [
            float(nn.functional.cross_entropy(logits / temperature, labels, reduction="sum"))
            for temperature in _TEMPERATURES
        ]
    return float(_TEMPERATURES[losses.argmin()]) if held_out else 1.0
