"""E1: monotone by construction (claim C1).

    python launch.py --config=configs/e1.py          # half an hour, mostly for the penalised nets
    python launch.py --config=configs/e1.py:quick    # under two minutes

Expect no violation from any monotone model or dropout mask, and thousands from each of the
others, with the penalty or without it.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e1", scale)
    monotone = ("exposure_rnn", "exposure_rnn_dropout", "generic_bank_relu", "monotone_aggregate")
    every = (*monotone, "rnn_pgl", "lstm_pgl", "free_aggregate", "rnn", "lstm")
    cheaper = tuple(model for model in every if model != "lstm_pgl")
    config.models = by_scale(scale, every, cheaper, (*monotone, "free_aggregate", "rnn"))
    config.masks = by_scale(scale, 20, 20, 2)
    return config
