"""E14: one scorer, with no settings, against the model that the paper picks for each regime.

    python launch.py --config=configs/e14.py          # about six minutes on one core
    python launch.py --config=configs/e14.py:quick    # under a minute

Expect the scorer within 0.002 AUC of the attainable ceiling on every regime and at every decay,
within 0.01 with 1,000 rows, and near 0.84 on regime C with its inputs scaled by 8.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e14", scale)
    every = tuple("ABCDEFGHIJKLMNOP")
    config.ceiling_regimes = by_scale(scale, every, every, ("A", "C", "G"))

    decays = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)
    config.decays = by_scale(scale, decays, (0.1, 0.9, 0.99), (0.1, 0.9))

    # Subsamples of the training split. The whole split is always the last point of the curve.
    config.sizes = by_scale(scale, (1000, 2000, 5000, 10_000), (1000,), (300,))
    config.sizes_max_epochs = by_scale(scale, 2000, 30, 3)

    config.scales = by_scale(scale, (1.5, 2.0, 3.0, 5.0, 8.0), (2.0, 8.0), (8.0,))
    return config
