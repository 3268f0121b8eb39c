"""Describes code that no module holds, as in a notebook, by its bytecode and what that refers to.

Its pickle will not do, because that names the cell and holds a random id.
"""

import dataclasses
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle


def describe(root: Any) -> tuple[str, set[str]]:
    """Text that changes whenever `root` would act differently, and the modules that it uses."""
    modules: set[str] = set()
    seen: set[int] = set()

    def visit(thing: Any) -> Any:
        if isinstance(thing, property):
            return visit(thing.fget)
        if not isinstance(thing, type | ModuleType):
            thing = inspect.unwrap(thing)
        if isinstance(thing, ModuleType):
            modules.add(thing.__name__)
            return thing.__name__
        if isinstance(thing, CodeType):
            return thing.co_code, thing.co_names, visit(thing.co_consts)
        if isinstance(thing, tuple | list | dict):
            return [visit(each) for each in (thing.items() if isinstance(thing, dict) else thing)]
        if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
            fields = (getattr(thing, field.name) for field in dataclasses.fields(thing))
            return visit([type(thing), *fields])
        if not isinstance(thing, type | FunctionType):
            return thing if isinstance(thing, str | int | float) else cloudpickle.dumps(thing)
        if _is_filed(thing.__module__):
            modules.add(thing.__module__)
        elif id(thing) not in seen:
            seen.add(id(thing))
            return visit(list(_parts(thing)))
        return thing.__qualname__

    return repr(visit(root)), modules


def _is_filed(module: str) -> bool:
    return module != "__main__" and getattr(sys.modules.get(module), "__spec__", None) is not None


def _parts(thing: type | FunctionType) -> Iterator[Any]:
    if isinstance(thing, type):
        yield thing.__bases__
        for name, member in vars(thing).items():
            if inspect.isfunction(member) or not name.startswith(("__", "_abc_")):
                yield name, member
    else:
        yield thing.__code__, thing.__defaults__, thing.__kwdefaults__
        yield [cell.cell_contents for cell in thing.__closure__ or ()]
        yield [thing.__globals__[n] for n in _names(thing.__code__) if n in thing.__globals__]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
