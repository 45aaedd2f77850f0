"""The rows that a spec asks of a table, in each column's own unit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from udsr_dsl.data.complete import complete_rows
from udsr_dsl.data.dataset import Dataset
from udsr_dsl.data.dates import days_of
from udsr_dsl.data.holdout import split
from udsr_dsl.data.table import Table, read_table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.expression.tree import Expr
from udsr_dsl.kernels.sample import Sample
from udsr_dsl.language.binding.headers import find_header
from udsr_dsl.language.binding.kernels import KernelSpec, bind
from udsr_dsl.language.bound import Column
from udsr_dsl.language.spec import CheckedSpec

FEWEST_ROWS = 5  # just more than the values of one base kernel and the noise
SEARCH_ROWS = 1_000  # each step of a fit costs their cube
EXACT_ROWS = 3_000  # the one factorisation for predictions can afford more
MOST_ROWS = 20_000  # bounds the time of the FITC approximation, and the size of a saved run
_HELD_ROWS = 2_000  # each model of the front predicts them
_LARGEST = 1e150  # of a value, and of a standard deviation in units of the target's
_YEARS = 1e6  # so far off, an end of a range of dates is open
_STREAM = 3  # of random numbers, apart from those of the search and the holdout


@dataclass(frozen=True)
class Axis:
    """A column. The numerics see (value - centre) / spread. Dates are days since 1970-01-01."""

    name: str
    header: str
    unit: str
    is_date: bool
    centre: float
    spread: float

    def standard(self, values: Any) -> Any:
        return (values - self.centre) / self.spread

    def raw(self, values: Any) -> Any:
        return values * self.spread + self.centre


@dataclass(frozen=True)
class Rows:
    """`x` has a row for each input. `sigma` is in the target's unit."""

    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Rows:
        return Rows(self.x[:, rows], self.y[rows], None if self.sigma is None else self.sigma[rows])


