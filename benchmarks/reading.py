"""Time and peak memory to read a long table into batches of histories, ready for scoring.

    python benchmarks/reading.py [--rows=10000000] [--cases=csv,shuffled,gzip,parquet,small]

The table has 24 month ends for each account, six series with gaps, and two static columns. Each
case runs in a new process, so its figures include start-up. The peer is `pandas.read_csv` alone,
before any check or reshaping. Writing the files takes about half of the run.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

STEPS = 24
SERIES = ("balance", "utilisation", "arrears", "payment", "cash", "enquiries")
FILES = {
    "small": "small.csv",
    "csv": "sorted.csv",
    "pandas": "sorted.csv",
    "shuffled": "shuffled.csv",
    "gzip": "sorted.csv.gz",
    "parquet": "sorted.parquet",
}


def write(folder: Path, rows: int, cases: list[str]) -> None:
    import numpy as np
    import polars as pl

    rng, row = np.random.default_rng(0), pl.int_range(rows)
    months = pl.date_range(pl.date(2023, 1, 1), pl.date(2024, 12, 1), "1mo", eager=True)
    account = row // STEPS
    frame = pl.select(
        id=account.cast(pl.String).str.zfill(9),
        month=pl.lit(months.dt.month_end()).gather(row % STEPS),
        age=20 + account % 60,
        region=pl.lit(pl.Series(["north", "south", "east", "west"])).gather(account % 4),
    )
    for name in SERIES:
        values = np.where(rng.random(rows) < 0.2, np.nan, rng.exponential(500, rows).round(2))
        frame = frame.with_columns(pl.Series(name, values, nan_to_null=True))
    frame.head(1000 * STEPS).write_csv(folder / FILES["small"])
    if {"csv", "pandas"} & set(cases):
        frame.write_csv(folder / FILES["csv"])
    if "shuffled" in cases:
        frame[rng.permutation(rows)].write_csv(folder / FILES["shuffled"])
    if "gzip" in cases:
        frame.write_csv(folder / FILES["gzip"], compression="gzip", compression_level=1)
    if "parquet" in cases:
        frame.write_parquet(folder / FILES["parquet"], compression="snappy")


def read(case: str, path: str) -> None:
    if case == "pandas":
        import pandas as pd

        pd.read_csv(path, dtype={"id": str}, parse_dates=["month"])
        return
    from mono_jax.data.files import read_table
    from mono_jax.data.schema import Schema
    from mono_jax.data.tables import Reading

    schema = Schema(
        id="id",
        time="month",
        series=dict.fromkeys(SERIES, 1),
        static={"age": -1, "region": 0},
        levels={"region": ["east", "north", "south", "west"]},
        step="1 month",
        horizon=STEPS,
    )
    reading = Reading(read_table(path, schema), schema)
    assert sum(map(len, reading)) == len(reading)


def measure(case: str, path: Path) -> str:
    start = time.perf_counter()
    command = [sys.executable, __file__, "--read", case, str(path)]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        raise SystemExit(f"the case {case} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    size, peak = path.stat().st_size / 1e6, usage.ru_maxrss / 1e3
    return f"{case:<10}{size:>9.0f}{wall:>9.1f}{cpu:>9.1f}{peak:>9.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--cases", default="small,csv,shuffled,parquet,pandas", help=str([*FILES]))
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.read:
        read(*arguments.read)
        return
    cases = arguments.cases.split(",")
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so this process must stay small.
        writer = multiprocessing.Process(target=write, args=(Path(folder), arguments.rows, cases))
        writer.start()
        writer.join()
        print(f"{'case':<10}{'file MB':>9}{'wall s':>9}{'CPU s':>9}{'peak MB':>9}")
        for case in cases:
            print(measure(case, Path(folder, FILES[case])), flush=True)


if __name__ == "__main__":
    main()
