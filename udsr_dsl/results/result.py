"""What a search returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from udsr_dsl.data.table import read_table
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Expr, Symbol, evaluate, walk

FORMAT = 1


@dataclass(frozen=True)
class Model:
    """One formula of the front. `r2` and `rmse` are those of `text` on all the rows that were searched."""

    text: str
    tokens: tuple[str, ...]
    complexity: int
    r2: float
    rmse: float
    _expr: Expr = field(repr=False)
    _headers: dict[str, str] = field(repr=False)
    _digits: int = field(repr=False)

    @property
    def expression(self) -> Any:
        """The formula as a SymPy expression."""
        from udsr_dsl.expression.symbolic import to_sympy

        return to_sympy(self._expr)

    def predict(self, data: Any) -> np.ndarray:
        """The formula's value on each row of a DataFrame, a dict of arrays or a file; NaN where undefined."""
        table = read_table(data)
        used = [symbol for symbol in self._headers if Symbol(symbol) in walk(self._expr)]
        columns = dict(zip(used, table.select([self._headers[symbol] for symbol in used]), strict=True))
        return np.broadcast_to(evaluate(self._expr, columns), table.rows).copy()

    def __str__(self) -> str:
        """The formula with its numbers rounded as far as leaves its error nearly unchanged."""
        return to_text(self._expr, self._digits)


@dataclass(frozen=True)
class Result:
    """`front` runs from simple to accurate, and `best` is its member of least description length."""

    best: Model
    front: Sequence[Model]
    target: str
    variables: dict[str, str]
    evaluations: int
    seconds: float
    seed: int
    stopped: str

    @property
    def expression(self) -> Any:
        """The chosen formula as a SymPy expression."""
        return self.best.expression

    def predict(self, data: Any) -> np.ndarray:
        """The chosen formula's value on each row. Columns are found by header, in any order."""
        return self.best.predict(data)

    def to_dict(self) -> dict[str, Any]:
        """What `udsr run --json` prints."""
        front = [
            {
                "expression": m.text,
                "tokens": list(m.tokens),
                "complexity": m.complexity,
                "r2": m.r2,
                "rmse": m.rmse,
            }
            for m in self.front
        ]
        return {
            "format": FORMAT,
            "expression": self.best.text,
            "variables": dict(self.variables),
            "front": front,
            "params": {},
            "evaluations": self.evaluations,
            "seconds": self.seconds,
            "seed": self.seed,
            "stopped": self.stopped,
        }

    def __str__(self) -> str:
        return f"{self.target} = {self.best.text}"
