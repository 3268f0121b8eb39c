"""The code that a class runs: its module, and all that this imports in turn.

This package is read, as is the class's own and any that is not installed. Of other libraries only
the versions of `NUMERICAL_LIBRARIES` count.
"""

import ast
import functools
import hashlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mono_jax
from mono_jax.runs.unfiled import describe

NUMERICAL_LIBRARIES = ("flax", "jax", "lightgbm", "numpy", "optax", "scipy")
UNFILED = "__main__"


class Module(NamedTuple):
    digest: str = ""
    imports: tuple[str, ...] = ()


def of_class(kind: type) -> dict[str, str]:
    """Digests by module. Code from a notebook, a script or a config goes under `UNFILED`."""
    text, pending = describe(kind)
    found, own = {UNFILED: digest(text.encode())}, ("mono_jax", *NUMERICAL_LIBRARIES)
    while pending:
        package = (name := pending.pop()).partition(".")[0]
        wanted = package in (*own, kind.__module__.partition(".")[0]) or not _is_installed(package)
        if wanted and name not in found:
            found[name], imports = of_module(name)
            pending.update(imports)
    return found


def of_module(name: str) -> Module:
    """The module as it is on disk."""
    if (package := name.partition(".")[0]) in NUMERICAL_LIBRARIES:
        return Module(_version(package))
    # This package's own `__init__` only lists names, and would drag in every module.
    if name == "mono_jax" or not (path := _source(name)):
        return Module()
    return _parse(path.read_bytes(), name if path.stem == "__init__" else name.rpartition(".")[0])


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


@functools.cache
def _parse(source: bytes, home: str) -> Module:
    tree = ast.parse(source)
    for node in _statements(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _is_docstring(each)]
    return Module(digest(ast.unparse(tree).encode()), tuple(_imports(tree, home)))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk` without the expressions, which are nine tenths of a tree."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _imports(tree: ast.Module, home: str) -> Iterator[str]:
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from mono_jax.HOMES.values() if alias.name == "mono_jax" else [alias.name]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), home)
            yield from (_home(module, alias.name) for alias in node.names)


def _home(module: str, name: str) -> str:
    """Where `from module import name` leads. A package counts only for a name of its own."""
    if module == "mono_jax" and name in mono_jax.HOMES:
        return mono_jax.HOMES[name]
    return f"{module}.{name}" if _source(f"{module}.{name}") else module


def _source(name: str) -> Path | None:
    """The module's file, found without running it. None if `name` is not a module's."""
    package, *parts = name.split(".")
    if package == UNFILED or not (spec := importlib.util.find_spec(package)):
        return None
    stems = [Path(folder, *parts) for folder in spec.submodule_search_locations or ()]
    paths = [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py"))]
    paths += [] if parts else [Path(spec.origin or "")]
    return next((path for path in paths if path.suffix == ".py" and path.is_file()), None)


@functools.cache
def _is_installed(package: str) -> bool:
    if package in sys.stdlib_module_names:
        return True
    path = _source(package)
    return path is not None and not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


@functools.cache
def _version(package: str) -> str:
    return f"{package}=={importlib.metadata.version(package)}"


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
