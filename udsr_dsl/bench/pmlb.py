"""Problems in PMLB's layout: `name/name.tsv.gz`, and perhaps `name/metadata.yaml`."""

from __future__ import annotations

import gzip
import hashlib
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas

from udsr_dsl.bench.problem import (
    MOST_TRAIN_ROWS,
    TARGET,
    Columns,
    Problem,
    Splitter,
    read_truth,
    reading,
    rows_at,
)
from udsr_dsl.data.table import read_table
from udsr_dsl.errors import DataError, Diagnostic, SpecError
from udsr_dsl.expression.tree import Expr, is_numeric

_TRAIN_SHARE = 0.75  # as in SRBench
_FEWEST_ROWS = 8  # leaves the two test rows that R² needs
_EQUATION = re.compile(r"\s*[^\W\d]\w*'*\s*=(?!=)(.*)")


def read_problems(
    folder: Path, is_wanted: Callable[[str], object], warn: Callable[[str], None]
) -> list[Problem]:
    """Those in the subfolders, by name, or else the folder's own. Classification problems are left out."""
    with reading(folder):
        homes = [home for home in sorted(folder.iterdir()) if _data_file(home).is_file()]
    homes = homes or [folder] * _data_file(folder).is_file()
    wanted = (home for home in homes if is_wanted(_data_file(home).name.removesuffix(".tsv.gz")))
    return [problem for home in wanted if (problem := _problem(home, warn))]


def _data_file(home: Path) -> Path:
    return home / f"{os.path.basename(os.path.abspath(home))}.tsv.gz"


def _problem(home: Path, warn: Callable[[str], None]) -> Problem | None:
    path, about = _data_file(home), home / "metadata.yaml"
    with reading(about):
        metadata = about.read_text("utf-8-sig", "replace") if about.exists() else ""
    if "classification" in _entry(metadata, "task"):
        return None
    with reading(path), gzip.open(path, "rt", encoding="utf-8-sig") as file:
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
    with reading(path):
        table = read_table(pandas.read_csv(path, sep="\t", index_col=False))
        columns = dict(zip(table.columns, table.select(list(table.columns)), strict=True))
        if table.rows < _FEWEST_ROWS:
            message = f"{table.rows} rows are too few to split; it takes {_FEWEST_ROWS}"
            raise DataError(Diagnostic("no-data", message))

    def split(rng: np.random.Generator, rows: int | None) -> tuple[Columns, Columns]:
        train, test = np.split(rng.permutation(table.rows), [int(_TRAIN_SHARE * table.rows)])
        return rows_at(columns, train[: rows or MOST_TRAIN_ROWS]), rows_at(columns, test)

    return split
