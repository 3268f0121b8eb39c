"""E12's rows, its claim and its page."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from ml_collections import ConfigDict
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error

from mono_jax.evaluation import bootstrap
from mono_jax.report import figures
from mono_jax.report.ledger import Ledger, Scores, paired, select
from mono_jax.report.page import Block, Claim, Figure, Heading, Report
from mono_jax.report.tables import pivot
from mono_jax.runs.run import Run, StoredTrial
from mono_jax.runs.specs import Cell

from .bench import CEILING, RNN, describe
from .e12_tables import TASKS
from .e12_teachers import TEACHERS, Teacher
from .study import every

DEFAULT, NET, GBM, LINE = "residual_default", "residual_net", "monotone_gbm", "least_squares"
INTERACTING = ("min_max", "product")
STATEMENT = (
    "The default block trains at depth, and its branches do the work. Each teacher gives 512 noisy "
    "training rows and 4,096 more to test on, standardised; training is full-batch Adam at 0.01."
)


def report(run: Run, config: ConfigDict) -> Report:
    ledger = Ledger(run, "E12")
    for cell in ledger.cells:
        add = _teacher if cell.regime in TEACHERS else _table if cell.regime in TASKS else _sequence
        add(ledger, cell)
    ledger.audits("text", Cell("all", "", "all"), list(ledger.cells))
    results = ledger.frame()
    shape = results["condition"].str.extract(r"depth=(?P<depth>\d+);sub_depth=(?P<sub_depth>\w+)")
    sweep = select(results.join(shape), table="sweep")
    blocks = [
        _claim(sweep),
        *_sweep_exhibits(sweep),
        Heading("Real tables"),
        pivot(
            select(results, table="tables"),
            "Test figures with 95% intervals over seeds and rows. Accuracy should be high, and "
            "the errors low. mononet's figures are its own, tuned on the training rows. "
            "Neither of ours is tuned to a table, and both average five folds' fits.",
            ["model", "condition"],
            ["regime", "metric"],
            digits=3,
        ),
        Heading("Inside the sequence model"),
        pivot(
            select(results, table="sequence"),
            f"Test AUC, and its difference from the paper's model. {describe(config)}",
            ["model", "condition"],
            "regime",
        ),
    ]
    return Report("E12: deep monotone residual networks", results, blocks)


def _teacher(ledger: Ledger, cell: Cell) -> None:
    records = [trial.record("trainability") for trial in ledger.cells[cell]]
    for metric in records[0]:
        ledger.add("sweep", cell, metric, (record[metric] for record in records))
    train, _, test = Teacher(cell.regime).load(0)
    line = LinearRegression().fit(train.static, train.labels)
    for metric, rows in (("train_mse", train), ("test_mse", test)):
        error = mean_squared_error(rows.labels, line.predict(rows.static))
        ledger.add("sweep", Cell(cell.regime, "", LINE), metric, [error])


def _table(ledger: Ledger, cell: Cell) -> None:
    task = TASKS[cell.regime]

    def figures_of(trial: StoredTrial) -> np.ndarray:
        """The metric on the test rows, then on each resample of them."""
        outputs, labels, *_ = trial.predictions
        rows = (outputs - labels) ** 2 if task.regression else 1.0 * ((outputs > 0) == labels)
        means = np.append(rows.mean(), bootstrap.resample_mean(rows))
        return np.sqrt(means) if task.metric == "rmse" else means

    def add(cell: Cell, metric: str, values: np.ndarray) -> None:
        if len(values):
            ledger.add(
                "tables",
                cell,
                metric,
                values[:, 0],
                bootstrap.interval(values[:, 1:], same_rows=True),
            )

    own: Scores = ledger.scores(cell, figures_of)
    add(cell, task.metric, np.array(list(own.values())))
    if cell.arm == NET:
        rival = ledger.scores(Cell(cell.regime, "", GBM), figures_of)
        add(cell._replace(arm=f"{NET}-{GBM}"), f"delta_{task.metric}", paired(own, rival))
    ledger.add("tables", Cell(cell.regime, "quoted", "mononet"), task.metric, [task.mononet])


def _sequence(ledger: Ledger, cell: Cell) -> None:
    ledger.metric("sequence", cell)
    if cell.arm not in (RNN, CEILING):
        ledger.contrast("sequence", cell, Cell(cell.regime, "", RNN))


def _claim(sweep: pd.DataFrame) -> Claim:
    means = select(sweep, model=DEFAULT).set_index(["regime", "condition", "metric"])["mean"]

    def figure(teacher: str, depth: int, sub_depth: int = 2, metric: str = "test_mse") -> float:
        return means.get((teacher, f"depth={depth};sub_depth={sub_depth}", metric), np.nan)

    deep = {f"depth {depth}": figure("softplus_sum", depth) for depth in (32, 128)}
    long = {teacher: figure(teacher, 32, 8) / figure(teacher, 32) for teacher in TEACHERS}
    bare = "test_mse_without_branches"
    deleted = {each: figure(each, 32, metric=bare) / figure(each, 32) for each in INTERACTING}
    shallow = {each: figure(each, 0) / figure(each, 32) for each in INTERACTING}
    clauses = [
        every("On mononet's target, test MSE is at most 0.004.", deep, lambda e: e <= 0.004, ".4f"),
        every(
            "Branches of 8 layers have under twice the error of 2.", long, lambda r: r < 2, ".2f"
        ),
        every("Deleting the branches at least doubles it.", deleted, lambda r: r >= 2, ".1f"),
        every("Training with no blocks raises it too (ratio).", shallow, lambda r: r > 1, ".1f"),
    ]
    return Claim("Depth", STATEMENT, clauses)


def _sweep_exhibits(sweep: pd.DataFrame) -> Iterator[Block]:
    stacks = sweep.dropna(subset="depth").assign(std=np.nan)
    stacks = stacks.assign(K="K=" + stacks["sub_depth"])
    yield Heading("Does depth train?")
    yield _error_by_depth(sweep)
    target = select(stacks, regime="softplus_sum")
    for metric, caption, digits in (
        ("train_mse", "Final training MSE on mononet's target, capped at a million.", 4),
        ("test_mse", "Held-out MSE.", 4),
        ("init_grad_norm", "The input gradient's norm at initialisation.", 1),
        ("branch_gate_max", "The largest branch gate after training.", 4),
        ("skip_gate_mean", "The mean skip gate after training.", 3),
    ):
        yield pivot(select(target, metric=metric), caption, ["model", "depth"], "K", digits=digits)
    errors = select(sweep, metric=["test_mse", "test_mse_without_branches"])
    errors = errors[errors["depth"].isin(["0", "32"]) | (errors["model"] == LINE)]
    errors = errors[~errors["sub_depth"].isin(["1", "4", "8", "plain"])].assign(std=np.nan)
    caption = "Held-out MSE as trained, and with every branch then deleted."
    yield pivot(errors, caption, ["regime", "model", "condition"], "metric")


def _error_by_depth(sweep: pd.DataFrame) -> Figure | None:
    errors = select(sweep, metric="test_mse")
    curves = select(errors, sub_depth="2")
    if curves.empty:
        return None
    curves = curves.assign(x=curves["depth"].astype(float))
    styles = {model: {"color": f"C{k}"} for k, model in enumerate(dict.fromkeys(curves["model"]))}
    teachers = list(dict.fromkeys(curves["regime"]))
    figure, axes = figures.panels(1, len(teachers))
    for panel, teacher in zip(axes, teachers, strict=True):
        figures.curves(panel, select(curves, regime=teacher), styles)
        line = select(errors, regime=teacher, model=LINE)["mean"].item()
        panel.axhline(line, color="0.4", ls=":", label=LINE)
        panel.set_xscale("symlog", linthresh=4, base=2, linscale=0.5)
        panel.set_xticks(ticks := sorted(set(curves["x"])), [f"{tick:g}" for tick in ticks])
        panel.set(title=teacher, xlabel="depth", ylabel="held-out MSE", yscale="log")
        panel.set_xlim(left=-1)
    figures.legend(figure)
    return Figure("depth", "Blocks of two layers. Bands are one standard deviation.", figure)
