"""LightGBM on a grid of features or on raw lags: the incumbent (appendix F)."""

import functools
import gzip
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np

from mono_jax.data.histories import Histories, Splits
from mono_jax.errors import InputError, require_known, require_positive
from mono_jax.models.base import Fitted, Model, Summary
from mono_jax.models.features import Features, Featuriser
from mono_jax.models.leaves import make_monotone


@dataclass(frozen=True)
class Gbm(Model):
    """Deterministic, single-threaded boosting with early stopping. The defaults are the paper's.

    The trees never see a NaN: with one, LightGBM's `advanced` and `intermediate` methods are not
    monotone. The featuriser fills gaps first, and any leaf still out of order is lifted afterwards.

    Attributes:
        constraint: LightGBM's method for monotone constraints, or None for no constraints.
        metric: What it stops on: "auc" or "binary_logloss"; or "l2", which makes it a regression.
    """

    features: Features
    leaves: int = 31
    learning_rate: float = 0.05
    min_leaf: int = 20
    max_rounds: int = 500
    patience: int = 50
    constraint: str | None = "advanced"
    metric: str = "auc"

    def __post_init__(self) -> None:
        require_positive(self, "learning_rate", "min_leaf", "max_rounds", "patience")
        require_known("metric", [self.metric], ("auc", "binary_logloss", "l2"))
        if self.leaves < 2:
            raise InputError(f"a tree needs at least 2 leaves, not {self.leaves}")

    def fit(self, splits: Splits, seed: int) -> "FittedGbm":
        featuriser = self.features.fit(splits.train)
        train, validation = (
            lightgbm.Dataset(featuriser.apply(each).static, each.labels, weight=each.weight)
            for each in (splits.train, splits.validation)
        )
        history: dict = {}
        booster = lightgbm.train(
            self._settings(featuriser, seed),
            train,
            self.max_rounds,
            [validation],
            callbacks=[
                lightgbm.early_stopping(self.patience, verbose=False),
                lightgbm.record_evaluation(history),
            ],
        )
        lift = make_monotone(booster, featuriser.free.static) if self.constraint else 0.0
        scores, text = history["valid_0"][self.metric], booster.model_to_string()
        leaves = (line for line in text.splitlines() if line.startswith("num_leaves="))
        summary = Summary(
            size=sum(int(line.partition("=")[2]) for line in leaves),
            features=booster.num_feature(),
            epochs=len(scores),
            validation_loss=float(1 - max(scores) if self.metric == "auc" else min(scores)),
            at_cap=len(scores) - booster.best_iteration < self.patience,
            repair=lift,
        )
        return FittedGbm(text, featuriser, summary)

    def load(self, folder: Path, summary: Summary) -> "FittedGbm":
        text = gzip.decompress((folder / "trees.txt.gz").read_bytes()).decode()
        return FittedGbm(text, Featuriser.load(folder), summary)

    def _settings(self, featuriser: Featuriser, seed: int) -> dict[str, object]:
        settings: dict[str, object] = {
            "objective": "regression" if self.metric == "l2" else "binary",
            "metric": self.metric,
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": self.min_leaf,
            "seed": seed,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
        if self.constraint:
            settings["monotone_constraints"] = np.where(featuriser.free.static, 0, 1).tolist()
            settings["monotone_constraints_method"] = self.constraint
        return settings


@dataclass(frozen=True, eq=False)
class FittedGbm(Fitted):
    """An ensemble, cut at its best round, in LightGBM's text format."""

    text: str
    featuriser: Featuriser
    summary: Summary

    @functools.cached_property
    def booster(self) -> lightgbm.Booster:
        """The trees, as LightGBM's own object."""
        return lightgbm.Booster(model_str=self.text)

    def logits(self, histories: Histories) -> np.ndarray:
        columns = self.featuriser.apply(histories).static
        return np.asarray(self.booster.predict(columns, raw_score=True, num_threads=1))

    def ensemble(self) -> tuple[lightgbm.Booster, np.ndarray]:
        return self.booster, self.featuriser.free.static

    def __reduce__(self) -> tuple:
        """Leaves the cached booster behind, which would send every tree twice."""
        return type(self), (self.text, self.featuriser, self.summary)

    def save(self, folder: Path) -> None:
        self.featuriser.save(folder)
        (folder / "trees.txt.gz").write_bytes(gzip.compress(self.text.encode(), 1, mtime=0))
