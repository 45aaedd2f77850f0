"""Problems in PMLB's layout: `name/name.tsv.gz`, and perhaps `name/metadata.yaml`."""

from __future__ import annotations

import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas

from udsr_dsl.bench.problem import TARGET, Columns, Problem, Splitter, read_truth
from udsr_dsl.data.table import read_table
from udsr_dsl.errors import DataError, Diagnostic, SpecError, UdsrError
from udsr_dsl.expression.tree import Expr, is_numeric

_TRAIN_SHARE, _MOST_TRAIN_ROWS = 0.75, 10_000  # as in SRBench
_FEWEST_ROWS = 8  # leaves the two test rows that R² needs
_EQUATION = re.compile(r"\s*[^\W\d]\w*'*\s*=(?!=)(.*)")


def read_problems(folder: Path, warn: Callable[[str], None]) -> list[Problem]:
    """Those in the subfolders, by name, or else the folder's own. Classification problems are left out."""
    with _reading(folder):
        homes = [home for home in sorted(folder.iterdir()) if _data_file(home).is_file()]
    homes = homes or [folder] * _data_file(folder).is_file()
    if problems := [problem for home in homes if (problem := _problem(home, warn))]:
        return problems
    hint = "each is a subfolder `name` that holds `name.tsv.gz`, with a column `target`"
    raise DataError(Diagnostic("no-problems", f"{folder} holds no regression problem", hint=hint))


def _data_file(home: Path) -> Path:
    return home / f"{os.path.basename(os.path.abspath(home))}.tsv.gz"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UdsrError as error:
        raise DataError(*(replace(d, message=f"{path}: {d.message}") for d in error.diagnostics)) from None
    except gzip.BadGzipFile as error:
        hint = "in a clone of PMLB, fetch the data with `git lfs pull`"
        raise DataError(Diagnostic("unreadable", f"cannot unpack {path}: {error}", hint=hint)) from None
    except (OSError, ValueError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise DataError(Diagnostic("unreadable", f"cannot read {path}: {reason}")) from None


def _problem(home: Path, warn: Callable[[str], None]) -> Problem | None:
    path, about = _data_file(home), home / "metadata.yaml"
    with _reading(about):
        metadata = about.read_text("utf-8-sig", "replace") if about.exists() else ""
    if "classification" in _entry(metadata, "task"):
        return None
    with _reading(path), gzip.open(path, "rt", encoding="utf-8-sig") as file:
        headers = file.readline().rstrip("\n").split("\t")
        if headers.count(TARGET) != 1 or len(set(headers)) < len(headers):
            message = f"the first line must name distinct columns, one of them `{TARGET}`"
            raise DataError(Diagnostic("missing-column", message, hint="divide the cells by tabs"))
        content = hashlib.sha256(path.read_bytes())
    truth = _truth(metadata, [h for h in headers if h != TARGET], lambda cause: warn(f"{about}: {cause}"))
    content.update(repr(truth).encode())
    return Problem(path.name.removesuffix(".tsv.gz"), content.hexdigest()[:16], truth, partial(_load, path))


def _entry(metadata: str, key: str) -> str:
    """The text of a top-level key of a YAML file, with the lines that are indented beneath it."""
    found = re.search(rf"^{key}:(.*(?:\n(?:[ \t].*)?$)*)", metadata, re.MULTILINE)
    text = found[1].strip() if found else ""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace("''", "'") if text[0] == "'" else text[1:-1].replace("\\n", "\n")
    return text


def _truth(metadata: str, inputs: list[str], warn: Callable[[str], None]) -> Expr | None:
    """The first line of the description that reads `name = formula of the inputs`."""
    refusals = []
    for equation in filter(None, map(_EQUATION.match, _entry(metadata, "description").splitlines())):
        try:
            if not is_numeric(truth := read_truth(equation[1], inputs)):
                return truth
        except SpecError as error:
            refusals.append(f"in `{equation[0].strip()[:60]}`, {error.diagnostics[0].message}")
    if refusals:
        warn(f"recovery is not judged, because no formula can be read: {refusals[0]}")
    return None


def _load(path: Path) -> Splitter:
    with _reading(path):
        table = read_table(pandas.read_csv(path, sep="\t", index_col=False))
        columns = dict(zip(table.columns, table.select(list(table.columns)), strict=True))
        if table.rows < _FEWEST_ROWS:
            message = f"{table.rows} rows are too few to split; it takes {_FEWEST_ROWS}"
            raise DataError(Diagnostic("no-data", message))

    def split(rng: np.random.Generator) -> tuple[Columns, Columns]:
        train, test = np.split(rng.permutation(table.rows), [int(_TRAIN_SHARE * table.rows)])
        train = train[:_MOST_TRAIN_ROWS]
        return {h: x[train] for h, x in columns.items()}, {h: x[test] for h, x in columns.items()}

    return split
