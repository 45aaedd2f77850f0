"""What a search returns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from udsr_dsl.data.table import read_table
from udsr_dsl.expression.tree import Expr, evaluate, inputs_of
from udsr_dsl.family.abilities import COVERAGE, SUGGESTED, require_coverage
from udsr_dsl.formulas.components.decomposition import Decomposition
from udsr_dsl.formulas.results.evidence import Evidence, Legend
from udsr_dsl.formulas.results.exports import targets
from udsr_dsl.formulas.results.exports.latex import for_notebook
from udsr_dsl.formulas.results.exports.signature import (
    Entry,
    Quantity,
    Signature,
    Snapped as Snapped,
    Symbolic,
)
from udsr_dsl.formulas.results.forecasting.forecast import Bands, Forecast
from udsr_dsl.formulas.results.forecasting.linearised import Contender
from udsr_dsl.formulas.results.forecasting.new_rows import bands_for
from udsr_dsl.formulas.results.forecasting.suggesting import suggestions
from udsr_dsl.formulas.results.groups import by_row
from udsr_dsl.formulas.results.noise import Noise

FORMAT = 1


@dataclass(frozen=True)
class Constant:
    """A fitted number: a param, in its declared unit, or else `c1`, `c2`... in order of appearance.

    `error` is its standard error, or None if `flag` says why it has none or the rows are too few.
    """

    name: str
    value: float
    error: float | None
    unit: str | None
    flag: str | None
    group: str | None


@dataclass(frozen=True)
class Check:
    """A line of `require`. `method` is "proved" or "sampled". Only a guess is listed if one fails."""

    property: str
    holds: bool
    method: str


@dataclass(frozen=True)
class HeldOut:
    """The error on the `rows` that `holdout` kept from the search. None where it is undefined."""

    rows: int
    rmse: float | None
    r2: float | None


@dataclass(frozen=True)
class Recipe:
    """What it takes to evaluate and print a formula. `groups` maps a param's symbol to its value by label."""

    expr: Expr
    headers: Mapping[str, str]
    digits: int
    group_header: str | None
    groups: Mapping[str, Mapping[str, float]]

    @property
    def inputs(self) -> list[str]:
        """The symbols of the columns that the formula uses, in the order of the spec."""
        used = inputs_of(self.expr)
        return [symbol for symbol in self.headers if symbol in used]


@dataclass(frozen=True)
class Model:
    """One formula. `r2` and `rmse` are those of `text` on the fitted rows, with their stated weights.

    `covariance` is that of `constants`, with NaN where one has no error. `chi2` and `dof` are None unless the
    errors are absolute. `holes` gives each hole's part of the formula.
    """

    text: str
    tokens: tuple[str, ...]
    complexity: int
    r2: float
    rmse: float
    bits: float
    constants: tuple[Constant, ...]
    covariance: np.ndarray = field(repr=False, compare=False)
    chi2: float | None
    dof: int | None
    checks: tuple[Check, ...]
    holes: Mapping[str, str]
    _recipe: Recipe = field(repr=False)
    _legend: Legend = field(repr=False, compare=False)
    held_out: HeldOut | None = None
    _symbolic: Symbolic | None = field(default=None, repr=False, compare=False)
    snapped: tuple[Snapped, ...] = ()

    @property
    def expression(self) -> Any:
        """The formula as a SymPy expression."""
        from udsr_dsl.expression.symbolic import to_sympy

        return to_sympy(self._recipe.expr)

    def predict(self, data: Any) -> np.ndarray:
        """The formula's value on each row of a DataFrame, a dict of arrays or a file.

        It is NaN where the formula is undefined, and where an input or a label that it needs is missing.
        """
        recipe, used = self._recipe, self._recipe.inputs
        table = read_table(data)
        columns = dict(zip(used, table.select([recipe.headers[x] for x in used], missing=True), strict=True))
        for symbol, values in recipe.groups.items():
            columns[symbol] = by_row(values, table, recipe.group_header or "")
        predictions = np.broadcast_to(evaluate(recipe.expr, columns), table.rows).copy()
        for column in columns.values():
            predictions[np.isnan(column)] = np.nan  # NaN to the power 0 is 1
        return predictions

    def export(self, to: str, *, digits: int | None = None) -> str:
        """The formula for "latex", "sympy", "numpy", "torch" or "c", as `udsr export` prints it."""
        return targets.export(self._signature, to, digits)

    @property
    def _signature(self) -> Signature:
        recipe, legend = self._recipe, self._legend
        # Constants go by a param's name and the recipe by its symbol, both in the order of the spec.
        units = {constant.name: constant.unit for constant in self.constants if constant.group is not None}
        used = inputs_of(recipe.expr)
        params = [
            Quantity(symbol, None, unit)
            for symbol, unit in zip(recipe.groups, units.values(), strict=True)
            if symbol in used
        ]
        tables = [recipe.groups[param.symbol] for param in params]
        return Signature(
            expr=recipe.expr,
            digits=recipe.digits,
            target=Quantity(legend.target, legend.header, legend.units.get(legend.target)),
            inputs=tuple(Quantity(x, recipe.headers[x], legend.units.get(x)) for x in recipe.inputs),
            params=tuple(params),
            group_header=recipe.group_header,
            groups={label: tuple(table[label] for table in tables) for label in next(iter(tables), ())},
            constants=tuple(Entry(c.name, c.value, c.error, c.unit, c.flag, c.group) for c in self.constants),
            symbolic=self._symbolic,
            snapped=self.snapped,
        )

    @property
    def _contender(self) -> Contender:
        recipe, shared = self._recipe, {one.name: one.value for one in self.constants if one.group is None}
        return Contender(
            expr=recipe.expr,
            symbolic=self._symbolic,
            headers=recipe.headers,
            constants=shared,
            group_header=recipe.group_header,
            groups=recipe.groups,
            covariance=self.covariance,
            bits=self.bits,
            misfit=1 - self.r2,
            was_searched=bool(self.tokens),
            was_free=bool(self.tokens) and not (self.holes or self.checks),
        )

    def _repr_latex_(self) -> str:
        return for_notebook(self._signature)

    def __str__(self) -> str:
        """The formula with its numbers rounded to the digits that their errors call for."""
        return str(self._signature)


