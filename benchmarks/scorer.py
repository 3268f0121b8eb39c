"""Fitting and scoring with `MonotoneScorer` beside monotone LightGBM, on one core.

    python benchmarks/scorer.py [FOLDER] [--cases=paper,short]

FOLDER holds taiwan.csv.gz and physionet.csv.gz (docs/scorer.md). Each is cross-validated on the
folds in its file, and its figures are means over the folds.

Both sides start from the same histories, so LightGBM's times include building its features;
"trees" is its rate on features that are already built. It stops on a fifth of the training rows.
`lags` is the paper's model on raw lags. `grid` has the practice grid and LightGBM's quickest
constraints. Each line is a new process, whose peak memory includes the data and the imports.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from timing import one_core, seconds

one_core()

import numpy as np
import polars as pl
from scipy import special
from sklearn.metrics import log_loss, roc_auc_score

from mono_jax.configs import taiwan
from mono_jax.data.folds import hold_out
from mono_jax.data.histories import Histories, Splits
from mono_jax.data.process import sample_exposures
from mono_jax.data.regimes import regimes
from mono_jax.data.tables import entity_column, resolve, to_histories
from mono_jax.estimator import MonotoneScorer
from mono_jax.models.features import QUANTILES, Features, Featuriser
from mono_jax.models.gbm import Gbm
from mono_jax.workflow.config import load_config


@dataclass(frozen=True)
class Generated:
    """The paper's paths. Up to three of the series follow regimes C, G and K; the rest are idle."""

    train: int
    length: int = 24
    series: int = 1
    test: int = 50_000

    def __iter__(self) -> Iterator[tuple[Histories, Histories]]:
        rng = np.random.default_rng(0)
        x = np.empty((self.train + self.test, self.length, self.series))
        for block in np.array_split(x, len(x) // 20_000 + 1):
            for paths in block.transpose(2, 0, 1):
                paths[:] = sample_exposures(rng, len(block), self.length)
        mechanisms = [regimes(self.length)[name] for name in "CGK"[: self.series]]
        logits = sum(mechanism(x[..., k]) for k, mechanism in enumerate(mechanisms))
        labels = rng.random(len(x)) < special.expit(logits - np.mean(logits) - 1.5)
        rows = Histories.from_array(x, labels)
        yield rows[: self.train], rows[self.train :]


@dataclass(frozen=True)
class Real:
    path: Path

    def __iter__(self) -> Iterator[tuple[Histories, Histories]]:
        wide, frame = (
            self.path.name.startswith("taiwan"),
            pl.read_csv(self.path, infer_schema=False),
        )
        schema = taiwan.get_config().data.schema if wide else load_config("physionet").schema
        rows = to_histories(frame, schema := resolve(schema, frame))
        fold = entity_column(frame, schema, "fold")
        return ((rows[fold != each], rows[fold == each]) for each in np.unique(fold))


CASES = {
    "paper": Generated(50_000, test=1_000_000),
    "small": Generated(1000),
    "large": Generated(500_000),
    "short": Generated(50_000, length=6),
    "long": Generated(20_000, length=240, test=20_000),
    "wide": Generated(20_000, series=20, test=20_000),
}


class Unscaled(Features):
    """Breaches at quantiles, without the scaling that only networks need."""

    def fit(self, train: Histories) -> Featuriser:
        sample = train.values[:2000] * [column.direction or 1 for column in train.series]
        return super().fit(train).replace(thresholds=np.nanquantile(sample, QUANTILES, (0, 1)))


PEERS = {
    "grid": Gbm(Unscaled("practice", raw=True), constraint="basic"),
    "lags": Gbm(Features("raw_lags", raw=True)),
}


class Figures(NamedTuple):
    """Seconds to fit; thousands of rows a second; microseconds for one row."""

    fit: float
    rate: float
    trees: float
    one_row: float
    auc: float
    log_loss: float


def measure(arm: str, train: Histories, test: Histories) -> Figures:
    start, trees = time.perf_counter(), np.nan
    score: Callable[[Any], np.ndarray]
    rows: Any = test
    if arm == "scorer":
        plain = not train.columns  # then users pass arrays
        model = MonotoneScorer().fit(train.values if plain else train, train.labels)
        fit, score = time.perf_counter() - start, model.decision_function
        rows = test.values if plain else test
    else:
        peer = PEERS[arm].fit(Splits(*hold_out(train, 0), test), 0)
        fit, score = time.perf_counter() - start, peer.logits
        columns, predict = peer.featuriser.apply(test[:10_000]).static, peer.booster.predict
        trees = len(columns) / seconds(lambda: predict(columns, num_threads=1))
    row, logits = rows[:1], []
    one_row = seconds(lambda: score(row), repeats=25)
    rate = len(test) / seconds(lambda: logits.append(score(rows)), 3 if len(test) < 10**4 else 1)
    chances = special.expit(logits[0])
    quality = roc_auc_score(test.labels, chances), log_loss(test.labels, chances)
    return Figures(fit, rate / 1e3, trees / 1e3, one_row * 1e6, *quality)


def report(name: str, case: Generated | Real, arm: str) -> None:
    found = [measure(arm, train, test) for train, test in case]
    mean = Figures(*np.mean(found, axis=0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    size = f"{case.train:,} x {case.length} x {case.series}" if isinstance(case, Generated) else ""
    line = f"{name:<10}{size:<18}{arm:<7}{mean.fit:>7.2f}{mean.rate:>10.0f}{mean.trees:>7.0f}"
    line += f"{mean.one_row:>10.0f}{peak:>9.0f}{mean.auc:>8.4f}{mean.log_loss:>10.5f}"
    print(line.replace("nan", "   "), flush=True)


COLD = """
from mono_jax import MonotoneScorer
from mono_jax.data.regimes import regimes
from mono_jax.data.synthetic import Synthetic
MonotoneScorer().fit(Synthetic(regimes()["C"]).load(0).train)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, help="where the real data sets are")
    parser.add_argument("--cases", help=f"some of {', '.join(CASES)}, taiwan, physionet and cold")
    arguments = parser.parse_args()
    cases: dict[str, Generated | Real] = dict(CASES)
    for name in ("taiwan", "physionet") if arguments.folder else ():
        cases[name] = Real(arguments.folder / f"{name}.csv.gz")
    chosen = arguments.cases.split(",") if arguments.cases else [*cases, "cold"]
    if unknown := set(chosen) - {*cases, "cold"}:
        parser.error(f"no case {min(unknown)!r}; the real data sets need a folder")

    processes = multiprocessing.get_context("fork")  # so that the imports are paid for once
    print(f"{'case':<10}{'rows x T x series':<18}{'model':<7}{'fit s':>7}{'k rows/s':>10}", end="")
    print(f"{'trees':>7}{'1 row µs':>10}{'peak MB':>9}{'AUC':>8}{'log loss':>10}", flush=True)
    for name in (name for name in chosen if name in cases):
        for arm in ("scorer", "grid", "lags")[: 2 + (name == "paper")]:
            (child := processes.Process(target=report, args=(name, cases[name], arm))).start()
            child.join()
            if child.exitcode:
                raise SystemExit(f"the case {name} failed")
    if "cold" in chosen:
        cold = seconds(lambda: subprocess.run([sys.executable, "-c", COLD], check=True))
        print(f"A new process imports, draws and fits 50,000 x 24 in {cold:.1f} s.")


if __name__ == "__main__":
    main()
