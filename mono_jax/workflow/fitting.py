"""`mono-jax fit`."""

import logging
from os import PathLike
from typing import Any

from mono_jax.cofit.scorer.fit import fit_scorer
from mono_jax.data.schema import Schema
from mono_jax.data.tables import resolve, to_histories
from mono_jax.errors import InputError
from mono_jax.exact.file import dumps
from mono_jax.exact.model import ExactModel
from mono_jax.workflow.checks import check
from mono_jax.workflow.config import load_config
from mono_jax.workflow.drift import histograms, with_histograms
from mono_jax.workflow.output import destination, write_text

_log = logging.getLogger(__name__)


def fit(
    config: str | PathLike[str] | Schema,
    out: str | PathLike[str] = "model.json",
    *,
    data: Any = None,
) -> ExactModel:
    """Fits the scorer to all of a config's data, and saves it with what drift is measured from.

    An input that contradicts its declared direction or order is logged as a warning.

    Args:
        data: A file or a frame, to take in place of the config's own.
    """
    settings = load_config(config, data)
    path = destination(out, (".json",), config, settings.data)
    table = settings.table()
    schema = resolve(settings.schema, table)
    train = to_histories(table, schema)
    for finding in check(train):
        _log.warning(f"{table.name}: {finding.message}")
    try:
        model = fit_scorer(train, schema).model
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    write_text(
        path, with_histograms(dumps(model), histograms(train, model.decision_function(train)))
    )
    return model
