"""A model in exact form. One cannot be built, from a fit or from a file, without its proof."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from mono_jax.data.histories import Column, Histories
from mono_jax.data.schema import MAX_STEPS, Schema
from mono_jax.errors import InputError
from mono_jax.exact.arrays import score, sweep
from mono_jax.exact.floats import score_each
from mono_jax.exact.nodes import Add, Node
from mono_jax.exact.proof import Fact, prove
from mono_jax.exact.reasons import shares
from mono_jax.exact.words import describe

if TYPE_CHECKING:
    import pandas as pd

PROFILE_ROWS = 4096
FEW_ROWS = 6
ARRAY_SERIES = Column("x0")
"""The one series of a 2-D array, or of a frame that came without a schema."""


class Range(NamedTuple):
    """A node on the training rows: its 0.5th and 99.5th percentiles, and its standard deviation."""

    low: float
    high: float
    spread: float


class Term(NamedTuple):
    """weight · node, a summand of the log-odds. `spread` is its standard deviation in training."""

    node: Node
    weight: float
    description: str
    spread: float


@dataclass(frozen=True, eq=False, repr=False)
class ExactModel:
    """Scores arrays, `Histories` and, if it has a schema, tables.

    Attributes:
        logit: The last node of the graph: the intercept plus the terms.
        series, columns: The inputs and their directions.
        length: The number of steps in a history.
        schema: How a table becomes histories.
        centres: Each input's mean share of the log-odds in training, from which reasons count.
        ranges: Where each node lay in training. No score depends on this or on `centres`.
        facts: What the proof found for each node, in the order of evaluation.
    """

    logit: Add
    series: tuple[Column, ...]
    columns: tuple[Column, ...]
    length: int
    schema: Schema | None = None
    centres: tuple[float, ...] = ()
    ranges: Mapping[Node, Range] = field(default_factory=dict)
    facts: Mapping[Node, Fact] = field(init=False)

    def __post_init__(self) -> None:
        if not 1 <= self.length <= MAX_STEPS:
            raise InputError(f"a history must have 1 to {MAX_STEPS:,} steps, not {self.length:,}")
        if not self.names or len(self.centres) not in (0, len(self.names)):
            raise InputError("a model needs inputs, and one centre for each")
        if (schema := self.schema) is not None:
            declared = (schema.series_columns, schema.static_columns, schema.horizon)
            if declared != (self.series, self.columns, self.length):
                raise InputError(
                    "the model's inputs, directions or length differ from its schema's"
                )
        facts = prove(self.logit, self.series, self.columns, self.length)
        object.__setattr__(self, "facts", facts)

    @classmethod
    def fitted(cls, logit: Add, train: Histories, schema: Schema | None = None) -> Self:
        """Proves `logit`, and notes its centres and ranges on evenly spaced training rows."""
        model = cls(logit, train.series, train.columns, train.length, schema)
        sample = train[:: -(-len(train) // PROFILE_ROWS)]
        centres = shares(model.facts, sample)[1].mean(axis=0)
        object.__setattr__(model, "centres", tuple(centres.tolist()))
        object.__setattr__(model, "ranges", _ranges(list(model.facts), sample))
        return model

    @property
    def names(self) -> list[str]:
        """The series, then the static columns."""
        return [column.name for column in self.series + self.columns]

    @property
    def terms(self) -> list[Term]:
        """What the model found, the most influential first."""
        terms = []
        for node, weight in zip(self.logit.sources, self.logit.weights, strict=True):
            spread = weight * self.ranges[node].spread if self.ranges else np.nan
            terms.append(Term(node, weight, describe(node, self.length), spread))
        return sorted(terms, key=lambda term: -term.spread)

    def describe(self, terms: int = 20) -> str:
        """The leading terms: the standard deviation of each in log-odds, and what it reads."""
        lines = [f"{term.spread:6.3f}  {term.description}" for term in self.terms]
        rest = [f"and {len(lines) - terms} weaker terms"] * (len(lines) > terms)
        return "\n".join(lines[:terms] + rest) or "the same score for everyone"

    def decision_function(self, x: Any) -> Float[np.ndarray, " entity"]:
        """The log-odds."""
        if len(histories := self.histories(x)) <= FEW_ROWS:
            return np.array(score_each(self.facts, self.logit, histories), np.float64)
        return score(self.facts, self.logit, histories)

    def predict_proba(self, x: Any) -> Float[np.ndarray, "entity 2"]:
        """The probabilities of no event and of the event."""
        logits = self.decision_function(x)
        return probability(np.stack([-logits, logits], axis=1))

    def predict(self, x: Any) -> np.ndarray:
        """1 where the event is the likelier outcome, and 0 elsewhere."""
        return (self.decision_function(x) > 0).astype(np.int64)

    def contributions(self, x: Any) -> tuple[float, Float[np.ndarray, "entity input"]]:
        """The mean log-odds in training, and what each of `names` adds to it for each entity."""
        reference, parts = shares(self.facts, self.histories(x))
        centres = np.array(self.centres or [0.0])
        return reference + float(centres.sum()), parts - centres

    def reasons(self, x: Any) -> "pd.DataFrame":
        """`contributions` by id. With the last column, "(base)", a row adds up to its log-odds."""
        import pandas as pd

        histories = self.histories(x)
        base, parts = self.contributions(histories)
        table = np.column_stack([parts, np.full(len(parts), base)])
        return pd.DataFrame(table, index=histories.ids, columns=[*self.names, "(base)"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one JSON file, which replaces an older one only once it is whole."""
        from mono_jax.exact.file import save

        save(self, path)

    def histories(self, x: Any) -> Histories:
        """`x` as histories of this model's inputs."""
        if not isinstance(x, Histories):
            bare = isinstance(x, np.ndarray) and self.series + self.columns == (ARRAY_SERIES,)
            if self.schema is not None and not bare:
                from mono_jax.data.tables import to_histories

                return to_histories(x, self.schema, labels=False)
            x = self._from_array(x)
        if (x.series, x.columns) != (self.series, self.columns):
            given = [column.name for column in x.series + x.columns]
            raise InputError(
                f"the model reads {self.names}, with its own directions and levels, not {given}"
            )
        if self.series and x.length != self.length:
            raise InputError(f"the model reads {self.length} steps, not {x.length}")
        return x

    def __repr__(self) -> str:
        return f"ExactModel({self.names}, {self.length} steps, {len(self.logit.sources)} terms)"

    def _from_array(self, x: Any) -> Histories:
        histories = Histories.from_array(x)
        if self.columns or len(histories.series) != len(self.series):
            raise InputError(
                f"the model reads {len(self.series)} series and {len(self.columns)} static "
                f"columns, which an array of shape {np.shape(x)} does not hold"
            )
        same = histories.series == self.series
        return histories if same else dataclasses.replace(histories, series=self.series)


def probability(logits: np.ndarray) -> np.ndarray:
    """The logistic function, which here never inverts.

    The log-odds are first rounded to multiples of 2⁻⁴⁴. Their exponentials then lie hundreds of
    floats apart, so no library's rounding of exp can put two in the wrong order.
    """
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(np.rint(logits * 2.0**44) * -(2.0**-44)))


def _ranges(nodes: list[Node], sample: Histories) -> dict[Node, Range]:
    blocks = [
        {node: np.array(steps[:: -(-len(steps) // 4)]).ravel() for node, steps in values.items()}
        for _, values in sweep(nodes, sample)
    ]
    ranges = {}
    for node in nodes:
        x = np.sort(np.concatenate([block[node] for block in blocks]))
        edge = len(x) // 200
        ranges[node] = Range(float(x[edge]), float(x[-1 - edge]), float(x.std()))
    return ranges
