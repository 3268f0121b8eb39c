"""The exact form, on random graphs and on fitted scorers. PAIRS=10000000 runs the full audit."""

import functools
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from mono_jax import InputError, load
from mono_jax.cofit.scorer.fit import fit_scorer
from mono_jax.data.histories import Column, Histories
from mono_jax.data.regimes import regimes
from mono_jax.data.synthetic import Synthetic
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
    Seen,
    Table,
    Weigh,
    evaluate,
)
from mono_jax.exact.words import describe
from mono_jax.statistics.library import (
    BreachCount,
    Early,
    Ewma,
    Excess,
    HighWater,
    Last,
    LongestRun,
    LowWater,
    Mean,
    Sum,
    Trailing,
)

PAIRS = int(os.environ.get("PAIRS", 300_000))
FIXTURE = Path(__file__).parent / "fixtures" / "model-v1.json"
LENGTH = 5
SERIES = (Column("up", 1), Column("down", -1), Column("free", 0))
COLUMNS = (Column("age", 1), Column("region", 0, ("north", "south", "west")))
HUGE = np.finfo(float).max
AWKWARD = np.array([0.0, 5e-324, 1e-310, 2.3e-308, 1e-20, 1.0, 1e17, 1e100, 1e300, HUGE])


def random_table(rng, source, falls=False, unit=False):
    scale = 10.0 ** rng.integers(-2, 3)
    knots = np.unique(scale * rng.normal(size=rng.choice([2, 3, 9, 150])))
    values = np.cumsum(rng.exponential(size=len(knots)) * (rng.random(len(knots)) < 0.8))
    values = rng.permutation(values) if falls else values
    values = values / (values.max() or 1) if unit else values - rng.normal()
    return Table(source, tuple(knots.tolist()), tuple(values.tolist()))


def random_feature(rng):
    column = (*SERIES, COLUMNS[0])[rng.integers(4)]
    read = Read(column.name, column.direction or 1, rng.normal())
    if column in COLUMNS:
        return read
    inner = (read, random_table(rng, read), Above(read, rng.normal()))[rng.integers(3)]
    if rng.random() < 0.2:
        return Weigh(inner, tuple(rng.random(LENGTH).tolist()))
    plain = [Ewma(rng.uniform(0, 1.5)), HighWater(), LowWater(), Last(), Mean(), Sum()]
    statistic = rng.choice(
        plain + [kind(rng.normal()) for kind in (BreachCount, Excess, LongestRun)]
    )
    return Reduce(inner, rng.choice([statistic, Trailing(statistic, 3), Early(statistic, 2)]))


@functools.cache
def random_model(seed):
    rng = np.random.default_rng(seed)
    terms = [random_table(rng, random_feature(rng)) for _ in range(4)]
    for kind in (Both, Either):
        terms.append(kind(*(random_table(rng, random_feature(rng), unit=True) for _ in "ab")))
    hidden = Add((random_feature(rng), *terms[:2]), tuple(rng.random(3).tolist()), rng.normal())
    exempt = (Read("region", 1, -1.0), Reduce(Seen("up", bool(seed % 2)), Mean()))
    terms += [random_table(rng, hidden), *(random_table(rng, x, falls=True) for x in exempt)]
    logit = Add(tuple(terms), tuple(rng.random(len(terms)).tolist()), rng.normal())
    return ExactModel.fitted(logit, random_rows(rng, 200))


@functools.cache
def fitted_model(regime):
    return fit_scorer(Synthetic(regimes(8)[regime], 4000, 1, 1, 8).load(0).train).model


def random_rows(rng, size):
    values = rng.normal(size=(size, LENGTH, 3))
    values[rng.random(values.shape) < 0.2] = np.nan
    static = np.column_stack([rng.normal(size=size), rng.choice([0, 1, 2, np.nan], size)])
    return Histories(values, SERIES, static, COLUMNS)


def awkward_rows(model, rng, size):
    """Ordinary values, knots and thresholds, the floats beside those, and every kind of extreme."""
    numbers = [float(x) for node in json.loads(file.dumps(model))["nodes"] for x in marks(node)]
    edges = np.concatenate([numbers, AWKWARD[:-1]])
    edges = np.concatenate([edges, -edges])
    edges = np.concatenate([edges, np.nextafter(edges, -HUGE), np.nextafter(edges, HUGE), [-HUGE]])

    def draw(*shape):
        x = rng.normal(1, 3, shape)
        odd = rng.random(shape) < rng.choice([0.05, 0.3, 1.0], (size, *[1] * (len(shape) - 1)))
        x[odd] = rng.choice(edges, odd.sum())
        return np.where(rng.random(shape) < 0.1, np.nan, x)

    values, static = draw(size, model.length, len(model.series)), draw(size, len(model.columns))
    return Histories(values, model.series, static, model.columns)


