"""Scores that can never fall when a risk input rises.

Names are imported on first use, so that scoring with a saved model never loads JAX.
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mono_jax.data.histories import Histories as Histories
    from mono_jax.data.schema import Schema as Schema
    from mono_jax.errors import InputError as InputError
    from mono_jax.estimator import MonotoneScorer as MonotoneScorer
    from mono_jax.exact.file import load as load
    from mono_jax.runs.run import open_run as open_run
    from mono_jax.tabular import MonotoneNetClassifier as MonotoneNetClassifier
    from mono_jax.tabular import MonotoneNetRegressor as MonotoneNetRegressor
    from mono_jax.workflow.comparison import compare as compare
    from mono_jax.workflow.draft import init as init
    from mono_jax.workflow.exporting import export as export
    from mono_jax.workflow.fitting import fit as fit
    from mono_jax.workflow.points import Scale as Scale
    from mono_jax.workflow.scoring import score as score

HOMES = {
    "Histories": "mono_jax.data.histories",
    "InputError": "mono_jax.errors",
    "MonotoneNetClassifier": "mono_jax.tabular",
    "MonotoneNetRegressor": "mono_jax.tabular",
    "MonotoneScorer": "mono_jax.estimator",
    "Scale": "mono_jax.workflow.points",
    "Schema": "mono_jax.data.schema",
    "compare": "mono_jax.workflow.comparison",
    "export": "mono_jax.workflow.exporting",
    "fit": "mono_jax.workflow.fitting",
    "init": "mono_jax.workflow.draft",
    "load": "mono_jax.exact.file",
    "open_run": "mono_jax.runs.run",
    "score": "mono_jax.workflow.scoring",
}
__all__ = sorted(HOMES)

# A wheel holds `configs` and `experiments` inside this package. A checkout holds them beside it,
# and must use its own even when another copy is installed.
_CHECKOUT = Path(__file__).parent.parent
if (_CHECKOUT / "launch.py").is_file():
    __path__.append(str(_CHECKOUT))


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
