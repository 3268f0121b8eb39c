"""The report's sections on held-out entities: quality, contrasts, calibration and robustness."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from mono_jax.data.folds import FoldedTable
from mono_jax.evaluation import bootstrap
from mono_jax.evaluation.metrics import Predictions, auc
from mono_jax.evaluation.scorecard import gini, ks
from mono_jax.evaluation.verdicts import LEAN_BELOW, judge
from mono_jax.report.figures import curves, legend, log_axis, panels, swept
from mono_jax.report.ledger import Ledger, select
from mono_jax.report.page import Block, Entry, Figure, Heading, Table
from mono_jax.report.tables import pivot
from mono_jax.runs.specs import Cell
from mono_jax.validation.arms import ARMS, GRID, SCORER, SHIFTS, UNCONSTRAINED
from mono_jax.validation.segments import Division

BANDS = 10
CLEAR_Z = 3.0
FEWEST = 10  # of each outcome, below which a segment's AUC means little

_LABELS = {arm: each.label for arm, each in ARMS.items()}
_METRICS = {
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "log_loss": "Log loss",
    "brier": "Brier",
    "ece": "ECE",
}
_COLOURS = ("#111111", "#cc79a7", "#0072b2", "#009e73", "#d55e00")
_STYLES: dict[str, dict[str, Any]] = {
    arm: {"label": _LABELS[arm], "color": colour, "lw": 2.2 if arm == SCORER else 1.3}
    for arm, colour in zip(ARMS, _COLOURS, strict=True)
}


class Rate(NamedTuple):
    """Some entities' predicted and observed event rates, and the standard error of the latter."""

    entities: int
    predicted: float
    observed: float
    error: float

    @classmethod
    def of(cls, predictions: Predictions) -> "Rate":
        logits, labels, weights, _ = predictions
        assert weights is not None
        p, share = expit(logits), weights / weights.sum()
        return cls(len(p), share @ p, share @ labels, np.sqrt(share**2 @ (p * (1 - p))))

    def entries(self) -> list[Entry]:
        off = abs(self.observed - self.predicted) > CLEAR_Z * self.error
        observed = Entry(f"{self.observed:.1%}", flagged=bool(off))
        return [Entry(f"{self.entities:,}"), Entry(f"{self.predicted:.1%}"), observed]


def tested_arms(ledger: Ledger) -> list[str]:
    """The arms with at least one sound fit."""
    return [arm for arm in ARMS if Cell("", "", arm) in ledger.cells]


def quality(ledger: Ledger) -> Iterator[Block]:
    """A headline, each arm's metrics, and the paired contrasts with their verdicts."""
    arms = tested_arms(ledger)
    for cell in (Cell("", "", arm) for arm in arms):
        aucs = ledger.scores(cell).values()
        ledger.add(
            "quality",
            cell,
            "auc",
            aucs,
            bootstrap.interval(np.array([*ledger.resampled(cell).values()])),
        )
        for metric in (gini, ks):
            values = [metric(trial.predictions) for trial in ledger.cells[cell]]
            ledger.add("quality", cell, metric.__name__, values)
        for name in ("log_loss", "brier", "ece"):
            ledger.metric("quality", cell, name)
    named = select(ledger.frame(), table="quality").replace({"model": _LABELS, "metric": _METRICS})
    pairs = [(SCORER, arm) for arm in arms[1:]] + [(GRID, UNCONSTRAINED)]
    rows = [row for pair in pairs if (row := _contrast(ledger, *pair))]
    yield _headline(ledger, rows)
    yield Heading("Discrimination")
    caption = (
        "Means over the test folds. AUC has its 95% interval; ± is the folds' standard deviation."
    )
    yield pivot(named, caption, "model", "metric")
    if rows:
        yield Table(
            "Paired differences in AUC. The 95% interval resamples folds, then entities or whole "
            "groups. A win or a loss needs an interval clear of zero and every fold to agree; "
            f"under {LEAN_BELOW} it is a lean. Against unconstrained LightGBM, the difference is "
            "the price of the constraint.",
            ["Model", "Against", "Difference", "95% interval", "Folds ahead", "Verdict"],
            rows,
        )


def _headline(ledger: Ledger, contrasts: Sequence[Sequence[Entry]]) -> str:
    """The scorer's AUC and verdicts, for a reader who goes no further."""
    [own] = select(ledger.frame(), table="quality", model=SCORER, metric="auc").itertuples()
    verdicts = [
        f" Against {rival.text}: {verdict.text} ({difference.text})."
        for arm, rival, difference, *_, verdict in contrasts
        if arm.text == _LABELS[SCORER]
    ]
    interval = f"95% interval {own.ci_low:.3f} to {own.ci_high:.3f}"
    return f"The scorer's AUC is {own.mean:.3f} ({interval}).{''.join(verdicts)}"


def _contrast(ledger: Ledger, arm: str, rival: str) -> list[Entry]:
    if not (found := ledger.contrast("contrasts", Cell("", "", arm), rival)):
        return []
    [verdict], (low, high) = judge([found]), found.interval
    ahead = f"{(found.deltas > 0).sum()} of {len(found.deltas)}"
    texts = [
        _LABELS[arm],
        _LABELS[rival],
        f"{found.mean:+.4f}",
        f"{low:+.4f} to {high:+.4f}",
        ahead,
    ]
    return [*map(Entry, texts), Entry(verdict, flagged=verdict == "loss")]


def held_out(ledger: Ledger, table: FoldedTable) -> dict[str, np.ndarray]:
    """Each arm's log-odds for every entity, from the fit that did not see it, or else NaN."""
    found = {arm: np.full(len(table.contents.fold), np.nan) for arm in tested_arms(ledger)}
    for arm, logits in found.items():
        for trial in ledger.cells[Cell("", "", arm)]:
            logits[table.tested(trial.replicate)] = trial.predictions.logits
    return found


