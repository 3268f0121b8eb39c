"""A run of each released format must open, whole, in every later version. Never remake one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from mono_jax import open_run

ARCHIVES = sorted(Path(__file__).with_name("fixtures").glob("run-v*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_every_fit_reproduces_its_stored_predictions(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    run = open_run(tmp_path / "run")
    assert len(run.results) >= len(run.trials) >= 8
    for trial in run.trials:
        found = trial.model.logits(trial.splits.test)
        np.testing.assert_allclose(found, trial.predictions.logits, rtol=1e-6, atol=1e-6)
        assert trial.findings


def test_format_one_is_kept():
    assert ARCHIVES[0].name == "run-v1.tar.xz"
