import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

from mono_jax.data.regimes import regimes
from mono_jax.data.synthetic import Synthetic
from mono_jax.evaluation.metrics import Predictions, auc, log_loss
from mono_jax.models import trainer
from mono_jax.models.base import Fitted, Member
from mono_jax.models.features import Features
from mono_jax.models.neural import Neural
from mono_jax.models.trainer import Training
from mono_jax.nn.exposure_rnn import exposure_rnn

# Four parameters and a long step, so that fits stop early, and each at another epoch.
MODEL = Neural(exposure_rnn("tiny"), Features(raw=True), Training(0.1, 64, 60, 3))
DATA = Synthetic(regimes()["C"], 300, 200, 2000)
MEMBERS = [Member(DATA.load(seed), seed) for seed in (1, 2, 3)]


@pytest.fixture(scope="module")
def alone():
    return [MODEL.fit(member.splits, member.seed) for member in MEMBERS]


def flat(params):
    return ravel_pytree(params)[0]


def test_trainer_equals_a_plain_loop_with_early_stopping(alone):
    (train, validation, _), seed, _ = MEMBERS[0]
    featuriser = MODEL.features.fit(train)

    def loss(params, x, y):
        recency, head = params["channel_0"], params["readout"]["MonotoneDense_0"]
        level = x @ jax.nn.sigmoid(recency["decay"][0]) ** jnp.arange(23.0, -1, -1)
        weights = jax.nn.softplus(head["theta"][0])
        logits = weights[0] * level + weights[1] * x.max(axis=1) + head["bias"][0, 0]
        return optax.sigmoid_binary_cross_entropy(logits, y).mean()

    @jax.jit
    def step(params, state, x, y):
        updates, state = adam.update(jax.grad(loss)(params, x, y), state)
        return optax.apply_updates(params, updates), state

    adam, params = optax.adam(0.1), MODEL.initial_params(featuriser, seed)
    state, history, bar, stale = adam.init(params), [], np.inf, 0
    while stale < 3:
        order = trainer.shuffle(seed, len(history), 300, 300)
        for rows in np.split(order, range(64, 300, 64)):
            params, state = step(params, state, train.values[rows, :, 0], train.labels[rows])
        value = float(jax.jit(loss)(params, validation.values[:, :, 0], validation.labels))
        history.append((value, params))
        bar, stale = (value - 1e-4, 0) if value < bar else (bar, stale + 1)

    best_loss, best_params = min(history, key=lambda each: each[0])
    summary = alone[0].summary
    assert (summary.epochs, summary.at_cap) == (len(history), False)
    assert summary.validation_loss == pytest.approx(best_loss, abs=1e-4)
    np.testing.assert_allclose(flat(alone[0].params), flat(best_params), atol=2e-3)


def test_kept_weights_score_the_reported_validation_loss(alone):
    validation = MEMBERS[1].splits.validation
    scored = Predictions(alone[1].logits(validation), validation.labels)
    assert log_loss(scored) == pytest.approx(alone[1].summary.validation_loss, abs=1e-5)


def test_fit_does_not_depend_on_its_group_and_a_diverged_seed_spoils_no_other(alone):
    splits = MEMBERS[2].splits
    overflowing = splits._replace(train=splits.train.replace(values=splits.train.values * 1e36))
    *together, failed = MODEL.advance([*MEMBERS[:2], Member(overflowing, 3)], np.inf)
    assert failed.summary.diverged
    assert failed.summary.validation_loss is None
    assert alone[0].summary.epochs != alone[1].summary.epochs
    for single, grouped in zip(alone, together, strict=False):
        assert grouped.summary.epochs == single.summary.epochs
        np.testing.assert_allclose(flat(grouped.params), flat(single.params), atol=1e-3)


def test_pausing_after_every_epoch_changes_no_bit(alone):
    state, pauses = None, 0
    while not isinstance(state, Fitted):
        [state] = MODEL.advance([MEMBERS[0]._replace(paused=state)], seconds=0)
        pauses += 1
    assert pauses == alone[0].summary.epochs
    np.testing.assert_array_equal(flat(state.params), flat(alone[0].params))


def test_rows_of_no_weight_have_no_say(alone):
    splits = MEMBERS[0].splits
    weight = (np.arange(300) % 3 > 0).astype(float)
    fits = [
        MODEL.fit(splits._replace(train=splits.train.replace(weight=weight, outcome=outcome)), 1)
        for outcome in (splits.train.labels, np.where(weight, splits.train.labels, 1.0))
    ]
    np.testing.assert_array_equal(flat(fits[0].params), flat(fits[1].params))


def test_other_seeds_regimes_rates_and_nearby_sizes_compile_nothing(alone):
    compiled = trainer._group_epoch._cache_size()
    other = dataclasses.replace(MODEL, training=Training(0.05, 64, 9, 2))
    other.fit(Synthetic(regimes()["B"], 1234, 77, 10).load(9), 9)
    assert trainer._group_epoch._cache_size() == compiled


def test_budget_that_ends_an_improving_fit_is_flagged():
    brief = dataclasses.replace(MODEL, training=Training(0.1, 64, max_epochs=2, patience=3))
    summary = brief.fit(MEMBERS[0].splits, 1).summary
    assert (summary.epochs, summary.at_cap) == (2, True)


def test_patience_may_be_counted_in_batches(alone):
    """An epoch here has five batches, so 15 of them are the three epochs of `MODEL`."""
    model = dataclasses.replace(MODEL, training=Training(0.1, 64, 60, 60, patience_steps=15))
    assert model.fit(MEMBERS[0].splits, 1).summary == alone[0].summary


def test_score_does_not_depend_on_the_other_rows(alone):
    test = MEMBERS[0].splits.test
    np.testing.assert_array_equal(alone[0].logits(test[600:603]), alone[0].logits(test)[600:603])
    assert alone[0].logits(test[:0]).shape == (0,)
    assert auc(Predictions(alone[0].logits(test), test.labels)) > 0.8
