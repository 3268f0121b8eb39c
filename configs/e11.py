"""E11: what one learned channel can emulate (claim C7).

    python launch.py --config=configs/e11.py          # a few minutes
    python launch.py --config=configs/e11.py:quick    # under two minutes

Expect a rank correlation near 1 with every separable statistic, about 0.95 with a window's mean,
and less with a run, the floor and an early window, until each has a channel of its own.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e11", scale)
    channels = (
        "e_channel",
        "m_channel",
        "lwm_channel",
        "early_window_channel",
        "run_length_channel",
    )
    config.channels = by_scale(scale, channels, channels, channels[:1])
    models = ("exposure_rnn", "practice_gbm", "raw_lags_gbm", "recent_sum_rung")
    config.window_models = by_scale(scale, models, models, models[:2])  # on regime P
    return config
