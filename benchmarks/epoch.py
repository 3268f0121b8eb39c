"""Times an epoch of the exposure RNN beside PyTorch, on one core: `python benchmarks/epoch.py`.

Every version starts from the same weights and sees the same batches, so the test AUCs must agree.
An epoch is the paper's: 50,000 × 24 in batches of 256 with Adam, then the loss on 10,000
validation rows. Compilation is left out. Needs the `benchmark` extra and a C++ compiler.
"""

import os

os.environ.update(dict.fromkeys(("NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
os.environ["JAX_PLATFORMS"] = "cpu"

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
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


class Mlp(nn.Module):
    def __init__(self, layers: dict[str, Any]) -> None:
        super().__init__()
        shapes = [np.shape(layer["theta"])[-2:] for layer in layers.values()]
        pairs = list(zip(layers.values(), shapes, strict=True))
        self.thetas = nn.ParameterList(_tensor(each["theta"]).reshape(s) for each, s in pairs)
        self.biases = nn.ParameterList(_tensor(each["bias"]).ravel() for each, _ in pairs)

    def forward(self, h: Tensor) -> Tensor:
        for index, (theta, bias) in enumerate(zip(self.thetas, self.biases, strict=True)):
            h = functional.linear(h.tanh() if index else h, functional.softplus(theta), bias)
        return h


class Plain(nn.Module):
    """Equations 3 and 4 as they are printed."""

    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__()
        self.g1, self.g2 = (Mlp(params[f"channel_{i}"]["transform"]) for i in range(2))
        self.head = Mlp(params["readout"])
        self.decay = nn.Parameter(_tensor(params["channel_0"]["decay"]))

    def encode(self, x: np.ndarray) -> list[Tensor]:
        return [_tensor(x)]

    def forward(self, x: Tensor, *_: Tensor) -> Tensor:
        decay, e, m = self.decay.sigmoid(), self.g1(x[:, :1]), self.g2(x[:, :1])
        for step in x[:, 1:].split(1, dim=1):
            e, m = decay * e + self.g1(step), torch.maximum(m, self.g2(step))
        return self.head(torch.cat([e, m], dim=1))[:, 0]


class ClosedForm(Plain):
    """The EWMA as one product, and g₂ applied to a maximum that is computed once."""

    def encode(self, x: np.ndarray) -> list[Tensor]:
        return [_tensor(x), _tensor(x.max(axis=1, keepdims=True))]

    def increments(self, x: Tensor) -> Tensor:
        return self.g1(x[..., None])[..., 0]

    def forward(self, x: Tensor, *peak: Tensor) -> Tensor:
        weights = self.decay.sigmoid() ** torch.arange(x.shape[1] - 1.0, -1.0, -1.0)
        e = (self.increments(x) * weights).sum(dim=1, keepdim=True)
        return self.head(torch.cat([e, self.g2(*peak)], dim=1))[:, 0]


class Tabulated(ClosedForm):
    """This library's own table of g₁, ported, to tell the method's share from the framework's."""

    def __init__(self, params: dict[str, Any], splits: Splits) -> None:
        super().__init__(params)
        [self.placed] = knots.place(*(split.values for split in splits))
        self.knots = _tensor(self.placed)[:, None]

    def encode(self, x: np.ndarray) -> list[Tensor]:
        return [_tensor(knots.locate(x, self.placed)), super().encode(x)[1]]

    def increments(self, x: Tensor) -> Tensor:
        table, cell = self.g1(self.knots)[:, 0], x.long().clamp(max=knots.KNOTS - 2)
        return table[cell] + (x - cell) * table.diff()[cell]


def time_torch(model: Plain, splits: Splits, compiled: bool) -> tuple[float, float]:
    """Seconds per epoch, and test AUC."""
    train, validation, test = (
        [_tensor(split.labels), *model.encode(split.values[:, :, 0])] for split in splits
    )
    optimiser = torch.optim.Adam(model.parameters(), MODEL.training.learning_rate, fused=compiled)

    def loss(labels: Tensor, *inputs: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(model(*inputs), labels)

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

    seconds = _median_seconds(epoch)
    return seconds, auc(Predictions(model(*test[1:]).detach().numpy(), splits.test.labels))


def time_jax(params: dict[str, Any], splits: Splits) -> tuple[float, float]:
    """Seconds per epoch, and test AUC."""
    featuriser = MODEL.features.fit(splits.train)
    problem = MODEL.problem(Member(splits, SEED), featuriser)
    epochs = trainer.epochs(MODEL.network, MODEL.training, [problem], [trainer.start(params)])
    states = []
    seconds = _median_seconds(lambda _: states.append(next(epochs)[0]))
    [state] = trainer.unstack(states[-1])
    fitted = FittedNeural(Scorer(MODEL.network, featuriser, state.params), Summary())
    return seconds, auc(Predictions(fitted.logits(splits.test), splits.test.labels))


def main() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    splits = Synthetic(regimes()["C"]).load(SEED)
    params = MODEL.initial_params(MODEL.features.fit(splits.train), SEED)
    ours = time_jax(params, splits)
    print(f"{'version':40}{'ms/epoch':>10}{'÷ ours':>8}{'test AUC':>10}")

    def show(name: str, seconds: float, score: float) -> None:
        print(f"{name:40}{1e3 * seconds:10.1f}{seconds / ours[0]:8.1f}{score:10.4f}", flush=True)

    show("mono-jax", *ours)
    show("PyTorch, plain", *time_torch(Plain(params), splits, compiled=False))
    show("PyTorch, closed form, torch.compile", *time_torch(ClosedForm(params), splits, True))
    show("PyTorch, our table, torch.compile", *time_torch(Tabulated(params, splits), splits, True))


def _median_seconds(epoch: Callable[[int], None]) -> float:
    """Over all epochs but the first, which compiles."""
    seconds = []
    for index in range(EPOCHS):
        began = time.perf_counter()
        epoch(index)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:])


def _tensor(x: Any) -> Tensor:
    return torch.tensor(np.array(x), dtype=torch.float32)


if __name__ == "__main__":
    main()
