"""Parameters on disk, as Orbax checkpoints.

Orbax takes a second to import and workers never need it, so it is imported on first use.
"""

import logging
import os
import re
from pathlib import Path
from typing import Any

import jax
import numpy as np


def save(path: Path, params: Any) -> None:
    """Writes a new checkpoint. An existing one is an error, and is never replaced."""
    from orbax.checkpoint import v1 as ocp

    log = logging.getLogger("absl")
    disabled, log.disabled = log.disabled, True  # it prints a traceback from each of its threads
    try:
        ocp.save(path.resolve(), params)
    except ValueError as error:  # its storage layer gives a failed write's errno only as text
        if code := re.search(r"os_error_code='(\d+)'", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from error
        raise
    finally:
        log.disabled = disabled


def load(path: Path, abstract: Any) -> Any:
    """Reads a checkpoint into NumPy arrays with the shapes of `abstract`."""
    from orbax.checkpoint import v1 as ocp

    return ocp.load(path.resolve(), jax.tree.map(lambda x: np.empty(x.shape, x.dtype), abstract))
