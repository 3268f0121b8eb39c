"""Times an epoch of the exposure RNN beside PyTorch, on one core: `python benchmarks/epoch.py`.

Every version starts from the same weights and sees the same batches, so the test AUCs must agree.
An epoch is the paper's: 50,000 × 24 in batches of 256 with Adam, then the loss on 10,000
validation rows. Compilation is left out. Needs the `benchmark` extra and a C++ compiler.
"""

from timing import one_core, seconds

one_core()

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import peers
import torch
from torch import Tensor
from torch.nn import functional

from mono_jax.data.histories import Splits
from mono_jax.data.regimes import regimes
from mono_jax.data.synthetic import Synthetic
from mono_jax.evaluation.metrics import Predictions, auc
from mono_jax.models import trainer
from mono_jax.models.base import Member, Summary
from mono_jax.models.features import Features
from mono_jax.models.neural import FittedNeural, Neural, Scorer
from mono_jax.nn import knots
from mono_jax.nn.exposure_rnn import exposure_rnn

EPOCHS, SEED, BATCH = 12, 0, 256
MODEL = Neural(exposure_rnn(), Features(raw=True))


class Plain(peers.Exposure):
    """With our initial weights."""

    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__()
        ours = params["channel_0"]["transform"], params["channel_1"]["transform"], params["readout"]
        for mlp, layers in zip((*self.g1, *self.g2, self.head), ours, strict=True):
            for theta, bias, layer in zip(mlp.thetas, mlp.biases, layers.values(), strict=True):
                theta.data = _tensor(layer["theta"]).reshape(theta.shape)
                bias.data = _tensor(layer["bias"]).ravel()
        self.decay.data = _tensor(params["channel_0"]["decay"])

    def encode(self, x: np.ndarray) -> list[Tensor]:
        return [_tensor(x[..., None])]


class ClosedForm(Plain):
    """The EWMA as one product, and g₂ applied to a maximum that is computed once."""

    def encode(self, x: np.ndarray) -> list[Tensor]:
        return [_tensor(x), _tensor(x.max(axis=1, keepdims=True))]

    def increments(self, x: Tensor) -> Tensor:
        return self.g1[0](x[..., None])[..., 0]

    def forward(self, x: Tensor, *peak: Tensor) -> Tensor:
        weights = self.decay.sigmoid() ** torch.arange(x.shape[1] - 1.0, -1.0, -1.0)
        e = (self.increments(x) * weights).sum(dim=1, keepdim=True)
        return self.head(torch.cat([e, self.g2[0](*peak)], dim=1))


class Tabulated(ClosedForm):
    """This library's own table of g₁, ported, to tell the method's share from the framework's."""

    def __init__(self, params: dict[str, Any], splits: Splits) -> None:
        super().__init__(params)
        [self.placed] = knots.place(*(split.values for split in splits))
        self.knots = _tensor(self.placed)[:, None]

    def encode(self, x: np.ndarray) -> list[Tensor]:
        return [_tensor(knots.locate(x, self.placed)), super().encode(x)[1]]

    def increments(self, x: Tensor) -> Tensor:
        table, cell = self.g1[0](self.knots)[:, 0], x.long().clamp(max=knots.KNOTS - 2)
        return table[cell] + (x - cell) * table.diff()[cell]


def time_torch(model: Plain, splits: Splits, compiled: bool) -> tuple[float, float]:
    """Seconds per epoch, and test AUC."""
    train, validation, test = (
        [_tensor(split.labels), *model.encode(split.values[:, :, 0])] for split in splits
    )
    optimiser = torch.optim.Adam(model.parameters(), MODEL.training.learning_rate, fused=compiled)

    def loss(labels: Tensor, *inputs: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(model(*inputs)[:, 0], labels)

    fast = torch.compile(loss, dynamic=False) if compiled else loss

    def epoch(index: int) -> None:
        order = trainer.shuffle(SEED, index, len(train[0]), len(train[0]))
        for rows in torch.from_numpy(order).long().split(BATCH):
            optimiser.zero_grad()
            # The one short batch is not worth a second compilation.
            (fast if len(rows) == BATCH else loss)(*(each[rows] for each in train)).backward()
            optimiser.step()
        with torch.no_grad():
            fast(*validation).item()

    spent = _median_seconds(epoch)
    return spent, auc(Predictions(model(*test[1:])[:, 0].detach().numpy(), splits.test.labels))


def time_jax(params: dict[str, Any], splits: Splits) -> tuple[float, float]:
    """Seconds per epoch, and test AUC."""
    featuriser = MODEL.features.fit(splits.train)
    problem = MODEL.problem(Member(splits, SEED), featuriser)
    epochs = trainer.epochs(MODEL.network, MODEL.training, [problem], [trainer.start(params)])
    states = []
    spent = _median_seconds(lambda _: states.append(next(epochs)[0]))
    [state] = trainer.unstack(states[-1])
    fitted = FittedNeural(Scorer(MODEL.network, featuriser, state.params), Summary())
    return spent, auc(Predictions(fitted.logits(splits.test), splits.test.labels))


def main() -> None:
    splits = Synthetic(regimes()["C"]).load(SEED)
    params = MODEL.initial_params(MODEL.features.fit(splits.train), SEED)
    ours = time_jax(params, splits)
    print(f"{'version':40}{'ms/epoch':>10}{'÷ ours':>8}{'test AUC':>10}")

    def show(name: str, spent: float, score: float) -> None:
        print(f"{name:40}{1e3 * spent:10.1f}{spent / ours[0]:8.1f}{score:10.4f}", flush=True)

    show("mono-jax", *ours)
    show("PyTorch, plain", *time_torch(Plain(params), splits, compiled=False))
    show("PyTorch, closed form, torch.compile", *time_torch(ClosedForm(params), splits, True))
    show("PyTorch, our table, torch.compile", *time_torch(Tabulated(params, splits), splits, True))


def _median_seconds(epoch: Callable[[int], None]) -> float:
    """Over all epochs but the first, which compiles."""
    epoch(0)
    index = itertools.count(1)
    return seconds(lambda: epoch(next(index)), repeats=EPOCHS - 1)


def _tensor(x: Any) -> Tensor:
    return torch.tensor(np.array(x), dtype=torch.float32)


if __name__ == "__main__":
    main()