@dataclass(frozen=True)
class Observations:
    """The search sees the first `searched` of the `rows`. `sigma_scale` converts that column's unit."""

    inputs: tuple[Axis, ...]
    target: Axis
    sigma_header: str | None
    sigma_scale: float
    rows: Rows
    searched: int
    held: Rows | None
    notes: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [axis.name for axis in self.inputs]

    @cached_property
    def sample(self) -> Sample:
        rows = self.rows
        errors = None if rows.sigma is None else (rows.sigma / self.target.spread) ** 2
        return Sample(self.points(rows.x), self.target.standard(rows.y), errors)

    @cached_property
    def search_sample(self) -> Sample:
        return self.sample.take(slice(self.searched))

    def points(self, x: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        return np.array([axis.standard(values) for axis, values in zip(self.inputs, x, strict=True)])

    def read_points(self, table: Table, used: set[int]) -> np.ndarray:
        """Only the inputs at these positions need be there. A missing value is NaN."""
        x = np.zeros((len(self.inputs), table.rows))
        for position in sorted(used):
            axis = self.inputs[position]
            (x[position],) = table.select([axis.header], missing=True, dates=axis.is_date)
            if axis.is_date and not table.is_date(axis.header) and not np.isnan(x[position]).all():
                message = (
                    f"column {axis.header!r} of {table.name} holds numbers, but the model was given dates"
                )
                raise DataError(Diagnostic("not-a-date", message, hint="write dates, such as 2024-03-31"))
        return self.points(x)

    @property
    def usual_error(self) -> float:
        """The mean of the stated variances, as the numerics see them, or 0 if there are none."""
        return float(self.sample.known_noise.mean())

    def read_errors(self, table: Table) -> np.ndarray:
        """The stated variance of each row, or else the usual one."""
        if self.sigma_header is None or find_header(self.sigma_header, table.columns) is None:
            return np.full(table.rows, self.usual_error)
        (sigma,) = table.select([self.sigma_header], missing=True)
        stated = (sigma * self.sigma_scale / self.target.spread) ** 2
        return np.where(np.isnan(sigma), self.usual_error, stated)


def bound_to(spec: CheckedSpec, source: Any, kernel: Expr | None = None) -> tuple[KernelSpec, Table | None]:
    if source is None:
        return bind(spec.program, None, kernel), None
    table = read_table(source)
    usable = {header: numeric or table.is_date(header) for header, numeric in table.columns.items()}
    return bind(spec.program, usable), table


def observe(spec: KernelSpec, table: Table, seed: int) -> Observations:
    assert spec.target is not None
    scale = spec.sigma.unit.scale / spec.target.unit.scale if spec.sigma else 1.0
    rows, notes = _read(spec, table, scale)
    held = _held(spec, table, rows, seed)
    kept, rng = rows.take(np.flatnonzero(~held)), np.random.default_rng([seed, _STREAM])
    if (count := len(kept.y)) < FEWEST_ROWS:
        has = f"`{spec.holdout.text}` leaves" if spec.holdout and held.any() else f"{table.name} has"
        message = f"a kernel needs at least {FEWEST_ROWS} rows, and {has} {count}"
        raise DataError(Diagnostic("too-few-rows", message, hint="give more rows"))
    if count > SEARCH_ROWS:
        kept = kept.take(_shuffled(kept, rng)[:MOST_ROWS])
        notes += (_approximations(count),)
    target = _axis(spec.target, False, kept.y)
    if spec.sigma and kept.sigma is not None and kept.sigma.max() > _LARGEST * target.spread:
        message = f'"{spec.sigma.header}" is out of all proportion to the spread of the target'
        raise DataError(Diagnostic("bad-value", message, spec.sigma.span, "check its unit"))
    inputs = [_axis(one, table.is_date(one.header), x) for one, x in zip(spec.inputs, kept.x, strict=True)]
    tested = np.sort(rng.permutation(np.flatnonzero(held))[:_HELD_ROWS])
    sigma, searched = spec.sigma.header if spec.sigma else None, min(count, SEARCH_ROWS)
    return Observations(
        tuple(inputs), target, sigma, scale, kept, searched, rows.take(tested) if held.any() else None, notes
    )


def _read(spec: KernelSpec, table: Table, sigma_scale: float) -> tuple[Rows, tuple[str, ...]]:
    assert spec.target is not None
    measured = [column for column in (spec.target, spec.sigma) if column]
    table.select([column.header for column in measured], missing=True)  # these may not be dates
    columns = [*measured, *spec.inputs]
    complete = complete_rows(table, [column.header for column in columns], dates=True)
    values = dict(zip(columns, complete.columns, strict=True))
    demands = [
        (one, np.abs(values[one]) > _LARGEST, f"is beyond ±{_LARGEST:g}", "give it in another unit")
        for one in columns
    ]
    if spec.sigma:
        demands.append(
            (spec.sigma, values[spec.sigma] <= 0, "is not positive", "a standard deviation is above 0")
        )
    for column, bad, flaw, hint in demands:
        if bad.any():
            message = f'"{column.header}" {flaw} on {table.place(*complete.rows[bad])} of {table.name}'
            raise DataError(Diagnostic("bad-value", message, column.span, hint))
    y, sigma = values[spec.target], values[spec.sigma] * sigma_scale if spec.sigma else None
    if len(y) >= FEWEST_ROWS and y.min() == y.max():
        message = f'the target "{spec.target.header}" in {table.name} is {y[0]:g} in every row'
        raise DataError(
            Diagnostic("constant-target", message, spec.target.span, "a search needs values that vary")
        )
    return Rows(np.array([values[column] for column in spec.inputs]), y, sigma), complete.notes


def _held(spec: KernelSpec, table: Table, rows: Rows, seed: int) -> np.ndarray:
    holdout = spec.holdout
    if holdout and any(one.name == holdout.column and table.is_date(one.header) for one in spec.inputs):
        holdout = replace(holdout, range=tuple(days_of(np.clip(holdout.range, -_YEARS, _YEARS))))
    inputs = {column.name: x for column, x in zip(spec.inputs, rows.x, strict=True)}
    return split(Dataset(inputs, rows.y), holdout, seed)[2]


def _shuffled(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """A random order, except that the extremes of the columns come first."""
    ends = np.unique([end for column in (rows.y, *rows.x[:50]) for end in (column.argmin(), column.argmax())])
    order = rng.permutation(len(rows.y))
    return np.concatenate([ends, order[~np.isin(order, ends)]])


def _approximations(count: int) -> str:
    searched = f"The kernel is chosen and fitted on {SEARCH_ROWS:,} of the {count:,} rows, drawn at random."
    if count <= EXACT_ROWS:
        return f"{searched} Predictions are exact, given all the rows."
    given = "all the rows" if count <= MOST_ROWS else f"{MOST_ROWS:,} random rows"
    return (
        f"{searched} Predictions are given {given}, by the FITC approximation with those as inducing points."
    )


def _axis(column: Column, is_date: bool, values: np.ndarray) -> Axis:
    centre = float(values.mean())
    reach = float(np.abs(values - centre).max()) if np.ptp(values) else 0.0
    spread = reach * float(((values - centre) / reach).std()) if reach else 1.0
    return Axis(column.symbol, column.header, column.unit.text, is_date, centre, spread)
