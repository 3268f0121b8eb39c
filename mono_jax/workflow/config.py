"""The TOML file that describes a user's table."""

import importlib.resources
import tomllib
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from mono_jax.data.files import read_table
from mono_jax.data.schema import Schema
from mono_jax.errors import InputError, require_known
from mono_jax.tables.source import Table

_FILE_SETTINGS = ("data", "sheet", "decimal", "dates")
_SCHEMA_SETTINGS = tuple(field.name for field in fields(Schema))


@dataclass(frozen=True, eq=False)
class Config:
    """A table to learn from, and how to read it: the arguments of `read_table`."""

    data: Any
    schema: Schema
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None

    def table(self) -> Table:
        """Opens the data."""
        return read_table(
            self.data, self.schema, sheet=self.sheet, decimal=self.decimal, dates=self.dates
        )


def load_config(path: str | PathLike[str] | Schema, data: Any = None) -> Config:
    """Reads a config. The path of its data counts from the config's own folder.

    Args:
        path: A file; the name of a bundled config, whose data is looked for in this folder; or a
            schema in place of either.
        data: A file or a frame, to take in place of the config's own.
    """
    if isinstance(path, Schema):
        if data is None or path.outcome is None:
            raise InputError("to learn from a schema, give it an outcome and pass data")
        return Config(data, path)
    if not isinstance(path, str | PathLike):
        raise InputError(f"expected a config's path or a Schema, not {type(path).__name__}")
    file = Path(path)
    if str(path).isidentifier() and not file.is_file():
        bundled = importlib.resources.files("mono_jax.configs") / f"{path}.toml"
        file = Path(str(bundled)) if bundled.is_file() else file
    if file.suffix.lower() in (".csv", ".gz", ".parquet", ".xlsx"):
        raise InputError(f"{path} is data, not a config; mono-jax init drafts one from it")
    try:
        return _config(tomllib.loads(file.read_text(encoding="utf-8-sig")), Path(path).parent, data)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _config(settings: dict[str, Any], folder: Path, data: Any) -> Config:
    require_known("setting", settings, _FILE_SETTINGS + _SCHEMA_SETTINGS)
    _check_directions(settings)
    for name in ("data", "outcome") if data is None else ("outcome",):
        if name not in settings:
            raise InputError(f'{name} is not set; add {name} = "..." above the first [section]')
    file = {name: settings.pop(name) for name in _FILE_SETTINGS if name in settings}
    for name, value in file.items():
        if not isinstance(value, str):
            raise InputError(f"{name} must be text in quotes, not {value!r}")
    own = folder / Path(file.pop("data", "")).expanduser()
    return Config(own if data is None else data, Schema.from_json(settings), **file)


def _check_directions(settings: dict[str, Any]) -> None:
    """Names two slips that TOML accepts: a setting typed under a section, and a dot in a name."""
    for section in ("series", "static"):
        inputs = settings.get(section)
        for name, value in inputs.items() if isinstance(inputs, dict) else ():
            if isinstance(value, dict):
                raise InputError(f"a name with a dot needs quotes: see {name!r} in [{section}]")
            if name in _FILE_SETTINGS + _SCHEMA_SETTINGS and value not in (-1, 0, 1):
                raise InputError(f"{name} is under [{section}]; move it above the first [section]")
