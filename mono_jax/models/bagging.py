"""An ensemble whose members each stop on another fold, so that every row is learned from."""

import dataclasses
import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from flax import struct

from mono_jax.data.dealing import deal, units
from mono_jax.data.histories import Histories, Splits
from mono_jax.errors import InputError
from mono_jax.models.base import Fitted, Model, Summary


@dataclass(frozen=True)
class Bagged(Model):
    """The mean of several fits, which is monotone if they are. It reads `splits.train` alone.

    Attributes:
        members: Each has its own seed, and validates on its own fold. A group stays in one fold.
        standardise: Fit the outcome's z-score, as a regression should.
    """

    model: Model
    members: int = 5
    standardise: bool = False

    def __post_init__(self) -> None:
        if self.members < 2:
            raise InputError(f"an ensemble needs at least 2 members, not {self.members}")

    @property
    def program(self) -> Hashable | None:
        return self.model.program

    def fit(self, splits: Splits, seed: int) -> "FittedBagged":
        rows = splits.train[splits.train.weights > 0]
        if (count := units(rows).max(initial=-1) + 1) < self.members:
            raise InputError(f"{count} samples or groups are too few for {self.members} members")
        centre, spread = 0.0, 1.0
        if self.standardise:
            centre, spread = float(rows.labels.mean()), float(rows.labels.std()) or 1.0
        rows, rng = (
            rows.replace(outcome=(rows.labels - centre) / spread),
            np.random.default_rng(seed),
        )
        fold, seeds = deal(rows, self.members, rng), rng.integers(2**31, size=self.members)
        members = [
            self.model.fit(Splits(rows[fold != k], rows[fold == k], rows[:0]), int(seeds[k]))
            for k in range(self.members)
        ]
        return FittedBagged(tuple(members), centre, spread)

    def load(self, folder: Path, summary: Summary) -> "FittedBagged":
        saved = json.loads((folder / "ensemble.json").read_bytes())
        members = (
            self.model.load(folder / f"member_{index}", Summary(**each))
            for index, each in enumerate(saved["summaries"])
        )
        return FittedBagged(tuple(members), saved["centre"], saved["spread"])


@dataclass(frozen=True, eq=False)
class FittedBagged(Fitted):
    """centre + spread · the members' mean."""

    members: tuple[Fitted, ...]
    centre: float
    spread: float

    @property
    def summary(self) -> Summary:  # type: ignore[override]
        """The validation loss is the members' mean, in their units. One that diverged fails all."""
        each = [member.summary for member in self.members]
        diverged = any(one.diverged for one in each)
        return Summary(
            size=sum(one.size for one in each),
            epochs=max(one.epochs for one in each),
            validation_loss=None if diverged else float(np.mean([s.validation_loss for s in each])),  # type: ignore[arg-type]
            at_cap=any(one.at_cap for one in each),
            diverged=diverged,
            repair=max(one.repair for one in each),
        )

    def logits(self, histories: Histories) -> np.ndarray:
        total = sum(member.logits(histories) for member in self.members)
        return self.centre + self.spread / len(self.members) * np.asarray(total)

    def differentiable(self) -> Callable[[Any, Any], Any] | None:
        scores = tuple(member.differentiable() for member in self.members)
        return _Sum(scores) if all(scores) else None

    def save(self, folder: Path) -> None:
        for index, member in enumerate(self.members):
            (own := folder / f"member_{index}").mkdir()
            member.save(own)
        summaries = [dataclasses.asdict(member.summary) for member in self.members]
        text = json.dumps({"centre": self.centre, "spread": self.spread, "summaries": summaries})
        (folder / "ensemble.json").write_text(text, encoding="utf-8")


class _Sum(struct.PyTreeNode):
    scores: tuple[Any, ...]

    def __call__(self, values: Any, static: Any) -> Any:
        return sum(score(values, static) for score in self.scores)
