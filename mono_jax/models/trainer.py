"""The paper's training protocol (appendix F), as one pure step per epoch, vmapped over fits.

Each fit has its own data, parameters, batch order and stopping state, so its result does not
depend, beyond rounding, on the fits that it is trained with.
"""

import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int

from mono_jax.models.objectives import Objective
from mono_jax.nn.compiling import jit_hot
from mono_jax.nn.network import Encoded, Knots, Network

Params: TypeAlias = Any

REGROUP_SECONDS = 20.0
"""A smaller group must be compiled anew, which is not worth it any sooner than this."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Training:
    """Adam with early stopping. The defaults are the paper's.

    It is a pytree, so that another rate or budget needs no new compilation.

    Attributes:
        patience: Stop after this many epochs in which the validation loss has not fallen by
            `min_improvement`. The weights with the lowest validation loss are kept.
        patience_steps: If set, stop also once those epochs hold this many batches.
    """

    learning_rate: float = 1e-3
    batch_size: int = field(default=256, metadata={"static": True})
    max_epochs: int = 100
    patience: int = 20
    min_improvement: float = 1e-4
    patience_steps: int | None = None
    objective: Objective = field(default=Objective(), metadata={"static": True})


class Rows(NamedTuple):
    """One split, encoded."""

    encoded: Encoded
    labels: Float[Array, " entity"]
    weights: Float[Array, " entity"]


class Padded(NamedTuple):
    """A split whose first `size` rows are real. Splits of similar size then share compiled code."""

    rows: Rows
    size: Int[Array, ""]


def pad(rows: Rows) -> Padded:
    """Rounds the number of rows up, by a quarter at most once there are a few thousand."""
    size = len(rows.labels)
    step = max(4096, 2 ** (size.bit_length() - 3))

    def padded(x: np.ndarray) -> np.ndarray:
        return np.pad(np.asarray(x, np.float32), [(0, -size % step)] + [(0, 0)] * (x.ndim - 1))

    return Padded(jax.tree.map(padded, rows), np.int32(size))  # type: ignore[arg-type]


class Problem(NamedTuple):
    """All that one fit reads."""

    train: Padded
    validation: Padded
    knots: Knots
    seed: Int[Array, ""]


class State(NamedTuple):
    """All that one fit has done. Saving this is enough to resume it."""

    params: Params
    optimiser: optax.ScaleByAdamState
    best_params: Params
    best_loss: Float[Array, ""]
    loss_to_beat: Float[Array, ""]
    stale_epochs: Int[Array, ""]
    epochs: Int[Array, ""]
    diverged: Array


def start(params: Params) -> State:
    """The state before the first epoch."""
    zeros = np.zeros(sum(leaf.size for leaf in jax.tree.leaves(params)), np.float32)
    count, worst = np.int32(0), np.float32(np.inf)
    optimiser = optax.ScaleByAdamState(count, zeros, zeros)
    return State(params, optimiser, params, worst, worst, count, count, np.False_)  # type: ignore[arg-type]


def stopped(training: Training, state: State) -> Array:
    """Whether the fit is over."""
    return state.diverged | out_of_patience(training, state) | (state.epochs >= training.max_epochs)


def out_of_patience(training: Training, state: State) -> Array:
    """Whether early stopping has ended the fit."""
    over = state.stale_epochs >= training.patience
    if training.patience_steps is None:
        return over
    batches = state.optimiser.count // (state.epochs + (state.epochs == 0))
    return over | (state.stale_epochs * batches >= training.patience_steps)


def train(
    network: Network,
    training: Training,
    problems: Sequence[Problem],
    states: Sequence[State],
    seconds: float = np.inf,
) -> list[State]:
    """Trains fits of one shape together, until all have stopped or `seconds` have passed.

    Once half of a long-running group has stopped, the rest go on without them.
    """
    began = time.monotonic()
    for state, over in epochs(network, training, problems, states):  # noqa: B007
        elapsed = time.monotonic() - began
        if over.all() or elapsed > seconds or (over.mean() >= 0.5 and elapsed > REGROUP_SECONDS):
            break
    states = unstack(state)
    if over.all() or elapsed > seconds:
        return states
    live = [list(itertools.compress(each, ~over)) for each in (problems, states)]
    rest = iter(train(network, training, live[0], live[1], seconds - elapsed))  # type: ignore[arg-type]
    return [each if done else next(rest) for each, done in zip(states, over, strict=True)]


def epochs(
    network: Network, training: Training, problems: Sequence[Problem], states: Sequence[State]
) -> Iterator[tuple[State, np.ndarray]]:
    """The stacked states after each epoch, and which fits are over. Those no longer change."""
    problem, state = jax.device_put((_stack(problems), _stack(states)))
    capacity = len(problems[0].train.rows.labels)
    for passed in itertools.count():
        draws = [
            (int(each.seed), int(initial.epochs) + passed, int(each.train.size))
            for each, initial in zip(problems, states, strict=True)
        ]
        orders = {draw: shuffle(*draw, capacity) for draw in set(draws)}
        order = np.stack([orders[draw] for draw in draws])
        state, over = _group_epoch(network, training, state, problem, order)
        yield state, np.asarray(over)


def epoch(
    network: Network, training: Training, state: State, problem: Problem, order: Int[Array, " row"]
) -> tuple[State, Array]:
    """One pass over the rows in `order`, then validation. Returns whether the fit is over, too."""
    chex.assert_equal_shape([order, problem.train.rows.labels])
    key = jax.random.key(problem.seed)
    # One vector, because Adam on many tiny arrays costs more than the model does.
    flat, unravel = ravel_pytree(state.params)

    def loss(params: Params, batch: Rows, key: Array) -> Array:
        def score(rows: Encoded) -> Array:
            return _logits(network, params, rows, problem.knots, {"dropout": key})

        logits, objective = score(batch.encoded), training.objective
        losses = objective.loss(logits, batch.labels)
        losses += objective.penalty(score, batch.encoded, logits, key)
        return (batch.weights * losses).sum() / jnp.maximum(batch.weights.sum(), 1e-12)

    def step(carry: tuple[Array, Any], batch: Rows) -> tuple[Array, Any]:
        flat, optimiser = carry
        batch_key = jax.random.fold_in(key, optimiser.count)
        gradient, _ = ravel_pytree(jax.grad(loss)(unravel(flat), batch, batch_key))
        direction, optimiser = optax.scale_by_adam().update(gradient, optimiser)
        return flat - training.learning_rate * direction, optimiser

    carry = flat, state.optimiser
    flat, optimiser = _over_batches(step, carry, problem.train, order, training.batch_size)
    trained = state._replace(params=unravel(flat), optimiser=optimiser)
    judged = _judge(training, trained, _validate(network, training, trained.params, problem))
    state = optax.tree.where(stopped(training, state), state, judged)
    return state, stopped(training, state)


@functools.partial(jit_hot, static_argnums=0)
def _group_epoch(network: Network, training: Training, *stacked: Any) -> tuple[State, Array]:
    step = functools.partial(epoch, network, training)
    if len(stacked[-1]) > 1:
        return jax.vmap(step)(*stacked)
    # A batch axis, even of size one, slows XLA's look-ups on a CPU.
    return jax.tree.map(lambda x: x[None], step(*jax.tree.map(lambda x: x[0], stacked)))


def _validate(network: Network, training: Training, params: Params, problem: Problem) -> Array:
    def add(total: Array, batch: Rows) -> Array:
        logits = _logits(network, params, batch.encoded, problem.knots, {})
        return total + (batch.weights * training.objective.loss(logits, batch.labels)).sum()

    weights = problem.validation.rows.weights
    order = jnp.arange(len(weights))
    return _over_batches(add, jnp.zeros(()), problem.validation, order, 512) / weights.sum()


def _judge(training: Training, state: State, loss: Array) -> State:
    improved = loss < state.loss_to_beat
    return state._replace(
        best_params=optax.tree.where(loss < state.best_loss, state.params, state.best_params),
        best_loss=jnp.fmin(loss, state.best_loss),
        loss_to_beat=jnp.where(improved, loss - training.min_improvement, state.loss_to_beat),
        stale_epochs=jnp.where(improved, 0, state.stale_epochs + 1),
        epochs=state.epochs + 1,
        # A gradient whose square overflows freezes its weight, though the loss stays finite.
        diverged=~jnp.isfinite(loss + state.optimiser.nu.max()),
    )


def _logits(network: Network, params: Params, rows: Encoded, knots: Knots, rngs: dict) -> Any:
    return network.apply({"params": params}, rows, knots, rngs=rngs, method="decode")


def _over_batches(
    step: Callable[[Any, Rows], Any], carry: Any, split: Padded, order: Array, batch_size: int
) -> Any:
    """Folds `step` over the real rows. The last batch is filled with repeats that weigh nothing."""
    batch_size = min(batch_size, len(order))
    order = jnp.pad(order, (0, -len(order) % batch_size), constant_values=len(order))
    batches = order.reshape(-1, batch_size)

    def body(index: Array, carry: Any) -> Any:
        real = batches[index] < split.size
        rows = jnp.where(real, batches[index], 0)
        batch = jax.tree.map(lambda x: jnp.take(x, rows, axis=0, mode="clip"), split.rows)
        return step(carry, batch._replace(weights=batch.weights * real))

    return jax.lax.fori_loop(0, -(-split.size // batch_size), body, carry)


def shuffle(seed: int, epoch: int, size: int, capacity: int) -> np.ndarray:
    """On the host, because JAX shuffles by sorting, which on a CPU can outlast the epoch."""
    order = np.arange(capacity)
    np.random.default_rng([seed, epoch, size]).shuffle(order[:size])
    return order.astype(np.int32)


def _stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def unstack(state: State) -> list[State]:
    """Each fit's own state, on the host."""
    state = jax.device_get(state)
    return [jax.tree.map(lambda x, at=index: x[at], state) for index in range(len(state.epochs))]
