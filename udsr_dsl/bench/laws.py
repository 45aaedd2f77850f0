"""Problems from a file of laws with ranges, one JSON object to a line. Each seed draws its own rows."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.bench.problem import (
    MOST_TRAIN_ROWS,
    REACH,
    TARGET,
    Columns,
    Problem,
    Splitter,
    read_truth,
    reading,
)
from udsr_dsl.cache import digest_of
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.expression.tree import Expr, evaluate

_TEST_ROWS = 1_000
_DRAWS = 100  # of all the rows, after which too few of them are taken to have a value
_SIGNS = {"positive": [1], "negative": [-1], "both": [-1, 1]}


class Range(NamedTuple):
    """Uniform, or with `log` in its logarithm. It is then rounded down if `integer`, and given its `sign`."""

    name: str
    low: float
    high: float
    log: bool = False
    integer: bool = False
    sign: str = "positive"

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        low, high = np.log([self.low, self.high]) if self.log else (self.low, self.high)
        values = rng.uniform(low, high, count)
        values = np.exp(values) if self.log else values
        return (np.floor(values) if self.integer else values) * rng.choice(_SIGNS[self.sign], count)


def read_laws(path: Path, is_wanted: Callable[[str], object]) -> list[Problem]:
    with reading(path):
        lines = path.read_text("utf-8-sig").splitlines()
    problems: dict[str, Problem] = {}
    for number, line in enumerate(lines, start=1):
        with reading(place := f"line {number} of {path}"):
            if line.strip() and is_wanted(name := _field(law := json.loads(line), "name", str)):
                if name in problems:
                    raise ValueError(f"an earlier law is also called {name!r}")
                problems[name] = _problem(name, law, place)
    return list(problems.values())


def _field(entry: Any, key: str, kind: Any, default: Any = None) -> Any:
    if not isinstance(entry, Mapping):
        raise ValueError("a law, and each of its inputs, is a JSON object")
    if not isinstance(value := entry.get(key, default), kind):
        raise ValueError(
            f"`{key}` cannot be {json.dumps(value):.40}" if key in entry else f"`{key}` is missing"
        )
    return value


def _problem(name: str, law: Any, place: str) -> Problem:
    ranges = [*map(_range, _field(law, "inputs", list))]
    names, rows = [one.name for one in ranges], _field(law, "rows", int, MOST_TRAIN_ROWS)
    rounding, reach = _field(law, "rounding", bool, True), _field(law, "reach", int | float, REACH)
    if not names or len({*names, TARGET}) <= len(names):
        raise ValueError(f"a law needs inputs with distinct names, none of them `{TARGET}`")
    if not (rows > 0 and 1 <= reach < math.inf):
        raise ValueError("`rows` and `reach` must be at least 1")
    truth = read_truth(_field(law, "formula", str), names)
    load = partial(drawing, truth, ranges, rows, place)
    return Problem(name, digest_of(truth, ranges, rows, rounding, reach), truth, load, rounding, reach)


def _range(entry: Any) -> Range:
    low, high = (_field(entry, end, int | float) for end in ("low", "high"))
    log, integer = (_field(entry, flag, bool, False) for flag in ("log", "integer"))
    one = Range(_field(entry, "name", str), low, high, log, integer, _field(entry, "sign", str, "positive"))
    if not (0 if one.log else -math.inf) < one.low < one.high < math.inf:
        raise ValueError(
            f"the range of {one.name!r} must rise from `low` to `high`, and with `log` be positive"
        )
    if one.sign not in _SIGNS:
        raise ValueError(f"`sign` is one of {', '.join(_SIGNS)}")
    return one


def drawing(truth: Expr, ranges: Sequence[Range], usual_rows: int, place: str) -> Splitter:
    """A row on which the law is undefined is drawn again."""

    def draw(count: int, rng: np.random.Generator) -> Columns:
        kept = np.empty((len(ranges) + 1, 0))
        for _ in range(_DRAWS):
            inputs = {one.name: one.draw(count, rng) for one in ranges}
            target = np.broadcast_to(evaluate(truth, inputs), count)
            kept = np.hstack([kept, np.array([*inputs.values(), target])[:, np.isfinite(target)]])
            if kept.shape[1] >= count:
                return dict(zip([*inputs, TARGET], kept[:, :count], strict=True))
        raise DataError(Diagnostic("no-data", f"{place}: the law is undefined on nearly all of its ranges"))

    return lambda rng, rows: (draw(rows or usual_rows, rng), draw(_TEST_ROWS, rng))
