"""E9: claims C1 and C3 at four sizes.

    python launch.py --config=configs/e9.py          # about 50 minutes on two cores
    python launch.py --config=configs/e9.py:quick    # under two minutes

Expect parity with the LSTM from the small tier up. The tiny tier cannot bend its input, and so
trails by nearly 0.01 AUC on regime A however long it trains. The large LSTM is most of the cost.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e9", scale)
    tiers = ("tiny", "small", "medium", "large")
    config.tiers = by_scale(scale, tiers, tiers[:2], ("medium",))

    # Would a larger budget close the gap?
    config.diagnostic = ConfigDict()
    config.diagnostic.tier = by_scale(scale, "tiny", "tiny", "medium")
    config.diagnostic.epochs = by_scale(scale, (100, 300), (30, 90), (3,))
    return config