def marks(node):
    yield from node.get("knots", ())
    yield from [node["threshold"]] if "threshold" in node else ()
    yield from marks(node["statistic"]) if "statistic" in node else ()


def riskier(rows, rng):
    """Some signed values move their own way: by one float, a little, or a lot."""

    def move(x, columns):
        signs = np.broadcast_to([column.direction for column in columns], x.shape)
        each = (len(x), *[1] * (x.ndim - 1))
        with np.errstate(over="ignore"):
            jump = x + signs * rng.choice([0, 0, 0, 1e-15, 1e-6, 1, 1e300], each)
        moved = np.nextafter(jump.clip(-HUGE, HUGE), signs * HUGE)
        chosen = (rng.random(x.shape) < rng.choice([0.1, 1.0], each)) & (signs != 0)
        return np.where(chosen, moved, x)

    return rows.replace(
        values=move(rows.values, rows.series), static=move(rows.static, rows.columns)
    )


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


def test_version_1_file_opens_and_keeps_its_scores():
    """The fixture is never regenerated: a later format must still read it."""
    expected = json.loads(FIXTURE.with_suffix(".scores.json").read_text())
    model = load(FIXTURE)
    values, static = (np.array(expected[name], float) for name in ("values", "static"))
    scores = model.decision_function(Histories(values, SERIES, static, COLUMNS))
    assert scores.tolist() == expected["log_odds"]
    assert model.schema.series == {"up": 1, "down": -1, "free": 0}


def test_loading_and_scoring_import_nothing_heavy():
    code = (
        "import sys, mono_jax\n"
        f"model = mono_jax.load({str(FIXTURE)!r})\n"
        "import numpy as np\n"
        "values, static = np.ones((1, 5, 3)), np.ones((1, 2))\n"
        "rows = mono_jax.Histories(values, model.series, static, model.columns)\n"
        "model.predict_proba(rows), model.contributions(rows), model.describe()\n"
        "assert not {'jax', 'sklearn', 'scipy', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_truncation_is_refused():
    text = FIXTURE.read_bytes().rstrip()
    for size in [*range(0, len(text), 97), len(text) - 1]:
        with pytest.raises(InputError, match="not a whole model"):
            file.loads(text[:size])


def test_a_file_edited_at_random_is_refused_or_still_monotone():
    rng, text, refused = np.random.default_rng(0), FIXTURE.read_text(), 0
    junk = [-1, 0, 2, -0.5, 1e308, 10**400, math.nan, "Read", "__import__", None, True, [], {}]
    for _ in range(400):
        data = holder = json.loads(text)
        key = rng.choice(list(data)) if rng.random() < 0.4 else "nodes"
        while isinstance(holder[key], list | dict) and holder[key] and rng.random() < 0.9:
            holder = holder[key]
            key = list(holder if isinstance(holder, dict) else range(len(holder)))[
                rng.integers(len(holder))
            ]
        holder[key] = junk[rng.integers(len(junk))]
        try:
            model = file.loads(json.dumps(data))
        except InputError:
            refused += 1
            continue
        rows = awkward_rows(model, rng, 100)
        assert (model.decision_function(riskier(rows, rng)) >= model.decision_function(rows)).all()
    assert 200 < refused < 400


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "upgrade mono-jax"),
        ("mono-jax model", "something else", "not a mono-jax model"),
        ('"name": "down", "sign": -1', '"name": "down", "sign": 1', "against its direction"),
        ('"name": "up", "direction": 1', '"name": "up", "direction": 0', "differ from its schema"),
    ],
)
def test_edits_are_refused_by_name(old, new, cause, tmp_path):
    (path := tmp_path / "model.json").write_text(FIXTURE.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"model.json: .*{cause}"):
        load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_is_the_same_model(encoding, tmp_path):
    (path := tmp_path / "m.json").write_text(FIXTURE.read_text(), encoding, newline="\r\n")
    assert file.dumps(load(path)) == file.dumps(load(FIXTURE))


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    random_model(0).save(path := tmp_path / "model.json")
    before = path.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        random_model(1).save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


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
