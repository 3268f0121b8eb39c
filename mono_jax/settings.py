"""Loads a config file, and applies the command line's `--config.field=value` overrides."""

import importlib.resources
import runpy
from collections.abc import Iterator, Sequence
from pathlib import Path

from absl import flags
from ml_collections import ConfigDict

from mono_jax.errors import InputError, require_known


def load_config(source: str, overrides: Sequence[str] = ()) -> tuple[str, ConfigDict]:
    """The run's name and its config.

    Args:
        source: A bundled name or a path, with an optional scale: `e10`, `configs/e10.py:quick`.
        overrides: Arguments such as `--config.seeds=(42,43)`.
    """
    location, _, scale = source.rpartition(":")
    if not location or not scale.isidentifier():
        location, scale = source, ""
    path = _locate(location)
    if not (get_config := runpy.run_path(str(path)).get("get_config")):
        raise InputError(f"{path} defines no get_config")
    config = get_config(scale) if scale else get_config()
    for field, text in _pairs(overrides):
        _override(config, field, text)
    return "-".join(filter(None, (path.stem, scale))), config.lock()


def _locate(location: str) -> Path:
    if (path := Path(location)).is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"no config file at {location}")
    folder = Path(str(importlib.resources.files("mono_jax.configs")))
    bundled = {file.stem: file for file in sorted(folder.glob("[a-z]*.py"))}
    require_known("config", [location], bundled)
    return bundled[location]


def _pairs(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith("--config."):
            raise InputError(f"unknown argument {argument}; see --help")
        field, equals, text = argument.removeprefix("--config.").partition("=")
        value = text if equals else next(remaining, None)
        if value is None:
            raise InputError(f"{argument} needs a value")
        yield field, value


def _override(config: ConfigDict, field: str, text: str) -> None:
    require_known("field", [field], list(_fields(config)))
    if field == "scale":
        raise InputError("the scale follows the config's name, as in --config=e10:quick")
    *parents, name = field.split(".")
    for parent in parents:
        config = config[parent]
    if (kind := config.get_type(name)) not in _KINDS:
        raise InputError(f"config.{field} can only be changed in a copy of the config file")
    try:
        config[name] = (
            _sequence(text, config[name]) if kind is tuple else _PARSERS[kind].parse(text)
        )
    except (KeyError, TypeError, ValueError):
        raise InputError(f"config.{field} takes {_KINDS[kind]}, not {text!r}") from None


def _sequence(text: str, default: tuple | None) -> tuple:
    """`(42, 43)`, `["A"]`, `42` and `A,C` all name a sequence, of the default's kind of item."""
    items = flags.ListParser().parse(text.strip().strip("()[]").strip().removesuffix(","))
    guess = int if all(item.isdecimal() for item in items) else str
    parser = _PARSERS[type(default[0]) if default else guess]
    return tuple(parser.parse(item.strip("'\"")) for item in items)


def _fields(config: ConfigDict) -> Iterator[str]:
    for name, value in config.items():
        if isinstance(value, ConfigDict):
            yield from (f"{name}.{field}" for field in _fields(value))
        else:
            yield name


_PARSERS: dict[type, flags.ArgumentParser] = {
    bool: flags.BooleanParser(),
    int: flags.IntegerParser(),
    float: flags.FloatParser(),
    str: flags.ArgumentParser(),
}
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: "a list like its default",
}
