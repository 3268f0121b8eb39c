"""E13: one-shot fitting against co-fitting, for blocks and charts and for the scorer.

    python launch.py --config=configs/e13.py          # under a minute on one core
    python launch.py --config=configs/e13.py:quick    # about ten seconds

Expect no difference between the two where frames are orthogonal, and a one-shot error that climbs
with their overlap while the co-fit's stays level. Expect the one-shot scorer about 0.02 AUC behind
where no fixed statistic is the true one (G, K), and the co-fitted scorer at the ceiling.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e13", scale)
    regimes = ("A", "C", "G", "K", "O", "P")
    config.scorer_regimes = by_scale(scale, regimes, regimes, ("G",))

    config.rings = ConfigDict()
    overlaps = (0.0, 0.5, 0.8, 0.9, 0.95, 0.98)
    config.rings.overlaps = by_scale(scale, overlaps, overlaps, (0.0, 0.95))
    config.rings.count = by_scale(scale, 4, 4, 1)
    config.rings.rows = by_scale(scale, 20_000, 4000, 400)  # to train on, and as many to test on
    config.rings.noise = 0.05

    config.gate = ConfigDict()
    config.gate.widths = (2, 4, 8)
    config.gate.rows = 400
    config.gate.noise = 0.1
    config.gate.draws = by_scale(scale, 1000, 200, 20)
    return config
