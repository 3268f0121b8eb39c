"""S1c: a deep ensemble against MC dropout (appendix E), with two controls of our own.

The paper's uncertainty is the spread of the members' probabilities, which is about p(1 − p) times
the spread of their log-odds. The first factor follows the error |y − p| with no help from any
ensemble, so the controls take the two factors apart.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from ml_collections import ConfigDict
from scipy import special

from mono_jax.data.derived import Pinned
from mono_jax.errors import InputError
from mono_jax.evaluation.metrics import METRICS, Column, Predictions
from mono_jax.evaluation.uncertainty import aurc, pool, spearman
from mono_jax.evaluation.verdicts import LEAN_BELOW
from mono_jax.report.ledger import Scores, paired, select
from mono_jax.report.page import Block, Claim, Report
from mono_jax.report.tables import pivot
from mono_jax.runs.dropout import Sample
from mono_jax.runs.measures import Predict
from mono_jax.runs.run import Run, StoredTrial
from mono_jax.runs.specs import Cell, Fit, Measure, Trial

from .arms import DROPOUT
from .bench import RNN, Bench
from .layout import publish, table
from .study import Study, every, mean

STATEMENT = (
    "An ensemble predicts as MC dropout does, but knows better where it errs, so it is worth its "
    "cost to those who act on uncertainty. The last two rules are controls that the paper lacks."
)
ENSEMBLE = "ensemble"
RHO = "uncertainty_error_spearman"
LOGIT_STD, BERNOULLI = "uncertainty=logit_std", "uncertainty=bernoulli_variance"


class Committee(NamedTuple):
    """The members of an ensemble, the samples under dropout, or one model alone."""

    logits: Float[np.ndarray, "member row"]
    labels: Column
    epochs: int

    def figures(self, condition: str) -> dict[str, float]:
        """By default the paper's, whose uncertainty is the spread of the probabilities."""
        pooled = Predictions(pool(self.logits), self.labels)
        p = special.expit(pooled.logits)
        uncertainty = {
            "": special.expit(self.logits).std(axis=0),
            LOGIT_STD: self.logits.std(axis=0),
            BERNOULLI: p * (1 - p),
        }[condition]
        error = np.abs(self.labels - p)
        judged = {RHO: spearman(uncertainty, error), "aurc": aurc(uncertainty, error)}
        if condition:
            return judged
        quality = {name: METRICS[name](pooled) for name in ("auc", "log_loss", "brier", "ece")}
        return quality | judged | {"train_epochs": self.epochs}


def trials(config: ConfigDict) -> Iterator[Trial]:
    if min(config.members, config.masks) < 2:
        raise InputError("a spread needs config.members and config.masks to be at least 2")
    bench = Bench(config)
    plain: dict[str, Measure] = {"predictions": Predict()}
    for regime in "AC":
        sampled = plain | {"samples": Sample(config.masks)}
        yield from bench.trials(regime, "", [DROPOUT], measures=sampled)
        for alone in bench.trials(regime, "", [RNN], measures=plain):
            yield alone
            yield (first := alone._replace(cell=Cell(regime, "", ENSEMBLE)))
            data = Pinned(bench.data(regime), alone.replicate)
            for seed in np.random.SeedSequence(alone.replicate).generate_state(config.members - 1):
                yield first._replace(fit=Fit(data, alone.fit.model, int(seed)))


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "S1c", trials(config))
    scores: dict[tuple[Cell, str], Scores] = defaultdict(dict)
    for cell, stored in study.cells.items():
        for seed, committee in _committees(stored):
            for condition in (BERNOULLI,) if cell.arm == RNN else ("", LOGIT_STD):
                for metric, value in committee.figures(condition).items():
                    scores[cell._replace(condition=condition), metric][seed] = value
    for (cell, metric), values in scores.items():
        study.add("text" if cell.condition else "23", cell, metric, values.values())

    def lead(regime: str, metric: str, condition: str = "", rival: str = DROPOUT) -> np.ndarray:
        """Adds and returns the ensemble's figure less the rival's."""
        other = Cell(regime, BERNOULLI if rival == RNN else condition, rival)
        deltas = paired(scores[Cell(regime, condition, ENSEMBLE), metric], scores[other, metric])
        label = other._replace(arm=f"{ENSEMBLE}-{rival}")
        study.add("text" if other.condition else "23", label, f"delta_{metric}", deltas)
        return deltas

    for regime, metric in itertools.product("AC", ("log_loss", "brier", "ece", "aurc")):
        lead(regime, metric)
    for regime in "AC":
        lead(regime, RHO, LOGIT_STD)
    rhos = {regime: lead(regime, RHO) for regime in "AC"}
    if all(map(len, rhos.values())):
        both = Cell("A+C", "", f"{ENSEMBLE}-{DROPOUT}")
        study.add("text", both, f"delta_{RHO}", itertools.chain(*rhos.values()))
    clauses = [
        every(
            f"The two mean predictions are within {LEAN_BELOW} AUC.",
            {regime: mean(lead(regime, "auc")) for regime in "AC"},
            lambda delta: abs(delta) < LEAN_BELOW,
        ),
        every(
            "In every seed the ensemble's spread follows the error more closely (least lead in ρ).",
            {regime: min(deltas, default=np.nan) for regime, deltas in rhos.items()},
            lambda delta: delta > 0,
        ),
        every(
            "Taken in log-odds, the ensemble's spread still rises with the error (ρ).",
            {r: mean(scores[Cell(r, LOGIT_STD, ENSEMBLE), RHO].values()) for r in "AC"},
            lambda rho: rho > 0,
        ),
        every(
            "Its AURC is lower than that of one model's p(1 − p), which needs no ensemble.",
            {regime: mean(lead(regime, "aurc", rival=RNN)) for regime in "AC"},
            lambda delta: delta < 0,
        ),
    ]
    claim = Claim("S1c", STATEMENT, clauses)
    return publish("an ensemble against MC dropout", study, config, [claim], _exhibits)


def _committees(stored: list[StoredTrial]) -> Iterator[tuple[int, Committee]]:
    for seed in dict.fromkeys(trial.replicate for trial in stored):
        members = [trial for trial in stored if trial.replicate == seed]
        name = "samples" if "samples" in members[0].measures else "predictions"
        logits = np.vstack([trial.record(name)["logits"] for trial in members])
        epochs = sum(trial.summary.epochs for trial in members)
        yield seed, Committee(logits, members[0].predictions.labels, epochs)


def _exhibits(results: pd.DataFrame) -> Iterator[Block]:
    named = results.assign(figure=results["metric"].str.removeprefix("delta_"))
    caption = "Both committees, and their paired difference. Cost is in epochs, not seconds."
    yield table(named, "23", caption, ["regime", "figure"], "model")
    controls = select(named, condition=[LOGIT_STD, BERNOULLI])
    caption = "The controls: the spread in log-odds, and one model's p(1 − p)."
    yield pivot(controls, caption, ["condition", "model"], ["regime", "figure"], digits=3)
