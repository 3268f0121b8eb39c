"""Runs the operators of section 5.2 against a fitted model."""

from collections.abc import Callable, Collection

import numpy as np

from mono_jax.audit.cells import Cells, Raises
from mono_jax.audit.findings import Finding, violated
from mono_jax.audit.perturbations import PERTURBATIONS
from mono_jax.audit.search import search
from mono_jax.audit.trees import check_trees
from mono_jax.data.histories import Histories
from mono_jax.errors import require_known
from mono_jax.models.base import Fitted

OPERATORS = (*PERTURBATIONS, "adversarial", "trees")
BASES = 100


def audit(
    model: Fitted,
    histories: Histories,
    operators: Collection[str] = OPERATORS,
    *,
    raw: bool = False,
    seed: int = 0,
) -> list[Finding]:
    """Looks for pairs, built on the first hundred `histories`, on which the log-odds fall.

    An operator that does not apply gives no finding: the search needs a gradient, and the tree
    check needs trees.

    Args:
        raw: Raise values by the paper's amounts. By default they are in standard deviations.
    """
    require_known("operator", operators, OPERATORS)
    cells = Cells.of(histories[:BASES], raw)

    def rng(name: str) -> np.random.Generator:
        return np.random.default_rng([seed, OPERATORS.index(name)])

    proposed = {
        name: propose(cells, rng(name))
        for name, propose in PERTURBATIONS.items()
        if name in operators
    }
    if "adversarial" in operators and (score := model.differentiable()):
        proposed["adversarial"] = search(score, cells, rng("adversarial"))
    findings = [check(name, model.logits, cells, raises) for name, raises in proposed.items()]
    if "trees" in operators and (ensemble := model.ensemble()):
        findings.append(check_trees(*ensemble))
    return findings


def check(
    operator: str, logits: Callable[[Histories], np.ndarray], cells: Cells, raises: Raises
) -> Finding:
    """Scores both members of every pair, through the same call that a user would make."""
    raised = cells.raised(raises)
    scores = logits(cells.to_histories(np.vstack([cells.rows, raised])))
    before, after = scores[raises.base], scores[len(cells.rows) :]
    failed = violated(before, after)
    if not failed.any():
        return Finding(operator, len(failed), 0)
    drop = np.where(failed, before - after, 0.0)
    worst = drop.argmax()
    witness = np.stack([cells.rows[raises.base[worst]], raised[worst]])
    return Finding(operator, len(failed), int(failed.sum()), float(drop[worst]), witness)
