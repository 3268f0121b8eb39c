"""E3: what the constraint costs (claim C3).

    python launch.py --config=configs/e3.py          # a quarter of an hour on two cores
    python launch.py --config=configs/e3.py:quick    # under two minutes

Expect the exposure RNN level with the unconstrained RNN and LSTM on every core regime.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e3", scale)
    config.core_regimes = by_scale(scale, tuple("ABCDE"), tuple("ABCDE"), ("A", "C"))
    monotone = ("exposure_rnn", "generic_bank_relu", "monotone_aggregate")
    free = ("free_aggregate", "rnn", "lstm")
    every = (*monotone, "aggregate_lattice", *free)
    config.models = by_scale(scale, every, every, (*monotone, *free))
    return config
