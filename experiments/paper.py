"""Every experiment of the paper in one run and one report. A fit that several need is made once."""

import importlib
from collections.abc import Iterator, Sequence
from types import ModuleType

import pandas as pd
from ml_collections import ConfigDict

from mono_jax.errors import require_known
from mono_jax.report.page import Block, Claim, Entry, Heading, Report, Table
from mono_jax.runs.run import Run
from mono_jax.runs.runner import plan
from mono_jax.runs.specs import Trial
from mono_jax.runs.store import Store

from .bench import describe
from .published import RULE, agreement, beside_paper

# The paper finds all of these supported. It reads S1c without numbering a claim.
CLAIMS = {
    "C1": ("Monotone by construction", ("E1", "E9")),
    "C2": ("Temporal state is necessary", ("E2",)),
    "C3": ("Little or no predictive cost", ("E3", "E9")),
    "C4a": ("Robust to shift", ("E4",)),
    "C4b": ("Robust to missing values", ("E5",)),
    "C5": ("Interpretable", ("E6",)),
    "C6": ("The guarantee is insensitive to design", ("E7",)),
    "C7": ("The two states nearly suffice", ("E8", "E11")),
    "C8": ("Learned against engineered aggregation", ("E10",)),
    "S1c": ("An ensemble knows its errors better", ("S1c",)),
}
NAMES = tuple(dict.fromkeys(name.lower() for _, names in CLAIMS.values() for name in names))
CONSTANTS = (
    "Tables 21 and 22 of the paper hold no results. They are the generator's constants, which are "
    "in mono_jax.data.process and mono_jax.data.regimes."
)


def trials(config: ConfigDict) -> Iterator[Trial]:
    wanted = (trial for module, part in _parts(config) for trial in module.trials(part))
    yield from {(*trial[:3], *trial.measures.items()): trial for trial in wanted}.values()


def report(run: Run, config: ConfigDict) -> Report:
    # Experiments may use one cell in different ways, so each is shown its own trials alone.
    kept, store = {trial.cell for trial in run.trials}, Store(run.folder.parent)
    reports = {}
    for module, part in _parts(config):
        entries, _ = plan((trial for trial in module.trials(part) if trial.cell in kept), store)
        if entries:
            reports[part.experiment] = module.report(Run(run.folder, run.config, entries), part)
    results = pd.concat([each.results for each in reports.values()], ignore_index=True)
    blocks: list[Block] = [describe(config), _table_3(reports), _tally(results), CONSTANTS]
    for name, each in reports.items():
        blocks += _section(name.capitalize(), each, describe(config))
    title = "Measuring learned monotone temporal aggregation at matched admissibility, reproduced"
    return Report(title, results, blocks)


def _parts(config: ConfigDict) -> Iterator[tuple[ModuleType, ConfigDict]]:
    """Each chosen experiment, and a config of the shared fields with its own."""
    require_known("experiment", config.experiments, NAMES)
    shared = {field: value for field, value in config.items() if field not in NAMES}
    for name in dict.fromkeys(config.experiments):
        part = ConfigDict(shared | dict(config[name]) | {"experiment": name})
        yield importlib.import_module(f".{name}", __package__), part


def _table_3(reports: dict[str, Report]) -> Table:
    rows = []
    for claim, (statement, names) in CLAIMS.items():
        verdicts = {name: _verdict(claim, reports.get(name.lower())) for name in names}
        overall = _overall(list(verdicts.values()))
        parts = ", ".join(f"{name}: {verdict}" for name, verdict in verdicts.items())
        ours = Entry(overall, parts, flagged=overall == "not supported")
        rows.append([Entry(f"{claim}. {statement}"), ours, Entry("supported")])
    caption = "Table 3. The verdicts. Each experiment's section states its rules and its evidence."
    return Table(caption, ["", "This run", "The paper"], rows, "table3")


def _verdict(claim: str, report: Report | None) -> str:
    found = (b for b in (report.blocks if report else ()) if isinstance(b, Claim))
    return next((block.verdict for block in found if block.name == claim), "not run")


def _overall(verdicts: Sequence[str]) -> str:
    """One experiment can refute a claim, but it takes all of them to support it."""
    if "not supported" in verdicts:
        return "not supported"
    return verdicts[0] if len(set(verdicts)) == 1 else "undecided"


def _tally(results: pd.DataFrame) -> Table:
    both = beside_paper(results)
    groups = [*both.groupby("experiment", sort=False), ("All", both)]
    rows = [[Entry(str(name)), Entry(agreement(each))] for name, each in groups]
    return Table(f"Figures that match the paper's. {RULE}", ["", "Matching"], rows)


def _section(name: str, report: Report, scale: str) -> Iterator[Block]:
    yield Heading(report.title)
    for block in report.blocks:
        if isinstance(block, Heading):
            yield Heading(f"{name}: {block.text}")
        elif block != scale:
            yield block
