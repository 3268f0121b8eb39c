"""Monotone residual networks for plain tables, behind scikit-learn's interface."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from mono_jax.data.histories import Column, Histories, Splits
from mono_jax.errors import InputError, require_known
from mono_jax.estimator import encode_classes
from mono_jax.models.bagging import Bagged
from mono_jax.models.neural import Neural
from mono_jax.models.objectives import Objective, SquaredError
from mono_jax.models.trainer import Training
from mono_jax.nn.residual import MonoStack
from mono_jax.nn.table import TableNet

PATIENCE_STEPS = 1000


class _MonotoneNet(BaseEstimator):
    """An ensemble of monotone residual networks. Inputs are standardised, and NaN is a gap.

    Args:
        directions: +1, −1 or 0 (free): one for all columns, or one for each, or a mapping from
            some columns' names (an array's are 0, 1, …), which leaves the rest free.
        depth, width, dropout: See `MonoStack`.
        members: The networks averaged. Each stops early on its own fold of the training rows.
        patience: A member stops after this many epochs without a gain on its fold, or on a large
            table after `PATIENCE_STEPS` batches.

    Attributes:
        model_: The fitted ensemble.
        columns_: Each column's name and direction.
    """

    def __init__(
        self,
        directions: int | Sequence[int] | Mapping[str | int, int] = 1,
        *,
        depth: int = 4,
        width: int = 32,
        dropout: float = 0.0,
        members: int = 5,
        learning_rate: float = 3e-3,
        batch_size: int = 256,
        max_epochs: int = 1000,
        patience: int = 30,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.directions = directions
        self.depth = depth
        self.width = width
        self.dropout = dropout
        self.members = members
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.random_state = random_state

    def spec(self) -> Bagged:
        """These settings as a model that the runner can fit."""
        objective = SquaredError() if is_regressor(self) else Objective()
        budget = self.learning_rate, self.batch_size, self.max_epochs, self.patience
        network = TableNet(MonoStack(width=self.width, depth=self.depth, dropout=self.dropout))
        training = Training(*budget, patience_steps=PATIENCE_STEPS, objective=objective)
        return Bagged(
            Neural(network, training=training), self.members, standardise=is_regressor(self)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(
        self, X: Any, y: np.ndarray, weight: ArrayLike | None, group: ArrayLike | None
    ) -> Self:
        x = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        check_consistent_length(x, y, weight, group)
        columns = self._columns(list(getattr(X, "columns", range(x.shape[1]))))
        rows = Histories.from_table(x, columns, y).replace(
            weight=None if weight is None else _weights(weight),
            group=None if group is None else column_or_1d(group),
        )
        if not is_regressor(self) and len(np.unique(y[rows.weights > 0])) < 2:
            raise InputError("y has only one class; a classifier needs two")
        seed = int(check_random_state(self.random_state).randint(2**31))
        model = self.spec().fit(Splits(rows, rows[:0], rows[:0]), seed)
        if model.summary.diverged:
            raise InputError("training diverged; lower learning_rate")
        self.model_, self.columns_ = model, columns
        return self

    def _output(self, X: Any) -> Float[np.ndarray, " row"]:
        check_is_fitted(self, "model_")
        x = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        return self.model_.logits(Histories.from_table(x, self.columns_))

    def _columns(self, names: list[Any]) -> tuple[Column, ...]:
        given: Any = self.directions
        if hasattr(given, "keys"):  # a pandas Series too
            require_known("column", dict(given), names)
            given = [given.get(name, 0) for name in names]
        if np.shape(given) not in ((), (len(names),)):
            raise InputError(f"there are {len(names)} columns, and {np.size(given)} directions")
        return tuple(map(Column, map(str, names), np.broadcast_to(given, len(names)).tolist()))


class MonotoneNetClassifier(ClassifierMixin, _MonotoneNet):
    __doc__ = _MonotoneNet.__doc__

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Directions refer to the log-odds of the second class. No fold divides a group."""
        classes, codes = encode_classes(column_or_1d(y, warn=True))
        self._fit(X, codes, sample_weight, groups).classes_ = classes
        return self

    def decision_function(self, X: Any) -> Float[np.ndarray, " row"]:
        """The log-odds of `classes_[1]`."""
        return self._output(X)

    def predict_proba(self, X: Any) -> Float[np.ndarray, "row 2"]:
        """The probability of each of `classes_`."""
        return special.expit(np.outer(self._output(X), (-1, 1)))

    def predict(self, X: Any) -> np.ndarray:
        """The likelier of `classes_`."""
        second = self._output(X) > 0
        return self.classes_[second.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class MonotoneNetRegressor(RegressorMixin, _MonotoneNet):
    __doc__ = _MonotoneNet.__doc__

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Minimises the squared error. No fold divides a group."""
        target = check_array(
            column_or_1d(y, warn=True), dtype=np.float64, ensure_2d=False, input_name="y"
        )
        return self._fit(X, target, sample_weight, groups)

    def predict(self, X: Any) -> Float[np.ndarray, " row"]:
        """The expected outcome."""
        return self._output(X)


def _weights(given: ArrayLike) -> np.ndarray:
    weights = check_array(given, dtype=np.float64, ensure_2d=False, ensure_non_negative=True)
    if not weights.any():
        raise InputError("every sample weight is zero; at least one must be above zero")
    return weights
