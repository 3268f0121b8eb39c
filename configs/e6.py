"""E6: recovering the generating transforms and decay (claim C5).

    python launch.py --config=configs/e6.py          # a few minutes
    python launch.py --config=configs/e6.py:quick    # under two minutes

Expect the concave recency transform under tanh and sigmoid only. Under the convex activations, the
decay and the hinge come back only with the linear head, which cannot take a transform's bend.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e6", scale)
    activations = ("tanh", "sigmoid", "softplus", "relu")
    config.activations = by_scale(scale, activations, activations, ("tanh",))
    config.linear_head = by_scale(scale, activations, ("tanh", "relu"), ("tanh",))  # our control
    config.decays = by_scale(scale, (0.5, 0.7, 0.95), (0.5, 0.7, 0.95), (0.1,))
    return config
