import subprocess
import sys
from pathlib import Path

import pytest

from mono_jax.cli import main
from mono_jax.settings import load_config

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--config.regimes=('A','Z')", "unknown regime 'Z'; choose from A, B"),
        ("--config.parity_regimes=Z", "unknown regime 'Z'"),
        ("--config.arms=('lstn',)", "unknown arm 'lstn'; choose from exposure_rnn"),
        ("--config.arms=()", "nothing to run"),
        ("--config.sedes=1", "unknown field 'sedes'"),
        ("--config.data.rows=1", "unknown field 'data.rows'"),
        ("--config.seeds=()", "config.seeds is empty"),
        ("--config.seeds=(1,1)", "repeats a seed"),
        ("--config.seeds=-1", "a seed is a whole number"),
        ("--config.seeds=one", "config.seeds takes"),
        ("--config.seeds", "needs a value"),
        ("--config.data.train=0", "train must be positive"),
        ("--config.data.train=100", "cannot keep 300 of 100"),
        ("--config.training.learning_rate=nan", "learning_rate must be positive"),
        ("--config.max_rounds=0", "max_rounds must be positive"),
        ("--config.initial_weight=0", "initial_weight must be above 0"),
        ("--config.initial_weight=nan", "initial_weight must be above 0"),
        ("--config.initial_weight=1e3", "at most 10"),
        ("--config.decays=1.5", "between 0 and 1"),
        ("--config.experiment=e99", "unknown experiment 'e99'"),
        ("--config.experiment=bench", "unknown experiment 'bench'"),
        ("--config.scale=paper", "the scale follows"),
        ("--config=e99", "unknown config 'e99'"),
        ("--config=configs/e99.py", "no config file"),
        ("--config=e10:huge", "unknown scale 'huge'"),
        ("--config=taiwan", "--config.data.path"),
        ("--workers=-1", "--workers must be"),
        ("--seeds=1", "unknown argument --seeds=1"),
        (f"--workdir={__file__}/runs", "cannot write to the workdir"),
    ],
)
def test_mistake_gets_one_line_before_any_training(argument, message, tmp_path, capsys):
    assert main(["run", "--config=e10:smoke", f"--workdir={tmp_path}", argument]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["(42,43)", "[42, 43]", "42,43", " (42, 43,) "])
def test_lists_may_be_typed_in_any_usual_way(text):
    name, config = load_config(f"{ROOT}/configs/e10.py:quick", ["--config.seeds", text])
    assert (name, config.seeds) == ("e10-quick", (42, 43))


@pytest.mark.parametrize("text", ['("A",)', '("A")', "A", "['A']"])
def test_one_name_is_a_list_of_one(text):
    assert load_config("e10", [f"--config.regimes={text}"])[1].regimes == ("A",)


def test_empty_default_takes_numbers():
    assert load_config("e12:quick", ["--config.sequence.g1=4,8"])[1].sequence.g1 == (4, 8)


def test_help_imports_nothing_heavy():
    code = "import sys, mono_jax.cli; sys.exit(bool({'jax', 'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
