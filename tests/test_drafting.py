"""Drafting a config, loading it, and checking it against the data."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from mono_jax import Histories, InputError
from mono_jax.data.tables import resolve, to_histories
from mono_jax.workflow.checks import association, check
from mono_jax.workflow.config import load_config
from mono_jax.workflow.draft import draft_config

COUNT, STEPS = 2000, 4


@pytest.fixture(scope="module")
def sample():
    """Risk rises with the first series and falls with the second, most at the latest step."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(COUNT, STEPS, 3)).round(3)
    logit = (x[:, :, 0] - x[:, :, 1]) @ [0.1, 0.2, 0.5, 1.5] - 1.5
    return x, (rng.random(COUNT) < 1 / (1 + np.exp(-logit))).astype(int)


def drafted(path, folder, edit=lambda text: text):
    (folder / "config.toml").write_text(edit(draft_config(path, folder)), encoding="utf-8")
    return load_config(folder / "config.toml")


def histories_of(config):
    table = config.table()
    return to_histories(table, resolve(config.schema, table))


@pytest.mark.parametrize(
    "labels",
    [
        ["_1", "_2", "_3", "_10"],
        ["4", "3", "2", "0"],
        [" Nov 2023", " Dec 2023", " Jan 2024", " Feb 2024"],
        ["_11_2023", "_12_2023", "_01_2024", "_02_2024"],
    ],
)
def test_a_wide_draft_finds_series_order_and_directions(tmp_path, sample, labels):
    x, y = sample
    names = ["late", "paid", "noise"]
    columns = {n + labels[t]: x[:, t, k] for k, n in enumerate(names) for t in (2, 0, 3, 1)}
    extras = {"status": np.where(y, "bad", "good"), "sex": np.arange(COUNT) % 2, "fold": y * 0}
    pl.DataFrame({"Account No": range(COUNT), **columns, **extras}).write_csv(tmp_path / "a.csv")
    config = drafted(tmp_path / "a.csv", tmp_path)
    assert (config.schema.id, config.schema.outcome) == ("Account No", "status")
    assert config.schema.series == {"late": 1, "noise": 0, "paid": -1}
    assert config.schema.static == {}
    np.testing.assert_array_equal(histories_of(config).values, x[:, :, [0, 2, 1]])
    np.testing.assert_array_equal(histories_of(config).outcome, y)


def test_a_long_draft_keeps_odd_names_and_only_suggests_codes(tmp_path, sample):
    x, y = sample
    odd = 'a.b = "c"\\\n[static] # \x7f é'
    late = pl.Series(x[:, :, 0].ravel()).cast(pl.String).scatter([0, 1], ["-999", "closed"])
    frame = pl.DataFrame(
        {
            "loan": np.arange(COUNT).repeat(STEPS),
            "when": ["2023-11", "2023-12", "2024-01", "2024-02"] * COUNT,
            "late": late,
            odd: x[:, :, 1].ravel(),
            "area": np.resize(["n", "s", "e"], COUNT).repeat(STEPS),
            "y": y.repeat(STEPS),
        }
    )
    frame.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "a.csv")
    config = drafted(tmp_path / "a.csv", tmp_path)
    schema = config.schema
    assert (schema.id, schema.time, schema.step, schema.horizon) == ("loan", "when", "1 month", 4)
    assert (schema.series, schema.static) == ({odd: -1, "late": 1}, {"area": 0})
    with pytest.raises(InputError, match="'closed' is not a number"):
        histories_of(config)
    config = drafted(tmp_path / "a.csv", tmp_path, lambda text: text.replace("# late =", "late ="))
    assert config.schema.missing == {"late": ("closed", -999)}
    assert np.isnan(histories_of(config).values).sum() == 2


def test_a_draft_copes_with_stray_spellings_and_names_a_row_of_totals(tmp_path):
    rows = (
        "id,t,x,area,void,y\na,1,1,North,,0\na,2,2,north ,,0\nb,1,3,s,,1\nc,1,3,s,,1\nd,1,3,s,,0\n"
    )
    (tmp_path / "a.csv").write_text(rows)
    assert drafted(tmp_path / "a.csv", tmp_path).schema.static == {"area": 0}
    (tmp_path / "a.csv").write_text(rows + "Total,6,12,,,2\n")
    with pytest.raises(InputError, match="column 'y', row 7: '2' is not 0 or 1"):
        draft_config(tmp_path / "a.csv")


