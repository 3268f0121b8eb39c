"""E8: which statistics suffice (claim C7).

    python launch.py --config=configs/e8.py          # a quarter of an hour on two cores
    python launch.py --config=configs/e8.py:quick    # under two minutes

Expect the learned states to stand in for a sum, a count and a peak (regimes F, J and N), and to
fall short on a run, an early window and the floor (G, K and O). `:quick` keeps those six ladders.
"""

from ml_collections import ConfigDict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e8", scale)
    config.suite = by_scale(scale, tuple("ABCDEFGHIJKLMNO"), tuple("CFGJKNO"), ("C", "G"))
    config.held_out = by_scale(scale, tuple("FGHIJKLMN"), tuple("FGHIJKLMN"), ("G",))
    every = tuple(f"m{number}{arm}" for arm in ("", "f") for number in range(1, 10))
    ladders = ("m1", "m3", "m7", "m1f", "m3f", "m4f", "m5f", "m6f", "m8f", "m9f")
    config.models = by_scale(scale, every, ladders, ("m3", "m5f"))
    config.subset_size = by_scale(scale, 8, 8, 2)
    return config
