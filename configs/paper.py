"""The whole paper: E1–E11 and S1c, in one report with a verdict on each of C1–C8.

    python launch.py --config=configs/paper.py          # about two hours on two cores; it resumes
    python launch.py --config=configs/paper.py --config.experiments=e2,e6
    python launch.py --config=configs/paper.py:quick    # under two minutes: E2, E4 and E6 alone

An experiment's own fields lie under its name, as in --config.e2.decays=0.5,0.8. The fits are those
of the single configs, so either kind of run finds the other's in the workdir.
"""

import importlib

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic

EXPERIMENTS = (*(f"e{number}" for number in range(1, 12)), "s1c")


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("paper", scale)
    shared = set(config)
    config.experiments = by_scale(scale, EXPERIMENTS, ("e2", "e4", "e6"), EXPERIMENTS)
    for name in EXPERIMENTS:
        own = importlib.import_module(f"mono_jax.configs.{name}").get_config(scale)
        config[name] = ConfigDict({field: own[field] for field in own if field not in shared})
    return config
