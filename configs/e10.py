"""E10: learned against hand-crafted monotone aggregation (claim C8).

    python launch.py --config=configs/e10.py          # under half an hour on two cores
    python launch.py --config=configs/e10.py:quick    # under two minutes

Expect the exposure RNN at the attainable ceiling on regimes A–E and level with the best grid,
ahead of the steelman grid by about 0.02 AUC at a decay of 0.1, and ahead of the grid GBMs under
stress.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e10", scale)
    config.parity_regimes = ("A", "B", "C", "D", "E")
    config.boundary_regimes = ("G", "K", "O")

    config.tuning = ConfigDict()
    config.tuning.leaves = by_scale(scale, (15, 31, 63), (15, 31), (15, 31))
    config.tuning.learning_rates = by_scale(scale, (0.02, 0.05, 0.1), (0.05,), (0.05,))
    config.tuning.min_leaf = by_scale(scale, (20, 100), (20,), (20,))

    decays = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)
    thresholds = (1.0, 2.0, 3.5, 5.0, 7.5, 10.17, 12.5, 15.0, 20.0)
    config.decays = by_scale(scale, decays, (0.1, 0.9, 0.99), (0.1, 0.9))
    config.thresholds = by_scale(scale, thresholds, (1.0, 10.17), (1.0, 10.17))

    # Subsamples of the training split. The whole split is always the last point of the curve.
    config.sizes = by_scale(scale, (1000, 2000, 5000, 10_000), (1000,), (300,))
    config.sizes_max_epochs = by_scale(scale, 2000, 120, 3)
    config.rare_prevalence = 0.05

    config.scales = by_scale(scale, (1.5, 2.0, 3.0, 5.0, 8.0), (2.0, 8.0), (8.0,))
    config.upper_tails = by_scale(scale, (2.0, 3.0, 5.0, 10.0), (3.0, 10.0), (10.0,))
    return config
