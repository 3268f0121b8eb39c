"""Gated residual blocks, y = g_α·skip(x) + g_β·F(x), and deep stacks of them.

Both gates are non-negative and both paths non-decreasing, so a block is too, for any parameters.

    simplex              g_β = σ(10·β + ln(2/blocks)),  g_α = 1 − g_β,  with a β for each unit
    absolute, switch     g_β = max(β, 0) + ε·exp(min(β, 0)/ε),  g_α = elu(α) + 1

The second line is mononet's. Its branch starts far larger than its input, so the first step of
Adam drives β below zero, where g_β vanishes and stays. A `simplex` block blends two signals of one
scale, and a stack's gates start out adding up to about 2, whatever its depth.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from mono_jax.errors import InputError, require_positive
from mono_jax.nn.activations import MAX_MIN, Units, both_ways
from mono_jax.nn.layers import LOGIT_PACE, Layer, MonoLinear, over_rows, simplex_init, spread_bias

EPSILON = 1e-3
MAX_DEPTH = 1024


def skip_gate(alpha: Array) -> Array:
    """mononet's g_α: 1 at zero."""
    return jax.nn.elu(alpha) + 1


def branch_gate(beta: Array) -> Array:
    """mononet's g_β: ε at zero."""
    return jnp.maximum(beta, 0) + EPSILON * jnp.exp(jnp.minimum(beta, 0) / EPSILON)


class Block(struct.PyTreeNode):
    """A `MonoResidual` whose parameters have become weights. It keeps rows on the last axis."""

    skip_gate: Array
    projection: Float[Array, "unit input"] | None
    branch_gate: Array
    branch: tuple[Layer, ...]

    def __call__(self, h: Units) -> Units:
        skip = h if self.projection is None else self.projection @ h
        for layer in self.branch:
            h = layer(h)
        return self.skip_gate * skip + self.branch_gate * h


class MonoResidual(nn.Module):
    """A gated residual block. Its skip is the identity, or a positive projection to a new width.

    Attributes:
        sub_depth: The layers of the branch, F.
        mode, dropout: See `MonoLinear`.
        activation: By default "max_min" in `simplex` mode and "elu" in the others.
        blocks: How many blocks are stacked with this one, itself included.
    """

    features: int
    sub_depth: int = 2
    mode: str = "simplex"
    activation: str | None = None
    dropout: float = 0.0
    blocks: int = 1

    def __call__(self, x: Float[Array, "*rows input"]) -> Float[Array, "*rows feature"]:
        return over_rows(self.block(x.shape[-1]), x)

    @nn.compact
    def block(self, fan_in: int) -> Block:
        """The map itself, for callers that apply it inside a loop."""
        require_positive(self, "sub_depth", "blocks")
        simplex, widens = self.mode == "simplex", fan_in != self.features
        activations: list[str | None] = [_activation(self.mode, self.activation)] * self.sub_depth
        if simplex and self.sub_depth > 1:
            activations[-1] = None
        branch = tuple(
            MonoLinear(self.features, self.mode, each, self.dropout, name=f"layer_{k}").layer(
                self.features if k else fan_in
            )
            for k, each in enumerate(activations)
        )
        zeros, projection = nn.initializers.zeros, None
        if widens:
            start = simplex_init() if simplex else nn.initializers.he_normal()
            logs = self.param("skip", start, (fan_in, self.features)).T
            projection = jax.nn.softmax(LOGIT_PACE * logs, axis=1) if simplex else jnp.exp(logs)
        if not simplex:
            alpha, beta = (self.param(name, zeros, ()) for name in ("alpha", "beta"))
            return Block(skip_gate(alpha), projection, branch_gate(beta), branch)
        logit = LOGIT_PACE * self.param("beta", zeros, (self.features,)) + math.log(2 / self.blocks)
        share = jax.nn.sigmoid(logit)[:, None]
        return Block(1 - share, projection, share, branch)


class MonoStack(nn.Module):
    """An input layer, residual blocks under one `lax.scan`, and an output layer.

    In `simplex` mode both end layers are linear, with the activation before the last. The other
    modes build mononet's network, in which every layer has the activation, the last one too.

    Attributes:
        depth: The layers between the two end layers: a multiple of `sub_depth`.
        sub_depth: The layers in each block, or None for a plain stack without skips.
        mode, activation, dropout: See `MonoResidual`. The end layers drop nothing.
    """

    features: int = 1
    width: int = 32
    depth: int = 8
    sub_depth: int | None = 2
    mode: str = "simplex"
    activation: str | None = None
    dropout: float = 0.0

    def __post_init__(self) -> None:
        require_positive(
            self, "features", "width", *(() if self.sub_depth is None else ("sub_depth",))
        )
        if not 0 <= self.depth <= MAX_DEPTH or self.depth % (self.sub_depth or 1):
            raise InputError(
                f"depth must be a multiple of sub_depth ({self.sub_depth}) from 0 to {MAX_DEPTH}, "
                f"not {self.depth}"
            )
        super().__post_init__()

    def __call__(self, x: Float[Array, "*rows input"]) -> Float[Array, "*rows feature"]:
        first, blocks, last = self.parts(x.shape[-1])

        def forward(h: Units) -> Units:
            h = first(h)
            if blocks is not None:
                # Computing a block again for its gradient is quicker than storing its insides.
                step = jax.checkpoint(lambda h, block: (block(h), None), prevent_cse=False)
                h, _ = jax.lax.scan(step, h, blocks)
            bend = _activation(self.mode, self.activation) if self.mode == "simplex" else None
            return last(both_ways(bend, h))

        return over_rows(forward, x)

    @nn.compact
    def parts(self, fan_in: int) -> tuple[Layer, Block | Layer | None, Layer]:
        """The first layer, the blocks stacked along a leading axis, and the last layer.

        Every block's weights are made at once, outside the loop that applies them.
        """
        first, last = self._ends()
        return first.layer(fan_in), self._blocks() if self.depth else None, last.layer(self.width)

    @nn.nowrap
    def _blocks(self) -> Block | Layer:
        count, shared = self.depth // (self.sub_depth or 1), (self.activation, self.dropout)
        module: nn.Module
        if self.sub_depth is None:
            shared = _activation(self.mode, self.activation), self.dropout
            module, method = MonoLinear(self.width, self.mode, *shared, name="blocks"), "layer"
        else:
            settings = self.width, self.sub_depth, self.mode, *shared, count
            module, method = MonoResidual(*settings, name="blocks"), "block"
        return nn.vmap(
            lambda module, _: getattr(module, method)(self.width),
            variable_axes={"params": 0},
            split_rngs={"params": True, "dropout": True},
        )(module, jnp.arange(count))

    @nn.nowrap
    def _ends(self) -> tuple[MonoLinear, MonoLinear]:
        if self.mode == "simplex":
            return (
                MonoLinear(
                    self.width, kernel_init=simplex_init(3), bias_init=spread_bias, name="input"
                ),
                MonoLinear(self.features, kernel_init=simplex_init(0.1), name="output"),
            )
        # mononet's table scaled `switch` weights by their fan-out.
        start = nn.initializers.variance_scaling(2, "fan_out", "normal")
        shared = self.mode, _activation(self.mode, self.activation), 0.0
        kernel_init = start if self.mode == "switch" else None
        return (
            MonoLinear(self.width, *shared, kernel_init, name="input"),
            MonoLinear(self.features, *shared, kernel_init, name="output"),
        )


def _activation(mode: str, name: str | None) -> str:
    return name or (MAX_MIN if mode == "simplex" else "elu")
