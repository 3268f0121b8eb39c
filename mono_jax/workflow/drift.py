"""How far the data being scored has moved from the training data."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from mono_jax.data.histories import Histories
from mono_jax.errors import InputError
from mono_jax.evaluation.stability import Histogram, psi
from mono_jax.workflow.checks import inputs

KEY = "training_histograms"
SCORE = "(log-odds)"
SHIFTED, CHANGED = 0.1, 0.25  # the customary limits of PSI
GAPS_MOVED, OUTSIDE = 0.05, 0.01


class Drift:
    """Counts batches into the bins of the training data: the log-odds, then each input.

    A series pools its steps. Entities count equally, whatever their weights.
    """

    def __init__(self, names: Sequence[str], training: Sequence[Histogram]) -> None:
        self._names, self._training = [SCORE, *names], training
        self._scored = [histogram.emptied() for histogram in training]

    def add(self, histories: Histories, logits: np.ndarray) -> None:
        values = [logits, *(x for _, x in inputs(histories))]
        self._scored = [so_far.add(x) for so_far, x in zip(self._scored, values, strict=True)]

    def table(self) -> pl.DataFrame:
        """A row for the log-odds and for each input. `alert` is empty where nothing has moved."""
        rows = [
            (
                name,
                psi(old, new),
                old.gaps,
                new.gaps,
                new.outside,
                "; ".join(_alerts(old, new)) or None,
            )
            for name, old, new in zip(self._names, self._training, self._scored, strict=True)
        ]
        figures = dict.fromkeys(("psi", "gaps_in_training", "gaps", "out_of_range"), pl.Float64)
        return pl.DataFrame(rows, {"input": pl.String, **figures, "alert": pl.String}, orient="row")


def histograms(train: Histories, logits: np.ndarray) -> list[Histogram]:
    """What `Drift` needs to know of the training data."""
    return [Histogram.of(logits), *(Histogram.of(x, bool(c.levels)) for c, x in inputs(train))]


def with_histograms(model_file: str, training: Sequence[Histogram]) -> str:
    """A model file's text with one more key, so that a model and its reference travel together."""
    entry = f" {json.dumps(KEY)}: {json.dumps([asdict(each) for each in training])}"
    return f"{model_file.rstrip().removesuffix('}').rstrip()},\n{entry}\n}}\n"


def stored_histograms(path: object, count: int) -> list[Histogram]:
    """Those in the file of a model with `count` inputs."""
    if not isinstance(path, str | PathLike):
        raise InputError(
            "drift is measured from the file that fit wrote; give its path as the model"
        )
    try:
        stored = json.loads(Path(path).read_bytes())[KEY]
        found = [Histogram(each["low"], (*each["edges"],), (*each["counts"],)) for each in stored]
    except (KeyError, TypeError):
        found = []
    if len(found) != count + 1 or any(len(each.counts) != len(each.edges) + 3 for each in found):
        raise InputError(f"{path} does not describe its training data; make it with mono-jax fit")
    return found


def _alerts(old: Histogram, new: Histogram) -> Iterator[str]:
    if (index := psi(old, new)) > SHIFTED:
        yield f"{'a large' if index > CHANGED else 'some'} shift (PSI {index:.2f})"
    if abs(new.gaps - old.gaps) > GAPS_MOVED:
        yield f"{new.gaps:.0%} gaps, against {old.gaps:.0%} in training"
    if new.outside > OUTSIDE:
        yield f"{new.outside:.0%} of values outside the training range"
