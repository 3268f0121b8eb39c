"""E10's ladder on real data: 30,000 card holders, three series of six months, five folds.

    python launch.py --config=configs/taiwan.py --config.data.path=taiwan.csv.gz

It takes about a minute on two cores. Expect an AUC near 0.78 from the grid GBMs, and the
exposure RNN within 0.01 of them. docs/experiments.md describes the file, which derives from
"Default of Credit Card Clients" (Yeh and Lien 2009; UCI 350; CC BY 4.0).
"""

from ml_collections import ConfigDict, config_dict

from mono_jax.configs._base import base
from mono_jax.data.schema import Schema

SERIES = {"status": +1, "util": +1, "paid": -1}


def get_config(scale: str = "paper") -> ConfigDict:
    config = base("ladder", scale)
    config.seeds = (42,)
    config.data = ConfigDict()
    config.data.name = "taiwan"
    config.data.path = config_dict.placeholder(str)
    config.data.fold = "fold"
    config.data.schema = Schema(
        outcome="default",
        id="id",
        series=SERIES,
        steps={name: [f"{name}_{month}" for month in range(1, 7)] for name in SERIES},
        static={"LIMIT_BAL": -1},
    )
    return config
