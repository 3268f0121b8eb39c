"""`mono-jax export`."""

from os import PathLike
from pathlib import Path
from typing import Any

from mono_jax.sql.query import to_sql
from mono_jax.workflow.models import open_model
from mono_jax.workflow.output import TABLES, destination, write_table, write_text
from mono_jax.workflow.points import Scale, points_table


def export(
    model: Any,
    out: str | PathLike[str] = "model.sql",
    *,
    table: str = "histories",
    dialect: str = "sqlite",
    scale: Scale = Scale(),
) -> Path:
    """Writes a model as a query if `out` ends in .sql, and otherwise as a points table.

    Args:
        model: A fitted model or its file.
        table: The table or view that the query scores, laid out as the training data was.
        dialect: "sqlite" or "duckdb".
    """
    path, scorer = destination(out, (".sql", *TABLES), model), open_model(model)
    if path.suffix.lower() == ".sql":
        write_text(path, to_sql(scorer, table, dialect, scale))
    else:
        write_table(path, [points_table(scorer, scale)])
    return path
