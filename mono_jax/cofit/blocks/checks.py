"""What a matrix, a dictionary and a count must be."""

from numbers import Integral

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from mono_jax.errors import InputError

LARGEST = 1e100  # sums of squares stay far inside float64 between 1 / LARGEST and LARGEST


def as_matrix(x: ArrayLike, columns: int | None = None) -> Float[np.ndarray, "row column"]:
    """`x` as a finite float64 matrix, with `columns` columns if that is given."""
    matrix = _as_real(x, "x", axes=("row", "column"))
    if columns is not None and matrix.shape[1] != columns:
        raise InputError(f"x has {matrix.shape[1]} columns, but the frames have {columns}")
    return matrix


def as_training_matrix(x: ArrayLike, columns: int | None = None) -> Float[np.ndarray, "row column"]:
    """As `as_matrix`, and with something in it to fit."""
    matrix = as_matrix(x, columns)
    if matrix.size == 0:
        raise InputError(f"x is empty: its shape is {matrix.shape}")
    if np.ptp(matrix, axis=0).max() < 1 / LARGEST:
        raise InputError(f"x has nothing to fit: no column varies by {1 / LARGEST:g} or more")
    return matrix


def as_frames(frames: ArrayLike) -> Float[np.ndarray, "block width column"]:
    """A float64 copy of `frames`, each of which has orthonormal rows."""
    array = _as_real(frames, "frames", axes=("block", "width", "column"))
    if array.size == 0:
        raise InputError(f"frames is empty: its shape is {array.shape}")
    defect = np.abs(array @ array.mT - np.eye(array.shape[1])).max(axis=(1, 2))
    if defect.max() > 1e-4:  # loose enough for frames kept in float32
        raise InputError(f"the rows of frame {defect.argmax()} are not orthonormal")
    return array.copy()


def require_count(name: str, value: int, most: int, of: str) -> None:
    """Raises an `InputError` unless `value` is a whole number from 1 to `most`."""
    if not isinstance(value, Integral) or not 1 <= value <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most} ({of}), not {value!r}")


def _as_real(values: ArrayLike, name: str, axes: tuple[str, ...]) -> np.ndarray:
    try:
        array = np.asarray(values)
        # A cast from complex numbers or dates would succeed, and lose their meaning.
        array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense, rectangular array of real numbers") from error
    if array.ndim != len(axes):
        raise InputError(f"{name} must have the axes [{', '.join(axes)}], not shape {array.shape}")
    if not (usable := np.abs(array) <= LARGEST).all():
        where = np.argwhere(~usable)[0]
        raise InputError(
            f"{name}{where.tolist()} is {array[tuple(where)]}; "
            f"values must be finite and at most {LARGEST:g} in size"
        )
    return array
