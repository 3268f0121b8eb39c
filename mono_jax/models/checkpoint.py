"""Parameters on disk, as Orbax checkpoints.

Orbax takes a second to import and workers never need it, so it is imported on first use.
"""

from pathlib import Path
from typing import Any

import jax
import numpy as np


def save(path: Path, params: Any) -> None:
    """Writes a new checkpoint. An existing one is an error, and is never replaced."""
    from orbax.checkpoint import v1 as ocp

    ocp.save(path.resolve(), params)


def load(path: Path, abstract: Any) -> Any:
    """Reads a checkpoint into NumPy arrays with the shapes of `abstract`."""
    from orbax.checkpoint import v1 as ocp

    return ocp.load(path.resolve(), jax.tree.map(lambda x: np.empty(x.shape, x.dtype), abstract))
