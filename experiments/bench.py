"""Declares trials on the paper's data, so that an experiment need only say what varies."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import flax.linen as nn
from ml_collections import ConfigDict

from mono_jax.data.regimes import regimes
from mono_jax.data.shifts import Shift
from mono_jax.data.synthetic import Synthetic
from mono_jax.errors import InputError, require_known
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
MAX_INITIAL_WEIGHT = 10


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
        self._initial_weight = weight = config.get("initial_weight")
        if weight is not None and not 0 < weight <= MAX_INITIAL_WEIGHT:
            raise InputError(
                f"config.initial_weight must be above 0 and at most {MAX_INITIAL_WEIGHT}, "
                f"not {weight}"
            )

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
            model = _starting_near(self._initial_weight, models[arm])
            for seed in self.seeds:
                fit = Fit(data, model, seed)
                yield Trial(Cell(regime, condition, arm), seed, fit, measures or usual)


def describe(config: ConfigDict) -> str:
    """One sentence on the run's scale, for the top of a report."""
    data, seeds = config.data, ", ".join(map(str, config.seeds))
    text = (
        f"Seeds {seeds}; {data.train:,} training, {data.validation:,} validation and "
        f"{data.test:,} test histories of {data.length} steps."
    )
    if weight := config.get("initial_weight"):
        text += f" Any monotone MLP or recurrence has weights that start near {weight:g}."
    if config.scale == "paper":
        return text
    return f"{text} This is the {config.scale} scale: its figures will not match the paper's."


def _starting_near(weight: float | None, spec: Any) -> Any:
    """The spec, with this `initial_weight` in each of its modules that takes one."""
    if isinstance(spec, tuple):
        return tuple(_starting_near(weight, each) for each in spec)
    if weight is None or not isinstance(spec, Neural | nn.Module):
        return spec
    names = (field.name for field in dataclasses.fields(spec) if field.init)
    parts = {name: _starting_near(weight, getattr(spec, name)) for name in names}
    if "initial_weight" in parts:
        parts["initial_weight"] = weight
    return dataclasses.replace(spec, **parts)
