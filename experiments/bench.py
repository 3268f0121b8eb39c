"""Declares trials on the paper's data, so that an experiment need only say what varies."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ml_collections import ConfigDict

from mono_jax.data.regimes import regimes
from mono_jax.data.shifts import Shift
from mono_jax.data.synthetic import Synthetic
from mono_jax.errors import require_known
from mono_jax.models.base import Model
from mono_jax.models.bayes import Bayes
from mono_jax.models.catalog import catalog
from mono_jax.models.features import Features
from mono_jax.models.neural import Neural
from mono_jax.models.trainer import Training
from mono_jax.nn.network import Network
from mono_jax.runs.measures import Audit, Predict
from mono_jax.runs.specs import Cell, Fit, Measure, Trial

RNN = "exposure_rnn"
CEILING = "bayes"


class Bench:
    """The config's seeds, split sizes and training protocol. `training` overrides the last."""

    def __init__(self, config: ConfigDict, **training: Any) -> None:
        self.seeds: tuple[int, ...] = config.seeds
        self.training = Training(**config.training.to_dict() | training)
        self.length: int = config.data.length
        self.models = catalog(
            self.training, raw=True, length=self.length, max_rounds=config.max_rounds
        )
        self._sizes = config.data.to_dict()

    def data(self, name: str, /, **changes: Any) -> Synthetic:
        """A named regime's data. `changes` replace fields, such as `regime` or `subsample`."""
        known = regimes(self.length)
        require_known("regime", [name], known)
        return dataclasses.replace(Synthetic(known[name], **self._sizes), **changes)

    def neural(self, network: Network) -> Neural:
        """Any network, fed and trained as the catalog's are."""
        return Neural(network, Features(raw=True), self.training)

    def trials(
        self,
        regime: str,
        condition: str,
        arms: Iterable[str] | Mapping[str, Model],
        *,
        data: Synthetic | None = None,
        shift: Shift | None = None,
        measures: Mapping[str, Measure] | None = None,
    ) -> Iterator[Trial]:
        """A trial for each arm and seed. By default it predicts the test split and is audited.

        Args:
            arms: Names from the catalog, or `CEILING`; or names with models of their own.
            data: By default, the regime's.
        """
        data = data or self.data(regime)
        models = arms if isinstance(arms, Mapping) else self.models | {CEILING: Bayes(data.regime)}
        for arm in arms:
            require_known("model", [arm], models)
            usual: dict[str, Measure] = {"predictions": Predict(shift)}
            if arm != CEILING:
                usual["audit"] = Audit(shift, raw=True)
            for seed in self.seeds:
                fit = Fit(data, models[arm], seed)
                yield Trial(Cell(regime, condition, arm), seed, fit, measures or usual)


def describe(config: ConfigDict) -> str:
    """One sentence on the run's scale, for the top of a report."""
    data, seeds = config.data, ", ".join(map(str, config.seeds))
    text = (
        f"Seeds {seeds}; {data.train:,} training, {data.validation:,} validation and "
        f"{data.test:,} test histories of {data.length} steps."
    )
    if config.scale == "paper":
        return text
    return f"{text} This is the {config.scale} scale: its figures will not match the paper's."
