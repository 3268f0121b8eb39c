"""The model file: what opens, what is refused, and what a failed save leaves."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mono_jax import InputError, load
from mono_jax.data.histories import Histories
from mono_jax.exact import file

from .exact_cases import COLUMNS, SERIES, awkward_rows, random_model, riskier

FIXTURE = Path(__file__).parent / "fixtures" / "model-v1.json"


def test_version_1_file_opens_and_keeps_its_scores():
    """The fixture is never regenerated: a later format must still read it."""
    expected = json.loads(FIXTURE.with_suffix(".scores.json").read_text())
    model = load(FIXTURE)
    values, static = (np.array(expected[name], float) for name in ("values", "static"))
    scores = model.decision_function(Histories(values, SERIES, static, COLUMNS))
    assert scores.tolist() == expected["log_odds"]
    assert model.schema.series == {"up": 1, "down": -1, "free": 0}


def test_loading_and_scoring_import_nothing_heavy():
    code = (
        "import sys, mono_jax\n"
        f"model = mono_jax.load({str(FIXTURE)!r})\n"
        "import numpy as np\n"
        "values, static = np.ones((1, 5, 3)), np.ones((1, 2))\n"
        "rows = mono_jax.Histories(values, model.series, static, model.columns)\n"
        "model.predict_proba(rows), model.contributions(rows), model.describe()\n"
        "assert not {'jax', 'sklearn', 'scipy', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_truncation_is_refused():
    text = FIXTURE.read_bytes().rstrip()
    for size in [*range(0, len(text), 97), len(text) - 1]:
        with pytest.raises(InputError, match="not a whole model"):
            file.loads(text[:size])


def test_a_file_edited_at_random_is_refused_or_still_monotone():
    rng, text, refused = np.random.default_rng(0), FIXTURE.read_text(), 0
    junk = [-1, 0, 2, -0.5, 1e308, 10**400, math.nan, "Read", "__import__", None, True, [], {}]
    for _ in range(400):
        data = holder = json.loads(text)
        key = rng.choice(list(data)) if rng.random() < 0.4 else "nodes"
        while isinstance(holder[key], list | dict) and holder[key] and rng.random() < 0.9:
            holder = holder[key]
            key = list(holder if isinstance(holder, dict) else range(len(holder)))[
                rng.integers(len(holder))
            ]
        holder[key] = junk[rng.integers(len(junk))]
        try:
            model = file.loads(json.dumps(data))
        except InputError:
            refused += 1
            continue
        rows = awkward_rows(model, rng, 100)
        assert (model.decision_function(riskier(rows, rng)) >= model.decision_function(rows)).all()
    assert 200 < refused < 400


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "upgrade mono-jax"),
        ("mono-jax model", "something else", "not a mono-jax model"),
        ('"name": "down", "sign": -1', '"name": "down", "sign": 1', "against its direction"),
        ('"name": "up", "direction": 1', '"name": "up", "direction": 0', "differ from its schema"),
    ],
)
def test_edits_are_refused_by_name(old, new, cause, tmp_path):
    (path := tmp_path / "model.json").write_text(FIXTURE.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"model.json: .*{cause}"):
        load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_is_the_same_model(encoding, tmp_path):
    (path := tmp_path / "m.json").write_text(FIXTURE.read_text(), encoding, newline="\r\n")
    assert file.dumps(load(path)) == file.dumps(load(FIXTURE))


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    random_model(0).save(path := tmp_path / "model.json")
    before = path.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        random_model(1).save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