def calibration(table: FoldedTable, logits: Mapping[str, np.ndarray]) -> Iterator[Block]:
    """Predicted against observed rates, by tenths of each score."""
    figure, (panel, gains) = panels(1, 2)
    bands = {arm: _bands(_among(table, x)) for arm, x in logits.items()}
    for arm, tenths in bands.items():
        rates = [Rate.of(band) for band in tenths]
        panel.plot([r.predicted for r in rates], [r.observed for r in rates], ".-", **_STYLES[arm])
        gains.plot(*_roc(_among(table, logits[arm])), **_STYLES[arm])
    for each in (panel, gains):
        each.axline((0, 0), slope=1, color="0.7", lw=1, zorder=1)
    panel.set(title="Calibration", xlabel="predicted rate", ylabel="observed rate")
    gains.set(title="ROC", xlabel="share of non-events flagged", ylabel="share of events caught")
    legend(figure)
    yield Heading("Calibration")
    yield Figure("calibration", "All tested entities together.", figure)
    yield Table(
        "The scorer, by tenths from the safest. Here and below, a rate is marked if it lies more "
        "than three standard errors from its prediction, with entities taken as independent.",
        ["Log-odds", "Entities", "Predicted", "Observed"],
        [
            [Entry(f"{band.logits.min():.2f} to {band.logits.max():.2f}"), *Rate.of(band).entries()]
            for band in bands[SCORER]
        ],
    )


def segments(
    table: FoldedTable, logits: Mapping[str, np.ndarray], divisions: Sequence[Division]
) -> Iterator[Block]:
    """The scorer's calibration, and each arm's AUC, within each segment."""
    rows = []
    for name, labels, segment in divisions:
        for place, label in enumerate(labels):
            within = {arm: _among(table, x, segment == place) for arm, x in logits.items()}
            if len(within[SCORER].labels):
                rate = Rate.of(within[SCORER]).entries()
                rows.append([Entry(f"{name}: {label}"), *rate, *map(_auc, within.values())])
    header = ["Segment", "Entities", "Predicted", "Observed", *(_LABELS[arm] for arm in logits)]
    caption = (
        f"The scorer's rates, then each model's AUC where both outcomes number {FEWEST} or more."
    )
    if rows:
        yield Heading("Segments")
        yield Table(caption, header, rows)


def robustness(ledger: Ledger) -> Iterator[Block]:
    """AUC as the test histories are stressed or lose readings, and the scores that fell."""
    if all(cell.condition.partition("=")[0] not in SHIFTS for cell in ledger.cells):
        return
    for arm in tested_arms(ledger):
        clean = ledger.scores(Cell("", "", arm), lambda trial: trial.predictions.logits)
        for name, unshifted in (("gain", 1), ("gaps", 0)):
            for level in (unshifted, *SHIFTS[name]):
                label = Cell("", f"{name}={level}", arm)
                cell = label._replace(condition="") if level == unshifted else label
                ledger.add(name, label, "auc", ledger.scores(cell).values())
                if name == "gain":
                    trials = ledger.cells[cell]
                    fell = [np.mean(t.predictions.logits < clean[t.replicate]) for t in trials]
                    ledger.add(name, label, "share_fallen", fell)
    results, (figure, (stress, fallen, gaps)) = ledger.frame(), panels(1, 3)
    for panel, name, metric in (
        (stress, "gain", "auc"),
        (fallen, "gain", "share_fallen"),
        (gaps, "gaps", "auc"),
    ):
        curves(panel, swept(select(results, table=name, metric=metric), name), _STYLES)
    for panel in (stress, fallen):
        log_axis(panel, [1, *SHIFTS["gain"]])
    stress.set(title="Stress", xlabel="gain", ylabel="AUC")
    fallen.set(title="Scores that fell under stress", xlabel="gain", ylabel="share of entities")
    gaps.set(title="Missingness", xlabel="share of readings removed", ylabel="AUC")
    legend(figure)
    yield Heading("Stress and missingness")
    yield Figure(
        "robustness",
        "Stress multiplies each signed numeric series' distance from its median, on the risky side "
        "alone, so no score should fall. Missingness removes readings at random. Outcomes and "
        "models stay as they were. Bands are one standard deviation over the folds.",
        figure,
    )


def _among(table: FoldedTable, logits: np.ndarray, chosen: np.ndarray | bool = True) -> Predictions:
    histories = table.contents.histories
    rows = ~np.isnan(logits) & (histories.weights > 0) & chosen
    return Predictions(logits[rows], histories.labels[rows], histories.weights[rows])


def _bands(predictions: Predictions) -> list[Predictions]:
    """Tenths of the entities by score. Equal scores share a band."""
    logits, labels, weights, _ = predictions
    assert weights is not None
    band = np.quantile(logits, np.arange(1, BANDS) / BANDS).searchsorted(logits)
    members = (band == each for each in np.unique(band))
    return [Predictions(logits[rows], labels[rows], weights[rows]) for rows in members]


def _roc(predictions: Predictions) -> list[np.ndarray]:
    logits, labels, weights, _ = predictions
    _, rank = np.unique(-logits, return_inverse=True)
    totals = (np.bincount(rank + 1, weights * y).cumsum() for y in (1 - labels, labels))
    return [total / total[-1] for total in totals]


def _auc(predictions: Predictions) -> Entry:
    events = predictions.labels.sum()
    enough = min(events, len(predictions.labels) - events) >= FEWEST
    return Entry(f"{auc(predictions):.3f}" if enough else "")
