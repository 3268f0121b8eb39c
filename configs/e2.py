"""E2: temporal state is necessary (claim C2).

    python launch.py --config=configs/e2.py          # a few minutes
    python launch.py --config=configs/e2.py:quick    # under two minutes

Expect the exposure RNN's lead over the static aggregate to peak near 0.04 AUC at a decay of 0.8,
and to close toward both ends of the sweep.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e2", scale)
    decays = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)
    config.decays = by_scale(scale, decays, decays, (0.1, 0.9))
    return config
