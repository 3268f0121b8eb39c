"""The query that scores a table.

The model's own nodes and statistics write each expression. Time is a recursion over a table of
steps, so a query's size follows the number of terms and not the length of a history:

    entities, steps → gaps carried forward → values at each step → statistics → terms → log-odds
"""

from collections.abc import Iterator, Mapping

from mono_jax.errors import InputError, require_known
from mono_jax.exact.model import ExactModel
from mono_jax.exact.nodes import Node, Read, Reduce, Seen, Weigh
from mono_jax.exact.words import describe
from mono_jax.sql.expressions import (
    DIALECTS,
    Dialect,
    Operand,
    Sql,
    call,
    case,
    column,
    quoted,
    sql,
)
from mono_jax.sql.histories import ENTITIES, STEPS, Layout, lay_out
from mono_jax.sql.statements import Chain, Scan, select, table, used
from mono_jax.workflow.points import Scale, id_column

MAX_TERMS = 900  # both engines refuse an expression that is 1,000 operations deep

_STEP = Sql("r.step")


def to_sql(
    model: ExactModel, source: str = "histories", dialect: str = "sqlite", scale: Scale = Scale()
) -> str:
    """One SELECT that gives the id, log-odds, probability and points of each entity in `source`."""
    require_known("dialect", [dialect], DIALECTS)
    if model.schema is None:
        raise InputError("this model was fitted on arrays; SQL needs one fitted with a schema")
    if len(model.logit.sources) > MAX_TERMS:
        raise InputError(f"SQL takes at most {MAX_TERMS} terms, not {len(model.logit.sources):,}")
    ops = DIALECTS[dialect]
    layout = lay_out(model.schema, source, model.facts[model.logit].names, ops)
    graph = _Graph(model, layout, ops)
    logit = graph.values[model.logit]
    tables = ",\n".join([*layout.tables, *graph.tables()])
    rounded = call("round", logit * 2.0**44) / 2.0**44  # as in `predict_proba`, to keep order
    outputs = {
        quoted(id_column(model.schema)): column("id"),
        "log_odds": logit,
        "probability": sql("1e0 / (1e0 + exp({}))", ops.minimum(0.0 - rounded, 700.0)),
        "points": scale.points(logit),
    }
    return (
        f"-- A mono-jax model, for {dialect}. One row for each entity.\n"
        f"WITH RECURSIVE\n{tables}\n{select(outputs, 'mj_scores ORDER BY mj_scores.entity')};\n"
    )


class _Graph:
    """The model's nodes as columns.

    Attributes:
        values: Each node's column: in the table of steps if it is a series, or else of entities.
    """

    def __init__(self, model: ExactModel, layout: Layout, ops: Dialect) -> None:
        self._model, self._layout, self._ops = model, layout, ops
        self._by_step, self._by_entity = Chain("u"), Chain("v")
        self._states: dict[str, Operand] = {}
        self._notes: dict[str, str] = {}
        self.values: dict[Node, Sql] = {}
        for node, fact in model.facts.items():
            parents = [self.values[parent] for parent in node.parents]
            if isinstance(node, Reduce | Weigh) and model.facts[node.source].steps > 1:
                value = self._fold(node, *parents)
            else:
                [value] = node.apply(ops, self._inputs(node), [[each] for each in parents])
            chain = self._by_step if fact.steps > 1 else self._by_entity
            note = "the log-odds" if node is model.logit else describe(node, model.length)
            self.values[node] = chain.let(value, note)

    def tables(self) -> Iterator[str]:
        """The tables from `ENTITIES` and `STEPS` to "mj_scores"."""
        length, source = self._model.length, ENTITIES
        if self._layout.series:
            carried: dict[str, Operand] = {}
            for alias in self._layout.series.values():
                latest = column(f"{alias}_latest")
                carried[f"{alias}_now"] = column(alias)
                carried[latest.text] = self._ops.coalesce(column(alias), latest)
            yield Scan(("entity",), "step", carried).table("mj_carried", ENTITIES, STEPS, length)
            last = "mj_carried"
            if self._states:
                read = [name for name in used(self._states.values()) if name not in self._states]
                steps = "(SELECT * FROM mj_carried WHERE step > 0) AS carried"
                yield from self._by_step.tables("mj_values", steps, ["entity", "step", *read])
                scan = Scan(("entity",), "step", self._states, self._notes)
                yield scan.table(last := "mj_statistics", ENTITIES, "mj_values")
            yield table("mj_last", f"SELECT * FROM {last} WHERE step = {length}")
            source += " JOIN mj_last USING (entity)"
        logit = self.values[self._model.logit]
        yield from self._by_entity.tables("mj_scores", source, ["entity", "id", logit.text])

    def _inputs(self, node: Node) -> Mapping[str, list[Sql]]:
        """A node that looks back for the latest reading is handed it, as a history of one step."""
        if not isinstance(node, Read | Seen):
            return {}
        if node.name in self._layout.static:
            return {node.name: [column(self._layout.static[node.name])]}
        looks_back = isinstance(node, Read) or node.ever
        alias = self._layout.series[node.name]
        return {node.name: [column(f"{alias}_{'latest' if looks_back else 'now'}")]}

    def _fold(self, node: Reduce | Weigh, x: Sql) -> Sql:
        """Adds a recurrence to the scan over time, and returns its result."""
        ops, first = self._ops, len(self._states) + 1
        self._notes[f"s{first}"] = describe(node, self._model.length)
        if isinstance(node, Weigh):
            weights = [(t, weight) for t, weight in enumerate(node.weights, start=1) if weight]
            total = column(f"s{first}")
            weight = case(*weights, of=_STEP, otherwise=0.0)
            self._states[total.text] = call("coalesce", total, 0.0) + weight * x
            return total
        statistic, length = node.statistic, self._model.length
        steps = range(1, length + 1)[statistic.span(length)]
        start = statistic.start(ops, x)
        state = tuple(column(f"s{first + k}") for k in range(len(start)))
        for own, begun, moved in zip(state, start, statistic.step(ops, state, x), strict=True):
            self._states[own.text] = case(
                (sql("{} = {}", _STEP, steps[0]), begun),
                (sql("{} BETWEEN {} AND {}", _STEP, steps[0], steps[-1]), moved),
                otherwise=own,
            )
        return statistic.read(state, len(steps))
