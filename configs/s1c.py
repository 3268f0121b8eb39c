"""S1c: a deep ensemble against MC dropout, with two controls.

    python launch.py --config=configs/s1c.py          # a few minutes
    python launch.py --config=configs/s1c.py:quick    # under two minutes

Expect equal predictions, and the ensemble's spread to follow the error more closely than
dropout's. The controls ask whether one model's p(1 − p) does as well.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("s1c", scale)
    config.members = by_scale(scale, 5, 5, 2)
    config.masks = by_scale(scale, 20, 20, 2)
    return config
