import itertools
import subprocess
import sys

import numpy as np
import pytest

from mono_jax.statistics import grids, transforms
from mono_jax.statistics import library as lib


def longest_run(row, threshold):
    runs = [len(list(run)) for above, run in itertools.groupby(row > threshold) if above]
    return max(runs, default=0)


def ewma(row, decay):
    return row @ decay ** np.arange(len(row))[::-1]


ORACLES = {
    lib.Ewma(0.8): lambda row: ewma(row, 0.8),
    lib.HighWater(): np.max,
    lib.LowWater(): np.min,
    lib.Last(): lambda row: row[-1],
    lib.Sum(): np.sum,
    lib.Mean(): np.mean,
    lib.BreachCount(0.5): lambda row: np.sum(row > 0.5),
    lib.Excess(0.5): lambda row: np.sum(row[row > 0.5] - 0.5),
    lib.SaturatingSum(0.5): lambda row: np.sum(row.clip(max=0.5)),
    lib.LongestRun(0.0): lambda row: longest_run(row, 0.0),
    lib.Early(lib.Ewma(0.9), 4): lambda row: ewma(row[:4], 0.9),
    lib.Early(lib.Last(), 3): lambda row: row[:3][-1],
    lib.Trailing(lib.Mean(), 3): lambda row: row[-3:].mean(),
    lib.Trailing(lib.Early(lib.HighWater(), 2), 5): lambda row: row[-5:][:2].max(),
}


@pytest.mark.parametrize("length", [1, 2, 11])
@pytest.mark.parametrize("statistic", ORACLES, ids=repr)
def test_recurrence_equals_the_definition(statistic, length):
    x = np.random.default_rng(0).normal(size=(50, length)).round(1)
    expected = [ORACLES[statistic](row) for row in x]
    np.testing.assert_allclose(lib.fold(statistic, x.T), expected, atol=1e-12)


@pytest.mark.parametrize("statistic", ORACLES, ids=repr)
def test_monotone_without_tolerance_at_one_float_steps(statistic):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(11, 20_000)).round(1)
    raised = np.where(rng.random(x.shape) < 0.3, np.nextafter(x, np.inf), x)
    assert np.all(lib.fold(statistic, raised) >= lib.fold(statistic, x))


@pytest.mark.parametrize(
    ("transform", "at_three"),
    [
        (transforms.Identity(), 3),
        (transforms.Log(), np.log(4)),
        (transforms.Hinge(1.0), 2),
        (transforms.Power(2.0), 9),
        (transforms.Cap(2.0), 2),
    ],
    ids=repr,
)
def test_transforms_never_fall_even_below_zero(transform, at_three):
    assert np.all(np.diff(transform(np.linspace(-9, 9, 500))) >= 0)
    assert transform(np.array(3.0)) == pytest.approx(at_three)


def test_grids_have_the_papers_widths_and_no_repeated_column():
    widths = {"aggregate": 5, "practice": 12, "steelman": 11, "union": 19, "raw_lags": 24}
    x = np.random.default_rng(2).lognormal(1, 1, size=(24, 100))
    for name, width in widths.items():
        columns = [lib.fold(each, x) for each in grids.GRIDS[name](24, grids.THRESHOLDS)]
        assert len(columns) == len(np.unique(columns, axis=0)) == width


def test_imports_no_jax():
    code = "import sys, mono_jax.statistics.grids; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
