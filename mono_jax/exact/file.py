"""The model file: one JSON object, described in docs/guarantee.md.

Reading builds only the classes listed here, from numbers and text, and the result is proved afresh.
"""

import dataclasses
import json
import os
import tempfile
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mono_jax.data.histories import Column
from mono_jax.data.schema import Schema
from mono_jax.errors import InputError
from mono_jax.exact.model import ExactModel, Range
from mono_jax.exact.nodes import Above, Add, Both, Either, Node, Read, Reduce, Seen, Table, Weigh
from mono_jax.exact.proof import STATISTICS
from mono_jax.statistics.library import Statistic

FORMAT = "mono-jax model"
VERSION = 1
MAX_BYTES = 100_000_000

_KINDS: dict[type, dict[str, type]] = {
    Node: {k.__name__: k for k in (Read, Seen, Table, Above, Reduce, Weigh, Add, Both, Either)},
    Statistic: {kind.__name__: kind for kind in STATISTICS},
}


def save(model: ExactModel, path: str | os.PathLike[str]) -> None:
    """Writes `model`. A failure leaves any earlier file as it was."""
    path, text = Path(path), dumps(model)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".mono-jax-") as folder:
            draft = Path(folder, path.name)
            with draft.open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def load(path: str | os.PathLike[str]) -> ExactModel:
    """Opens a saved model.

    Raises:
        InputError: If the file is not a whole model, or the model is not monotone.
    """
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"a model file holds at most {MAX_BYTES:,} bytes")
        return loads(content)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def dumps(model: ExactModel) -> str:
    """The file's text, with a line for each node."""
    places = {node: index for index, node in enumerate(model.facts)}
    head = {
        "format": FORMAT,
        "version": VERSION,
        "length": model.length,
        "series": _encode(model.series, places),
        "columns": _encode(model.columns, places),
        "schema": model.schema and model.schema.to_json(),
        "centres": model.centres,
        "ranges": [model.ranges[node] for node in places] if model.ranges else [],
    }
    lines = [f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in head.items()]
    nodes = ",\n".join(f"  {json.dumps(_record(node, places))}" for node in places)
    return f'{{\n{"".join(lines)} "nodes": [\n{nodes}\n ]\n}}\n'


def loads(content: str | bytes) -> ExactModel:
    """The inverse of `dumps`."""
    try:
        data = json.loads(content)
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise InputError("not a mono-jax model")
        if data["version"] != VERSION:
            raise InputError(f"the format's version is {data['version']!r}; upgrade mono-jax")
        return _model(data)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"not a whole model file: {error} is missing or unknown") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"not a whole model file: {error}") from None


def _model(data: Mapping[str, Any]) -> ExactModel:
    nodes: list[Node] = []
    for record in data["nodes"]:
        nodes.append(_build(_KINDS[Node][record["kind"]], record, nodes))
    if not nodes or not isinstance(logit := nodes[-1], Add):
        raise ValueError("the last node must be an Add")
    ranges = [Range(*row) for row in _decode(tuple[tuple[float, ...], ...], data["ranges"], nodes)]
    return ExactModel(
        logit=logit,
        series=_decode(tuple[Column, ...], data["series"], nodes),
        columns=_decode(tuple[Column, ...], data["columns"], nodes),
        length=_decode(int, data["length"], nodes),
        schema=None if data["schema"] is None else Schema.from_json(data["schema"]),
        centres=_decode(tuple[float, ...], data["centres"], nodes),
        ranges=dict(zip(nodes, ranges, strict=True)) if ranges else {},
    )


def _record(item: Any, places: Mapping[Node, int]) -> dict[str, Any]:
    kind = {} if isinstance(item, Column) else {"kind": type(item).__name__}
    return kind | {f.name: _encode(getattr(item, f.name), places) for f in dataclasses.fields(item)}


def _encode(value: Any, places: Mapping[Node, int]) -> Any:
    if isinstance(value, Node):
        return places[value]
    if isinstance(value, tuple):
        return [_encode(item, places) for item in value]
    return _record(value, places) if dataclasses.is_dataclass(value) else value


def _build(kind: type, record: Mapping[str, Any], nodes: Sequence[Node]) -> Any:
    fields = dataclasses.fields(kind)
    return kind(**{f.name: _decode(f.type, record[f.name], nodes) for f in fields})


def _decode(kind: Any, value: Any, nodes: Sequence[Node]) -> Any:
    """`value` as the annotation `kind`. A node is named by its place, which must be earlier."""
    if typing.get_origin(kind) is tuple and isinstance(value, list):
        return tuple(_decode(typing.get_args(kind)[0], item, nodes) for item in value)
    if kind is Node and type(value) is int and 0 <= value < len(nodes):
        return nodes[value]
    if kind is Statistic:
        return _build(_KINDS[Statistic][value["kind"]], value, nodes)
    if kind is Column:
        return _build(Column, value, nodes)
    if kind in (float, Any) and type(value) in (int, float):
        return float(value)
    if kind in (int, bool, str) and type(value) is kind:
        return value
    raise ValueError(f"{value!r:.40} is not a valid {kind.__name__}")
