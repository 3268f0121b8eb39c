"""The exposure RNN against its exact form."""

import jax
import numpy as np
import pytest

from mono_jax import InputError
from mono_jax.data.histories import Column, Histories
from mono_jax.data.regimes import regimes
from mono_jax.data.synthetic import Synthetic
from mono_jax.exact import file
from mono_jax.models.base import Summary
from mono_jax.models.catalog import catalog
from mono_jax.models.compile import compile_rnn
from mono_jax.models.neural import FittedNeural, Scorer
from mono_jax.models.trainer import Training
from mono_jax.report.shapes import plot_shapes


def shaken(model, train):
    """Parameters shaken far from their start, as a fit would leave them, for no training time."""
    featuriser, rng = model.features.fit(train), np.random.default_rng(0)
    start = jax.device_get(model.initial_params(featuriser, 0))
    params = jax.tree.map(lambda leaf: np.float32(rng.normal(leaf, 0.5)), start)
    return FittedNeural(Scorer(model.network, featuriser, params), Summary())


def mixed(size=400):
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=(size, 4, 2)) * np.array([[[1000, 1]]]) - 2
    values[rng.random(values.shape) < 0.4] = np.nan
    age = np.where(rng.random(size) < 0.1, np.nan, rng.normal(50, 9, size))
    static = np.column_stack([age, rng.choice([0, 1, np.nan], size), rng.normal(size=size)])
    columns = (Column("age", -1), Column("ward", 0, ("a", "b")), Column("dose", 0))
    return Histories(values, (Column("paid", -1), Column("pulse", 0)), static, columns)


@pytest.mark.parametrize("layout", ["paper", "mixed"])
def test_logits_agree_within_a_thousandth_under_stress_too(layout):
    if layout == "paper":
        splits = Synthetic(regimes()["C"], 3000, 500, 400).load(0)
        model = catalog(Training(learning_rate=0.02, max_epochs=20), raw=True)["exposure_rnn"]
        rows, fitted = splits.test, model.fit(splits, 0)
    else:
        fitted = shaken(catalog()["exposure_rnn"], rows := mixed())
    exact = file.loads(file.dumps(compile_rnn(fitted, rows)))
    for factor in (1, 8):
        stressed = rows.replace(values=factor * rows.values)
        np.testing.assert_allclose(
            exact.decision_function(stressed), fitted.logits(stressed), atol=1e-3, rtol=0
        )
    assert fitted.logits(rows).std() > 0.02
    np.testing.assert_allclose(exact.reasons(rows).sum(axis=1), exact.decision_function(rows))
    assert "relative weight" in [panel.get_ylabel() for panel in plot_shapes(exact).axes]


def test_other_networks_are_refused():
    rows = mixed()
    with pytest.raises(InputError, match="only an exposure RNN"):
        compile_rnn(shaken(catalog()["practice_mlp"], rows), rows)
