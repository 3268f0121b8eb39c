"""Reads a fitted exposure RNN: its transforms, its decays, and its states step by step."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float
from scipy import special

from mono_jax.errors import InputError
from mono_jax.models.base import Fitted
from mono_jax.models.neural import FittedNeural
from mono_jax.models.trainer import Params
from mono_jax.nn.channels import Channel, with_decay
from mono_jax.nn.compiling import jit_once
from mono_jax.nn.exposure_rnn import ExposureRNN
from mono_jax.statistics.library import Statistic, Value, fold


@dataclass(frozen=True, eq=False)
class FittedChannel:
    """One channel of one series. It reads values as the model's featuriser hands them on."""

    channel: Channel
    params: Params

    @property
    def decay(self) -> float | None:
        """α, if the channel learned one."""
        return float(special.expit(self.params["decay"])) if self.channel.learn_decay else None

    @property
    def statistic(self) -> Statistic:
        """The recurrence, with the learned decay in place."""
        declared = self.channel.statistic
        return declared if self.decay is None else with_decay(declared, self.decay)

    def transform(self, x: Float[np.ndarray, "*rows"]) -> Float[np.ndarray, "*rows"]:
        """g. The head absorbs its scale and its offset, so only its shape means anything."""
        return np.asarray(_transform(self.channel, self.params, x), np.float64)

    def states(self, x: Float[np.ndarray, "entity time"]) -> Float[np.ndarray, "entity time"]:
        """The state, had the history ended at each step."""
        steps = self.transform(x).T
        return np.column_stack([fold(self.statistic, steps[: t + 1]) for t in range(len(steps))])


def channels(model: Fitted, series: int = 0) -> list[FittedChannel]:
    """The channels of one series. The paper's model has two: recency, then the peak."""
    network = model.scorer.network if isinstance(model, FittedNeural) else None
    if not (isinstance(model, FittedNeural) and isinstance(network, ExposureRNN)):
        raise InputError("only an exposure RNN has channels to inspect")
    params = jax.tree.map(lambda x: x[series], {**model.params, "readout": None})
    return [
        FittedChannel(channel, params.get(f"channel_{index}", {}))
        for index, channel in enumerate(network.channels)
    ]


def unit_range(curve: Value) -> Value:
    """A curve scaled to run from 0 to 1. A flat one stays at 0."""
    return (curve - curve.min()) / (np.ptp(curve) or 1.0)


@functools.partial(jit_once, static_argnums=0)
def _transform(channel: Channel, params: Params, x: Array) -> Any:
    return channel.apply({"params": params}, x, method="g")
