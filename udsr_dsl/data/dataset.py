"""The columns that a spec asks of a table, by their names in the spec and in working units."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from udsr_dsl.data.complete import complete_rows
from udsr_dsl.data.table import Table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.expression.tree import PI, Apply, Symbol, evaluate, walk
from udsr_dsl.language.bound import BoundSpec, Column, Equation, Kind
from udsr_dsl.numerics.likelihoods import LIKELIHOODS

MAX_GROUP_VALUES = 1_000  # groups times per-group params; the kernels' workspace has room for so many
# Beyond these, the squares that least squares needs leave the range of float64.
_LARGEST, _SMALLEST = 1e140, 1e-140
_FEWEST_GROUPS = 6  # in a subset, so that shared numbers are told from per-group ones


@dataclass(frozen=True)
class Dataset:
    """`weights` multiply the residuals, not their squares. `groups` holds each row's position in `labels`.

    `notes` are things that a result must say about the reading of the rows, each a sentence. `positions` are
    the rows' among those of the table. `input_errors` hold the standard deviations of inputs that have them.
    """

    inputs: Mapping[str, np.ndarray]
    target: np.ndarray
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    labels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    positions: np.ndarray | None = None
    input_errors: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.target)

    @property
    def places(self) -> np.ndarray:
        """`positions`, or for rows that come from no table their own."""
        return np.arange(self.rows) if self.positions is None else self.positions

    def take(self, rows: np.ndarray) -> Dataset:
        """Groups left without a row are dropped."""
        inputs = {name: column[rows] for name, column in self.inputs.items()}
        weights = None if self.weights is None else self.weights[rows]
        positions = None if self.positions is None else self.positions[rows]
        errors = {name: column[rows] for name, column in self.input_errors.items()}
        taken = Dataset(inputs, self.target[rows], weights, None, (), self.notes, positions, errors)
        if self.groups is None:
            return taken
        kept, groups = np.unique(self.groups[rows], return_inverse=True)
        return replace(taken, groups=groups, labels=tuple(self.labels[group] for group in kept))

    def subset(self, count: int, rng: np.random.Generator) -> Dataset:
        """A random subset that keeps each input's extremes, where a formula is likeliest to be undefined.

        Groups get equal shares, as far as they have the rows.
        """
        if self.rows <= count:
            return self
        columns = self.inputs.values()
        extremes = [row for x in columns for row in (x.argmin(), x.argmax(), np.abs(x).argmin())]
        if self.groups is None:
            drawn = rng.choice(self.rows, count, replace=False)
        else:
            order = np.lexsort((rng.random(self.rows), self.groups))
            turns = np.arange(self.rows) - np.searchsorted(self.groups[order], self.groups[order])
            drawn = order[np.argsort(turns, kind="stable")[:count]]
        return self.take(np.array(list(dict.fromkeys([*extremes[: count // 4], *drawn]))[:count]))

    def some_groups(self, rows: int, most: int, rng: np.random.Generator) -> Dataset:
        """Enough whole groups to supply `rows` rows, but at most `most`."""
        count = min(most, max(_FEWEST_GROUPS, math.ceil(rows * len(self.labels) / self.rows)))
        if self.groups is None or count >= len(self.labels):
            return self
        sizes = np.bincount(self.groups)
        chosen = rng.choice(len(sizes), count, replace=False, p=sizes / self.rows)
        return self.take(np.flatnonzero(np.isin(self.groups, chosen)))


def read_dataset(spec: BoundSpec, table: Table) -> Dataset:
    equation = spec.equation
    assert equation.target is not None
    columns = [
        column for column in (equation.target, *spec.inputs, equation.sigma, equation.weight) if column
    ]
    columns += spec.input_sigmas.values()
    kept = complete_rows(table, [c.header for c in columns], [spec.group.header] if spec.group else ())
    values = {c: raw * c.unit.scale + c.unit.offset for c, raw in zip(columns, kept.columns, strict=True)}
    inputs, target = {column.name: values[column] for column in spec.inputs}, values[equation.target]
    _refuse(_row_faults(spec, values, table, kept.rows))
    input_errors = {name: values[column] for name, column in spec.input_sigmas.items()}
    data = Dataset(inputs, target, notes=kept.notes, positions=kept.rows, input_errors=input_errors)
    if spec.group:
        labels, groups = table.labels(spec.group.header, missing=True)
        data = replace(data, groups=groups[kept.rows], labels=labels).take(np.arange(data.rows))
    errors = values[equation.sigma] if equation.sigma else LIKELIHOODS[equation.noise].row_errors(target)
    if errors is not None or equation.weight:
        weights = np.sqrt(values[equation.weight]) if equation.weight else np.ones(data.rows)
        with np.errstate(over="ignore"):
            data = replace(data, weights=weights / (1.0 if errors is None else errors))
        data = data.take(np.flatnonzero(weights))
    _refuse(_whole_faults(spec, equation, data, table.name))
    return data


def _refuse(faults: Iterator[Diagnostic]) -> None:
    if found := list(faults):
        raise DataError(*found)


def _demands(
    spec: BoundSpec, values: Mapping[Column, np.ndarray]
) -> Iterator[tuple[Column, np.ndarray, str, str]]:
    """A column, a mask of the rows where it is wrong, what it is there, and a hint."""
    for column, cells in values.items():
        yield column, ~np.isfinite(cells), "overflows when converted", "give it in another unit"
    for column in spec.input_sigmas.values():
        yield (
            column,
            values[column] < 0,
            "is negative",
            "a standard deviation is 0, for an exact value, or more",
        )
    for equation in spec.equations:
        if sigma := equation.sigma:
            yield sigma, values[sigma] <= 0, "is not positive", "a standard deviation is above 0"
        if weight := equation.weight:
            yield weight, values[weight] < 0, "is negative", "a weight is 0, to leave a row out, or more"
            yield (
                weight,
                np.full(len(values[weight]), not values[weight].any()),
                "is 0",
                "no row is left to fit",
            )
        if target := equation.target:
            yield from ((target, *fault) for fault in LIKELIHOODS[equation.noise].row_faults(values[target]))


def _row_faults(
    spec: BoundSpec, values: Mapping[Column, np.ndarray], table: Table, rows: np.ndarray
) -> Iterator[Diagnostic]:
    def where(bad: np.ndarray) -> str:
        more = f", and {bad.sum() - 1:,} more" if bad.sum() > 1 else ""
        return f"on {table.place(rows[np.argmax(bad)])} of {table.name}{more}"

    for column, bad, fault, hint in _demands(spec, values):
        if bad.any():
            yield Diagnostic("bad-value", f'"{column.header}" {fault} {where(bad)}', column.span, hint)
    inputs = {column.name: values[column] for column in spec.inputs}
    for token in dict.fromkeys(token for token in spec.tokens if token.kind is Kind.FEATURE):
        body = spec.definitions[token.name].body
        known = all(node == PI or node.name in inputs for node in walk(body) if isinstance(node, Symbol))
        if known and (bad := np.atleast_1d(~np.isfinite(evaluate(body, inputs)))).any():
            hint = "operators are not protected: change the feature, or remove the rows outside its domain"
            message = f"feature `{token.name}` is undefined {where(bad)}"
            yield Diagnostic("undefined-feature", message, token.span, hint)


def _whole_faults(spec: BoundSpec, equation: Equation, data: Dataset, name: str) -> Iterator[Diagnostic]:
    column, target = equation.target, data.target
    assert column is not None
    about = f'the target "{column.header}" in {name}'
    with np.errstate(all="ignore"):
        weighted = target if data.weights is None else target * data.weights
    if target.min() == target.max():
        shown = column.unit.declared(target[0])
        message = f"{about} is {shown:g} in every row" if data.rows > 1 else f"{about} has only one row"
        yield Diagnostic("constant-target", message, column.span, "a search needs values that vary")
    elif not _SMALLEST < np.abs(target).max() < _LARGEST:
        message = f"the size of {about} is outside {_SMALLEST:g} to {_LARGEST:g}"
        yield Diagnostic("target-size", message, column.span, "give it in another unit")
    elif not _SMALLEST < np.abs(weighted).max() < _LARGEST:
        culprit, role = (equation.sigma, "sigma") if equation.sigma else (equation.weight or column, "weight")
        size = "small" if (np.abs(weighted) > 1).any() == bool(equation.sigma) else "large"
        message = f'the {role} "{culprit.header}" in {name} is too {size} for its weights to be squared'
        yield Diagnostic("weight-size", message, culprit.span, "check its values and its unit")
    rooted = isinstance(equation.model, Apply) and equation.model.name in ("sqrt", "^")
    if rooted and equation.stated_left not in (None, Symbol(column.name)) and np.median(target) < 0:
        message = f"{about} is mostly negative, but the model's left side is undone by the positive root"
        hint = "solve it yourself, as in `model v = -sqrt(...)`"
        yield Diagnostic("negative-root", message, equation.model_span, hint)
    count = len(data.labels) * sum(param.per_group for param in spec.params)
    if spec.group and count > MAX_GROUP_VALUES:
        message = (
            f"{len(data.labels):,} groups need {count:,} per-group values; the limit is {MAX_GROUP_VALUES:,}"
        )
        hint = "check that the column holds labels, or split the data"
        yield Diagnostic("too-many-groups", message, spec.group.span, hint)
