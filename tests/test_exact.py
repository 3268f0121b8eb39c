"""The exact form, on random graphs and on fitted scorers. PAIRS=10000000 runs the full audit."""

import functools
import math
import os

import numpy as np
import pytest
from scipy import special

from mono_jax import InputError
from mono_jax.data.histories import Column
from mono_jax.exact import file
from mono_jax.exact.arrays import ARRAYS
from mono_jax.exact.model import ExactModel
from mono_jax.exact.nodes import (
    Above,
    Add,
    Both,
    Either,
    Read,
    Reduce,
    Table,
    Weigh,
    evaluate,
)
from mono_jax.exact.words import describe
from mono_jax.statistics.library import (
    Early,
    Ewma,
    HighWater,
    Last,
    LongestRun,
    Mean,
    Trailing,
)

from .exact_cases import (
    AWKWARD,
    COLUMNS,
    HUGE,
    LENGTH,
    SERIES,
    awkward_rows,
    fitted_model,
    random_model,
    random_rows,
    random_table,
    riskier,
)

PAIRS = int(os.environ.get("PAIRS", 300_000))


class Scalars:
    """The slow, obvious engine: Python floats, one entity at a time."""

    maximum, minimum = staticmethod(max), staticmethod(min)

    def where(self, condition, a, b):
        return a if condition else b

    def coalesce(self, x, otherwise):
        return otherwise if math.isnan(x) else x

    def present(self, x):
        return float(not math.isnan(x))

    def look_up(self, table, x):
        knots, values = table.knots, table.values
        for k in range(len(knots) - 1):
            if x < knots[k + 1]:
                slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k])
                rise = slope * (max(x, knots[0]) - knots[k])
                return min(values[k] + rise, max(values[k : k + 2]))
        return values[-1]


MODELS = [*(functools.partial(random_model, seed) for seed in range(16))]
MODELS += [functools.partial(fitted_model, regime) for regime in "CGJK"]
every_model = pytest.mark.parametrize("make", MODELS, ids=lambda make: str(make.args[0]))


