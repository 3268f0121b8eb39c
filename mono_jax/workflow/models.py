"""The forms in which `score` and `export` take a model."""

from os import PathLike
from typing import Any

from mono_jax.errors import InputError
from mono_jax.exact.file import load
from mono_jax.exact.model import ExactModel


def open_model(model: Any) -> ExactModel:
    """The exact form of a model's file, of a fitted `MonotoneScorer`, or of itself."""
    found = load(model) if isinstance(model, str | PathLike) else getattr(model, "model_", model)
    if not isinstance(found, ExactModel):
        raise InputError(f"expected a fitted model or its file, not this {type(model).__name__}")
    return found
