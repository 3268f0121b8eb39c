"""E7: the guarantee under 48 designs (claim C6).

    python launch.py --config=configs/e7.py          # under ten minutes on two cores
    python launch.py --config=configs/e7.py:quick    # under two minutes

Expect no violation, and AUC to vary by about 0.026 on regime A and hardly at all on B and D.
Each design is compiled apart, so `:quick` keeps twelve, the paper's best and worst among them.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e7", scale)
    config.core_regimes = by_scale(scale, tuple("ABCD"), tuple("ABCD"), ("A", "B"))
    g1, g2 = ("identity", "log", "mlp"), ("identity", "hinge", "power", "mlp")
    config.g1 = by_scale(scale, g1, g1, ("mlp",))
    config.g2 = by_scale(scale, g2, ("power", "mlp"), ("hinge", "mlp"))
    decays = ("0.7", "0.85", "0.95", "learned")
    config.model_decay = by_scale(scale, decays, ("0.7", "learned"), ("learned",))
    return config