@every_model
def test_no_inversion_with_no_tolerance(make):
    model, rng, rose = make(), np.random.default_rng(1), 0
    for _ in range(PAIRS // len(MODELS) // 5000):
        rows = awkward_rows(model, rng, 5000)
        before, after = model.decision_function(rows), model.decision_function(riskier(rows, rng))
        assert np.isfinite(before).all()
        assert (after >= before).all()
        rose += (after > before).sum()
    assert rose > 100


def test_probabilities_keep_the_order_of_neighbouring_log_odds():
    model = ExactModel(Add((Read("x0", 1, 0.0),), (1.0,)), (Column("x0"),), (), 1)
    x = np.random.default_rng(0).normal(0, 10, 100_000)
    x = np.sort(np.concatenate([x, np.nextafter(x, HUGE), x + 2.0**-44, AWKWARD, -AWKWARD]))
    chances = model.predict_proba(x[:, None])
    assert (np.diff(chances[:, 1]) >= 0).all()
    np.testing.assert_allclose(chances, special.expit([-x, x]).T, rtol=1e-13)


@every_model
def test_same_bits_in_any_batch_on_any_engine_and_after_saving(make):
    model = make()
    rows = awkward_rows(model, np.random.default_rng(2), 9000)
    whole = model.decision_function(rows)
    np.testing.assert_array_equal(file.loads(file.dumps(model)).decision_function(rows), whole)
    np.testing.assert_array_equal(model.decision_function(rows[::-7]), whole[::-7])
    for k in range(8):
        assert model.decision_function(rows[k : k + 1])[0] == whole[k]
        steps = [*rows.values[k].T.tolist(), *rows.static[k][:, None].tolist()]
        values = evaluate(model.facts, dict(zip(model.names, steps, strict=True)), Scalars())
        assert values[model.logit] == [whole[k]]


@pytest.mark.parametrize("seed", range(16))
def test_rows_with_no_gap_take_shortcuts_to_the_same_bits(seed):
    model, rows = random_model(seed), random_rows(np.random.default_rng(seed), 40)
    rows = rows.replace(values=np.nan_to_num(rows.values), static=np.nan_to_num(rows.static))
    alone = [model.decision_function(rows[k : k + 1])[0] for k in range(len(rows))]
    assert model.decision_function(rows).tolist() == alone
    assert model.decision_function(rows[:0]).shape == (0,)


@pytest.mark.parametrize("seed", range(8))
def test_table_interpolates_and_never_falls_across_a_knot(seed):
    table = random_table(rng := np.random.default_rng(seed), Read("up", 1, 0.0))
    knots = np.array(table.knots)
    x = np.concatenate([np.nextafter(knots, -HUGE), knots, rng.normal(size=99) * np.ptp(knots)])
    y = ARRAYS.look_up(table, x := np.sort(x))
    np.testing.assert_allclose(y, np.interp(x, knots, table.values), atol=1e-11)
    assert (np.diff(y) >= 0).all()


@pytest.mark.parametrize("seed", range(8))
def test_reasons_add_up_to_the_log_odds(seed):
    model, rows = random_model(seed), random_rows(np.random.default_rng(9), 300)
    reasons = model.reasons(rows)
    assert list(reasons) == ["up", "down", "free", "age", "region", "(base)"]
    np.testing.assert_allclose(reasons.sum(axis=1), model.decision_function(rows), atol=1e-9)


@pytest.mark.parametrize("kind", [Both, Either])
def test_reasons_of_a_pair_are_its_shapley_values(kind):
    ramps = (
        Table(Reduce(Read(c.name, c.direction, 0.0), Last()), (-1, 2), (0, 1)) for c in SERIES[:2]
    )
    model = ExactModel(Add((kind(*ramps),), (3.0,)), SERIES[:2], (), 1)
    x = np.random.default_rng(0).normal(size=(50, 1, 2))
    both, up, down, neither = (
        model.decision_function(x * np.array([[mask]])) for mask in ((1, 1), (1, 0), (0, 1), (0, 0))
    )
    shapley = np.column_stack([both - down + up - neither, both - up + down - neither]) / 2
    np.testing.assert_allclose(model.contributions(x)[1], shapley, atol=1e-12)


def test_gaps_carry_forward_from_the_fill():
    model = ExactModel(
        Add((Weigh(Read("x0", 1, 7.0), (100, 10, 1)),), (1,)), (Column("x0"),), (), 3
    )
    x = [[np.nan, 2, np.nan], [1, np.nan, 3], [np.nan] * 3]
    assert model.decision_function(x).tolist() == [722, 113, 777]


UP, DOWN = Read("up", 1, 0.0), Read("down", -1, 0.0)
PEAK = Reduce(UP, HighWater())
RAMP = Table(PEAK, (0.0, 1.0), (0.0, 1.0))


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        (Table(PEAK, (0.0, 1.0), (1.0, np.nextafter(1.0, 0))), "values that fall"),
        (Table(PEAK, (1.0, 0.0), (0.0, 1.0)), "out of order"),
        (Table(PEAK, (0.0, 5e-324), (0.0, 1.0)), "not finite"),
        (Table(PEAK, (-HUGE, HUGE), (0.0, 1.0)), "not finite"),
        (Table(PEAK, (0.0, 1.0), (0.0,)), "one value for each"),
        (Table(Add((PEAK, Read("region", 1, 0.0)), (1, 1)), (0, 1), (1, 0)), "values that fall"),
        (Reduce(Read("down", 1, 0.0), Last()), "against its direction"),
        (Reduce(Read("up", 1, np.nan), Last()), "not finite"),
        (Read("other", 1, 0.0), "unknown input"),
        (Reduce(UP, Trailing(Ewma(-0.1), 3)), "negative decay"),
        (Reduce(UP, Ewma(1e200)), "overflow"),
        (Reduce(UP, LongestRun(np.nan)), "not finite"),
        (Weigh(UP, (1, 1, -1e-300, 1, 1)), "negative weight"),
        (Weigh(UP, (1, 1)), "needs 5 weights"),
        (Add((PEAK,), (np.nan,)), "negative weight"),
        (Both(RAMP, PEAK), r"leave \[0, 1\]"),
        (Either(RAMP, Table(PEAK, (0, 1), (0, 1.5))), r"leave \[0, 1\]"),
        (Add((UP, PEAK), (1, 1)), "a series and a single value"),
        (UP, "gives a series"),
    ],
)
def test_proof_refuses(term, cause):
    with pytest.raises(InputError, match=cause):
        ExactModel(Add((term,), (1.0,)), SERIES, COLUMNS, LENGTH)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (Reduce(UP, LongestRun(3.0)), "longest run of up above 3"),
        (Reduce(DOWN, LongestRun(-90.0)), "longest run of down below 90"),
        (Reduce(DOWN, Trailing(HighWater(), 2)), "lowest down in the last 2 steps"),
        (Reduce(Table(UP, (0, 1), (0, 1)), Ewma(0.9)), "EWMA of g(up), decay 0.90"),
        (
            Reduce(Above(UP, 1500.0), Early(Mean(), 3)),
            "share of steps with up above 1,500 in steps 1 to 3",
        ),
        (
            Either(RAMP, Table(Reduce(DOWN, Last()), (-9, -2), (0, 1))),
            "(highest up: 0 → 1) OR (latest down: 9 → 2)",
        ),
    ],
)
def test_words_are_in_the_users_units(node, words):
    assert describe(node, LENGTH) == words


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.ones((2, 7)), "8 steps, not 7"),
        (np.ones((2, 8, 2)), "1 series"),
        (np.ones(8), r"\[entity, time\]"),
        (np.full((2, 8), np.inf), "infinity"),
    ],
)
def test_wrong_input_is_refused(x, cause):
    with pytest.raises(InputError, match=cause):
        fitted_model("G").decision_function(x)
