"""What a modeller writes today: window features in Polars, then monotone LightGBM.

    python benchmarks/workflow_peer.py fit TRAIN.csv MODEL.txt
    python benchmarks/workflow_peer.py score MODEL.txt DATA.csv SCORES.csv REASONS

The peer of benchmarks/workflow.py. It checks nothing but each cell's type.
"""

import sys

import lightgbm
import numpy as np
import polars as pl

SERIES = {"balance": 1, "utilisation": 1, "arrears": 1, "payment": -1, "cash": 1, "enquiries": 1}
WINDOWS = (3, 12, 24)
REGIONS = pl.Enum(["east", "north", "south", "west"])


def features(path: str, *extra: str) -> pl.DataFrame:
    """Each series' last reading, and its mean and worst in the last few rows."""
    if path.endswith(".parquet"):
        rows = pl.scan_parquet(path)
    else:
        types: dict[str, pl.DataType] = {"id": pl.String(), "month": pl.Date(), "region": REGIONS}
        rows = pl.scan_csv(path, schema_overrides=types)
    columns = [pl.col("age", *extra).last(), pl.col("region").cast(REGIONS).to_physical().last()]
    for name, direction in SERIES.items():
        columns.append(pl.col(name).drop_nulls().last())
        for window in WINDOWS:
            recent = pl.col(name).tail(window)
            worst = recent.max() if direction > 0 else recent.min()
            columns += [recent.mean().alias(f"{name}_{window}"), worst.alias(f"{name}_{window}w")]
    return rows.sort("id", "month").group_by("id").agg(columns).collect()


def fit(train: str, model: str) -> None:
    table = features(train, "default")
    x, y = table.drop("id", "default"), table["default"].to_numpy()
    signs = [({"age": -1} | SERIES).get(name.partition("_")[0], 0) for name in x.columns]
    held = np.random.default_rng(0).random(len(y)) < 0.2
    learn, stop = (lightgbm.Dataset(x.to_numpy()[rows], y[rows]) for rows in (~held, held))
    settings = {"objective": "binary", "learning_rate": 0.05, "monotone_constraints": signs}
    settings |= {"early_stopping_round": 50, "verbosity": -1}
    lightgbm.train(settings, learn, 500, [stop]).save_model(model)


def score(model: str, data: str, out: str, reasons: str) -> None:
    """Reasons are LightGBM's own Shapley values, added up by input."""
    table, booster = features(data), lightgbm.Booster(model_file=model)
    x = table.drop("id")
    scores = table.select("id", log_odds=pl.Series(booster.predict(x.to_numpy(), raw_score=True)))
    scores = scores.with_columns(probability=1 / (1 + (-pl.col("log_odds")).exp()))
    if int(reasons):
        names, owner = np.unique([c.partition("_")[0] for c in x.columns], return_inverse=True)
        shapley = np.asarray(booster.predict(x.to_numpy(), pred_contrib=True))[:, :-1]
        order = np.argsort(-shapley @ np.eye(len(names))[owner])
        top = {f"reason_{k + 1}": pl.Series(names).gather(order[:, k]) for k in range(int(reasons))}
        scores = scores.with_columns(**top)
    scores.write_csv(out)


if __name__ == "__main__":
    (fit if sys.argv[1] == "fit" else score)(*sys.argv[2:])
