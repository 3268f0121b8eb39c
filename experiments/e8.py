"""E8: which statistics suffice (sections 5.4 and 6.8).

This module declares the trials and judges C7. `e8_results` computes the figures and lays them out.
"""

from collections.abc import Iterator

from ml_collections import ConfigDict

from mono_jax.evaluation.verdicts import LEAN_BELOW
from mono_jax.models.bayes import Bayes
from mono_jax.report.page import Claim, Report
from mono_jax.runs.bases import Informations, SubsetSearch, Transfer
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Trial

from . import e8_results
from .arms import REPAIRS
from .bench import CEILING, Bench
from .e8_results import FRESH, INFORMATION, LADDERS, SEARCH, TRANSFER
from .layout import publish
from .study import GRADIENT_FREE, Study, audited, every, guarantee, mean

STATEMENT = (
    "The two learned states suffice for any separable accumulation. They fall short on a run, an "
    "early window and the floor, and one explicit statistic repairs each."
)
CORE = tuple("ABCDE")
AT_CEILING = 0.005


def trials(config: ConfigDict) -> Iterator[Trial]:
    bench, measures = Bench(config), audited(GRADIENT_FREE)
    for regime in config.suite:
        yield from bench.trials(regime, "", config.models, measures=measures)
        yield from bench.trials(regime, "", [CEILING])
        arm = {INFORMATION.arm: Bayes(bench.data(regime).regime)}
        yield from bench.trials(
            regime, INFORMATION.condition, arm, measures={"information": Informations()}
        )
        if regime in REPAIRS:
            pool = bench.data(regime, train=1, validation=1, test=2 * config.data.test)
            yield from bench.trials(regime, FRESH, [CEILING], data=pool)

    home = bench.data(SEARCH.regime)
    search = {"search": SubsetSearch(config.subset_size)}
    yield from bench.trials(*SEARCH[:2], {SEARCH.arm: Bayes(home.regime)}, measures=search)

    # As in the paper, only the subsets with a floor or an early window are also tried on O.
    held_out = dict.fromkeys(config.held_out, config.models)
    if "O" in config.suite:
        held_out.setdefault("O", [arm for arm in config.models if arm.startswith(("m8", "m9"))])
    for regime, arms in held_out.items():
        elsewhere = measures | {"predictions": Transfer(bench.data(regime))}
        yield from bench.trials(regime, TRANSFER, arms, data=home, measures=elsewhere)


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E8", trials(config))
    e8_results.tabulate(study, config)
    claim = _c7(study, config)
    return publish("which statistics suffice", study, config, [claim], e8_results.exhibits)


def _c7(study: Study, config: ConfigDict) -> Claim:
    residuals = {
        regime: study.gap(Cell(regime, "", ladder.learned), ladder.target)
        for regime, ladder in LADDERS.items()
    }
    core = [regime for regime in config.suite if regime in CORE]
    searches = study.scores(SEARCH, lambda trial: set(e8_results.chosen(trial)) <= {"ewma", "hwm"})
    clauses = [
        *guarantee(study, study.of(*config.models)),
        every(
            f"On the core regimes, four more statistics (M7) add less than {LEAN_BELOW} AUC to M3.",
            {regime: study.gap(Cell(regime, "", "m7"), "m3") for regime in core},
            lambda gain: gain < LEAN_BELOW,
        ),
        every(
            "On C, the EWMA and the high-water mark reach 95% of the oracle's AUC in every seed.",
            {"seeds": mean(searches.values())},
            lambda share: share == 1,
            ".0%",
        ),
        every(
            f"On F, J and N, the learned base trails the explicit rung by less than {LEAN_BELOW}.",
            {regime: residuals[regime] for regime in LADDERS if regime not in REPAIRS},
            lambda residual: residual > -LEAN_BELOW,
        ),
        every(
            "On G, K and O it trails by more.",
            {regime: residuals[regime] for regime in REPAIRS},
            lambda residual: residual <= -LEAN_BELOW,
        ),
        every(
            f"There the explicit rung is within {AT_CEILING} of the ceiling.",
            {regime: study.gap(Cell(regime, "", arm), CEILING) for regime, arm in REPAIRS.items()},
            lambda gap: gap >= -AT_CEILING,
        ),
    ]
    return Claim("C7", STATEMENT, clauses)
