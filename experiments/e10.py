"""E10: learned against hand-crafted monotone aggregation (sections 5.4 and 6.10).

This module declares the trials. `e10_results` computes the figures, `e10_claim` judges C8, and
`e10_page` lays them out.
"""

import dataclasses
import itertools
from collections.abc import Iterator

from ml_collections import ConfigDict

from mono_jax.data import regimes
from mono_jax.data.shifts import Scale, UpperTail
from mono_jax.report.ledger import Ledger
from mono_jax.report.page import Report
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Trial

from . import e10_claim, e10_page, e10_results
from .arms import BOUNDARY, GRID_GBMS, LADDER, RARE, REPAIRS, UNION
from .bench import CEILING, Bench, describe
from .published import beside_paper


def trials(config: ConfigDict) -> Iterator[Trial]:
    for phase in (_parity, _boundary, _misspecification, _sample_sizes, _stress, _tuning):
        yield from phase(Bench(config), config)


def report(run: Run, config: ConfigDict) -> Report:
    ledger = Ledger(run, "E10")
    verdicts = e10_results.tabulate(ledger, config)
    claim = e10_claim.judge_c8(ledger, config, verdicts)
    results = ledger.frame()
    blocks = [describe(config), claim, *e10_page.blocks(beside_paper(results), verdicts)]
    return Report("E10: learned against hand-crafted monotone aggregation", results, blocks)


def _parity(bench: Bench, config: ConfigDict) -> Iterator[Trial]:
    for regime in config.parity_regimes:
        yield from bench.trials(regime, "", (*LADDER, CEILING))


def _boundary(bench: Bench, config: ConfigDict) -> Iterator[Trial]:
    for regime in config.boundary_regimes:
        repair = (REPAIRS[regime],) if regime in REPAIRS else ()
        yield from bench.trials(regime, "", (*BOUNDARY, *repair, CEILING))


def _misspecification(bench: Bench, config: ConfigDict) -> Iterator[Trial]:
    for decay in config.decays:
        data = bench.data("A", regime=regimes.with_decay(decay, bench.length))
        yield from bench.trials("A", f"decay={decay:g}", (*LADDER, UNION), data=data)
    for threshold in config.thresholds:
        data = bench.data("D", regime=regimes.with_threshold(threshold, bench.length))
        yield from bench.trials("D", f"threshold={threshold:g}", LADDER, data=data)


def _sample_sizes(bench: Bench, config: ConfigDict) -> Iterator[Trial]:
    # Few rows mean few steps in an epoch, so the usual cap would stop the networks, not the data.
    patient = Bench(config, max_epochs=config.sizes_max_epochs)
    full = config.data.train
    sizes = {size: size for size in config.sizes if size != full} | {full: None}
    for regime, (size, subsample) in itertools.product("AC", sizes.items()):
        data = bench.data(regime, subsample=subsample)
        yield from patient.trials(regime, f"n={size}", (*LADDER, UNION), data=data)

    prevalence = config.rare_prevalence
    rare = regimes.with_prevalence(bench.data("C").regime, prevalence, bench.length)
    for size in dict.fromkeys((min(sizes), full)):
        data = bench.data("C", regime=rare, subsample=sizes[size])
        yield from patient.trials("C", f"prevalence={prevalence:g};n={size}", RARE, data=data)


def _stress(bench: Bench, config: ConfigDict) -> Iterator[Trial]:
    yield from bench.trials("C", "shift=none", LADDER)
    for factor in config.scales:
        yield from bench.trials("C", f"scale={factor:g}", LADDER, shift=Scale(factor))
    for gain in config.upper_tails:
        yield from bench.trials("C", f"upper_tail={gain:g}", LADDER, shift=UpperTail(gain))


def _tuning(bench: Bench, config: ConfigDict) -> Iterator[Trial]:
    """Every candidate. The results keep, for each seed, the one with the best validation AUC."""
    grid = config.tuning
    for leaves, rate, min_leaf in itertools.product(
        grid.leaves, grid.learning_rates, grid.min_leaf
    ):
        settings = {"leaves": leaves, "learning_rate": rate, "min_leaf": min_leaf}
        condition = ";".join(f"{name}={value:g}" for name, value in settings.items())
        arms = {arm: dataclasses.replace(bench.models[arm], **settings) for arm in GRID_GBMS}  # type: ignore[type-var]
        for regime in "AC":
            yield from bench.trials(regime, condition, arms)
