"""Writing a file so that a crash leaves the old one or the new one, and tables that are safe to open."""

from __future__ import annotations

import csv
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from udsr_dsl.errors import fault

PARTIAL = ".partial"  # the suffix of a file that is still being written


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(path.name + PARTIAL)
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


@contextmanager
def writing(path: Path, hint: str = "") -> Iterator[None]:
    """A fault of the system becomes an error that names the file."""
    try:
        yield
    except OSError as error:
        raise fault("unwritable", f"cannot write {path}: {error.strerror or error}", hint=hint) from None


def write_csv(columns: Mapping[str, Sequence[Any] | np.ndarray], file: TextIO) -> None:
    """Numbers keep every digit, and NaN is an empty cell."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    cells = (map(_cell, c.tolist() if isinstance(c, np.ndarray) else c) for c in columns.values())
    writer.writerows(zip(*cells, strict=True))


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value if value[1:].replace(".", "", 1).isdecimal() and value[0] in "+-" else f"'{value}"
    return value
