"""Random models in exact form, and the rows that are likeliest to break them."""

import functools
import json

import numpy as np

from mono_jax.cofit.scorer.fit import fit_scorer
from mono_jax.data.histories import Column, Histories
from mono_jax.data.regimes import regimes
from mono_jax.data.synthetic import Synthetic
from mono_jax.exact import file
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
)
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
