"""`mono-jax compare`."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ml_collections import ConfigDict

from mono_jax.data.folds import FoldedTable
from mono_jax.data.schema import Schema
from mono_jax.data.splits import Dealt, Named, OutOfTime, Split
from mono_jax.errors import InputError, require_known
from mono_jax.launcher import launch
from mono_jax.runs.run import Run
from mono_jax.validation.arms import ARMS, SCORER, SEED, trials
from mono_jax.validation.report import report
from mono_jax.validation.segments import segments_of
from mono_jax.workflow.checks import check
from mono_jax.workflow.config import load_config

_log = logging.getLogger(__name__)


def compare(
    config: str | PathLike[str] | Schema,
    *,
    data: Any = None,
    folds: int | str | None = None,
    out_of_time: bool | str = False,
    cutoff: float | str | None = None,
    segments: Sequence[str] = (),
    arms: Sequence[str] | None = None,
    workdir: str | PathLike[str] = "runs",
    workers: int | None = None,
) -> Run:
    """Tests the scorer and its rivals, and writes `<workdir>/<config>-compare/report.html`.

    Args:
        config: With a schema in its place, the folder is `schema-compare`.
        data: A file or a frame, to take in place of the config's own.
        folds: A number of stratified folds, by default five, or the column that names them.
        out_of_time: Test on the latest entities instead: by this column or, if True, by the time at
            which each is scored.
        cutoff: The number or date at which that test begins.
        segments: Columns to report by, besides the static inputs.
        arms: The scorer's rivals, among the keys of `ARMS`. By default, all of them.
        workers: By default, one process for each core. With 0, everything runs in this one.
    """
    chosen = list(dict.fromkeys([SCORER, *(ARMS if arms is None else arms)]))
    require_known("arm", chosen, ARMS)
    if workers is not None and workers < 0:
        raise InputError(f"there cannot be {workers} workers")
    split, settings = _split(folds, out_of_time, cutoff), load_config(config, data)
    reading = {"sheet": settings.sheet, "decimal": settings.decimal, "dates": settings.dates}
    table = FoldedTable.open(settings.data, settings.schema, split, **reading)
    histories, _, schema = table.contents
    divisions, findings = segments_of(histories, schema, settings.table, segments), check(histories)
    for finding in findings:
        _log.warning(f"{table.name}: {finding.message}")
    experiment = SimpleNamespace(
        trials=lambda _: trials(table, chosen),
        report=lambda run, _: report(run, table, divisions, findings),
    )
    record = ConfigDict({"experiment": "compare", "seeds": (SEED,), "data": table.path})
    folder = Path(
        workdir, f"{'schema' if isinstance(config, Schema) else Path(config).stem}-compare"
    )
    return launch(record, folder, experiment=experiment, workers=workers)


def _split(folds: int | str | None, out_of_time: bool | str, cutoff: float | str | None) -> Split:
    if out_of_time or cutoff is not None:
        if folds is not None:
            raise InputError("give folds or an out-of-time split, not both")
        return OutOfTime(out_of_time if isinstance(out_of_time, str) else None, cutoff)
    if isinstance(folds, str):
        return Named(folds)
    return Dealt() if folds is None else Dealt(folds)
