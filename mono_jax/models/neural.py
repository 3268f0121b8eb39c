"""Any Flax `Network` as a model."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import jax
import numpy as np
from flax import serialization, struct
from jaxtyping import Array

from mono_jax.data.histories import Histories, Splits
from mono_jax.errors import require_positive
from mono_jax.models import checkpoint, trainer
from mono_jax.models.base import Fitted, Member, Model, Summary
from mono_jax.models.features import Features, Featuriser
from mono_jax.models.trainer import Params, Problem, Rows, State, Training
from mono_jax.nn import knots
from mono_jax.nn.compiling import jit_brief, jit_once
from mono_jax.nn.network import Encoded, Inputs, Network

CHUNK = 512
"""Rows scored at a time. One fixed size needs one compilation, and stays in the cache."""


@dataclass(frozen=True)
class Neural(Model):
    """A network, what it is fed, and how it is trained: in float32, then scored in float64."""

    vmaps: ClassVar[bool] = True
    network: Network
    features: Features = Features()
    training: Training = Training()

    def __post_init__(self) -> None:
        require_positive(self.training, "learning_rate", "batch_size", "max_epochs", "patience")

    @property
    def program(self) -> Hashable:
        return self.network, self.features

    def fit(self, splits: Splits, seed: int) -> "FittedNeural":
        [fitted] = self.advance([Member(splits, seed)], np.inf)
        assert isinstance(fitted, FittedNeural)
        return fitted

    def advance(self, members: Sequence[Member], seconds: float) -> list[Fitted | bytes]:
        featurisers = [self.features.fit(member.splits.train) for member in members]
        problems = list(map(self.problem, members, featurisers))
        states = list(map(self._state, members, featurisers))
        # Folds of one table can differ in shape, and only equal shapes can be stacked.
        by_shape = defaultdict(list)
        for index, problem in enumerate(problems):
            by_shape[tuple(map(np.shape, jax.tree.leaves(problem)))].append(index)
        for group in by_shape.values():
            together = [problems[i] for i in group], [states[i] for i in group]
            trained = trainer.train(self.network, self.training, *together, seconds / len(by_shape))
            for index, state in zip(group, trained, strict=True):
                states[index] = state
        return list(map(self._result, states, featurisers))

    def load(self, folder: Path, summary: Summary) -> "FittedNeural":
        featuriser = Featuriser.load(folder)
        abstract = _initialise.eval_shape(self.network, np.uint32(0), self._blank(featuriser))
        params = checkpoint.load(folder / "params", abstract)
        return FittedNeural(Scorer(self.network, featuriser, params), summary)

    def problem(self, member: Member, featuriser: Featuriser) -> Problem:
        """The member's training and validation rows, as the trainer reads them."""
        splits = member.splits.train, member.splits.validation
        inputs = [self.network.admit(featuriser.apply(each), featuriser.free) for each in splits]
        placed: Any = knots.place(*(each.series for each in inputs))
        rows = [
            Rows(self.network.encode(x, placed), split.labels, split.weights / split.weights.mean())  # type: ignore[arg-type]
            for x, split in zip(inputs, splits, strict=True)
        ]
        train, validation = map(trainer.pad, rows)
        return Problem(train, validation, placed.astype(np.float32), np.uint32(member.seed))  # type: ignore[arg-type]

    def initial_params(self, featuriser: Featuriser, seed: int) -> Params:
        """Fresh parameters."""
        return _initialise(self.network, np.uint32(seed), self._blank(featuriser))

    def _blank(self, featuriser: Featuriser) -> Encoded:
        values = np.zeros((1, featuriser.length, len(featuriser.series)))
        inputs = featuriser(values, np.zeros((1, len(featuriser.columns))))
        return self.network.encode(self.network.admit(inputs, featuriser.free))

    def _state(self, member: Member, featuriser: Featuriser) -> State:
        state = trainer.start(jax.device_get(self.initial_params(featuriser, member.seed)))
        return serialization.from_bytes(state, member.paused) if member.paused else state

    def _result(self, state: State, featuriser: Featuriser) -> Fitted | bytes:
        if not trainer.stopped(self.training, state):
            return serialization.to_bytes(state)
        summary = Summary(
            size=sum(leaf.size for leaf in jax.tree.leaves(state.params)),
            features=len(featuriser.free.static) if self.features.grid else 0,
            epochs=int(state.epochs),
            validation_loss=None if state.diverged else float(state.best_loss),
            at_cap=not (trainer.out_of_patience(self.training, state) or state.diverged),
            diverged=bool(state.diverged),
        )
        return FittedNeural(Scorer(self.network, featuriser, state.best_params), summary)


class Scorer(struct.PyTreeNode):
    """A trained network with its featuriser: a pytree, so one compilation serves every fit."""

    network: Network = struct.field(pytree_node=False)
    featuriser: Featuriser
    params: Params

    def __call__(self, values: Array, static: Array) -> Any:
        encoded = self.encode(self.featuriser(values, static))
        return self.network.apply({"params": self.params}, encoded, method="decode")

    def encode(self, inputs: Inputs) -> Encoded:
        """What the network's `decode` reads."""
        return self.network.encode(self.network.admit(inputs, self.featuriser.free))


@dataclass(frozen=True, eq=False)
class FittedNeural(Fitted):
    """A trained network."""

    scorer: Scorer
    summary: Summary

    @property
    def params(self) -> Params:
        """The Flax parameters with the lowest validation loss."""
        return self.scorer.params

    def logits(self, histories: Histories, mask: int | None = None) -> np.ndarray:
        """Log-odds. `mask` pins one dropout mask by number; by default nothing is dropped."""
        encoded = self.scorer.encode(self.scorer.featuriser.apply(histories))
        size = len(histories)
        chunks = [np.empty(0)]
        with jax.enable_x64():
            params = jax.device_put(jax.tree.map(np.float64, self.params))
            for first in range(0, size, CHUNK):
                rows = np.arange(first, first + CHUNK).clip(max=size - 1)
                chunk = jax.tree.map(lambda x, rows=rows: x[rows], encoded)
                chunks.append(_decode(self.scorer.network, params, chunk, mask))
        return np.concatenate(chunks)[:size]

    def differentiable(self) -> Scorer:
        return self.scorer

    def save(self, folder: Path) -> None:
        self.scorer.featuriser.save(folder)
        checkpoint.save(folder / "params", self.params)


@functools.partial(jit_once, static_argnums=0)
def _initialise(network: Network, seed: Array, encoded: Encoded) -> Params:
    return network.init(jax.random.key(seed), encoded, method="decode")["params"]


@functools.partial(jit_brief, static_argnums=0)
def _decode(network: Network, params: Params, encoded: Encoded, mask: int | None) -> Any:
    rngs = {} if mask is None else {"dropout": jax.random.key(mask)}
    return network.apply({"params": params}, encoded, rngs=rngs, method="decode")
