import itertools

import jax
import lightgbm
import numpy as np
import pytest

from mono_jax import Histories
from mono_jax.audit import findings
from mono_jax.audit.battery import audit
from mono_jax.audit.cells import Cells
from mono_jax.audit.perturbations import PERTURBATIONS
from mono_jax.audit.trees import check_trees
from mono_jax.data.histories import Column
from mono_jax.data.process import sample_exposures
from mono_jax.models.base import Fitted
from mono_jax.models.leaves import make_monotone

PATHS = Histories.from_array(sample_exposures(np.random.default_rng(0), 100) + 0.01)


class Planted(Fitted):
    def __init__(self, score):
        self.score = score

    def logits(self, histories):
        return self.score(histories.values, histories.static)

    def differentiable(self):
        return jax.tree_util.Partial(self.score)

    def save(self, folder):
        raise NotImplementedError


def total(x):
    return x.sum(axis=(1, 2))


# Each flaw is of the kind that its operator is there to find.
FLAWS = {
    "random": lambda x, _: total(x) - 2 * total(x[:, ::2]),
    "coordinatewise": lambda x, _: total(x) - 1.01 * x[:, 17, 0],
    "p1": lambda x, _: total(x) - 1.01 * x[:, 4, 0],
    "p2": lambda x, _: total(x) - 1.01 * total(x[:, :6]),
    "p3": lambda x, _: total(x) - 1.01 * x.max(axis=(1, 2)),
    "p4": lambda x, _: total(x + 0.04 * np.sin(40 * x)),
    "p5": lambda x, _: total(x) - 9 * np.diff(x, axis=1).max(axis=(1, 2)).clip(3) ** 0.5,
    "adversarial": lambda x, _: total(x) - 1.5 * x[:, 17, 0],
}


@pytest.mark.parametrize("operator", FLAWS)
def test_operator_catches_its_planted_flaw_and_gives_a_true_witness(operator):
    model = Planted(FLAWS[operator])
    [finding] = audit(model, PATHS, [operator], raw=True)
    assert finding.violations > 0
    lower, higher = finding.witness
    assert np.all(higher >= lower)
    before, after = model.logits(Cells.of(PATHS, raw=True).to_histories(finding.witness))
    assert before - after == pytest.approx(finding.worst_drop)
    assert before > after

    [restored] = findings.from_arrays(findings.to_arrays([finding]))
    np.testing.assert_equal(tuple(restored), tuple(finding))


def test_search_finds_what_random_raises_miss():
    [finding] = audit(Planted(FLAWS["adversarial"]), PATHS, ["random"], raw=True)
    assert finding.violations == 0


def test_monotone_model_passes_at_the_papers_budgets():
    found = audit(Planted(lambda x, _: total(x)), PATHS, raw=True)
    pairs = {each.operator: each.pairs for each in found}
    assert [pairs.pop(name) for name in ("random", "adversarial", "coordinatewise")] == [
        2500,
        150,
        7200,
    ]
    assert pairs == {"p1": 1200, "p2": 200, "p3": 100, "p4": pytest.approx(1200, abs=20), "p5": 300}
    assert all(each.violations == 0 and each.witness is None for each in found)


def test_scores_that_are_nan_do_not_pass():
    [finding] = audit(Planted(lambda x, _: np.nan * total(x)), PATHS, ["p3"])
    assert finding.violations == finding.pairs


@pytest.mark.parametrize(
    ("series", "static", "sound"),
    [([1, -1, -5], -1, True), ([1, 0.1, 0], -1, False), ([1, -1, 0], 0.1, False)],
)
def test_directions_free_series_and_gaps_are_respected(series, static, sound):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((100, 4, 3)) < 0.3, np.nan, rng.normal(size=(100, 4, 3)))
    columns = (Column("up", 1), Column("down", -1), Column("free", 0))
    histories = Histories(values, columns, rng.normal(size=(100, 1)), (Column("limit", -1),))
    model = Planted(lambda x, s: np.nansum(x, axis=1) @ series + static * s[:, 0])
    assert (sum(each.violations for each in audit(model, histories, PERTURBATIONS)) == 0) is sound


def falls_somewhere(booster, free, **trees):
    """Brute force, on the grid of whole numbers that the trees were grown on."""
    grid = np.array(list(itertools.product(range(5), repeat=3)), float)
    scores = booster.predict(grid, raw_score=True, num_threads=1, **trees).reshape(5, 5, 5)
    return any((np.diff(scores, axis=axis) < 0).any() for axis in np.flatnonzero(~free))


@pytest.mark.parametrize("free", [[False, False, False], [False, True, True]])
def test_tree_check_agrees_with_brute_force_and_repair_ends_every_fall(free):
    free, outcomes = np.array(free), set()
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.integers(5, size=(300, 3)).astype(float)
        y = x.sum(axis=1) + rng.normal(size=300) * rng.choice([0.1, 9])
        settings = {"num_leaves": 9, "min_data_in_leaf": 5, "verbosity": -1, "num_threads": 1}
        booster = lightgbm.train(settings, lightgbm.Dataset(x, y), 1)
        finding, falls = check_trees(booster, free), falls_somewhere(booster, free)
        outcomes.add(falls)
        assert (finding.violations > 0) == falls
        if falls:
            lower, higher = finding.witness
            assert np.all(np.where(free, higher == lower, higher >= lower))
            drop = -np.diff(booster.predict(finding.witness, num_threads=1))
            assert drop == pytest.approx(finding.worst_drop)
        assert (make_monotone(booster, free) > 0) == falls
        assert not falls_somewhere(booster, free)
    assert outcomes == {True, False}
