"""Curves of results against a swept condition, drawn without pyplot's global state."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def panels(rows: int, columns: int) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row."""
    figure = Figure(figsize=(4.6 * columns + 2, 3.5 * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="0.92")
    return figure, axes


def swept(results: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows whose condition is `<name>=<number>`, with that number in a column `x`."""
    x = results["condition"].str.extract(rf"^{name}=([-+.e\d]+)$", expand=False).astype(float)
    return results.assign(x=x).dropna(subset="x")


def curves(panel: Axes, results: pd.DataFrame, styles: Mapping[str, Mapping[str, Any]]) -> None:
    """Draws each model's mean against `x`, in a band of one standard deviation.

    Where there is a `paper_mean`, it is drawn as a ring.
    """
    for model, rows in results.sort_values("x").groupby("model", sort=False):
        x, mean, std = rows["x"], rows["mean"], rows["std"].fillna(0)
        style = {"label": model, "marker": "."} | dict(styles.get(str(model), {}))
        [line] = panel.plot(x, mean, **style)
        panel.fill_between(x, mean - std, mean + std, color=line.get_color(), alpha=0.08, lw=0)
        if "paper_mean" in rows:
            panel.plot(x, rows["paper_mean"], "o", color=line.get_color(), mfc="none", ms=8)


def log_axis(panel: Axes, ticks: Sequence[float]) -> None:
    """A logarithmic x axis, labelled at the swept values."""
    panel.set_xscale("log")
    panel.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
    panel.minorticks_off()


def legend(figure: Figure) -> None:
    """One legend for all the panels."""
    lines = {
        label: line
        for panel in figure.axes
        for line, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, handlelength=3)
