import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from mono_jax import Histories, InputError, MonotoneNetClassifier, MonotoneNetRegressor
from mono_jax.data.histories import Splits
from mono_jax.models.bagging import Bagged
from mono_jax.models.bayes import Bayes

DIRECTIONS = {"debt": +1, "income": -1}
SMALL = {"depth": 2, "members": 2, "learning_rate": 0.01, "patience": 15}


def table(size, seed=0):
    """Columns in very different units, an interaction, and a free column with a U shape."""
    debt, income, age = np.random.default_rng(seed).normal(size=(3, size))
    frame = pd.DataFrame({"debt": 1e4 * debt, "income": 1e-3 * income + 5, "age": 40 + 9 * age})
    return frame, 2 * np.minimum(debt, -income) + age**2


@pytest.fixture(scope="module")
def regressor():
    frame, truth = table(1500)
    return MonotoneNetRegressor(DIRECTIONS, **SMALL).fit(frame, 1000 + 50 * truth)


def test_regressor_learns_in_the_outcomes_units_and_survives_pickle(regressor):
    frame, truth = table(500, seed=1)
    assert regressor.score(frame, 1000 + 50 * truth) > 0.97
    again = pickle.loads(pickle.dumps(regressor))
    np.testing.assert_array_equal(again.predict(frame), regressor.predict(frame))


def test_directions_hold_far_outside_the_data_and_against_it(regressor):
    frame, truth = table(1500)
    contrary = clone(regressor).fit(frame, -truth)
    far = frame * np.random.default_rng(0).choice([1, -30, 1e6], frame.shape)
    for model in (regressor, contrary):
        for column, sign in DIRECTIONS.items():
            raised = far.assign(**{column: far[column] + sign * frame[column].std()})
            assert np.all(model.predict(raised) >= model.predict(far) - 1e-9)


def test_classifier_keeps_its_labels_and_takes_gaps_in_a_pipeline():
    frame, truth = table(1500)
    x, y = frame.to_numpy().copy(), np.where(truth > 0, "yes", "no")
    x[::40, 0] = np.nan
    model = make_pipeline(MinMaxScaler(), MonotoneNetClassifier([1, -1, 0], **SMALL))
    assert cross_val_score(model, x, y, cv=2).min() > 0.92
    probability = model.fit(x, y).predict_proba(x)
    np.testing.assert_allclose(probability.sum(axis=1), 1)
    assert roc_auc_score(y == "yes", probability[:, 1]) > 0.98


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [MonotoneNetClassifier, MonotoneNetRegressor])
def test_passes_scikit_learns_checks(kind):
    model = kind(0, depth=0, width=8, members=2, learning_rate=0.03, max_epochs=60)
    reason = "a repeated row falls into other folds and batches than a weighted one"
    unequal = {"check_sample_weight_equivalence_on_dense_data": reason}
    check_estimator(model, expected_failed_checks=unequal)


def test_directions_are_found_by_name_whatever_holds_them():
    frame, truth = table(40)
    frame.columns, directions = [1, 2, 0], pd.Series({2: -1, 1: 1})
    model = MonotoneNetRegressor(directions, **SMALL, max_epochs=1).fit(frame, truth)
    assert [column.direction for column in model.columns_] == [1, -1, 0]


def test_members_never_validate_on_a_group_that_they_train_on(monkeypatch):
    rows = Histories.from_array(np.ones((60, 2)), np.arange(60) % 2)
    rows = rows.replace(group=np.arange(60) // 4, ids=np.arange(60))
    seen = []
    monkeypatch.setattr(Bayes, "fit", lambda _, splits, seed: seen.append(splits))
    Bagged(Bayes(np.sum), 3).fit(Splits(rows, rows[:0], rows[:0]), 0)
    assert sorted(np.concatenate([each.validation.ids for each in seen])) == list(range(60))
    assert all(not set(each.train.group) & set(each.validation.group) for each in seen)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"directions": {"dept": 1}}, [0, 1] * 5, "unknown column 'dept'"),
        ({"directions": [1, -1]}, [0, 1] * 5, "3 columns, and 2 directions"),
        ({"directions": [1, 2, 0]}, [0, 1] * 5, "direction of 'income'"),
        ({"members": 11}, [0, 1] * 5, "too few for 11 members"),
        ({"dropout": 20}, [0, 1] * 5, "dropout must be"),
        ({}, [1] * 10, "only one class"),
        ({}, [0, 1, 2, 1, 0] * 2, "Only binary"),
    ],
)
def test_bad_input_is_named(settings, y, message):
    with pytest.raises(InputError, match=message):
        MonotoneNetClassifier(**settings).fit(table(10)[0], y)
