import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mono_jax
from mono_jax import InputError
from mono_jax.data.regimes import regimes
from mono_jax.data.synthetic import Synthetic
from mono_jax.models.catalog import catalog
from mono_jax.models.trainer import Training
from mono_jax.runs import codec, keys
from mono_jax.runs.specs import Fit

MODELS = catalog()
FIT = Fit(Synthetic(regimes()["A"]), MODELS["exposure_rnn"], 42)


def test_every_model_and_regime_survives_json():
    for spec in (*MODELS.values(), *regimes().values()):
        assert codec.decode(json.loads(json.dumps(codec.encode(spec)))) == spec


def test_stored_names_cannot_build_or_import_anything_else():
    for name in ("pathlib:Path", "this:s", "mono_jax.errors:InputError"):
        with pytest.raises(InputError, match="import or define"):
            codec.decode({"class": name, "fields": {}})
    assert "this" not in sys.modules


def test_equal_fits_share_a_key_and_any_change_gives_another():
    assert keys.key(dataclasses.replace(FIT, model=MODELS["m3"])) == keys.key(FIT)
    changes = [
        {"seed": 43},
        {"data": Synthetic(regimes()["B"])},
        {"data": Synthetic(regimes()["A"], subsample=1000)},
        {"model": MODELS["m4"]},
        {"model": catalog(Training(patience=21))["exposure_rnn"]},
        {"model": catalog(raw=True)["exposure_rnn"]},
        {},
    ]
    assert len({keys.key(dataclasses.replace(FIT, **each)) for each in changes}) == len(changes)


def test_key_follows_the_code_that_a_fit_runs_and_no_other(tmp_path, monkeypatch):
    package = Path(mono_jax.__file__).parent
    shutil.copytree(package, tmp_path / "mono_jax", ignore=shutil.ignore_patterns("__pycache__"))
    source = keys._source

    def copied(name):
        path = source(name)
        inside = path and path.is_relative_to(package)
        return tmp_path / path.relative_to(package.parent) if inside else path

    def key_after(file, addition):
        with (tmp_path / "mono_jax" / file).open("a") as edited:
            edited.write(addition)
        keys._code.cache_clear()
        keys._module.cache_clear()
        return keys.key(FIT)

    original = keys.key(FIT)
    with monkeypatch.context() as patch:
        patch.setattr(keys, "_source", copied)
        kept = [
            key_after("models/trainer.py", '\n# a comment\n"""A docstring."""\n'),
            key_after("models/gbm.py", "\nx = 1\n"),
            key_after("nn/residual.py", "\nx = 1\n"),
        ]
        changed = [key_after(each, "\nx = 1\n") for each in ("nn/knots.py", "data/process.py")]
    assert key_after("errors.py", "") == original
    assert kept == [original] * 3
    assert len({original, *changed}) == 3


def test_key_is_the_same_in_another_process():
    code = (
        "from mono_jax.runs.keys import key; from mono_jax.data.regimes import regimes;"
        "print(key(regimes()['H']))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert printed.decode().strip() == keys.key(regimes()["H"])


def test_redefining_a_class_in_a_notebook_gives_another_key():
    cell = "@dataclass(frozen=True)\nclass Mine:\n  def __call__(self, x): return {}"
    found = set()
    for body in ("x", "2 * x"):
        namespace = {"dataclass": dataclasses.dataclass, "__name__": "builtins"}
        exec(cell.format(body), namespace)
        found.add(keys.key(namespace["Mine"]()))
    assert len(found) == 2
