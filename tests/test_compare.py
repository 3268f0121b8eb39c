"""The splits, metrics and page of `compare`. tests/test_tutorial.py runs it with every arm."""

import html

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

import mono_jax
from mono_jax import InputError, Schema
from mono_jax.cli import main
from mono_jax.data.folds import Fold, FoldedTable
from mono_jax.data.splits import Dealt, Named, OutOfTime
from mono_jax.evaluation.metrics import Predictions
from mono_jax.evaluation.scorecard import gini, ks
from mono_jax.report.ledger import select
from mono_jax.validation.arms import Stress
from mono_jax.validation.segments import segments_of

COUNT = 1000
NAME, LEVEL = r"<script>$\x$", "<img src=x>$^$"
SCHEMA = Schema(
    outcome="<b>bad", id="id", series={NAME: -1}, steps={NAME: ["a", "b"]}, static={"kind": 0}
)
GROUPED = SCHEMA.replace(group="home")


@pytest.fixture(scope="module")
def frame():
    rng, number = np.random.default_rng(0), np.arange(COUNT)
    a, b, kind = *rng.normal(size=(2, COUNT)), rng.integers(2, size=COUNT)
    columns = {
        "id": number,
        "a": a,
        "b": b,
        "kind": np.array([LEVEL, "plain"])[kind],
        "<b>bad": rng.binomial(1, 1 / (1 + np.exp(2 + 2 * b - 2 * kind))),
        "home": (number + 2) // 4,
        "opened": [f"2024-{1 + k // 100:02}-15" for k in number],
        "weight": rng.integers(4, size=COUNT),
        "income": pl.Series(np.where(number < 200, np.nan, number), nan_to_null=True),
    }
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def path(tmp_path_factory, frame):
    frame.write_csv(path := tmp_path_factory.mktemp("compare") / "table.csv")
    return str(path)


@pytest.mark.parametrize("schema", [SCHEMA, GROUPED])
def test_folds_are_even_and_share_no_entity_or_group(path, schema):
    table = FoldedTable.open(path, schema, Dealt(4))
    splits = [Fold(table, index).load(0) for index in table.folds]
    assert sorted(np.concatenate([each.test.ids for each in splits]).astype(int)) == [*range(COUNT)]
    assert np.ptp([each.test.labels.sum() for each in splits]) <= (4 if schema.group else 1)
    for parts in splits:
        keys = [set(part.group if schema.group else part.ids) for part in parts]
        assert sum(map(len, keys)) == len(set.union(*keys))
        assert sum(map(len, parts)) == COUNT


@pytest.mark.parametrize(
    ("schema", "cutoff", "trained", "first"),
    [(SCHEMA, None, 800, 800), (SCHEMA, "2024-07", 600, 600), (GROUPED, "2024-07-15", 598, 600)],
)
def test_an_out_of_time_test_follows_its_training(path, schema, cutoff, trained, first):
    table = FoldedTable.open(path, schema, OutOfTime("opened", cutoff))
    train, _, test = Fold(table, 0, validates=False).load(0)
    assert table.folds == range(1)
    assert train.ids.astype(int).tolist() == [*range(trained)]
    assert test.ids.astype(int).tolist() == [*range(first, COUNT)]


@pytest.mark.parametrize(
    ("schema", "split", "message"),
    [
        (SCHEMA, Named("id"), "must name 2 to 50 folds"),
        (SCHEMA, Named("<b>bad"), "only one outcome to test on"),
        (GROUPED, Named("opened"), "puts one 'home' in two folds"),
        (SCHEMA, OutOfTime(), "no time of its own"),
        (SCHEMA, OutOfTime("opened", "2030-01"), "no entity lies at or after"),
        (SCHEMA, OutOfTime("opened", "July"), "not a number or like"),
        (SCHEMA.replace(group="weight"), OutOfTime("opened"), "nothing to train on"),
        (SCHEMA.replace(group="weight"), Dealt(5), "4 groups cannot fill 5 folds"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(path, schema, split, message):
    with pytest.raises(InputError, match=message):
        FoldedTable.open(path, schema, split)


def test_gini_and_ks_match_their_oracles_with_ties_and_weights(frame):
    x, y, w = (
        -frame["b"].to_numpy().round(1),
        frame["<b>bad"].to_numpy(),
        frame["weight"].to_numpy(),
    )
    xs, ys = np.repeat(x, w), np.repeat(y, w)
    assert gini(Predictions(x, y, w)) == pytest.approx(2 * roc_auc_score(ys, xs) - 1)
    assert ks(Predictions(x, y, w)) == pytest.approx(ks_2samp(xs[ys == 0], xs[ys == 1]).statistic)


def test_stress_stretches_only_the_risky_side(path):
    histories = FoldedTable.open(path, SCHEMA, Dealt()).contents.histories
    x, middle = histories.values, np.median(histories.values)
    expected = np.where(x < middle, middle + 3 * (x - middle), x)
    np.testing.assert_allclose(Stress(3)(histories, np.random.default_rng(0)).values, expected)


def test_a_segment_of_numbers_is_quartiles_and_gaps(path):
    histories, _, schema = FoldedTable.open(path, SCHEMA, Dealt()).contents
    income, kind = segments_of(histories, schema, lambda: path, ["income"])
    assert income.labels == ["200 to 399", "400 to 599", "600 to 799", "800 to 999", "(empty)"]
    assert income.segment.tolist() == np.repeat([4, 0, 1, 2, 3], 200).tolist()
    assert kind.labels[:2] == [LEVEL, "plain"]


def test_a_frame_is_known_by_its_content(frame, path, tmp_path):
    table = FoldedTable.open(frame, SCHEMA, Dealt(2))
    assert table == FoldedTable.open(frame.lazy(), SCHEMA, Dealt(2))
    assert table != FoldedTable.open(frame.with_columns(a=0), SCHEMA, Dealt(2))
    options = {"folds": 2, "arms": [], "segments": ["income"], "workdir": tmp_path, "workers": 0}
    run = mono_jax.compare(SCHEMA, data=frame, **options)
    logits = run.fit("scorer", seed=1).predictions.logits
    from_file = Fold(FoldedTable.open(path, SCHEMA, Dealt(2)), 1).load(0).test
    np.testing.assert_array_equal(logits, run.fit("scorer", seed=1).model.logits(from_file))


def test_a_weighted_out_of_time_report_keeps_names_as_text(path, frame, tmp_path):
    (tmp_path / "odd.toml").write_text(
        f"""data = '{path}'
        outcome = '<b>bad'
        id = 'id'
        group = 'home'
        weight = 'weight'
        series = {{'{NAME}' = -1}}
        steps = {{'{NAME}' = ['a', 'b']}}
        static = {{kind = 0}}"""
    )
    options = ["--out-of-time=opened", "--arms=grid_gbm", "--segments=income", "--workers=0"]
    assert main(["compare", str(tmp_path / "odd.toml"), f"--workdir={tmp_path}", *options]) == 0
    page = (tmp_path / "odd-compare" / "report.html").read_text(encoding="utf-8")
    for text in (NAME, LEVEL, "<b>bad"):
        assert text not in page
        assert text in html.unescape(page)
    run = mono_jax.open_run(tmp_path / "odd-compare")
    late, logits = frame[800:], run.fit("scorer").predictions.logits
    [found] = select(run.results, table="quality", model="scorer", metric="auc")["mean"]
    assert f"AUC is {found:.3f}" in page
    assert found == pytest.approx(
        roc_auc_score(late["<b>bad"], logits, sample_weight=late["weight"])
    )
