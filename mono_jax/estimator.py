"""`MonotoneScorer`: the co-fit behind scikit-learn's interface."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from mono_jax.cofit.scorer.fit import fit_scorer
from mono_jax.data.histories import Histories
from mono_jax.data.schema import Schema
from mono_jax.errors import InputError
from mono_jax.exact.model import ARRAY_SERIES

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class MonotoneScorer(ClassifierMixin, BaseEstimator):
    """A binary classifier whose log-odds can never fall when a risk input rises.

    It chooses its own statistics of each history, and scores through its exact form.

    Args:
        schema: What a table's columns mean. Without one, X is `Histories` or an array
            `[entity, time]` or `[entity, time, series]`, oldest first, with every series increasing
            and NaN at the gaps.
        random_state: Deals the rows into the folds of the inner validation.

    Attributes:
        model_: The fitted `ExactModel`.
        rounds_: The co-fit's record of each round.
        classes_: The two labels. The second is the event.
    """

    def __init__(
        self, schema: Schema | None = None, random_state: int | np.random.RandomState | None = 0
    ) -> None:
        self.schema = schema
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learns from X. The other arguments have one item for each entity.

        They take the place of the outcome, weight and group that X itself may hold. Only the
        weights' ratios matter, and the inner validation never splits a group.
        """
        train, schema, classes = self._training(X, y, sample_weight, groups)
        self.model_, self.rounds_ = fit_scorer(train, schema, self._seed())
        self.classes_ = classes
        return self

    def cross_validate(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        cv: Any = 5,
    ) -> Float[np.ndarray, " entity"]:
        """Each entity's log-odds from a fit that never saw it. This scorer is left as it was.

        scikit-learn's own functions split a table by row, which would cut a long table's histories
        apart. This splits by entity, and by group if there are groups.

        Args:
            cv: A number of stratified folds, or a scikit-learn splitter. An entity that is in no
                test fold gets NaN.
        """
        data, _, _ = type(self)(self.schema)._training(X, y, sample_weight, groups)
        if isinstance(cv, int):
            kind = StratifiedKFold if data.group is None else StratifiedGroupKFold
            cv = kind(cv, shuffle=True, random_state=self._seed())
        logits = np.full(len(data), np.nan)
        for train, test in check_cv(cv).split(data.labels, data.labels, data.group):
            model = fit_scorer(data[train], seed=self._seed()).model
            logits[test] = model.decision_function(data[test])
        return logits

    def decision_function(self, X: Any) -> Float[np.ndarray, " entity"]:
        """The log-odds of `classes_[1]`, for each entity in order of first appearance."""
        X = self._scoring(X)
        return self.model_.decision_function(X)

    def predict_proba(self, X: Any) -> Float[np.ndarray, "entity 2"]:
        """The probability of each of `classes_`."""
        X = self._scoring(X)
        return self.model_.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        """The likelier of `classes_`."""
        X = self._scoring(X)
        return self.classes_[self.model_.predict(X)]

    def reasons(self, X: Any) -> "pd.DataFrame":
        """What each input adds to the log-odds. With the column "(base)", a row adds up to them."""
        X = self._scoring(X)
        return self.model_.reasons(X)

    def describe(self, terms: int = 20) -> str:
        """A line for each term found, such as "longest run of x0 above 3"."""
        check_is_fitted(self)
        return self.model_.describe(terms)

    def plot(self, terms: int = 12) -> "Figure":
        """The shapes and time weights of the most influential terms."""
        from mono_jax.report.shapes import plot_shapes

        check_is_fitted(self)
        return plot_shapes(self.model_, terms)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the exact form, which `mono_jax.load` opens."""
        check_is_fitted(self)
        self.model_.save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # on data whose risk falls as an input rises
        return tags

    def _seed(self) -> int:
        if isinstance(self.random_state, int):
            return self.random_state
        return int(check_random_state(self.random_state).randint(2**31))

    def _training(
        self, X: Any, y: ArrayLike | None, weight: ArrayLike | None, group: ArrayLike | None
    ) -> tuple[Histories, Schema | None, np.ndarray]:
        """The histories to learn from, their resolved schema, and the two classes."""
        given = {"outcome": y, "weight": weight, "group": group}
        arrays = {role: np.asarray(value) for role, value in given.items() if value is not None}
        histories, schema = self._read(X, list(arrays))
        classes = np.array([0, 1])
        if y is not None:
            classes, arrays["outcome"] = encode_classes(arrays["outcome"])
        elif histories.outcome is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None "
                "and no outcome column is named"
            )
        for role, array in arrays.items():
            if array.shape != (len(histories),):
                raise InputError(
                    f"the {role} needs one value for each of the {len(histories):,} entities, "
                    f"not the shape {array.shape}"
                )
        if weight is not None:
            arrays["weight"] = arrays["weight"].astype(np.float64)
        return histories.replace(**arrays), schema, classes

    def _read(self, X: Any, given: list[str]) -> tuple[Histories, Schema | None]:
        if isinstance(X, Histories):
            return X, self.schema
        if self.schema is None:
            histories = Histories.from_array(self._array(X, reset=True))
            if not hasattr(self, "feature_names_in_"):
                return histories, None
            steps = {ARRAY_SERIES.name: self.feature_names_in_.tolist()}  # for the saved model
            return histories, Schema(
                series=dict.fromkeys(steps, 1), steps=steps, horizon=histories.length
            )
        from mono_jax.data.tables import resolve, to_histories

        unused = self.schema.outcome if "outcome" in given else None
        levels = {name: known for name, known in self.schema.levels.items() if name != unused}
        schema = resolve(self.schema.replace(levels=levels, **dict.fromkeys(given)), X)
        return to_histories(X, schema), schema

    def _scoring(self, X: Any) -> Any:
        check_is_fitted(self)
        if isinstance(X, Histories) or self.schema is not None or self._is_as_trained(X):
            return X
        return self._array(X, reset=False)

    def _is_as_trained(self, X: Any) -> bool:
        """Such an array skips scikit-learn's checks, which take longer than scoring a row."""
        plain = type(X) is np.ndarray and X.dtype == np.float64 and X.size > 0
        named = hasattr(self, "feature_names_in_")
        return plain and X.shape[1:2] == (self.model_.length,) and not named

    def _array(self, X: Any, reset: bool) -> np.ndarray:
        try:
            return validate_data(
                self, X, reset=reset, dtype=np.float64, allow_nd=True, ensure_all_finite=False
            )
        except ValueError as error:
            if isinstance(X, list) and len({np.shape(history)[:1] for history in X}) > 1:
                raise InputError(
                    "the histories differ in length; pad the shorter ones with NaN at the start, "
                    "or pass a long table and a Schema"
                ) from None
            raise InputError(str(error)) from None


def encode_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and each label's place among them."""
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise InputError("y contains NaN or an infinity")
    try:
        check_classification_targets(y := column_or_1d(y, warn=True))
    except ValueError as error:
        raise InputError(str(error)) from None
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) > 2:
        raise InputError(f"Only binary classification is supported. y has {len(classes)} classes")
    return classes, codes.astype(np.float64)
