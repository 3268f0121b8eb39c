"""E4: robustness to shift (claim C4a).

    python launch.py --config=configs/e4.py          # a few minutes, or under one after E3
    python launch.py --config=configs/e4.py:quick    # under two minutes

Expect no violation from the monotone models at any severity, the static aggregate flat under
scaling, and every model hurt alike when only some rows are scaled.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e4", scale)
    models = ("exposure_rnn", "monotone_aggregate", "rnn", "lstm")
    config.models = by_scale(scale, models, models, models[:3])

    config.severities = severities = ConfigDict()
    scales, tails = (1.5, 2.0, 3.0, 5.0, 8.0), (2.0, 3.0, 5.0, 10.0)
    spikes, shares = (2.0, 5.0, 10.0), (0.1, 0.3, 0.5)
    severities.scale = by_scale(scale, scales, scales, scales[-1:])
    severities.upper_tail = by_scale(scale, tails, tails, tails[-1:])
    severities.spike = by_scale(scale, spikes, spikes, spikes[-1:])
    severities.contamination = by_scale(scale, shares, shares, shares[-1:])
    return config
