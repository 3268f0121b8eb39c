"""A spec's place in the store: a hash of the spec, and of the code that it runs.

An edit to any of that code gives new keys, so nothing stale is served. Edits elsewhere, and edits
to comments, docstrings and layout, discard nothing.
"""

import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from mono_jax.errors import RunError
from mono_jax.runs import sources
from mono_jax.runs.codec import classes, encode


class Keys:
    """Keys under the code as it stands now. Make another after an edit."""

    def __init__(self) -> None:
        self._code = functools.cache(sources.of_class)
        self._digest = functools.cache(lambda kind: _hash(sorted(self._code(kind).values())))
        self._key = functools.cache(self._make)

    def __call__(self, spec: Any) -> str:
        """Twenty hexadecimal digits."""
        return self._key(spec)

    def modules(self, specs: Iterable[Any]) -> dict[str, str]:
        """The digests of the modules that a worker will import to run these specs."""
        found: dict[str, str] = {}
        for kind in {kind for spec in specs for kind in classes(spec)}:
            found |= self._code(kind)
        return {name: digest for name, digest in found.items() if name != sources.UNFILED}

    def _make(self, spec: Any) -> str:
        code = sorted(set(map(self._digest, classes(spec))))
        return _hash([encode(spec, identity=True), code])


def require_same(modules: Mapping[str, str]) -> None:
    """Stops a worker whose fits would be stored under the keys of other code."""
    for name, digest in modules.items():
        if _as_imported(name) != digest:
            raise RunError(
                f"a worker has another version of {name} than this launch began with; install "
                "the same everywhere, restart any cluster's workers, and run again"
            )


@functools.cache
def _as_imported(name: str) -> str:
    """A worker keeps the code that it first imported, whatever is edited later."""
    return sources.of_module(name).digest


def _hash(data: Any) -> str:
    return sources.digest(json.dumps(data).encode())
