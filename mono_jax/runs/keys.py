"""A spec's place in the store: a hash of the spec, and of the code that it runs.

That code is the modules that define the spec's classes, and all that they import in turn. An edit
to any of it gives new keys, so nothing stale is served. Edits elsewhere, and edits to comments,
docstrings and layout, discard nothing.
"""

import ast
import functools
import hashlib
import importlib.metadata
import importlib.util
import json
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cloudpickle

from mono_jax.runs.codec import classes, encode

NUMERICAL_LIBRARIES = ("flax", "jax", "lightgbm", "numpy", "optax", "scipy")
"""Installed libraries are not read. The versions of these, which decide results, are hashed."""


def key(spec: Any) -> str:
    """Twenty hexadecimal digits."""
    code = sorted({_code(kind) for kind in classes(spec)})
    return _digest(json.dumps([encode(spec, identity=True), code]).encode())


@functools.cache
def installation() -> str:
    """A digest of this whole library, and of the numerical libraries' versions."""
    package = Path(__file__).parents[1]
    names = {
        ".".join(p.relative_to(package.parent).with_suffix("").parts) for p in package.rglob("*.py")
    }
    library = {name for name in names if name.split(".")[1] not in ("configs", "experiments")}
    return _digest(
        "".join(_module(name)[0] for name in sorted({*library, *NUMERICAL_LIBRARIES})).encode()
    )


@functools.cache
def _code(kind: type) -> str:
    if not hasattr(sys.modules.get(kind.__module__), "__file__"):
        # Defined in a notebook, so there is no source; its pickle holds its bytecode.
        bases = "".join(map(_code, kind.__bases__))
        return _digest(cloudpickle.dumps(kind) + bases.encode())
    seen: dict[str, str] = {}
    pending = [kind.__module__]
    while pending:
        if (name := pending.pop()) not in seen:
            seen[name], imported = _module(name)
            pending += imported
    return _digest("".join(sorted(set(seen.values()))).encode())


@functools.cache
def _module(name: str) -> tuple[str, tuple[str, ...]]:
    """A module's digest, and the names that it imports."""
    package = name.partition(".")[0]
    if package in NUMERICAL_LIBRARIES:
        return f"{package}=={importlib.metadata.version(package)}", ()
    # This package's own `__init__` only lists names, and would drag in every module.
    if name == "mono_jax" or _is_installed(package):
        return "", ()
    if not (path := _source(name)):
        return "", ()
    tree = ast.parse(path.read_bytes())
    for node in _statements(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _is_docstring(each)]
    home = name if path.stem == "__init__" else name.rpartition(".")[0]
    return _digest(ast.unparse(tree).encode()), tuple(_imports(tree, home))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk` without the expressions, which are nine tenths of a tree."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _imports(tree: ast.Module, home: str) -> Iterator[str]:
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), home)
            # A package's `__init__` counts only when a name of its own is taken from it.
            members = (f"{module}.{alias.name}" for alias in node.names)
            yield from (member if _is_module(member) else module for member in members)


def _is_module(name: str) -> bool:
    return not _is_installed(name.partition(".")[0]) and _source(name) is not None


@functools.cache
def _source(name: str) -> Path | None:
    """The module's file, found without running it. None if `name` is not a module's."""
    package, *parts = name.split(".")
    if package == "__main__":
        return Path(str(sys.modules[name].__file__))
    if not (spec := importlib.util.find_spec(package)):
        return None
    stems = [Path(folder, *parts) for folder in spec.submodule_search_locations or ()]
    paths = [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py"))]
    paths += [] if parts else [Path(spec.origin or "")]
    return next((path for path in paths if path.suffix == ".py" and path.is_file()), None)


@functools.cache
def _is_installed(package: str) -> bool:
    """Whether this is another's library, and so not code to read."""
    if package == "mono_jax":
        return False
    if package in sys.stdlib_module_names:
        return package != "__main__"
    path = _source(package)
    return path is not None and path.is_relative_to(sysconfig.get_path("purelib"))


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
