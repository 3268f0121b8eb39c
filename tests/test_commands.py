"""init, fit, score and export, as a user meets them."""

import gzip
import shutil
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import mono_jax
from mono_jax.cli import main
from mono_jax.data.tables import resolve
from mono_jax.evaluation.stability import Histogram, psi
from mono_jax.exact.model import ExactModel
from mono_jax.exact.nodes import Add, Both, Read, Reduce, Table
from mono_jax.statistics.library import Ewma, LowWater
from mono_jax.workflow.config import load_config
from mono_jax.workflow.points import Scale, points_table

COUNT, STEPS = 600, 3
LATE = "=late()"
IDS = ["007", "7", "=1+1", "+1+1", "@SUM(A1)", "-1-1", "+A1", "-17", 'a,"b"', "<r>x</r>"]
CONFIG = f"""
data = "train.csv"
outcome = "bad"
id = "id"
time = "day"
series = {{"{LATE}" = 1, paid = -1}}
static = {{kind = 0}}
free = {{paid = [-9]}}
"""


@pytest.fixture(scope="module")
def train():
    rng = np.random.default_rng(0)
    late, paid = rng.normal(size=(2, COUNT, STEPS)).round(2)
    kind, coded = rng.integers(2, size=COUNT), rng.random(COUNT) < 0.2
    paid[coded, -1] = -9
    logit = 1.5 * late[:, -1] - np.where(coded, -2, paid[:, -1]) + kind - 1
    return pl.DataFrame(
        {
            "id": np.repeat(IDS + [f"n{k}" for k in range(COUNT - len(IDS))], STEPS),
            "day": ["2024-03-01", "2024-03-02", "2024-03-03"] * COUNT,
            LATE: late.ravel(),
            "paid": paid.ravel(),
            "kind": np.repeat(np.array(["=a()", "b"])[kind], STEPS),
            "bad": np.repeat(rng.binomial(1, 1 / (1 + np.exp(-logit))), STEPS),
        }
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, train):
    folder = tmp_path_factory.mktemp("fitted")
    train.write_csv(folder / "train.csv")
    (folder / "config.toml").write_text(CONFIG)
    mono_jax.fit(folder / "config.toml", folder / "model.json")
    mono_jax.score(folder / "model.json", folder / "train.csv", folder / "scores.csv")
    return folder


@pytest.fixture
def here(fitted, tmp_path, monkeypatch):
    """A working folder with the data, its config, a model and scores."""
    monkeypatch.chdir(shutil.copytree(fitted, tmp_path, dirs_exist_ok=True))
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def scored(frame, **options):
    mono_jax.score("model.json", frame, "out.parquet", **options)
    return pl.read_parquet("out.parquet")


def test_scores_points_and_reasons_add_up(here, train):
    table, model = scored(train, reasons=2, scale=Scale(500, 4, 25)), mono_jax.load("model.json")
    np.testing.assert_array_equal(table["log_odds"], model.decision_function(train))
    odds_against = (1 - table["probability"]) / table["probability"]
    np.testing.assert_allclose(table["points"], 500 + 25 * np.log2(odds_against / 4))
    parts = table.select("contribution_1", "contribution_2", "other", "base")
    np.testing.assert_allclose(parts.sum_horizontal(), table["log_odds"], atol=1e-12)
    full = model.reasons(train).drop(columns="(base)")
    full["paid"] += full.pop("paid=-9")
    expected = [
        name if most > 0 else None
        for name, most in zip(full.idxmax(axis=1), full.max(axis=1), strict=True)
    ]
    assert table["reason_1"].to_list() == expected
    assert set(expected) >= {LATE, "paid", None}
    np.testing.assert_allclose(table["contribution_2"], np.sort(full, axis=1)[:, -2].clip(0))


def test_a_row_of_scores_depends_on_its_entity_alone(here, train, monkeypatch):
    whole = scored(train)
    assert scored(train.head(STEPS)).equals(whole.head(1))
    monkeypatch.setattr("mono_jax.data.tables.BATCH_CELLS", 2000)
    assert scored(train.reverse(), drift="drift.csv").equals(whole.reverse())
    assert pl.read_csv("drift.csv")["psi"].to_list() == [0.0] * 5


