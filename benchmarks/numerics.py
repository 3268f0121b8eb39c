"""Times data generation, the bootstrap and the block co-fit on one core.

    python benchmarks/numerics.py

The generator has no peer. The bootstrap's is a loop over scikit-learn's AUC, timed on a few
resamples and scaled up. No library co-fits, so the co-fit's peer is scikit-learn's dictionary
learning, with as many atoms and as many in use: the linear tier alone.
"""

from timing import cost, one_core, seconds

one_core()

import functools
from collections.abc import Callable

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning
from sklearn.metrics import roc_auc_score

from mono_jax.cofit.blocks.fit import cofit_blocks
from mono_jax.cofit.blocks.frames import learn_frames
from mono_jax.data.process import sample_exposures
from mono_jax.evaluation import bootstrap
from mono_jax.evaluation.metrics import Predictions

RNG = np.random.default_rng(0)


def generation(entities: int, steps: int) -> None:
    run = functools.partial(sample_exposures, RNG, entities, steps)
    show(f"generate {entities:,} × {steps}", run, np.nan)


def resampling(rows: int) -> None:
    logits = RNG.normal(size=rows)
    labels = 1.0 * (RNG.logistic(size=rows) < 2 * logits - 2)

    def one_resample() -> None:
        chosen = RNG.integers(rows, size=rows)
        roc_auc_score(labels[chosen], logits[chosen])

    theirs = seconds(one_resample, repeats=7) * bootstrap.RESAMPLES
    run = functools.partial(bootstrap.resample, Predictions(logits, labels), 0)
    show(f"bootstrap {rows:,} rows", run, theirs)
    show("  the next model on those rows", run, theirs)


def cofitting(rows: int, columns: int, blocks: int) -> None:
    planes = np.linalg.qr(RNG.normal(size=(blocks, columns, 2))).Q.mT
    angle, block = RNG.uniform(0, 2 * np.pi, rows), RNG.integers(blocks, size=rows)
    x = np.einsum("bn,nbp->np", [np.cos(angle), np.sin(angle)], planes[block])
    x += 0.05 * RNG.normal(size=x.shape)
    peer = MiniBatchDictionaryLearning(2 * blocks, alpha=0.1, transform_n_nonzero_coefs=2)
    theirs = seconds(lambda: peer.fit_transform(x))
    name = f"co-fit {rows:,} × {columns}, {blocks} blocks"
    show(name, lambda: cofit_blocks(x, learn_frames(x, blocks, 2, 1), 1), theirs)


def show(name: str, run: Callable[[], object], theirs: float) -> None:
    ours, megabytes = cost(run)
    print(f"{name:36}{ours:9.3f}{theirs:9.2f}{theirs / ours:8.1f}{megabytes:6.0f}", flush=True)


def main() -> None:
    print(f"{'':36}{'seconds':>9}{'peer':>9}{'ratio':>8}{'MB':>6}")
    for shape in ((1000, 6), (50_000, 240), (1_000_000, 24)):
        generation(*shape)
    for rows in (1000, 10_000, 200_000):
        resampling(rows)
    for sizes in ((1000, 12, 4), (50_000, 64, 16)):
        cofitting(*sizes)


if __name__ == "__main__":
    main()
