"""Fits on disk, shared by all the runs of a workdir.

    store/<fit key>/fit.json             the format version, the resolved spec, and the summary
    store/<fit key>/model/               an Orbax checkpoint, or LightGBM's trees
    store/<fit key>/<measure key>.npz    predictions, audits, and any other measure
    store/<fit key>.paused               the state of an unfinished fit

Everything is written under another name and then renamed, so it is whole or it is absent. Weights,
trees and arrays carry checksums, so later damage is noticed when they are read.
"""

import contextlib
import dataclasses
import errno
import functools
import json
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from mono_jax.errors import InputError, RunError
from mono_jax.models.base import Fitted, Model, Summary
from mono_jax.runs import codec
from mono_jax.runs.specs import Fit, Record

FORMAT = 1


class StoredFit:
    """One finished fit. Its parts are read when they are first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @functools.cached_property
    def header(self) -> dict[str, Any]:
        return read_versioned(self.folder / "fit.json")

    @functools.cached_property
    def spec(self) -> Fit:
        """The data, the model and the seed."""
        return codec.decode(self.header["spec"])

    @property
    def summary(self) -> Summary:
        return Summary(**self.header["summary"])

    @functools.cached_property
    def model(self) -> Fitted:
        return self.load(self.spec.model)

    def load(self, model: Model) -> Fitted:
        """The fitted model, for a caller that already holds its spec."""
        with _reading(self.folder / "model"):
            return model.load(self.folder / "model", self.summary)

    def record(self, measure: str) -> Record:
        """The arrays of the measure with this key."""
        path = self.folder / f"{measure}.npz"
        with _reading(path), path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)


class Store:
    """Reads need no lock. Writes go inside `locked`."""

    def __init__(self, workdir: Path) -> None:
        self.folder = workdir / "store"
        self._scratch = self.folder / "scratch"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Claims the workdir, and clears whatever a killed run left half written."""
        with contextlib.ExitStack() as stack:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self.folder / "lock", blocking=False))
                shutil.rmtree(self._scratch, ignore_errors=True)
                self._scratch.mkdir()
            except filelock.Timeout:
                raise InputError(
                    f"another run is using {self.folder.parent}; wait, or give another --workdir"
                ) from None
            except OSError as error:
                raise InputError(
                    f"cannot write to the workdir {self.folder.parent}: {error.strerror}"
                ) from None
            try:
                yield
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
                raise RunError(
                    f"the disk that holds {self.folder.parent} is full. Finished fits are stored; "
                    "free some space and run again to resume"
                ) from error
            finally:
                shutil.rmtree(self._scratch, ignore_errors=True)

    def fit(self, key: str) -> StoredFit | None:
        """The finished fit with this key, if there is one."""
        return StoredFit(self.folder / key) if (self.folder / key).is_dir() else None

    def has_record(self, key: str, measure: str) -> bool:
        return (self.folder / key / f"{measure}.npz").is_file()

    def paused(self, key: str) -> bytes | None:
        """The state of the unfinished fit with this key. A damaged one counts as none."""
        try:
            return zlib.decompress(self._paused(key).read_bytes())
        except (FileNotFoundError, zlib.error):
            return None

    def put_fit(self, key: str, fit: Fit, model: Fitted) -> None:
        with self._staged(self.folder / key) as folder:
            (folder / "model").mkdir(parents=True)
            model.save(folder / "model")
            summary = dataclasses.asdict(model.summary)
            write_versioned(folder / "fit.json", spec=codec.encode(fit), summary=summary)
        self._paused(key).unlink(missing_ok=True)

    def follow_files(self, stored: StoredFit, fit: Fit) -> None:
        """A data file is known by its content, so one that has moved changes only the spec."""
        if (spec := codec.encode(fit)) != stored.header["spec"]:
            with self._staged(stored.folder / "fit.json") as path:
                write_versioned(path, **stored.header | {"spec": spec})

    def put_record(self, key: str, measure: str, record: Record) -> None:
        with self._staged(self.folder / key / f"{measure}.npz") as path:
            np.savez(path, allow_pickle=False, **record)

    def put_paused(self, key: str, state: bytes) -> None:
        with self._staged(self._paused(key)) as path:
            path.write_bytes(zlib.compress(state, 1))

    @contextlib.contextmanager
    def replacing(self, folder: Path) -> Iterator[Path]:
        """A folder whose files move into `folder` once all of them are written.

        Files of the previous report that this one lacks are removed; a user's own are not.
        """
        staged = self._scratch / "run"
        staged.mkdir()
        yield staged
        folder.mkdir(exist_ok=True)
        listing = folder / ".written"
        earlier = listing.read_text(encoding="utf-8").splitlines() if listing.is_file() else []
        names = sorted(path.name for path in staged.iterdir())
        for path in folder.iterdir():
            if path.name in earlier and path.name not in names:
                path.unlink()
        listing.write_text("\n".join(names), encoding="utf-8")
        for name in names:
            (staged / name).replace(folder / name)
        staged.rmdir()

    @contextlib.contextmanager
    def _staged(self, target: Path) -> Iterator[Path]:
        yield (staged := self._scratch / target.name)
        staged.replace(target)

    def _paused(self, key: str) -> Path:
        return self.folder / f"{key}.paused"


def write_versioned(path: Path, **content: Any) -> None:
    """Writes JSON that carries the format version."""
    path.write_text(json.dumps({"format": FORMAT, **content}, indent=1), encoding="utf-8")


def read_versioned(path: Path) -> dict[str, Any]:
    """Reads what `write_versioned` wrote."""
    with _reading(path):
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer mono-jax; upgrade to read it")
    return content


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file, and none says what to do."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"cannot read {path} ({type(error).__name__}); "
            f"delete {path.parent} and run again to remake it"
        ) from error
