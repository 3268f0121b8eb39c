import jax
import numpy as np
import pandas as pd
import pytest

from mono_jax import Histories, InputError
from mono_jax.audit.battery import audit
from mono_jax.data import missingness
from mono_jax.data.folds import hold_out
from mono_jax.data.histories import Column, Splits
from mono_jax.evaluation.metrics import Predictions, auc
from mono_jax.models.features import Features, Featuriser
from mono_jax.models.gbm import Gbm
from mono_jax.models.neural import Neural
from mono_jax.models.trainer import Training
from mono_jax.nn.exposure_rnn import exposure_rnn


def accounts(size, seed):
    """Series in every direction and in very different units, with gaps and a category."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(size, 1, 3)) + 0.5 * rng.normal(size=(size, 5, 3))
    limit, kind = rng.normal(size=size), rng.integers(3, size=size)
    logit = z[:, -1, 0] - z[:, :, 1].mean(1) - z[:, -1, 2] - limit + 2 * (kind == 1) - 1
    values = z * [1e-3, 1e5, 1] + [0, 1e7, 0]
    values[rng.random(values.shape) < 0.3] = np.nan
    values[::9, :, 0], limit[::11] = np.nan, np.nan
    return Histories(
        values,
        (Column("debt", 1), Column("paid", -1), Column("other", 0)),
        np.column_stack([limit, kind]),
        (Column("limit", -1), Column("kind", 0, ("a", "b", "c"))),
        outcome=(rng.logistic(size=size) < logit).astype(float),
    ), logit


MODELS = {
    "rnn": Neural(exposure_rnn("small"), Features(), Training(0.03, max_epochs=40)),
    "gbm": Gbm(Features("practice"), leaves=7, learning_rate=0.2, max_rounds=80),
}


@pytest.mark.parametrize("name", MODELS)
def test_models_learn_real_looking_data_stay_monotone_and_reload(name, tmp_path):
    (train, _), (test, truth) = accounts(3000, 0), accounts(1500, 1)
    fitted = MODELS[name].fit(Splits(*hold_out(train, 0), test), 0)
    logits = fitted.logits(test)
    assert auc(Predictions(logits, test.labels)) > auc(Predictions(truth, test.labels)) - 0.05

    findings = audit(fitted, test)
    assert len(findings) == 8
    assert all(each.pairs > 0 and each.violations == 0 for each in findings)

    fitted.save(tmp_path)
    np.testing.assert_array_equal(MODELS[name].load(tmp_path, fitted.summary).logits(test), logits)
    with pytest.raises(InputError, match="5 steps of debt, paid"):
        fitted.logits(test.replace(values=test.values[:, 1:]))


@pytest.mark.parametrize("features", [Features(), Features("union"), Features("raw_lags", True)])
def test_featuriser_describes_its_columns_and_survives_saving(features, tmp_path):
    histories, _ = accounts(200, 0)
    featuriser = features.fit(histories)
    inputs = featuriser.apply(histories)
    assert [x.shape[-1] for x in inputs] == [len(free) for free in featuriser.free]
    assert all(np.isfinite(x).all() for x in inputs)
    featuriser.save(tmp_path)
    jax.tree.map(np.testing.assert_array_equal, Featuriser.load(tmp_path).apply(histories), inputs)


def test_standardised_inputs_do_not_depend_on_units():
    histories, _ = accounts(200, 0)
    rescaled = histories.replace(values=histories.values * 1024 + 8)
    before, after = (Features().fit(each).apply(each).series for each in (histories, rescaled))
    np.testing.assert_allclose(after, before, atol=1e-6)


def test_imputations_agree_with_pandas():
    values = accounts(30, 0)[0].values[:, :, :1]
    frame = pd.DataFrame(values[:, :, 0].T)
    expected = {"zero": frame, "forward_fill": frame.ffill(), "mean": frame.fillna(frame.mean())}
    for name, fill in missingness.IMPUTATIONS.items():
        np.testing.assert_allclose(fill(values)[:, :, 0].T, expected[name].fillna(0))


def test_gaps_have_the_stated_rate_or_length():
    whole, rng = Histories.from_array(np.ones((2000, 24))), np.random.default_rng(0)
    assert missingness.Scattered(0.3)(whole, rng).observed.mean() == pytest.approx(0.7, abs=0.01)
    gaps = ~missingness.Outage(8)(whole, rng).observed[:, :, 0]
    first = gaps.argmax(axis=1)
    assert set(first) == set(range(17))
    assert np.all(gaps.sum(axis=1) == 8)
    assert np.all(gaps[np.arange(2000), first + 7])


def test_hold_out_keeps_groups_whole():
    histories = accounts(500, 0)[0].replace(group=np.arange(500) // 10)
    train, validation = hold_out(histories, 0)
    assert (len(train), len(validation)) == (400, 100)
    assert not set(train.group) & set(validation.group)
