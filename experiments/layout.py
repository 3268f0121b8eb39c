"""The page that each of the paper's experiments fills in."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from ml_collections import ConfigDict

from mono_jax.report import figures
from mono_jax.report.ledger import Ledger, select
from mono_jax.report.page import Block, Claim, Figure, Heading, Report, Table
from mono_jax.report.tables import pivot

from .bench import describe
from .published import RULE, agreement, beside_paper
from .styles import styles

RINGS = "Bands are one standard deviation over seeds; rings are figures that the paper prints."


def publish(
    title: str,
    ledger: Ledger,
    config: ConfigDict,
    claims: Sequence[Claim],
    exhibits: Callable[[pd.DataFrame], Iterable[Block]],
) -> Report:
    """The verdicts, then `exhibits` of our rows beside the paper's, then what its prose quotes."""
    results = ledger.frame()
    both = beside_paper(results)
    tally = f"{agreement(both)} figures match the paper's. {RULE}"
    judged = tally if both["matches"].notna().any() else None
    blocks = [describe(config), *claims, judged, *exhibits(both), *prose(both)]
    return Report(f"{ledger.experiment}: {title}", results, blocks)


def prose(results: pd.DataFrame) -> Iterator[Block]:
    yield Heading("Figures from the paper's prose")
    quoted = select(results, table="text").dropna(subset="paper_mean")
    ids = ["regime", "condition", "model", "metric"]
    yield pivot(quoted, "Each figure that the paper quotes outside its tables.", ids, "experiment")


def table(
    results: pd.DataFrame,
    number: str,
    caption: str,
    rows: str | Sequence[str],
    columns: str | Sequence[str],
    digits: int = 4,
) -> Table | None:
    """One of the paper's tables."""
    chosen, caption = select(results, table=number), f"Table {number}. {caption}"
    return pivot(chosen, caption, rows, columns, digits=digits, name=f"table{number}")


class Axis(NamedTuple):
    """What one panel of a sweep is labelled with."""

    x: str
    y: str = "test AUC"
    log: bool = False


def sweeps(
    name: str, caption: str, panels: Mapping[Axis, pd.DataFrame], rows: int = 1
) -> Figure | None:
    """A panel of curves for each set of results, against its column `x`. Empty ones are dropped."""
    if not (panels := {axis: each for axis, each in panels.items() if not each.empty}):
        return None
    rows = 1 if len(panels) % rows else rows
    figure, axes = figures.panels(rows, len(panels) // rows)
    for panel, (axis, results) in zip(axes, panels.items(), strict=True):
        figures.curves(panel, results, styles(results["model"]))
        panel.set(xlabel=axis.x, ylabel=axis.y)
        if axis.log:
            figures.log_axis(panel, sorted(set(results["x"])))
    figures.legend(figure)
    return Figure(name, f"{caption} {RINGS}", figure)
