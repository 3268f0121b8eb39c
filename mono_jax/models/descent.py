"""mononet's trainability protocol: a fixed number of full-batch Adam steps on a squared error."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from mono_jax.data.histories import Histories, Splits
from mono_jax.errors import require_positive
from mono_jax.models import checkpoint
from mono_jax.models.base import Fitted, Model, Summary
from mono_jax.models.trainer import Params
from mono_jax.nn.compiling import jit_brief, jit_hot, jit_once
from mono_jax.nn.residual import MonoStack


@dataclass(frozen=True)
class Descent(Model):
    """A stack on the static columns as they are. The last weights are kept, however bad.

    Attributes:
        double: Train in float64, as mononet's table did. Its plain stacks overflow float32.
    """

    stack: MonoStack
    steps: int = 300
    learning_rate: float = 1e-2
    double: bool = False

    def __post_init__(self) -> None:
        require_positive(self, "steps", "learning_rate")

    @property
    def program(self) -> Hashable:
        return self.stack, self.double

    def fit(self, splits: Splits, seed: int) -> "FittedDescent":
        x, y = splits.train.static, splits.train.labels
        start = self.initial_params(x.shape[1], seed)
        with jax.enable_x64(self.double):
            start = jax.tree.map(np.float64 if self.double else np.float32, start)
            params = _descend(self.stack, start, x, y, self.steps, self.learning_rate)
        params = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), params)
        size = sum(leaf.size for leaf in jax.tree.leaves(params))
        return FittedDescent(self.stack, params, Summary(size, x.shape[1], self.steps))

    def load(self, folder: Path, summary: Summary) -> "FittedDescent":
        abstract = _initialise.eval_shape(self.stack, summary.features, np.uint32(0))
        abstract = jax.tree.map(lambda leaf: np.empty(leaf.shape), abstract)
        return FittedDescent(self.stack, checkpoint.load(folder / "params", abstract), summary)

    def initial_params(self, inputs: int, seed: int) -> Params:
        """Fresh parameters."""
        return jax.device_get(_initialise(self.stack, inputs, np.uint32(seed)))


@dataclass(frozen=True, eq=False)
class FittedDescent(Fitted):
    """A stack and its parameters, evaluated in float64."""

    stack: MonoStack
    params: Params
    summary: Summary

    def logits(self, histories: Histories) -> np.ndarray:
        with jax.enable_x64():
            return np.asarray(_predict(self.stack, self.params, histories.static))

    def save(self, folder: Path) -> None:
        checkpoint.save(folder / "params", self.params)


def _output(stack: MonoStack, params: Params, x: Float[Array, "row input"]) -> Any:
    return stack.apply({"params": params}, x)[:, 0]  # type: ignore[call-overload]


_predict = jit_brief(_output, static_argnums=0)


@functools.partial(jit_once, static_argnums=(0, 1))
def _initialise(stack: MonoStack, inputs: int, seed: Array) -> Params:
    return stack.init(jax.random.key(seed), inputs, method="parts")["params"]


@functools.partial(jit_hot, static_argnums=0)
def _descend(
    stack: MonoStack, params: Params, x: Array, y: Array, steps: int, learning_rate: float
) -> Params:
    flat, unravel = ravel_pytree(params)
    adam = optax.adam(learning_rate)

    def step(_: int, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        flat, state = carry
        gradient = jax.grad(lambda p: jnp.mean((_output(stack, p, x) - y) ** 2))(unravel(flat))
        update, state = adam.update(ravel_pytree(gradient)[0], state)
        return flat + update, state

    return unravel(jax.lax.fori_loop(0, steps, step, (flat, adam.init(flat)))[0])
