"""Refit the numbers of one formula, on any number of rows."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Expr, Symbol, calls_in
from udsr_dsl.formulas.fitting.constants import minimise, normal_equations
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.snippets import Snippet
from udsr_dsl.formulas.fitting.unknowns import Unknown, in_order, install, named_values
from udsr_dsl.formulas.fitting.workspace import (
    FIRST_LEAF,
    MAX_INSTRUCTIONS,
    MAX_SLOTS,
    lay_out,
    mark_dependents,
    new_workspace,
)
from udsr_dsl.language.bound import UNBOUNDED
from udsr_dsl.numerics.jit import kernel
from udsr_dsl.numerics.least_squares import normal_row
from udsr_dsl.numerics.likelihoods import Likelihood


@kernel
def _polish(works: np.ndarray, sample: np.ndarray, steps: int, project: bool, curvature: np.ndarray) -> float:
    work = works[0]
    value = minimise(work, sample, steps, 1e-15, project)
    if work.count and value < math.inf:
        mark_dependents(work, -1)
        normal_equations(work, sample)
        for j in range(work.count):
            for k in range(work.first[j], j + 1):
                curvature[j, k] = curvature[k, j] = normal_row(work, j)[k]
    return value


@dataclass(frozen=True)
class Fit:
    """`loss` includes the priors on params. `curvature` is J'J and `gradient` J'r, ordered as `numbers`."""

    formula: Formula
    loss: float
    curvature: np.ndarray
    gradient: np.ndarray = field(default_factory=lambda: np.empty(0))
    root: np.ndarray | None = None  # R with R'R = J'J, where that holds digits that J'J has lost

    @property
    def numbers(self) -> np.ndarray:
        """Each group's params in turn, then `formula.values`."""
        return np.array(in_order(self.formula.groups, self.formula.values))

    @property
    def names(self) -> list[str]:
        groups = len(next(iter(self.formula.groups.values()), ()))
        return [*self.formula.groups] * groups + [*self.formula.values]

    def with_numbers(self, numbers: np.ndarray) -> Formula:
        formula, x = self.formula, numbers.tolist()
        grouped = len(x) - len(formula.values)
        groups = {name: tuple(x[i : grouped : len(formula.groups)]) for i, name in enumerate(formula.groups)}
        return replace(formula, values=dict(zip(formula.values, x[grouped:], strict=True)), groups=groups)

    def promise(self, step: np.ndarray) -> float:
        """By how much a step of the numbers should lower the loss."""
        return float(step @ (2 * self.gradient - self.curvature @ step))


class Refitter:
    def __init__(self, data: Dataset, likelihood: Likelihood, params: Mapping[str, Unknown]) -> None:
        self.data, self.likelihood, self._params = data, likelihood, params
        leaves: list[Expr] = [Symbol(name) for name in data.inputs]
        self._sample = lay_out(data, leaves, likelihood)
        self._leaves = {leaf: ~(FIRST_LEAF + i) for i, leaf in enumerate(leaves)}
        self._works = new_workspace()
        self._last: tuple[object, np.ndarray, list[float], int] | None = None

    def loss(self, formula: Formula) -> float:
        """The loss by NumPy, as anyone would compute it from the printed formula."""
        return self.likelihood.loss(self.data, formula.predict(self.data))

    def unknown(self, formula: Formula, name: str) -> Unknown:
        return self._params.get(name) or Unknown(1.0, 1.0, *formula.ranges.get(name, UNBOUNDED))

    def refit(
        self, formula: Formula, steps: int = 60, fixed: Collection[str] = (), project: bool = True
    ) -> Fit:
        names, numbers = [*formula.groups, *formula.values], in_order(formula.groups, formula.values)
        instructions, literals, root = self._translated(formula, names)
        size, count, work = len(literals), len(numbers), self._works[0]
        fit = Fit(formula, math.inf, np.zeros((count, count)), np.zeros(count))
        if size > MAX_INSTRUCTIONS or len(names) >= MAX_SLOTS:
            return replace(fit, loss=self.loss(formula))
        unknowns = [self.unknown(formula, name) for name in names]
        install(work, self.likelihood, unknowns, len(formula.groups), len(self.data.labels))
        work["size"], work["root"], work["constants"], work["count"] = size, root, count, count
        work["code"][:size], work["left"][:size], work["right"][:size] = instructions
        work["number"][:size], work["parameters"][:count] = literals, numbers
        work["fixed"][:count] = [name in fixed for name in fit.names]
        loss = _polish(self._works, self._sample, steps, project, fit.curvature)
        groups, values = named_values(work, names)
        gradient = work["gradient"][:count].copy()
        return Fit(replace(formula, values=values, groups=groups), loss, fit.curvature, gradient)

    def improve(self, formula: Formula, steps: int = 60) -> Fit:
        """Refit all but the exponents that have to stay whole."""
        return self.refit(formula, steps, integer_exponents(formula, self))

    def _translated(self, formula: Formula, names: list[str]) -> tuple[np.ndarray, list[float], int]:
        """Starts, thresholds and mending refit one form many times in a row, so the last is remembered."""
        form = formula.skeleton, dict(formula.bodies), names
        if not self._last or self._last[0] != form:
            snippet = Snippet(self._leaves.get, {name: slot for slot, name in enumerate(names)})
            root = snippet.add(formula.expr)
            self._last = form, np.reshape(snippet.instructions, (-1, 3)).T, snippet.numbers, root
        return self._last[1:]


def integer_exponents(formula: Formula, refitter: Refitter) -> list[str]:
    """The numbers that can only be whole, because they are the exponent of a negative base."""
    powers = [node.args for node in calls_in(formula.expr, "^")]
    return [
        exponent.name
        for base, exponent in powers
        if isinstance(exponent, Symbol)
        and exponent.name in formula.values
        and np.any(replace(formula, skeleton=base).predict(refitter.data) < 0)
    ]
