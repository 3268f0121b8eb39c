"""Times an epoch of each neural family, and the adversarial search, beside plain PyTorch.

    python benchmarks/networks.py

One core; batches of 256 with Adam; compilation apart. Our epoch includes validation on a fifth as
many rows, and PyTorch's does not. PyTorch's cost per batch is constant, so it is timed on a few
batches and scaled up. Memory is what preparing, compiling and training add to this process.
"""

from timing import cost, one_core, seconds

one_core()

import functools
from collections.abc import Callable, Iterator

import numpy as np
import peers
import torch
from torch import nn

from mono_jax.audit import search
from mono_jax.audit.cells import Cells
from mono_jax.data.histories import Histories, Splits
from mono_jax.data.process import sample_exposures
from mono_jax.models import trainer
from mono_jax.models.base import Member
from mono_jax.models.catalog import catalog
from mono_jax.models.neural import Neural, Scorer

BATCH = 256
PAPER = (50_000, 24, 1)
OTHERS = ((1000, 6, 1), (5000, 240, 1), (5000, 24, 20))
PEERS: dict[str, Callable[[int], nn.Module]] = {
    "exposure_rnn": peers.Exposure,
    "practice_mlp": lambda columns: peers.Mlp(columns, 16, 8, 1),
    "practice_lattice": peers.Lattice,
    "generic_bank_tanh": functools.partial(peers.Generic, elman=False),
    "generic_elman": functools.partial(peers.Generic, elman=True),
    "rnn": functools.partial(peers.Recurrent, nn.RNN),
    "lstm": functools.partial(peers.Recurrent, nn.LSTM),
}


def cases() -> Iterator[tuple[str, tuple[int, int, int]]]:
    for name in PEERS:
        yield name, PAPER
    for name in ("exposure_rnn", "lstm"):
        yield from ((name, shape) for shape in OTHERS)
    yield "exposure_rnn", (1_000_000, 24, 1)


def generate(entities: int, steps: int, series: int) -> Splits:
    rng = np.random.default_rng(0)
    x = sample_exposures(rng, entities * series, steps).reshape(entities, series, steps)
    rows = Histories.from_array(x.swapaxes(1, 2), x[:, 0, -1] + rng.logistic(size=entities) > 3)
    return Splits(rows, rows[: entities // 5], rows[:100])


def our_epochs(model: Neural, splits: Splits) -> Iterator[object]:
    featuriser = model.features.fit(splits.train)
    problem = model.problem(Member(splits, 0), featuriser)
    state = trainer.start(model.initial_params(featuriser, 0))
    yield from trainer.epochs(model.network, model.training, [problem], [state])


def peer_epoch(name: str, model: Neural, splits: Splits) -> float:
    rows = splits.train[:BATCH]
    inputs = model.features.fit(rows).apply(rows)
    x = torch.tensor(inputs.static if model.features.grid else inputs.series, dtype=torch.float32)
    y, network = torch.tensor(rows.labels, dtype=torch.float32), PEERS[name](x.shape[-1])
    adam = torch.optim.Adam(network.parameters())

    def step() -> None:
        adam.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(network(x)[:, 0], y).backward()
        adam.step()

    return seconds(step, repeats=15) * len(splits.train) / BATCH


def peer_search(network: nn.Module, rows: Histories) -> None:
    bases = torch.tensor(rows.values[: search.BASES], dtype=torch.float32)
    bases = bases.repeat_interleave(search.RESTARTS, dim=0)
    amount = torch.rand_like(bases)
    for _ in range(search.STEPS):
        [slope] = torch.autograd.grad(network(bases + amount.requires_grad_()).sum(), amount)
        amount = (amount.detach() - search.STEP_SIZE * slope).clamp(min=0)


def show(name: str, shape: tuple[int, ...], run: Callable[[], object], theirs: float) -> None:
    first, ours = cost(run), seconds(run, repeats=3)
    size = " × ".join(f"{each:,}" for each in shape)
    figures = f"{1e3 * ours:10.1f}{1e3 * theirs:12.0f}{theirs / ours:8.1f}"
    print(
        f"{name:20}{size:>20}{figures}{first.seconds - ours:11.1f}{first.megabytes:6.0f}",
        flush=True,
    )


def main() -> None:
    models = {name: m for name, m in catalog(raw=True).items() if isinstance(m, Neural)}
    print(
        f"{'entities × steps × series':>40}{'ms':>10}{'PyTorch ms':>12}{'ratio':>8}  set-up s    MB"
    )
    for name, shape in cases():
        splits = generate(*shape)
        theirs = peer_epoch(name, models[name], splits)
        show(name, shape, our_epochs(models[name], splits).__next__, theirs)

    model = models["exposure_rnn"]
    for steps, series in ((24, 1), (240, 1)):
        rows = generate(100, steps, series).test
        featuriser = model.features.fit(rows)
        scorer = Scorer(model.network, featuriser, model.initial_params(featuriser, 0))
        run = functools.partial(
            search.search, scorer, Cells.of(rows, True), np.random.default_rng(0)
        )
        theirs = seconds(functools.partial(peer_search, peers.Exposure(series), rows))
        show("adversarial search", (search.BASES, steps, series), run, theirs)


if __name__ == "__main__":
    main()
