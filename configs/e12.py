"""E12: deep monotone residual networks. Whether depth trains, and whether it then helps.

    python launch.py --config=configs/e12.py --config.tables.path=FOLDER   # seven minutes
    python launch.py --config=configs/e12.py:quick                         # under two minutes

Expect mononet's blocks at a held-out MSE near 0.08 on its target, which least squares matches, and
the default block below 0.004. Without a folder, the four real tables are left out; docs/residual.md
describes their files.
"""

from ml_collections import ConfigDict, config_dict

from mono_jax.configs._base import by_scale, synthetic


def get_config(scale: str = "paper") -> ConfigDict:
    config = synthetic("e12", scale)
    config.seeds = by_scale(scale, (42, 43, 44), (42, 43, 44), (42, 43))
    config.steps = by_scale(scale, 300, 300, 20)

    # Each shape is "depth/sub_depth", and "plain" has no skips.
    table = [f"{d}/{k}" for d in (4, 8, 16, 32) for k in ("plain", 1, 2, 4, 8) if (d, k) != (4, 8)]
    config.modes = by_scale(scale, ("absolute", "switch"), ("absolute", "switch"), ("absolute",))
    config.page_shapes = by_scale(scale, tuple(table), ("32/plain", "32/2", "32/8"), ("4/2",))
    depths = [f"{depth}/2" for depth in (0, 4, 8, 16, 32, 64, 128)]
    every = (*depths, "32/plain", "32/1", "32/4", "32/8")
    config.default_shapes = by_scale(scale, every, ("0/2", "32/2", "32/8", "128/2"), ("4/2",))
    config.teachers = ("softplus_sum", "min_max", "product")

    config.tables = ConfigDict()
    config.tables.path = config_dict.placeholder(str)
    config.tables.names = ("auto", "heart", "compas", "blog")
    config.tables.depths = by_scale(scale, (0, 4, 16), (4,), (4,))
    config.tables.max_epochs = by_scale(scale, 1000, 30, 3)

    # The depths at which a stack stands in for each part of the exposure RNN.
    config.sequence = ConfigDict()
    config.sequence.regimes = by_scale(scale, ("C", "E"), ("E",), ("E",))
    config.sequence.head = by_scale(scale, (0, 4, 16), (4,), (2,))
    config.sequence.g1 = by_scale(scale, (4,), (), ())
    config.sequence.g2 = by_scale(scale, (4,), (), ())
    return config
