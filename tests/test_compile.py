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
from mono_jax.report.shapes import plot_shapes


def shaken(model, train):
    """Random parameters, spread far wider than a fit leaves them, for no training time."""
    featuriser, rng = model.features.fit(train), np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: model.initial_params(featuriser, 0))
    params = jax.tree.map(lambda leaf: rng.normal(-0.7, 1, leaf.shape).astype("f4"), shapes)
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
    rows = mixed() if layout == "mixed" else Synthetic(regimes()["C"], 400, 1, 1).load(0).train
    fitted = shaken(catalog(raw=layout == "paper")["exposure_rnn"], rows)
    exact = file.loads(file.dumps(compile_rnn(fitted, rows)))
    for factor in (1, 8):
        stressed = rows.replace(values=factor * rows.values)
        np.testing.assert_allclose(
            exact.decision_function(stressed), fitted.logits(stressed), atol=1e-3
        )
    assert fitted.logits(rows).std() > 0.02
    np.testing.assert_allclose(exact.reasons(rows).sum(axis=1), exact.decision_function(rows))
    assert "relative weight" in [panel.get_ylabel() for panel in plot_shapes(exact).axes]


def test_other_networks_are_refused():
    rows = mixed()
    with pytest.raises(InputError, match="only an exposure RNN"):
        compile_rnn(shaken(catalog()["practice_mlp"], rows), rows)
