"""E12: whether a deep monotone network trains, and whether its depth then helps.

This module declares the trials. `e12_page` computes the figures and lays them out.
"""

import itertools
from collections.abc import Iterator

from ml_collections import ConfigDict

from mono_jax.errors import InputError
from mono_jax.models.bagging import Bagged
from mono_jax.models.base import Model
from mono_jax.models.descent import Descent
from mono_jax.models.features import Features
from mono_jax.models.gbm import Gbm
from mono_jax.nn.exposure_rnn import exposure_rnn
from mono_jax.nn.residual import MonoStack
from mono_jax.runs.measures import Audit, Predict
from mono_jax.runs.specs import Cell, Fit, Measure, Trial
from mono_jax.runs.trainability import Trainability
from mono_jax.tabular import MonotoneNetClassifier, MonotoneNetRegressor

from .bench import CEILING, RNN, Bench
from .e12_page import DEFAULT, GBM, NET
from .e12_page import report as report
from .e12_tables import TASKS, Benchmark
from .e12_teachers import Teacher

PAGE_TARGET, PAGE_SHAPE = "softplus_sum", "32/2"


def trials(config: ConfigDict) -> Iterator[Trial]:
    for phase in (_teachers, _tables, _sequences):
        yield from phase(config)


def _teachers(config: ConfigDict) -> Iterator[Trial]:
    """mononet's sweep on its own target. On the other teachers it keeps its recommended shape."""
    shapes = [("simplex", shape) for shape in config.default_shapes]
    shapes += itertools.product(config.modes, config.page_shapes)
    for teacher, (mode, shape), seed in itertools.product(config.teachers, shapes, config.seeds):
        if mode == "simplex" or teacher == PAGE_TARGET or shape == PAGE_SHAPE:
            stack = _stack(mode, shape)
            condition = f"depth={stack.depth};sub_depth={stack.sub_depth or 'plain'}"
            cell = Cell(teacher, condition, DEFAULT if mode == "simplex" else f"residual_{mode}")
            model = Descent(stack, config.steps, double=mode != "simplex")
            measures = {"trainability": Trainability()}
            yield Trial(cell, seed, Fit(Teacher(teacher), model, seed), measures)


def _stack(mode: str, shape: str) -> MonoStack:
    depth, _, sub_depth = shape.partition("/")
    if not (depth.isdecimal() and (sub_depth.isdecimal() or sub_depth == "plain")):
        raise InputError(f"a shape is written as 32/2 or 32/plain, not {shape!r}")
    layers = None if sub_depth == "plain" else int(sub_depth)
    return MonoStack(depth=int(depth), sub_depth=layers, mode=mode)


def _tables(config: ConfigDict) -> Iterator[Trial]:
    """The estimators' defaults at each depth, and LightGBM bagged over the same folds."""
    settings = config.tables
    measures: dict[str, Measure] = {"predictions": Predict(), "audit": Audit(operators=("random",))}
    for name in settings.names if settings.path else ():
        data, regression = Benchmark.open(settings.path, name), TASKS[name].regression
        estimator = MonotoneNetRegressor if regression else MonotoneNetClassifier
        arms: dict[Cell, Model] = {
            Cell(name, f"depth={n}", NET): estimator(depth=n, max_epochs=settings.max_epochs).spec()
            for n in settings.depths
        }
        metric = "l2" if regression else "binary_logloss"
        trees = Gbm(Features(), max_rounds=config.max_rounds, metric=metric)
        arms[Cell(name, "", GBM)] = Bagged(trees, standardise=regression)
        for (cell, model), seed in itertools.product(arms.items(), config.seeds):
            yield Trial(cell, seed, Fit(data, model, seed), measures)


def _sequences(config: ConfigDict) -> Iterator[Trial]:
    bench, settings = Bench(config), config.sequence
    for regime in settings.regimes:
        yield from bench.trials(regime, "", [RNN, CEILING])
        for part in ("head", "g1", "g2"):
            for depth in settings[part]:
                model = bench.neural(exposure_rnn(**{part: MonoStack(depth=depth)}))  # type: ignore[arg-type]
                yield from bench.trials(regime, f"depth={depth}", {f"stack_as_{part}": model})