def test_text_stays_text_in_every_kind_of_output(here, train, caplog):
    assert scored(train)["id"].head(len(IDS)).to_list() == IDS
    for name in ("s.xlsx", "s.csv.gz"):
        assert main(["score", "model.json", "train.csv", "--out", name, "--drift", f"d{name}"]) == 0
    assert main(["export", "model.json", "--out", "points.xlsx"]) == 0
    for name in ("points.xlsx", "ds.xlsx", "s.xlsx"):
        sheet = openpyxl.load_workbook(name).active
        assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    assert [cell.value for cell in sheet["A"]][1 : len(IDS) + 1] == IDS
    assert gzip.decompress((here / "s.csv.gz").read_bytes()) == (here / "scores.csv").read_bytes()
    table = pl.read_csv("scores.csv", infer_schema=False)
    assert table["id"].head(len(IDS)).to_list() == [
        *IDS[:2],
        *(f"'{each}" for each in IDS[2:7]),
        *IDS[7:],
    ]
    assert f"'{LATE}" in table["reason_1"]
    assert "would run as formulas" in caplog.text
    assert main(["score", "model.json", "train.csv", "--verbatim"]) == 0
    assert pl.read_csv("scores.csv", infer_schema=False)["id"].head(len(IDS)).to_list() == IDS


def test_a_file_as_a_spreadsheet_saves_it_scores_the_same(here, train, capsys):
    saved = train.with_columns(pl.col("day").str.to_date().dt.strftime("%d/%m/%Y")).rename(
        str.upper
    )
    text = saved.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    (here / "saved.csv").write_text(f"Accounts, March\n\n{text}\n;;;;;\n", "utf-8-sig", newline="")
    command = ["score", "model.json", "saved.csv", "--out=again.csv"]
    assert main(command) == 2
    assert "can be read in two ways" in capsys.readouterr().err
    assert main([*command, "--dates=dmy"]) == 0
    assert (here / "again.csv").read_bytes() == (here / "scores.csv").read_bytes()


def last_cell(frame, column, value):
    return frame.with_columns(frame[column].cast(pl.String).scatter(len(frame) - 1, value))


LAST = COUNT * STEPS + 1
FAULTS = {
    f"column 'day', row {LAST}: id 'n589' has this time": lambda f: last_cell(
        f, "day", "2024-03-02"
    ),
    f"column 'paid', row {LAST}: 'none' is not a number": lambda f: last_cell(f, "paid", "none"),
    f"column 'day', row {LAST}: this id's times lie": lambda f: last_cell(f, "day", "2924-03-03"),
    "has no column 'paid' in row 1": lambda f: f.drop("paid"),
    "has no rows of data": lambda f: f.head(0),
    "is empty": lambda f: f.select(),
}


@pytest.mark.parametrize("message", FAULTS)
@pytest.mark.parametrize("command", ["fit config.toml --data", "score model.json"])
def test_bad_data_is_one_line_and_loses_nothing(here, train, capsys, monkeypatch, command, message):
    monkeypatch.setattr("mono_jax.data.tables.BATCH_CELLS", 8000)  # so that output has begun
    FAULTS[message](train).write_csv("bad.csv")
    before = contents(here)
    assert main([*command.split(), "bad.csv"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("mono-jax: bad.csv")
    assert message in line
    assert contents(here) == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("init train.csv --out=config.toml", "may hold your edits"),
        ("init train.csv --outcome=paid", "must have exactly two values"),
        ("fit train.csv", "is data, not a config"),
        ("fit config.toml --out=train.csv", "must end in .json"),
        ("fit config.toml --out=absent/model.json", "there is no folder absent"),
        ("score model.json train.csv --out=train.csv", "this command reads it"),
        ("score model.json train.csv --drift=scores.csv", "cannot both"),
        ("score model.json train.csv --pdo=0", "pdo"),
        ("score train.csv model.json", "not a whole model file"),
        ("export model.json --out=model.json", "must end in .sql"),
    ],
)
def test_a_slip_on_the_command_line_loses_nothing(here, capsys, command, message):
    before = contents(here)
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert contents(here) == before


