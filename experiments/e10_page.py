"""Tables 16–19 and figures 6–8, drawn from E10's rows."""

import functools
from collections.abc import Iterator
from typing import Any

import pandas as pd

from mono_jax.report import figures
from mono_jax.report.ledger import select
from mono_jax.report.page import Block, Figure, Heading
from mono_jax.report.tables import pivot
from mono_jax.statistics.grids import DECAYS, THRESHOLDS

from .arms import LADDER, STEELMAN, UNION
from .bench import CEILING, RNN
from .e10_claim import distance_from_grid
from .e10_results import Verdicts
from .layout import RINGS, prose
from .published import RULE, agreement
from .styles import styles


def blocks(results: pd.DataFrame, verdicts: Verdicts) -> Iterator[Block]:
    results = with_verdicts(results, verdicts)
    text = select(results, table="text")
    yield (
        f"{agreement(select(results, table=['16', '17', '18']))} figures of tables 16–18 match the "
        f"paper's, as do {agreement(text)} from its prose. {RULE}"
    )
    yield Heading("Parity")
    yield from _parity(results)
    yield Heading("Boundary regimes")
    caption = "Table 16. Test AUC where the label needs a run (G), a window (K) or the floor (O)."
    boundary = select(results, table="16")
    boundary = boundary.sort_values("model", key=lambda model: model == CEILING, kind="stable")
    yield pivot(boundary, caption, "model", "regime", digits=3, name="table16")
    yield Heading("Misspecification")
    yield _figure_6(text)
    yield Heading("Scarce data")
    yield _figure_7(text)
    rare = text[text["condition"].str.startswith("prevalence=")]
    yield pivot(rare, "Regime C with a rare outcome: AUC, and its gaps.", "model", "condition")
    yield Heading("Stress")
    yield _figure_8(text)
    rates = select(results, table="19").sort_values("metric", kind="stable")
    caption = "Table 19. The share of scores at the maximum, and the share that repeat another."
    yield pivot(
        rates.assign(std=float("nan")),
        caption,
        ["metric", "model"],
        "condition",
        digits=3,
        name="table19",
    )
    yield from prose(results)


def with_verdicts(results: pd.DataFrame, verdicts: Verdicts) -> pd.DataFrame:
    """Puts each verdict beside its contrast."""
    remarks = {(*cell[:2], f"{RNN}-{cell.arm}", "delta_auc"): v for cell, v in verdicts.items()}
    ids = results[["regime", "condition", "model", "metric"]].itertuples(index=False, name=None)
    return results.assign(remark=[remarks.get(each) for each in ids])


def _parity(results: pd.DataFrame) -> Iterator[Block]:
    ladder = select(
        results, table="17", metric=["auc", "params", "leaves", "features", "violations"]
    )
    headings = ladder["metric"].replace({"params": "size", "leaves": "size"})
    ladder = ladder.assign(column=ladder["regime"].where(ladder["metric"] == "auc", headings))
    caption = "Table 17. Test AUC, mean ± standard deviation. Size counts parameters, or leaves."
    yield pivot(ladder, caption, "model", "column", name="table17")
    ceiling = select(results, table="text", condition="", model=[CEILING, f"{RNN}-{CEILING}"])
    yield pivot(ceiling, "The attainable ceiling, on the same test rows.", "model", "regime")
    caption = "Table 18. Paired differences in AUC, with 95% intervals and verdicts."
    yield pivot(select(results, table="18"), caption, "regime", "model", name="table18")
    tuned = select(results, condition="tuned=true", metric="delta_auc")
    yield pivot(tuned, "The same, with each GBM tuned on validation rows.", "regime", "model")


def _figure_6(results: pd.DataFrame) -> Figure | None:
    rivals = [f"{RNN}-{arm}" for arm in (*LADDER[2:], UNION)]
    gaps = select(results, metric="delta_auc", model=rivals)
    sweeps = [
        (name, grid, rows)
        for name, grid in (("decay", DECAYS), ("threshold", THRESHOLDS))
        if not (rows := figures.swept(gaps, name)).empty
    ]
    if not sweeps:
        return None
    figure, axes = figures.panels(len(sweeps), 2)
    for (name, grid, rows), left, right in zip(sweeps, axes[::2], axes[1::2], strict=True):
        figures.curves(left, rows, styles(rivals))
        for point in grid:
            left.axvline(point, color="0.6", lw=0.8, ls=":")
        left.set(xlabel=f"generating {name}", ylabel="AUC of the exposure RNN − rival")
        steelman = select(rows, model=[f"{RNN}-{arm}" for arm in STEELMAN])
        distance = steelman["x"].map(functools.partial(distance_from_grid, grid=grid))
        points: dict[str, dict[str, Any]] = {
            model: style | {"ls": "", "marker": marker, "label": None}
            for (model, style), marker in zip(
                styles(steelman["model"]).items(), "x+.", strict=False
            )
        }
        for model, style in points.items():
            chosen = steelman["model"] == model
            right.errorbar(
                distance[chosen], steelman["mean"][chosen], steelman["std"][chosen], **style
            )
        right.legend([model.rpartition("-")[2] for model in points], frameon=False)
        right.set(xlabel=f"distance from the steelman grid's nearest {name}")
        right.sharey(left)
    figures.legend(figure)
    caption = f"Figure 6. What a fixed grid costs. Dotted verticals mark its values. {RINGS}"
    return Figure("figure6", caption, figure)


def _figure_7(results: pd.DataFrame) -> Figure | None:
    sizes = figures.swept(select(results, metric="auc"), "n")
    sweeps = {f"training rows, regime {regime}": rows for regime, rows in sizes.groupby("regime")}
    return _auc_curves("figure7", "Figure 7. AUC against the size of the training set.", sweeps)


def _figure_8(results: pd.DataFrame) -> Figure | None:
    aucs = select(results, metric="auc")
    clean = select(aucs, condition="shift=none").assign(x=1.0)
    sweeps = {
        label: pd.concat([clean, rows])
        for name, label in (("scale", "scale factor"), ("upper_tail", "upper-tail gain"))
        if not (rows := figures.swept(aucs, name)).empty
    }
    return _auc_curves("figure8", "Figure 8. AUC on regime C as test inputs are pushed up.", sweeps)


def _auc_curves(name: str, caption: str, sweeps: dict[str, pd.DataFrame]) -> Figure | None:
    if not sweeps:
        return None
    figure, axes = figures.panels(1, len(sweeps))
    for panel, (label, rows) in zip(axes, sweeps.items(), strict=True):
        figures.curves(panel, rows, styles(rows["model"]))
        figures.log_axis(panel, sorted(set(rows["x"])))
        panel.set(xlabel=label, ylabel="test AUC")
    figures.legend(figure)
    return Figure(name, f"{caption} {RINGS}", figure)
