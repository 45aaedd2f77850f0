"""Place the numbers that decide where a formula switches: those inside `step`, `sign`, `min` and `max`.

No slope leads a threshold from one gap between rows to the next. So it is tried in each gap, with the other
numbers fitted anew. The rows cannot tell one point of a gap from another, and it ends in the middle.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.derivatives import ZERO, derivative
from udsr_dsl.expression.operators import CHOICES, JUMPS
from udsr_dsl.expression.tree import Apply, Expr, call, evaluate, inputs_of, is_numeric, nodes
from udsr_dsl.formulas.fitting.boundaries import chi2_unit, jointly_placed, nearest_rows, on_rows
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.numerics.bisection import bisected


class Effort(NamedTuple):
    """So many gaps are tried at `first`, evenly spread, and at `most` with those around the best."""

    first: int
    most: int
    passes: int  # over several thresholds, or over one among very many rows


# For a candidate in a search, for a finalist, and for the best fit of a stated model.
ROUGH, CAREFUL, THOROUGH = Effort(8, 20, 1), Effort(24, 64, 4), Effort(300, 360, 6)
_STEPS = 20  # the other numbers start near their optimum
_REACH = 25.0  # in chi-square: beside a gap that is further behind, none is looked for
_SAME = 1e-9  # of a loss
_RELEASED = 3  # gaps from which a number that has a slope is fitted freely
_SIZES = 4.0 ** np.arange(-20, 21)  # times a number's present size, between which a row's switch is sought
_QUANTILES = np.linspace(0, 1, 33)  # of each input, likewise
_HALVINGS = 24  # before a last step by the secant, which is exact for a plain shift or factor


def switches(expr: Expr) -> dict[Expr, bool]:
    """Each formula at whose zero it switches, and whether it jumps there."""
    calls = [node for node in nodes(expr) if isinstance(node, Apply)]
    kinks = {call("-", *node.args): False for node in calls if node.name in CHOICES}
    return kinks | {node.args[0]: True for node in calls if node.name in JUMPS}


def may_jump(spec: BoundSpec) -> bool:
    bodies = [one.model for one in spec.equations]
    bodies += [one.body for hole in spec.holes for one in hole.definitions.values() if one.parameters]
    return any(token.name in JUMPS for token in spec.tokens) or any(switches(call("", *bodies)).values())


def has_threshold(formula: Formula) -> bool:
    return not {*formula.values, *formula.groups}.isdisjoint(inputs_of(call("", *switches(formula.expr))))


def thresholds_of(fit: Fit, fixed: Collection[str] = ()) -> tuple[list[int], list[int]]:
    """Positions among the numbers: those to place one by one, and those of them that share a jump.

    Each number without a slope is among them. Where all in a switch have one, the rest follow its shift.
    """
    names, lone, shared = fit.names, set[str](), set[str]()
    sloped = {name for name, size in zip(names, np.diag(fit.curvature), strict=True) if size}
    for operand, jumps in switches(fit.formula.expr).items():
        inside = [name for name in inputs_of(operand) if name in names and name not in fixed]
        flat = [name for name in inside if jumps and name not in sloped]
        shifts = [name for name in inside if is_numeric(derivative(operand, name))]
        lone.update(flat or (shifts or inside)[-1:])
        shared.update(flat * (len(flat) > 1))
    return [k for k, x in enumerate(names) if x in lone], [k for k, x in enumerate(names) if x in shared]


def measured_places(formula: Formula, refitter: Refitter) -> set[str]:
    """The shifts of jumps that cannot be 0. A round number in a gap is no likelier than its neighbours."""
    operands = [operand for operand, jumps in switches(formula.expr).items() if jumps]
    return {
        name
        for operand in operands
        for name in formula.values.keys() & inputs_of(operand)
        if is_numeric(derivative(operand, name))
        and refitter.loss(formula.with_number_fixed(name, ZERO)) > refitter.loss(formula)
    }


@dataclass(frozen=True)
class Profile:
    """The fits of the other numbers, with that at position `k` held at one value after another."""

    fit: Fit
    k: int
    refitter: Refitter
    fixed: Collection[str] = ()

    def at(self, value: float) -> Fit:
        numbers = self.fit.numbers
        numbers[self.k] = value
        return self.refitter.refit(self.fit.with_numbers(numbers), _STEPS, [self.name, *self.fixed])

    @property
    def name(self) -> str:
        return self.fit.names[self.k]

    @np.errstate(all="ignore")
    def edges(self) -> np.ndarray:
        """In order, the values at which some row changes sides. The number's range cuts them off."""
        formula, data = self.fit.formula, self.refitter.data
        columns, rows = formula.numbers_on(data), np.arange(data.rows)
        if self.name in formula.groups:
            rows = np.flatnonzero(data.groups == self.k // len(formula.groups))
        roots = [
            self._roots(operand, on_rows(columns, nearest_rows(columns, operand, rows)))
            for operand in switches(formula.expr)
            if self.name in inputs_of(operand)
        ]
        known = self.refitter.unknown(formula, self.name)
        edges = np.unique(np.clip(np.concatenate(roots), known.lower, known.upper))
        return edges[np.isfinite(edges)]

    def _roots(self, operand: Expr, columns: dict[str, np.ndarray]) -> np.ndarray:
        sizes = _SIZES * (abs(self.fit.numbers[self.k]) or 1.0)
        read = [columns[name] for name in inputs_of(operand) if name in self.refitter.data.inputs]
        grid = np.unique(np.concatenate([-sizes, [0], sizes, *(np.quantile(x, _QUANTILES) for x in read)]))
        values = evaluate(operand, columns | {self.name: grid[:, None]})
        at, rows = np.nonzero(abs(np.diff((values >= 0) + 0 * values, axis=0)) == 1)
        columns = on_rows(columns, rows)

        def at_value(x: np.ndarray) -> np.ndarray:
            return evaluate(operand, columns | {self.name: x})

        starts_above = values[at, rows] >= 0
        low, high = bisected(lambda x: (at_value(x) >= 0) == starts_above, grid[at], grid[at + 1], _HALVINGS)
        below, above = at_value(low), at_value(high)
        return low + (high - low) * below / (below - above)

    def over_gaps(self, edges: np.ndarray, effort: Effort) -> dict[int, Fit]:
        """The fit in the middle of each gap that was tried, in order. The present gap is one of them."""
        middles = (edges[:-1] + edges[1:]) / 2
        now = np.clip(np.searchsorted(edges, self.fit.numbers[self.k]) - 1, 0, len(middles) - 1)
        first = np.unique([*np.linspace(0, len(middles) - 1, effort.first).astype(int), now])
        fits = {gap: self.at(middles[gap]) for gap in first.tolist()}
        while len(fits) < effort.most:
            tried = sorted(fits)
            losses = np.array([fits[gap].loss for gap in tried])
            hopes = np.where(np.diff(tried) > 1, np.minimum(losses[:-1], losses[1:]), np.inf)
            least = losses.min()
            if not hopes.min(initial=np.inf) < least + _REACH * chi2_unit(least, self.fit, self.refitter):
                break
            i = int(hopes.argmin())
            between = (tried[i] + tried[i + 1]) // 2
            fits[between] = self.at(middles[between])
        return dict(sorted(fits.items()))

    def best(self, effort: Effort) -> Fit:
        """It leaves the rows only if that fits better than any gap."""
        if len(edges := self.edges()) < 2:
            return self.fit
        fits, floor = list(self.over_gaps(edges, effort).values()), self.refitter.likelihood.floor
        if any(fit.curvature[self.k, self.k] for fit in fits):
            best = sorted(fits, key=lambda fit: fit.loss)[:_RELEASED]
            fits += [self.refitter.refit(fit.formula, fixed=self.fixed) for fit in best]
        known = self.refitter.unknown(self.fit.formula, self.name)
        ends = edges[[0, -1]] + np.array([-1, 1]) * np.ptp(edges) / (len(edges) - 1)
        beyond = [self.at(end) for end in ends if known.lower <= end <= known.upper]
        enough = max(floor, (1 + _SAME) * min(fit.loss for fit in (self.fit, *fits, *beyond)))
        choices = ([fit for fit in group if fit.loss <= enough] for group in (fits, beyond))
        equals = next(filter(None, choices), [self.fit])
        return equals[(len(equals) - 1) // 2]


@np.errstate(all="ignore")
def placed(
    formula: Formula, refitter: Refitter, fixed: Collection[str] = (), effort: Effort = CAREFUL
) -> Formula:
    """With each threshold in its best gap. One that has none comes back as it is."""
    if not has_threshold(formula):
        return formula
    fit = refitter.refit(formula, _STEPS, fixed)
    for _ in range(effort.passes):
        before, (lone, shared) = fit.loss, thresholds_of(fit, fixed)
        if shared and effort is not ROUGH:
            fit = refitter.refit(
                jointly_placed(fit, shared, refitter, switches(fit.formula.expr)), _STEPS, fixed
            )
        for k in lone:
            fit = Profile(fit, k, refitter, fixed).best(effort)
        if not fit.loss < before * (1 - _SAME):
            break
    return fit.formula
