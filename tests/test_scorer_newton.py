"""The scorer's solver, against SciPy's."""

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.metrics import log_loss

from mono_jax import Histories
from mono_jax.cofit.scorer.hessian import DAMPING, Hessian
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.priors import Ridge
from mono_jax.cofit.scorer.quadratic import Quadratic
from mono_jax.cofit.scorer.rows import Rows, arrange
from mono_jax.cofit.scorer.search import Search

from .scorer_cases import peak_and_level


@pytest.mark.parametrize("seed", range(10))
def test_pivoting_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(60, 25)).cumsum(axis=1), rng.normal(size=60)
    free = rng.random(25) < 0.2
    expected = optimize.lsq_linear(a, b, (np.where(free, -np.inf, 0), np.inf), method="bvls").x
    np.testing.assert_allclose(Quadratic(a.T @ a, a.T @ b).maximise(free), expected, atol=1e-7)


def test_newton_and_its_held_out_losses_agree_with_slow_refits():
    histories = Histories.from_array(*peak_and_level()[:2])
    rows = Rows(histories, *arrange(histories, 0))
    terms = [term.replace(prior=Ridge(0.5)) for term in Search(rows.sources[0], rows).fixed[:4]]
    fit = Fit(rows, terms, 0.0, lambda term: True).solve()
    design, y = fit.design.astype(float), rows.outcome.astype(float)

    def slow(kept):
        def objective(theta):
            logits, ridge = theta @ design[:, kept], 4 * np.append(0, theta[1:])
            loss = np.sum(np.logaddexp(0, logits) - y[kept] * logits) + ridge @ theta / 2
            return loss, design[:, kept] @ (special.expit(logits) - y[kept]) + ridge

        bounds = [(None, None)] + [(0, None)] * (len(design) - 1)
        return optimize.minimize(
            objective, np.zeros(len(design)), jac=True, bounds=bounds, tol=1e-13
        )

    assert fit.objective == pytest.approx(slow(slice(None)).fun, abs=0.1)
    total = 0.0
    for fold in rows.folds:
        logits = slow(np.delete(np.arange(len(y)), fold)).x @ design[:, fold]
        total += log_loss(y[fold], special.expit(logits), normalize=False)
    assert fit.held_out.sum() == pytest.approx(total, abs=0.1 * (total - fit.loss))


def test_a_hessian_extended_to_other_ramps_is_the_whole_one():
    rng, folds = np.random.default_rng(0), [slice(0, 3000), slice(3000, 5000)]
    design, curvatures = rng.random((9, 5000), np.float32), rng.random(5000, np.float32)
    known = Hessian.at(curvatures, curvatures, design[:6], folds)
    chosen = np.array([0, 7, 4, 2, 8])
    grams = known.extended(design[chosen], np.where(chosen < 6, chosen, -1), folds).grams
    for gram, fold in zip(grams, folds, strict=True):
        x = design[chosen, fold].astype(float)
        expected = np.einsum("pn,qn,n->pq", x, x, curvatures[fold]) * (1 + DAMPING * np.eye(5))
        np.testing.assert_allclose(gram, expected, rtol=3e-6)
