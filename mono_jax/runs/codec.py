"""Specs as JSON, and back.

A spec is a tree of dataclasses, tuples, mappings and plain values. A dataclass is written as its
fields and its class's name, so moving or renaming a spec class needs a migration of stored runs.
"""

import dataclasses
import importlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import flax.linen as nn
import numpy as np

from mono_jax.errors import InputError


def encode(spec: Any, identity: bool = False) -> Any:
    """Plain data. `identity` leaves out the fields that equality ignores, such as a file's path."""
    if dataclasses.is_dataclass(spec):
        kind = type(spec)
        fields = {name: encode(value, identity) for name, value in _fields(spec, identity)}
        return {"class": f"{kind.__module__}:{kind.__qualname__}", "fields": fields}
    if isinstance(spec, Mapping):
        return {"items": [encode(item, identity) for item in spec.items()]}
    if isinstance(spec, tuple | list):
        return [encode(each, identity) for each in spec]
    if spec is None or isinstance(spec, str | int | float | np.number | np.bool_):
        return spec.item() if isinstance(spec, np.generic) else spec
    raise TypeError(f"a spec holds dataclasses, tuples and plain values, not {spec!r}")


def decode(data: Any) -> Any:
    """The inverse of `encode`. It builds only dataclasses, and imports only from this package."""
    if isinstance(data, list):
        return tuple(map(decode, data))
    if not isinstance(data, dict):
        return data
    if "items" in data:
        return dict(map(decode, data["items"]))
    return _find(data["class"])(**{name: decode(each) for name, each in data["fields"].items()})


def classes(spec: Any) -> Iterator[type]:
    """The class of every dataclass in the tree."""
    if dataclasses.is_dataclass(spec):
        yield type(spec)
        spec = [value for _, value in _fields(spec, identity=True)]
    if isinstance(spec, Mapping | tuple | list):
        for each in spec.values() if isinstance(spec, Mapping) else spec:
            yield from classes(each)


def _fields(spec: Any, identity: bool) -> Iterator[tuple[str, Any]]:
    plumbing = ("parent", "name") if isinstance(spec, nn.Module) else ()
    for field in dataclasses.fields(spec):
        if field.init and field.name not in plumbing and (field.compare or not identity):
            yield field.name, getattr(spec, field.name)


def _find(name: str) -> type:
    module, _, attribute = name.partition(":")
    ours = module.startswith("mono_jax.")
    kind = getattr(
        importlib.import_module(module) if ours else sys.modules.get(module), attribute, 0
    )
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise InputError(f"this fit uses {attribute} from {module}; import or define that first")
    return kind
