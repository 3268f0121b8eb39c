"""The fields that every config has, at each scale."""

from typing import Any

from ml_collections import ConfigDict, config_dict

from mono_jax.errors import require_known

SCALES = ("paper", "quick", "smoke")


def by_scale(scale: str, paper: Any, quick: Any, smoke: Any) -> Any:
    """The value for this scale."""
    require_known("scale", [scale], SCALES)
    return (paper, quick, smoke)[SCALES.index(scale)]


def base(experiment: str, scale: str) -> ConfigDict:
    """Seeds, narrowing, and the training protocol. At paper scale they are the paper's."""
    config = ConfigDict()
    config.experiment = experiment
    config.scale = scale
    config.seeds = by_scale(scale, (42, 43, 44, 45, 46), (42, 43), (42, 43))
    config.regimes = config_dict.placeholder(tuple)  # None keeps them all
    config.arms = config_dict.placeholder(tuple)

    # The smaller scales take far fewer steps, so each step is longer.
    config.training = ConfigDict()
    config.training.learning_rate = by_scale(scale, 1e-3, 2e-2, 2e-2)
    config.training.batch_size = 256
    config.training.max_epochs = by_scale(scale, 100, 30, 3)
    config.training.patience = by_scale(scale, 20, 8, 3)
    config.max_rounds = by_scale(scale, 500, 60, 5)
    return config


def synthetic(experiment: str, scale: str) -> ConfigDict:
    """`base`, with the sizes of the generated splits, and the start that the paper leaves open."""
    config = base(experiment, scale)
    config.initial_weight = config_dict.placeholder(float)  # None is 1/fan-in
    config.data = ConfigDict()
    config.data.train = by_scale(scale, 50_000, 3000, 400)
    config.data.validation = by_scale(scale, 10_000, 1000, 200)
    config.data.test = by_scale(scale, 10_000, 3000, 300)
    config.data.length = 24
    return config
