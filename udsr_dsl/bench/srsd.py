"""Problems in SRSD's layout: `train/name.txt`, `test/name.txt`, and their formulas in `supp_info.json`.

Its pickled formulas are never read.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from udsr_dsl.bench.problem import TARGET, Columns, Problem, Splitter, read_truth, reading, rows_at
from udsr_dsl.cache import digest_of

INDEX = "supp_info.json"
_REACH = 1_000  # some terms of its laws are below rounding error on all of its rows


def read_problems(folder: Path, is_wanted: Callable[[str], object]) -> list[Problem]:
    with reading(folder / INDEX):
        index = json.loads((folder / INDEX).read_bytes())
        try:
            formulas = {name: str(entry["sympy_eq_str"]) for name, entry in index.items()}
        except (AttributeError, KeyError, TypeError):
            raise ValueError("it must give each problem's formula as `sympy_eq_str`") from None
    return [_problem(folder, name, formulas[name]) for name in sorted(formulas) if is_wanted(name)]


def _problem(folder: Path, name: str, formula: str) -> Problem:
    paths, sums = [folder / part / f"{name}.txt" for part in ("train", "test")], []
    for path in paths:
        with reading(path):
            sums.append(hashlib.sha256(path.read_bytes()).digest())
    inputs = [*_columns(paths[0], rows=1)][:-1]
    with reading(f"{name} in {folder / INDEX}"):
        truth = read_truth(formula, inputs)
    return Problem(name, digest_of(sums, truth), truth, partial(_load, *paths), rounding=False, reach=_REACH)


def _columns(path: Path, rows: int | None = None) -> Columns:
    """There is no header: the inputs are x0, x1... and the target comes last."""
    with reading(path):
        *inputs, target = np.loadtxt(path, ndmin=2, max_rows=rows).T
    return {f"x{i}": column for i, column in enumerate(inputs)} | {TARGET: target}


def _load(*paths: Path) -> Splitter:
    train, test = map(_columns, paths)
    with reading(paths[1]):
        if train.keys() != test.keys():
            raise ValueError(f"it does not have as many columns as {paths[0]}")
    return lambda rng, rows: (rows_at(train, rng.permutation(len(train[TARGET]))[:rows]), test)