def test_fit_names_an_outcome_that_changes_within_an_id(here, train, capsys):
    last_cell(train, "bad", str(1 - train["bad"][-1])).write_csv("bad.csv")
    before = contents(here)
    assert main(["fit", "config.toml", "--data=bad.csv"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"mono-jax: bad.csv, column 'bad', row {LAST}: ")
    assert line.endswith(f"differs from row {LAST - 2}, which has the same id")
    assert contents(here) == before


def test_frames_schemas_and_models_stand_in_for_files(here, train):
    frame = pd.DataFrame(train.to_dict(as_series=False)).astype({"day": "datetime64[s]"})
    drafted = load_config(mono_jax.init(frame), frame).schema
    assert (drafted.id, drafted.time, drafted.outcome) == ("id", "day", "bad")
    model = mono_jax.fit(load_config("config.toml").schema, "again.json", data=frame)
    assert (here / "again.json").read_bytes() == (here / "model.json").read_bytes()
    mono_jax.score(model, frame, "again.csv")
    assert (here / "again.csv").read_bytes() == (here / "scores.csv").read_bytes()
    assert mono_jax.export(model, "a.sql").read_text() == mono_jax.export("model.json").read_text()
    np.testing.assert_array_equal(
        model.predict_proba("train.csv")[:, 1], scored(train)["probability"]
    )


def test_fit_names_a_series_that_contradicts_its_direction(here, caplog):
    (here / "config.toml").write_text(CONFIG.replace("paid = -1", "paid = 1"))
    assert main(["fit", "config.toml"]) == 0
    assert "'paid' is declared +1" in caplog.text


def test_drift_counts_gaps_unseen_levels_and_values_out_of_range(here, train, caplog):
    new = train.with_columns(pl.col(LATE) + 100, kind=pl.lit("c"))
    drift = mono_jax.score("model.json", new, drift="drift.csv").drift.rows_by_key(
        "input", named=True, unique=True
    )
    assert (drift[LATE]["out_of_range"], drift["kind"]["gaps"]) == (1, 1)
    assert drift["(log-odds)"]["psi"] > 1
    assert (drift["paid"]["psi"], drift["paid"]["alert"]) == (0, None)
    assert "1,800 cells hold a level not seen in training ('c')" in caplog.text
    mono_jax.load("model.json").save("bare.json")
    with pytest.raises(mono_jax.InputError, match="does not describe its training data"):
        mono_jax.score("bare.json", new, drift="drift.csv")


def test_psi_is_its_formula_on_the_training_deciles():
    old, new = np.arange(1.0, 1001), np.random.default_rng(0).normal(600, 300, 5000)
    q = np.histogram(new, [-np.inf, *range(100, 1000, 100), np.inf])[0] / len(new)
    training = Histogram.of(old)
    scored = training.emptied().add(new[:99]).add(np.append(new[99:], [np.nan] * 5000))
    assert psi(training, scored) == pytest.approx(np.sum((q - 0.1) * np.log(q / 0.1)))
    assert (scored.gaps, scored.outside) == (0.5, np.mean((new < 1) | (new > 1000)))


def test_the_points_table_adds_up_by_hand(here, train):
    schema = resolve(load_config("config.toml").schema, train)
    worst = Table(
        Reduce(Read("paid", -1, 0.0), LowWater()), (-50, -1.0, 0.5, 9.0, 50), (0, 1, 2, 4, 9)
    )
    recent = Table(Reduce(Read(LATE, 1, 0.0), Ewma(0.5)), (-1.0, 2.0), (0.0, 1.0))
    kind = Table(Read("kind", 1, -1.0), (-1.0, 0.0, 1.0), (0.0, 0.2, 0.9))
    logit = Add((worst, kind, Both(recent, kind)), (1.0, 0.5, 2.0), -2.0)
    frame = train.with_columns(pl.col("paid").abs() - 0.5)
    model = ExactModel.fitted(logit, mono_jax.load("model.json").histories(frame), schema)
    table = points_table(model)

    def look_up(characteristic, x, column):
        lines = table.filter(characteristic=characteristic).sort("value")
        return np.interp(x, lines["value"], lines[column])

    late, paid = (frame[name].to_numpy().reshape(COUNT, STEPS) for name in (LATE, "paid"))
    decay = table.filter(pl.col("characteristic").str.starts_with("decay"))["value"].item()
    levels = dict(table.filter(characteristic="kind").select("attribute", "value").rows())
    codes = [levels[level] for level in frame["kind"][::STEPS]]
    ramps = look_up("ramp of kind", codes, "output") * look_up(
        f"ramp of EWMA of {LATE}, decay 0.50", late @ decay ** np.arange(STEPS)[::-1], "output"
    )
    total = table["points"][0] + look_up("highest paid", paid.max(axis=1), "points")
    total += look_up("kind", codes, "points")
    total += ramps * table.filter(pl.col("characteristic").str.contains("AND"))["points"].item()
    np.testing.assert_allclose(total, Scale().points(model.decision_function(frame)), atol=0.003)


def test_score_and_export_load_nothing_heavy(here):
    script = """if True:
        import sys
        from mono_jax.cli import main
        assert "numpy" not in sys.modules
        assert main("score model.json train.csv --drift=drift.xlsx".split()) == 0
        assert main("export model.json".split()) == 0
        assert main("export model.json --out=points.csv".split()) == 0
        assert not {"jax", "sklearn", "pandas", "scipy"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("name", "file", "horizon"),
    [("taiwan", "taiwan-as-published.csv", 6), ("physionet", "physionet.csv.gz", 48)],
)
def test_a_bundled_config_reads_its_data(real_data, name, file, horizon):
    assert load_config(name).data.name == file
    config = load_config(name, real_data / file)
    assert resolve(config.schema, config.table()).horizon == horizon
