"""Flax Linen modules. The residual layers are named here; the paper's networks have a file each."""

from mono_jax.nn.layers import MonoInput, MonoLinear, absolute_init
from mono_jax.nn.residual import MonoResidual, MonoStack

__all__ = ["MonoInput", "MonoLinear", "MonoResidual", "MonoStack", "absolute_init"]
