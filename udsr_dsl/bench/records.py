"""The results file: one line of JSON for each finished run, which is only ever added to."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import get_type_hints

from udsr_dsl.errors import DataError, Diagnostic

_FORMAT = 1
_OPENING = json.dumps({"format": _FORMAT, "spec": ""})[:-2].encode()

Key = tuple[str, str, str, int, float, int | None, bool, float]


@dataclass(frozen=True)
class Record:
    """`recovered` is None without a known formula, and `r2` if the answer is undefined on a test row.

    A run that found no formula has no `expression`, `size` or `evaluations` either. `proved` is None
    where SRBench's test does not apply.
    """

    spec: str
    components: str
    problem: str
    seed: int
    noise: int | float
    recovered: bool | None
    r2: int | float | None
    size: int | None
    seconds: int | float
    evaluations: int | None
    expression: str | None
    spec_digest: str
    problem_digest: str
    proved: bool | None = None
    rows: int | None = None
    relative: bool = False
    outliers: int | float = 0

    @property
    def key(self) -> Key:
        conditions = self.noise, self.rows, self.relative, self.outliers
        return self.spec_digest, self.problem, self.problem_digest, self.seed, *conditions


def open_results(path: Path) -> list[Record]:
    """The records so far. A last line that a kill cut short is removed; any other file is left untouched."""
    try:
        with path.open("a+b") as file:
            file.seek(0)
            *lines, rest = file.read().split(b"\n")
            records = [_record(line, path, i) for i, line in enumerate(lines, start=1) if line.strip()]
            if rest[: len(_OPENING)] != _OPENING[: len(rest)]:
                raise _foreign(path, len(lines) + 1)
            if rest.rstrip().endswith(b"}") and rest.count(b'"problem_digest"'):  # it lacks only its newline
                records.append(_record(rest, path, len(lines) + 1))
                file.write(b"\n")
            elif rest:
                file.truncate(file.tell() - len(rest))
    except OSError as error:
        raise _unwritable(path, error) from None
    return records


def append(record: Record, path: Path) -> None:
    try:
        with path.open("ab", buffering=0) as file:
            file.write(json.dumps({"format": _FORMAT, **asdict(record)}).encode() + b"\n")
            os.fsync(file.fileno())
    except OSError as error:
        raise _unwritable(path, error) from None


_TYPES = get_type_hints(Record)


def _record(line: bytes, path: Path, number: int) -> Record:
    try:
        entry = json.loads(line)
        values = {name: entry[name] for name in _TYPES if name in entry}
        if entry["format"] == _FORMAT and all(isinstance(values[name], _TYPES[name]) for name in values):
            return Record(**values)
    except (ValueError, KeyError, TypeError):
        pass
    raise _foreign(path, number)


def _foreign(path: Path, number: int) -> DataError:
    message = f"line {number:,} of {path} is not a result of `udsr bench`"
    return DataError(Diagnostic("bad-results", message, hint="remove the line, or choose another `--out`"))


def _unwritable(path: Path, error: OSError) -> DataError:
    message = f"cannot write {path}: {error.strerror}"
    return DataError(Diagnostic("unwritable", message, hint="`--out` names a file in a folder that exists"))