def test_a_draft_from_the_first_months_of_a_file_cuts_no_history(tmp_path, sample, monkeypatch):
    x, y = sample
    columns = {"id": np.tile(np.arange(COUNT), STEPS), "t": np.arange(STEPS).repeat(COUNT)}
    columns |= {"late": x[:, :, 0].T.ravel(), "y": np.tile(y, STEPS)}
    pl.DataFrame(columns).write_csv(tmp_path / "a.csv")
    monkeypatch.setattr("mono_jax.workflow.draft.SAMPLE_CELLS", 2 * COUNT * len(columns))
    histories = histories_of(drafted(tmp_path / "a.csv", tmp_path))
    np.testing.assert_array_equal(histories.values, x[:, :, :1])


def test_the_published_taiwan_file_needs_no_repair(real_data, tmp_path):
    config = drafted(real_data / "taiwan-as-published.csv", tmp_path)
    assert config.schema.outcome == "default payment next month"
    assert config.schema.series == {"BILL_AMT": 0, "PAY": 1, "PAY_AMT": -1}
    clean = pl.read_csv(real_data / "taiwan.csv.gz", infer_schema_length=None)
    histories = histories_of(config)
    np.testing.assert_array_equal(histories.values[:, :, 1], clean.select("^status_.*$"))
    np.testing.assert_array_equal(histories.values[:, :, 2], clean.select("^paid_.*$"))
    assert check(histories) == []


def test_the_physionet_draft_has_the_clinical_directions(real_data, tmp_path):
    schema = drafted(real_data / "physionet.csv.gz", tmp_path).schema
    assert (schema.outcome, schema.time, schema.step, schema.horizon) == ("death", "hour", 1, 48)
    assert dict(schema.series) == dict.fromkeys(
        ["BUN", "Creatinine", "Lactate", "Bilirubin", "FiO2"], 1
    ) | dict.fromkeys(["GCS", "SysBP", "Urine", "HCO3", "Platelets"], -1)
    assert schema.static == {"age": 1, "icu_type": 0}


def test_checks_name_the_series_that_contradicts(sample):
    x, y = sample

    def found(values):
        return [(f.name, f.kind) for f in check(Histories.from_array(values, y))]

    right = x * [1, -1, 1]
    assert found(right) == []
    assert found(x) == [("x1", "direction")]
    assert found(right[:, ::-1]) == [("x0", "order"), ("x1", "order")]
    assert found(right * [1, 1, np.nan]) == [("x2", "empty")]


def test_association_is_the_auc_and_rarely_fires_on_noise(sample):
    x, y = sample
    tied = x[:, -1, :1].round()
    assert association(tied, y).effect + 0.5 == pytest.approx(roc_auc_score(y, tied))
    noise = np.random.default_rng(1).normal(size=(300, 200, 1))
    assert sum(association(values, y[:200]).sign != 0 for values in noise) <= 3


GOOD = 'data = "a.csv"\noutcome = "y"\n[static]\nx = 1\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD.replace('"y"', "y"), "not valid TOML: .* line 2"),
        (GOOD.replace("outcome", "outcom"), "unknown setting 'outcom'"),
        (GOOD.replace('data = "a.csv"', ""), "data is not set"),
        (GOOD.replace('"a.csv"', "1"), "data must be text"),
        (GOOD.replace("x = 1", 'x = "up"'), "direction of static 'x'"),
        (GOOD + "bill.amount = 1", "needs quotes"),
        (GOOD + 'weight = "w"', r"weight is under \[static\]"),
    ],
)
def test_a_bad_config_is_named(tmp_path, content, message):
    (tmp_path / "c.toml").write_text("\ufeff" + content, encoding="utf-8")
    with pytest.raises(InputError, match=rf"c\.toml.* {message}"):
        load_config(tmp_path / "c.toml")
