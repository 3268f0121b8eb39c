"""The paper's models, by the names that results carry."""

import dataclasses

from mono_jax.models.base import Model
from mono_jax.models.features import Features
from mono_jax.models.gbm import Gbm
from mono_jax.models.neural import Neural
from mono_jax.models.penalty import Penalised
from mono_jax.models.trainer import Training
from mono_jax.nn.baselines import LSTM, RNN, FreeMLP
from mono_jax.nn.channels import INITIAL_DECAY, Channel
from mono_jax.nn.exposure_rnn import ExposureRNN, exposure_rnn
from mono_jax.nn.generic import AccumulatorBank, Elman
from mono_jax.nn.lattice import CalibratedLattice
from mono_jax.nn.monotone import MonotoneMLP
from mono_jax.nn.network import Head, Network
from mono_jax.statistics.library import (
    BreachCount,
    Early,
    Ewma,
    Excess,
    LongestRun,
    LowWater,
    Sum,
    Trailing,
)
from mono_jax.statistics.transforms import Identity


def catalog(
    training: Training = Training(), *, raw: bool = False, length: int = 24, max_rounds: int = 500
) -> dict[str, Model]:
    """Every named model, under one training protocol.

    Args:
        training: The protocol of the networks.
        raw: Feed values in their own units, as the paper does. See `Features`.
        length: The number of steps. The early window is the first third of them.
        max_rounds: The budget of the boosted models.
    """

    def neural(network: Network, grid: str | None = None) -> Neural:
        return Neural(network, Features(grid, raw), training)

    lattice = Head(CalibratedLattice() if raw else CalibratedLattice(span=(-2.0, 1.5)))
    models: dict[str, Model] = {
        "exposure_rnn": neural(exposure_rnn()),
        "monotone_aggregate": neural(Head(MonotoneMLP(activation="relu")), "aggregate"),
        "monotone_aggregate_tanh": neural(Head(MonotoneMLP()), "aggregate"),
        "generic_bank_relu": neural(AccumulatorBank(activation="relu")),
        "generic_bank_tanh": neural(AccumulatorBank()),
        "generic_elman": neural(Elman()),
        "exposure_rnn_dropout": neural(exposure_rnn(dropout=0.1)),
        "free_aggregate": neural(FreeMLP(), "aggregate"),
    }
    penalised = dataclasses.replace(training, objective=Penalised())
    for name, network in (("rnn", RNN()), ("lstm", LSTM())):
        models[name] = neural(network)
        models[f"{name}_pgl"] = Neural(network, Features(raw=raw), penalised)
    for grid in ("practice", "steelman"):
        models[f"{grid}_mlp"] = neural(Head(MonotoneMLP()), grid)
    for grid in ("aggregate", "practice", "steelman"):
        models[f"{grid}_lattice"] = neural(lattice, grid)
    for grid in ("practice", "steelman", "union", "raw_lags"):
        models[f"{grid}_gbm"] = Gbm(Features(grid, raw), max_rounds=max_rounds)
    return models | {name: neural(network) for name, network in basis_models(length).items()}


def basis_models(length: int = 24) -> dict[str, ExposureRNN]:
    """M1–M9 of section 5.1, their frozen arms M1f–M9f, and the rung for trailing windows."""
    base = exposure_rnn()
    recency, peak = base.channels
    count, run = Channel(BreachCount(3.0)), Channel(LongestRun(3.0))
    total, excess = Channel(Sum()), Channel(Excess(3.0))
    subsets = {
        "m1": (recency,),
        "m2": (peak,),
        "m3": (recency, peak),
        "m4": (recency, peak, count),
        "m5": (recency, peak, count, run),
        "m6": (recency, peak, total, count),
        "m7": (recency, peak, total, count, run, excess),
        "m8": (recency, peak, Channel(LowWater())),
        "m9": (recency, peak, Channel(Early(Ewma(INITIAL_DECAY), max(length // 3, 1)))),
    }
    subsets |= {f"{name}f": tuple(map(_frozen, channels)) for name, channels in subsets.items()}
    subsets["recent_sum_rung"] = (recency, peak, Channel(Trailing(Sum(), 6)))
    return {name: ExposureRNN(channels, base.head) for name, channels in subsets.items()}


def _frozen(channel: Channel) -> Channel:
    return dataclasses.replace(channel, transform=Identity(), learn_decay=False)
