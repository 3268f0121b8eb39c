import dataclasses
import importlib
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
from mono_jax.errors import RunError
from mono_jax.models.catalog import catalog
from mono_jax.models.trainer import Training
from mono_jax.runs import codec, sources
from mono_jax.runs.keys import Keys, require_same
from mono_jax.runs.specs import Fit

MODELS = catalog()
FIT = Fit(Synthetic(regimes()["A"]), MODELS["exposure_rnn"], 42)


def key(spec):
    return Keys()(spec)


def test_every_model_and_regime_survives_json():
    for spec in (*MODELS.values(), *regimes().values()):
        assert codec.decode(json.loads(json.dumps(codec.encode(spec)))) == spec


def test_stored_names_cannot_build_or_import_anything_else():
    for name in ("pathlib:Path", "this:s", "mono_jax.errors:InputError"):
        with pytest.raises(InputError, match="import or define"):
            codec.decode({"class": name, "fields": {}})
    assert "this" not in sys.modules


def test_equal_fits_share_a_key_and_any_change_gives_another():
    assert key(dataclasses.replace(FIT, model=MODELS["m3"])) == key(FIT)
    changes = [
        {"seed": 43},
        {"data": Synthetic(regimes()["B"])},
        {"data": Synthetic(regimes()["A"], subsample=1000)},
        {"model": MODELS["m4"]},
        {"model": catalog(Training(patience=21))["exposure_rnn"]},
        {"model": catalog(raw=True)["exposure_rnn"]},
        {},
    ]
    assert len({key(dataclasses.replace(FIT, **each)) for each in changes}) == len(changes)


def test_key_follows_the_code_that_a_fit_runs_and_no_other(tmp_path, monkeypatch):
    package = Path(mono_jax.__file__).parent
    shutil.copytree(package, tmp_path / "mono_jax", ignore=shutil.ignore_patterns("__pycache__"))
    source = sources._source

    def copied(name):
        path = source(name)
        inside = path and path.is_relative_to(package)
        return tmp_path / path.relative_to(package.parent) if inside else path

    def key_after(file, addition):
        with (tmp_path / "mono_jax" / file).open("a") as edited:
            edited.write(addition)
        return key(FIT)

    original = key(FIT)
    with monkeypatch.context() as patch:
        patch.setattr(sources, "_source", copied)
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
        "from mono_jax.runs.keys import Keys; from mono_jax.data.regimes import regimes;"
        "print(Keys()(regimes()['H']))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert printed.decode().strip() == key(regimes()["H"])


NOTEBOOK = """
import flax.linen as nn
FACTOR = {factor}
def helper(x): return [FACTOR * each + {offset} for each in x]
@dataclass(frozen=True)
class Plain:
    size: int = 1
    def __call__(self, x): return {body}
class Mine(nn.Module):
    plain: Plain = Plain()
    @nn.compact
    def __call__(self, x): return {outer}
"""


def test_notebook_class_keeps_its_key_until_it_or_what_it_calls_is_redefined():
    def run_cell(**changes):
        namespace = {"dataclass": dataclasses.dataclass, "__name__": "__main__"}
        usual = {"factor": 2, "offset": 0, "body": "helper(x)", "outer": "self.plain(x)"}
        exec(NOTEBOOK.format(**usual | changes), namespace)
        return key(namespace["Mine"]())

    assert run_cell() == run_cell()
    changes = [{}, {"factor": 3}, {"offset": 1}, {"body": "x"}, {"outer": "-self.plain(x)"}]
    assert len({run_cell(**each) for each in changes}) == len(changes)


def test_users_module_counts_with_what_it_takes_from_this_package(tmp_path, monkeypatch):
    source = (
        "import dataclasses\nfrom mono_jax import load\n@dataclasses.dataclass\nclass A: pass\n"
    )
    (tmp_path / "users_own.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    modules = Keys().modules([importlib.import_module("users_own").A()])
    assert {"users_own", "mono_jax.exact.file"} <= set(modules)
    require_same(modules)
    with pytest.raises(RunError, match="another version of users_own"):
        require_same(modules | {"users_own": "edited since"})
