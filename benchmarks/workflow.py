"""The commands, each in a new process, beside Polars and LightGBM (benchmarks/workflow_peer.py).

    python benchmarks/workflow.py [--rows=10000000] [--files=sorted.csv,shuffled.csv,sorted.parquet]

The generated table is long: 24 month ends for each account, six series with gaps, and two static
columns. Both sides learn from 20,000 accounts, score others, and may use every core. Times include
start-up, and peak memory includes the pages of a file that is mapped. The peer's reasons would take
minutes on the large file, so there it is compared without them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

STEPS, TRAINING = 24, 20_000
FILES = ("sorted.csv", "shuffled.csv", "sorted.parquet")
OURS = [str(Path(sys.executable).with_name("mono-jax"))]
PEER = [sys.executable, str(Path(__file__).resolve().with_name("workflow_peer.py"))]
CONFIG = """
data = "train.csv"
outcome = "default"
id = "id"
time = "month"
series = {balance = 1, utilisation = 1, arrears = 1, payment = -1, cash = 1, enquiries = 1}
static = {age = -1, region = 0}
"""


def write(path: Path, count: int, seed: int) -> None:
    """Risk follows recent utilisation, the worst arrears, the mean payment, cash and age."""
    import numpy as np
    import polars as pl

    rng, shape = np.random.default_rng(seed), (count, STEPS)

    def amounts(mean: float) -> np.ndarray:
        return (mean * rng.gamma(2, 0.5, (count, 1)) * rng.uniform(0, 2, shape)).round(2)

    series = {"balance": amounts(5000), "utilisation": amounts(0.4), "payment": amounts(300)}
    series |= {
        "arrears": amounts(0.5).round(),
        "cash": amounts(80),
        "enquiries": amounts(1).round(),
    }
    age, region = rng.integers(20, 80, count), rng.integers(4, size=count)
    logit = 2 * series["utilisation"][:, -3:].mean(1) + 0.6 * series["arrears"].max(1) - 1.5
    logit += 0.5 * (series["cash"][:, -1] > 200) - series["payment"].mean(1) / 300 - age / 50
    months = pl.date_range(pl.date(2023, 1, 1), pl.date(2024, 12, 1), "1mo", eager=True)
    row = pl.int_range(count * STEPS, eager=True)
    accounts = pl.select(
        id=pl.int_range(count).cast(pl.String).str.zfill(9),
        age=age,
        region=pl.Series(["east", "north", "south", "west"]).gather(region),
        default=rng.binomial(1, 1 / (1 + np.exp(-logit - 0.2 * region))),
    )
    table = accounts[row // STEPS].with_columns(month=months.dt.month_end().gather(row % STEPS))
    for name, values in series.items():
        values[rng.random(shape, np.float32) < 0.1] = np.nan
        table = table.with_columns(pl.Series(name, values.ravel(), nan_to_null=True))
    accounts.select("id", "default").write_parquet(path.with_suffix(".outcomes"))
    table = table[rng.permutation(len(table))] if path.stem == "shuffled" else table
    (table.write_parquet if path.suffix == ".parquet" else table.write_csv)(path)


def auc(scores: Path, data: Path) -> float:
    """By the rank-sum identity."""
    import polars as pl

    table = pl.read_csv(scores, columns=["id", "log_odds"], schema_overrides={"id": pl.String})
    table = table.join(pl.read_parquet(data.with_suffix(".outcomes")), on="id")
    rank, y = pl.col("log_odds").rank(), pl.col("default")
    return table.select(0.5 + pl.cov(rank / pl.len(), y) / y.var()).item()


def apart(work: Callable[..., Any], *arguments: object) -> Any:
    """In another process: a command's peak memory starts from this one's, which must stay small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


def measure(command: list[str], folder: Path) -> str:
    """Wall seconds, CPU seconds and peak megabytes, as the kernel counts them."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{wall:>8.2f}{cpu:>8.2f}{usage.ru_maxrss / 1024:>9.0f}"


def show(task: str, rows: int, side: str, figures: str) -> None:
    print(f"{task:<34}{rows:>11,}  {side:<9}{figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--files", default=FILES[0], help=f"any of {','.join(FILES)}")
    arguments = parser.parse_args()
    large = dict.fromkeys(arguments.files.split(","), -(-arguments.rows // STEPS))

    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("config.toml").write_text(CONFIG)
        print(f"{'rows':>45}{'wall s':>19}{'CPU s':>8}{'peak MB':>9}{'AUC':>8}")
        show("--help", 0, "mono-jax", measure([*OURS, "--help"], folder))
        apart(write, folder / "train.csv", TRAINING, 0)
        for side, command in (
            ("mono-jax", [*OURS, "fit", "config.toml"]),
            ("peer", [*PEER, "fit", "train.csv", "model.txt"]),
        ):
            show("fit", TRAINING * STEPS, side, measure(command, folder))
        for file, count in ({"small.csv": 1_000, "medium.csv": 20_000} | large).items():
            apart(write, folder / file, count, 1)
            runs = [("mono-jax", 3), ("peer", 3)]
            for side, n in [runs[0], ("mono-jax", 0), ("peer", 0)] if file in large else runs:
                ours = [*OURS, "score", "model.json", file, f"--reasons={n}"]
                peer = [*PEER, "score", "model.txt", file, "scores.csv", str(n)]
                figures = measure(peer if side == "peer" else ours, folder)
                quality = apart(auc, folder / "scores.csv", folder / file)
                show(f"score {file}, {n} reasons", count * STEPS, side, f"{figures}{quality:>8.4f}")
            (folder / file).unlink()


if __name__ == "__main__":
    main()
