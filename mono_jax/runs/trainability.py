"""Whether a stack trained, and whether its branches had any part in that."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mono_jax.data.histories import Histories, Splits
from mono_jax.models.base import Fitted
from mono_jax.models.descent import Descent, FittedDescent
from mono_jax.models.trainer import Params
from mono_jax.nn.compiling import jit_once
from mono_jax.nn.residual import MonoStack
from mono_jax.runs.specs import Record

CAP = 1e6
"""mononet's table reports any greater loss, or one that is not finite, as this."""


@dataclass(frozen=True)
class Trainability:
    """Losses, the norm of the initial input gradient, ‖∂Σy/∂X‖/√rows, and the final gates."""

    def __call__(self, model: Fitted, splits: Splits, seed: int) -> Record:
        assert isinstance(model, FittedDescent)
        x, stack = splits.train.static, model.stack
        start = jax.tree.map(np.float64, Descent(stack).initial_params(x.shape[1], seed))
        with jax.enable_x64():
            norm, gates = _inspect(stack, start, model.params, x)
        record = {
            "train_mse": _mse(model, splits.train),
            "test_mse": _mse(model, splits.test),
            "init_grad_norm": norm,
        } | gates
        if gates:
            blocks = model.params["blocks"]
            shut = model.params | {"blocks": blocks | {"beta": np.full_like(blocks["beta"], -CAP)}}
            bare = dataclasses.replace(model, params=shut)
            record["test_mse_without_branches"] = _mse(bare, splits.test)
        return {name: np.asarray(value) for name, value in record.items()}


def _mse(model: Fitted, rows: Histories) -> float:
    errors = np.fmin(abs(model.logits(rows) - rows.labels), CAP**2)
    return min(float(np.mean(errors**2)), CAP)


@functools.partial(jit_once, static_argnums=0)
def _inspect(stack: MonoStack, start: Params, end: Params, x: Array) -> tuple[Array, dict]:
    slopes = jax.grad(lambda x: jnp.sum(stack.apply({"params": start}, x)))(x)  # type: ignore[arg-type]
    gates = {}
    if stack.depth and stack.sub_depth:
        blocks: Any = stack.apply({"params": end}, x.shape[1], method="parts")[1]
        gates = {
            "skip_gate_mean": blocks.skip_gate.mean(),
            "branch_gate_mean": blocks.branch_gate.mean(),
            "branch_gate_max": blocks.branch_gate.max(),
        }
    return jnp.linalg.norm(slopes) / len(x) ** 0.5, gates
