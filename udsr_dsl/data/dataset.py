"""The columns that a spec asks of a table, by their names in the spec."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from udsr_dsl.data.table import Table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.expression.tree import evaluate
from udsr_dsl.language.bound import BoundSpec, Kind

# Beyond these, the squares that least squares needs leave the range of float64.
_LARGEST, _SMALLEST = 1e140, 1e-140


@dataclass(frozen=True)
class Dataset:
    inputs: Mapping[str, np.ndarray]
    target: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.target)

    def take(self, rows: np.ndarray) -> Dataset:
        return Dataset({name: column[rows] for name, column in self.inputs.items()}, self.target[rows])

    def subset(self, count: int, rng: np.random.Generator) -> Dataset:
        """A random subset that keeps each input's extremes, where a formula is likeliest to be undefined."""
        if self.rows <= count:
            return self
        columns = self.inputs.values()
        extremes = [row for x in columns for row in (x.argmin(), x.argmax(), np.abs(x).argmin())]
        rows = [*extremes[: count // 4], *rng.choice(self.rows, count, replace=False)]
        return self.take(np.array(list(dict.fromkeys(rows))[:count]))


def read_dataset(spec: BoundSpec, table: Table) -> Dataset:
    assert spec.target is not None
    target, *inputs = table.select([spec.target.header, *(column.header for column in spec.inputs)])
    data = Dataset({column.name: values for column, values in zip(spec.inputs, inputs, strict=True)}, target)
    faults = []
    about = f'the target "{spec.target.header}" in {table.name}'
    if target.min() == target.max():
        message = f"{about} is {target[0]:g} in every row" if data.rows > 1 else f"{about} has only one row"
        faults.append(
            Diagnostic("constant-target", message, spec.target.span, "a search needs values that vary")
        )
    elif not _SMALLEST < np.abs(target).max() < _LARGEST:
        message = f"the size of {about} is outside {_SMALLEST:g} to {_LARGEST:g}"
        faults.append(Diagnostic("target-size", message, spec.target.span, "give it in another unit"))
    for token in spec.tokens:
        if token.kind is Kind.FEATURE:
            finite = np.isfinite(evaluate(spec.definitions[token.name].body, data.inputs))
            if not finite.all():
                message = (
                    f"feature `{token.name}` is undefined on data row {np.argmin(finite) + 1} of {table.name}"
                )
                hint = (
                    "operators are not protected: change the feature, or remove the rows outside its domain"
                )
                faults.append(Diagnostic("undefined-feature", message, token.span, hint))
    if faults:
        raise DataError(*faults)
    return data
