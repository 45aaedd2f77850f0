"""The folder of a saved run. docs/saved-runs.md describes its files."""

from __future__ import annotations

import io
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from udsr_dsl.errors import DataError, Diagnostic, SpecError, UdsrError, fault
from udsr_dsl.family.journal import Journal
from udsr_dsl.family.record import Record, read_record, reading
from udsr_dsl.family.request import INTERRUPTED
from udsr_dsl.family.result import SearchResult
from udsr_dsl.runs.families import family_named
from udsr_dsl.runs.files import PARTIAL, write_atomically, write_csv, writing
from udsr_dsl.runs.manifest import NAME, Manifest, fingerprint, read_manifest

SPEC, CHECKPOINT, RESULT = "spec.sr", "checkpoint.safetensors", "result.safetensors"
_LOCK = ".lock"
_INTERVAL = 1.0  # seconds between checkpoints
_MOST_SHARE = 0.05  # of the time goes to writing them, on a slow disk


class Unsaved(SpecError):
    """The search has a `result`, which could not be written."""

    result: SearchResult


class Folder(Journal):
    saves = True

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path, manifest
        self.say: Callable[[str], None] = lambda line: None
        self._next, self._failing = time.perf_counter() + _INTERVAL, False

    def begin(self, *data: np.ndarray | Sequence[str] | None) -> Record | None:
        found = fingerprint(data)
        if self.manifest.fingerprint is None:
            self.manifest = replace(self.manifest, fingerprint=found)
            self.write(NAME, self.manifest.encoded())
        elif found != self.manifest.fingerprint:
            message = f"the data are not those that the run in {self.path} began with"
            hint = "give the original file with `--data`, or start a new run with another `--out`"
            raise DataError(Diagnostic("changed-data", message, hint=hint))
        if not (path := self.path / CHECKPOINT).exists():
            return None
        with reading(path):
            return read_record(path)

    def due(self) -> bool:
        return time.perf_counter() >= self._next

    def save(self, checkpoint: Record) -> None:
        began = time.perf_counter()
        try:
            self.write(CHECKPOINT, checkpoint.encoded())
            self._failing = False
        except SpecError as error:
            if not self._failing:
                self.say(f"{error.diagnostics[0].message}; the search goes on")
            self._failing = True
        self._next = began + max(_INTERVAL, (time.perf_counter() - began) / _MOST_SHARE)

    def write(self, name: str, content: bytes) -> None:
        with writing(self.path / name):
            write_atomically(self.path / name, content)

    def keep(self, result: SearchResult) -> None:
        try:
            self._keep(result)
        except SpecError as error:
            unsaved = Unsaved(*error.diagnostics)
            unsaved.result = result
            raise unsaved from None

    def _keep(self, result: SearchResult) -> None:
        """The record goes last: once it holds a finished result, so does every other file."""
        family = family_named(self.manifest.family)
        for name, columns in family.tables(result).items():
            write_csv(columns, text := io.StringIO())
            self.write(f"{name}.csv", text.getvalue().encode(errors="backslashreplace"))
        self.write("result.json", json.dumps(result.to_dict(), indent=2).encode() + b"\n")
        self.write(RESULT, family.to_record(result).encoded())
        if result.stopped != INTERRUPTED:
            (self.path / CHECKPOINT).unlink(missing_ok=True)

    @property
    def has_result(self) -> bool:
        return (self.path / RESULT).exists()

    def result(self) -> SearchResult:
        if not self.has_result:
            message = f"the run in {self.path} has no result yet"
            hint = f"wait for it to end or, if it was stopped, finish it with `udsr resume {self.path}`"
            raise DataError(Diagnostic("unfinished-run", message, hint=hint))
        with reading(self.path / RESULT):
            return family_named(self.manifest.family).from_record(read_record(self.path / RESULT))


def open_folder(path: Path) -> Folder:
    return Folder(path, read_manifest(path))


@contextmanager
def alone_in(path: Path) -> Iterator[None]:
    """The system drops the lock of a process that dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(path / _LOCK, timeout=0)
    with writing(path):
        try:
            lock.acquire()
        except Timeout:
            message, hint = f"another udsr is working in {path}", "wait for it, or stop it"
            raise fault("run-in-use", message, hint=hint) from None
    try:
        yield
    finally:
        lock.release()


def _require_empty(path: Path) -> None:
    with writing(path):
        names = {entry.name for entry in path.iterdir()} - {_LOCK, NAME + PARTIAL}
    if names:
        what = "already holds a run" if NAME in names else "is not empty"
        hint = "choose a new folder" + f", or go on with `udsr resume {path}`" * (NAME in names)
        raise fault("run-exists", f"{path} {what}, and nothing is overwritten", hint=hint)


@contextmanager
def new_folder(path: Path, manifest: Manifest) -> Iterator[Folder]:
    """A run that fails before it has anything to keep leaves nothing behind."""
    with writing(path):
        existed = path.is_dir()
        path.mkdir(parents=True, exist_ok=True)
    _require_empty(path)
    folder = Folder(path, manifest)
    with alone_in(path):
        _require_empty(path)
        folder.write(NAME, manifest.encoded())
        folder.write(SPEC, manifest.texts[""].encode(errors="backslashreplace"))
        try:
            yield folder
        except UdsrError as error:
            if not isinstance(error, Unsaved) and not (path / CHECKPOINT).exists() and not folder.has_result:
                with suppress(OSError):
                    for name in (SPEC, NAME, _LOCK):
                        (path / name).unlink(missing_ok=True)
                    if not existed:
                        path.rmdir()
            raise