@dataclass(frozen=True)
class Result:
    """`front` runs from simple to accurate, and `best` is its member of least description length.

    `near_ties` are other formulas that the data support almost as well, and `guesses` are those of the spec.
    `decomposition` is the structure that `aif` found in the data, which the chosen formula need not have.
    """

    best: Model
    front: Sequence[Model]
    near_ties: Sequence[Model]
    guesses: Sequence[Model]
    params: dict[str, Any]
    notes: Sequence[str]
    target: str
    variables: dict[str, str]
    evaluations: int
    seconds: float
    seed: int
    stopped: str
    decomposition: Decomposition | None = None
    unused_params: Sequence[str] = ()
    noise: Noise = field(default=Noise())  # on the class, for results that were pickled without one
    _evidence: Evidence | None = field(default=None, repr=False, compare=False)

    @property
    def expression(self) -> Any:
        """The chosen formula as a SymPy expression."""
        return self.best.expression

    def predict(self, data: Any) -> np.ndarray:
        """The chosen formula's value on each row. Columns are found by header, in any order."""
        return self.best.predict(data)

    def interval(self, data: Any, coverage: float = COVERAGE) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends within which a new measurement falls with this probability."""
        bands = self.bands(data, coverage)
        return bands.lower, bands.upper

    def bands(self, data: Any, coverage: float = COVERAGE) -> Bands:
        """That interval, the one for the law itself, and which rows lie outside the range of the data."""
        require_coverage(coverage)
        return bands_for(self._forecast, read_table(data), coverage)

    def suggest(self, count: int = SUGGESTED) -> dict[str, np.ndarray]:
        """The inputs to measure next, by header, with the most telling row first."""
        return suggestions([self._forecast], count)

    @cached_property
    def _forecast(self) -> Forecast:
        assert self._evidence is not None
        listed = (self.best, *self.front, *self.near_ties, *self.guesses)
        return Forecast([m._contender for m in listed if all(c.holds for c in m.checks)], self._evidence)

    def export(self, to: str, *, digits: int | None = None) -> str:
        """The chosen formula for "latex", "sympy", "numpy", "torch" or "c"."""
        return self.best.export(to, digits=digits)

    def _repr_latex_(self) -> str:
        return self.best._repr_latex_()

    def to_dict(self) -> dict[str, Any]:
        """What `udsr run --json` prints."""
        covariance = [[x if math.isfinite(x) else None for x in row] for row in self.best.covariance.tolist()]
        return {
            "format": FORMAT,
            **entry_of(self.best),
            "covariance": covariance,
            "variables": dict(self.variables),
            "params": self.params,
            "unused_params": list(self.unused_params),
            "front": list(map(entry_of, self.front)),
            "near_ties": list(map(entry_of, self.near_ties)),
            "guesses": list(map(entry_of, self.guesses)),
            "decomposition": self.decomposition and _tree(self.decomposition),
            "noise": self.noise.to_dict(),
            "notes": list(self.notes),
            "evaluations": self.evaluations,
            "seconds": self.seconds,
            "seed": self.seed,
            "stopped": self.stopped,
        }

    def __str__(self) -> str:
        return f"{self.target} = {self.best.text}"


def _tree(node: Decomposition) -> dict[str, Any]:
    parts = list(map(_tree, node.parts))
    return {"kind": node.kind, "inputs": list(node.inputs), "parts": parts, "name": node.name}


def entry_of(model: Model) -> dict[str, Any]:
    return {
        "expression": model.text,
        "tokens": list(model.tokens),
        **{key: getattr(model, key) for key in ("complexity", "r2", "rmse", "bits", "chi2", "dof")},
        "constants": list(map(asdict, model.constants)),
        "snapped": list(map(asdict, model.snapped)),
        "checks": list(map(asdict, model.checks)),
        "holes": dict(model.holes),
        "held_out": model.held_out and asdict(model.held_out),
    }
