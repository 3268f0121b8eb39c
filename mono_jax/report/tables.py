"""Rows of results as a table, with a reference figure under each of ours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mono_jax.report.page import Entry, Table


def pivot(
    results: pd.DataFrame,
    caption: str,
    rows: str | Sequence[str],
    columns: str | Sequence[str],
    *,
    digits: int = 4,
    name: str = "",
) -> Table | None:
    """Lays results out by their id columns, in order of appearance. None if there are none.

    A cell shows the mean with its interval, or else its standard deviation. Optional columns add
    to it: `remark` follows the figure, `paper_mean` and its fellows go underneath, and a false
    `matches` flags the cell.
    """
    if results.empty:
        return None
    row_ids, column_ids = ([ids] if isinstance(ids, str) else list(ids) for ids in (rows, columns))
    entries = {
        (_label(record, row_ids), _label(record, column_ids)): _entry(record, digits)
        for record in results.to_dict("records")
    }
    heads, header = (list(dict.fromkeys(labels)) for labels in zip(*entries, strict=True))
    body = [[Entry(head), *(entries.get((head, c), Entry()) for c in header)] for head in heads]
    return Table(caption, ["", *header], body, name)


def _label(record: dict[Any, Any], ids: list[str]) -> str:
    return " · ".join(str(record[each]) for each in ids if record[each] != "")


def _entry(record: dict[Any, Any], digits: int) -> Entry:
    paper, remark = _figure(record, "paper_", digits), record.get("remark")
    text = _figure(record, "", digits) + (f" {remark}" if isinstance(remark, str) else "")
    return Entry(text, paper and f"paper {paper}", record.get("matches") is False)


def _figure(record: dict[Any, Any], prefix: str, digits: int) -> str:
    names = ("mean", "std", "ci_low", "ci_high")
    mean, std, low, high = (record.get(prefix + name, np.nan) for name in names)
    if np.isnan(mean):
        return ""
    sign = "+" if "delta" in record["metric"] else ""
    if not np.isnan(low):
        return f"{mean:{sign}.{digits}f} [{low:{sign}.{digits}f}, {high:{sign}.{digits}f}]"
    if not np.isnan(std):
        return f"{mean:{sign}.{digits}f} ± {std:.{digits}f}"
    is_count = float(record["mean"]).is_integer() and not (sign or "rate" in record["metric"])
    return f"{mean:,.0f}" if is_count and float(mean).is_integer() else f"{mean:{sign}.{digits}f}"
