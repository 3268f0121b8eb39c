"""The report's sections on the final model: what it found, its proof, and the audits."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from mono_jax.audit.findings import TOLERANCE, Finding
from mono_jax.data.histories import Histories
from mono_jax.exact.model import ExactModel
from mono_jax.exact.nodes import Seen
from mono_jax.report.ledger import Ledger
from mono_jax.report.page import Block, Entry, Figure, Heading, Table
from mono_jax.report.shapes import plot_shapes
from mono_jax.runs.specs import Cell
from mono_jax.validation.arms import ARMS, FINAL
from mono_jax.validation.performance import tested_arms
from mono_jax.workflow.checks import inputs

SHOWN_TERMS = 20

_PROMISES = {
    1: "a rise never lowers the log-odds",
    -1: "a rise never raises the log-odds",
    0: "exempt: it may act either way",
}
_RULES = {
    "Read": "takes an input in its declared direction, and carries it across gaps",
    "Seen": "reads where the gaps are, and no value",
    "Table": "is piecewise linear, and never falls unless all that it reads is exempt",
    "Above": "is a threshold, which a rise can only pass",
    "Reduce": "is a mean, EWMA, extreme or run, each monotone by induction on time",
    "Weigh": "sums steps with weights that are not negative",
    "Add": "sums terms with weights that are not negative",
    "Both": "is a·b on [0, 1]",
    "Either": "is 1 − (1 − a)(1 − b) on [0, 1]",
}


def shapes(model: ExactModel) -> Iterator[Block]:
    """The terms, with their shapes and time weights."""
    yield Heading("The model")
    terms = model.terms
    yield (
        "This is the scorer fitted to every entity, which is the model that mono-jax fit saves "
        f"from the same config and file. Its log-odds are a constant plus {len(terms)} terms. "
        "mono-jax export lists every one as points."
    )
    if terms:
        rows = [[Entry(term.description), Entry(f"{term.spread:.3f}")] for term in terms]
        caption = (
            "The largest terms, by their standard deviation in log-odds. Each is a curve of the "
            "quantity named, and g is a curve applied at every step. (x: a → b) is a ramp from 0 "
            "where x is a to 1 where it is b. An EWMA weighs each step by the decay times the "
            "weight of the next, so a decay above 1 favours old steps."
        )
        yield Table(caption, ["Term", "Spread"], rows[:SHOWN_TERMS])
        yield Figure("shapes", "Shapes and time weights of the largest terms.", plot_shapes(model))


def guarantee(model: ExactModel, histories: Histories) -> Iterator[Block]:
    """What is promised of each input, and the proof."""
    yield Heading("The guarantee")
    yield (
        "Take two entities with the same gaps and the same exempt inputs. If one is at least as "
        "risky as the other in every signed input at every step, its log-odds are at least as "
        "high. This holds for all values, in floating point, with no tolerance. It says nothing "
        "of a reading that is added or removed, of a change to or from a special code or an "
        "unseen level, or of whether the declared directions are the right ones."
    )
    used, rows = model.facts[model.logit].names, []
    watched = {node.name for node in model.facts if isinstance(node, Seen)}
    spreads = model.contributions(histories[:: len(histories) // 20_000 + 1])[1].std(axis=0)
    for (column, values), spread in zip(inputs(histories), spreads, strict=True):
        order = " < ".join(column.levels) if column.direction else ""
        promise = Entry(_PROMISES[column.direction], order, flagged=column.direction == 0)
        part = f"{spread:.3f}" if column.name in used else "not used"
        gaps = Entry(f"{np.isnan(values).mean():.1%}", flagged=column.name in watched)
        rows.append([Entry(column.name), promise, gaps, Entry(part)])
    caption = (
        "Each input. Its gaps are marked if the score also reads where they lie, which is exempt. "
        "Its spread is the standard deviation of its contribution, in log-odds."
    )
    yield Table(caption, ["Input", "Guarantee", "Gaps", "Spread"], rows)
    kinds = Counter(type(node).__name__ for node in model.facts)
    exempt = Counter(type(node).__name__ for node, fact in model.facts.items() if fact.exempt)
    yield Table(
        f"The proof. The model is a graph of {len(model.facts)} nodes, and each has met the rule "
        "for its kind, so the guarantee follows by induction. The check runs again whenever the "
        "model's file is opened.",
        ["Kind", "Nodes", "Exempt", "Each one"],
        [
            [*map(Entry, (k, str(kinds[k]), str(exempt[k]), rule))]
            for k, rule in _RULES.items()
            if kinds[k]
        ],
    )


def audits(ledger: Ledger) -> Iterator[Block]:
    """The search for pairs on which a score falls."""
    cells = {"Final scorer": FINAL} | {ARMS[a].label: Cell("", "", a) for a in tested_arms(ledger)}
    found: dict[str, dict[str, Finding]] = {}
    for label, cell in cells.items():
        ledger.audits("audit", cell, [cell])
        found[label] = {f.operator: f for trial in ledger.cells[cell] for f in trial.findings}
    operators = dict.fromkeys(name for findings in found.values() for name in findings)
    yield Table(
        "Audits, which do not rely on the proof: pairs on which the log-odds fell as risk rose, "
        f"by more than {TOLERANCE:g} of their size, out of those tried. Random raises every cell; "
        "coordinatewise raises one; p1 to p5 raise single steps, blocks, peaks, low steps and "
        "jumps; adversarial follows the gradient; trees compares all ordered leaves. Models other "
        "than the final one are those of the first fold.",
        ["Operator", *found],
        [[Entry(name), *(_entry(each.get(name)) for each in found.values())] for name in operators],
    )


def _entry(finding: Finding | None) -> Entry:
    if finding is None:
        return Entry()
    worst = f"worst fall {finding.worst_drop:.2g}" if finding.violations else ""
    return Entry(f"{finding.violations:,} of {finding.pairs:,}", worst, finding.violations > 0)
