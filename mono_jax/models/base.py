"""The interface that every model keeps."""

import abc
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float

from mono_jax.data.histories import Histories, Splits


@dataclass(frozen=True)
class Summary:
    """How a fit went.

    Attributes:
        size: Trainable parameters, or the leaves of an ensemble.
        features: Hand-crafted input columns.
        epochs: Epochs or boosting rounds that were run.
        validation_loss: What early stopping minimised, at its best. For an AUC, 1 − AUC.
        at_cap: The training-adequacy flag: the budget, not early stopping, ended the fit.
        diverged: The loss or a gradient overflowed. Such a fit is reported, and never scored.
        repair: The most that a tree's leaf was lifted to make the tree exactly monotone.
    """

    size: int = 0
    features: int = 0
    epochs: int = 0
    validation_loss: float | None = None
    at_cap: bool = False
    diverged: bool = False
    repair: float = 0.0


class Fitted(abc.ABC):
    """A trained model. It must survive pickling, to travel back from a worker."""

    summary: Summary

    @abc.abstractmethod
    def logits(self, histories: Histories) -> Float[np.ndarray, " entity"]:
        """Log-odds, in float64."""

    @abc.abstractmethod
    def save(self, folder: Path) -> None:
        """Writes what `Model.load` reads into an existing folder. The store keeps the summary."""

    def differentiable(self) -> Callable[[Any, Any], Any] | None:
        """The log-odds of (values, static) as a callable JAX pytree, if they have a gradient."""
        return None

    def ensemble(self) -> tuple[Any, np.ndarray] | None:
        """The LightGBM booster, and which of its columns are free, if the model is one."""
        return None


class Member(NamedTuple):
    """One fit of a group. `paused` is what `Model.advance` last returned for it, if anything."""

    splits: Splits
    seed: int
    paused: bytes | None = None


class Model(abc.ABC):
    """How to fit. Subclass it as a frozen dataclass: its fields are its identity in the store."""

    vmaps: ClassVar[bool] = False
    """Whether `advance` gains from being given several fits at once."""

    @abc.abstractmethod
    def fit(self, splits: Splits, seed: int) -> Fitted:
        """Learns from `splits.train`, stops on `splits.validation`, and never reads the rest."""

    @abc.abstractmethod
    def load(self, folder: Path, summary: Summary) -> Fitted:
        """Reads what `Fitted.save` wrote."""

    @property
    def program(self) -> Hashable | None:
        """For a model that JAX compiles, a value that is equal when the code is."""
        return None

    def advance(self, members: Sequence[Member], seconds: float) -> list[Fitted | bytes]:
        """Works on several fits for about `seconds`. An unfinished one comes back as its state."""
        return [self.fit(member.splits, member.seed) for member in members]
