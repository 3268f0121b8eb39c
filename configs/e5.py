"""E5: robustness to missing values (claim C4b), and mask-aware decay.

    python launch.py --config=configs/e5.py          # a few minutes, or two after E3
    python launch.py --config=configs/e5.py:quick    # under two minutes

Expect gaps to cost the exposure RNN no more than they cost the unconstrained nets. Only long
zero-filled blocks should cost it more than they cost the static aggregate.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e5", scale)
    models = ("exposure_rnn", "monotone_aggregate", "rnn", "lstm")
    config.models = by_scale(scale, models, models, models[:3])
    config.rates = by_scale(scale, (0.05, 0.1, 0.15, 0.2, 0.3), (0.1, 0.3), (0.3,))
    config.lengths = by_scale(scale, (2, 4, 6, 8), (2, 6, 8), (8,))
    imputations = ("zero", "forward_fill", "mean")
    config.imputations = by_scale(scale, imputations, imputations, imputations[:2])
    config.draws = by_scale(scale, 3, 2, 2)
    return config
