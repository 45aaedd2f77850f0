"""A hole's values along a trajectory, as a linear problem. Then a sum of terms is a linear fit.

Before there is a model the trajectory is a smooth curve, and the problem is the weak form. Afterwards it is
the model's own, and the problem is one Gauss-Newton step of the fit by simulation. That needs no measurement
of the hole's arguments. Neither differentiates the data.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.interpolate import make_interp_spline

from udsr_dsl.dynamics.courses import Courses
from udsr_dsl.dynamics.fitting import Fitter, Trial, slots_of, states_along
from udsr_dsl.dynamics.problem import Problem, holes_in
from udsr_dsl.dynamics.smoothing import Smooth, bands, differences
from udsr_dsl.expression.tree import Apply, Expr, Symbol, evaluate, inputs_of, replaced
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.properties.conditions import values_and_slopes

FEWEST_WEAK_ROWS = 5  # measurements of each state in each group
_NODES, _MOST_SUBSTEPS = 300, 8  # along a model's trajectories, and between two rows
_GAUSS = 0.5 + math.sqrt(0.15) * np.array([-1.0, 0.0, 1.0]), np.array([5, 8, 5]) / 18
_CARRIED = 1.0  # how much of a state's noise reaches the rates, in units of the pace of the trajectory
_SPLINE_DEGREE = 7
_DECOUPLED = 0.4  # from this pull on, a rate hardly shows in the other states' residuals
_CALL = "@"


class Sensitivity(NamedTuple):
    """How the rates and the outputs change with something, as `[rate or output, point]`."""

    rates: np.ndarray
    outputs: np.ndarray


class Reference(ABC):
    """`points` holds each state, input and number at each row of `fine`.

    `residuals` are standard ones, and `jacobian` is the slope of the fitted part, by the formula's numbers.
    """

    residuals: np.ndarray
    jacobian: np.ndarray

    def __init__(self, problem: Problem, formula: Formula, fine: Courses, states: np.ndarray) -> None:
        self.problem, self.formula = problem, formula
        self.points: dict[str, Any] = {problem.system.time: fine.times, **fine.inputs}
        self.points |= dict(zip(problem.system.states, states.T, strict=True))
        self.points |= {name: np.full(len(states), value) for name, value in formula.values.items()}
        self.points |= {name: np.array(values)[fine.groups] for name, values in formula.groups.items()}

    @abstractmethod
    def response(self, sensitivity: Sensitivity, changes: np.ndarray) -> np.ndarray:
        """From `[point, change]`, to what each change does, as `[residual, change]`."""

    @abstractmethod
    def affected(self, sensitivities: Sequence[Sensitivity]) -> np.ndarray:
        """A mask of the residuals by which such changes should be judged."""

    def by_call(self, called: Apply) -> Sensitivity:
        opened = self.formula.with_holes_filled(replaced(self.problem.open_skeleton, {called: Symbol(_CALL)}))
        value = evaluate(self.formula.with_holes_filled(called), self.points)
        points = self.points | {_CALL: value + np.zeros(len(self.points[self.problem.system.time]))}
        parts = self.problem.system.parts(opened)
        return Sensitivity(*(_slopes(exprs, points, [_CALL])[..., 0] for exprs in parts[:2]))


def _slopes(exprs: Sequence[Expr], points: Mapping[str, np.ndarray], names: Sequence[str]) -> np.ndarray:
    """As `[formula, point, name]`, with 0 for one that does not exist."""
    found = np.zeros((len(exprs), len(points[names[0]]), len(names)))
    for i, expr in enumerate(exprs):
        if not set(names).isdisjoint(inputs_of(expr)):
            found[i] = values_and_slopes(expr, dict(points), names)[1]
    return np.where(np.abs(found) < 1e150, found, 0)


class AlongModel(Reference):
    def __init__(self, problem: Problem, trial: Trial) -> None:
        courses, system, formula = problem.courses, problem.system, trial.formula
        substeps = min(_MOST_SUBSTEPS, -(-_NODES // len(courses.times)))
        fine = courses.refined((np.arange(substeps) + 0.5) / substeps)
        super().__init__(problem, formula, fine, states_along(problem, trial, fine))
        self._pull, self._weights = trial.pull, problem.noise.judged(trial.predicted)[1]
        self.residuals, self.jacobian = Fitter(problem, formula).equations(trial)
        parts, n = system.parts(formula.expr), len(system.states)
        slopes = (
            _slopes(parts.rates, self.points, system.states).swapaxes(0, 1).reshape(-1, substeps + 1, n, n)
        )
        self._seen = _slopes(parts.outputs, self.points, system.states)[:, substeps :: substeps + 1]
        self._carried, self._injected = _propagators(slopes[:, :-1], courses.gaps / substeps)
        self._carried[courses.firsts] = 0
        for name, cells in zip(system.outputs, courses.measured.T, strict=True):
            if name in system.states:
                self._carried[1:, :, system.states.index(name)] *= 1 - trial.pull * ~np.isnan(
                    cells[:-1, None]
                )

    def response(self, sensitivity: Sensitivity, changes: np.ndarray) -> np.ndarray:
        count, substeps, n, _ = self._injected.shape
        rows, columns = self.problem.courses.cells
        changes = changes.reshape(count, substeps + 1, -1)
        rates = sensitivity.rates.reshape(n, count, -1)[..., :-1]
        states = np.einsum("rsij,jrs->ris", self._injected, rates) @ changes[:, :-1]
        for row in range(1, count):
            states[row] += self._carried[row] @ states[row - 1]
        seen = (self._seen.swapaxes(0, 1) @ states)[rows, columns]
        if sensitivity.outputs.any():
            seen += sensitivity.outputs[:, substeps :: substeps + 1][columns, rows, None] * changes[rows, -1]
        return np.pad(seen * self._weights[:, None], ((0, len(self.residuals) - len(rows)), (0, 0)))

    def affected(self, sensitivities: Sequence[Sensitivity]) -> np.ndarray:
        system, mask = self.problem.system, np.ones(len(self.residuals), bool)
        fed = {
            name for one in sensitivities for name, x in zip(system.states, one.rates, strict=True) if x.any()
        }
        if self._pull >= _DECOUPLED and fed and set(system.states) == set(system.outputs):
            columns = self.problem.courses.cells[1]
            mask[: len(columns)] = np.isin(columns, [system.outputs.index(name) for name in fed])
        return mask


def _propagators(slopes: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What becomes, at each row, of a change of the states at the row before, and of the rates at each node.

    The exponential is Padé's of degrees 0 and 2, which damps stiff changes as it should.
    """
    unit, scaled = np.eye(slopes.shape[-1]), np.clip(slopes * steps[:, None, None, None], -1e6, 1e6)
    carried = np.linalg.inv(unit - scaled + scaled @ scaled / (2 + 1e-6))
    injected = carried @ (unit - scaled / 2) * steps[:, None, None, None]
    later = np.broadcast_to(unit, carried[:, 0].shape)
    for node in reversed(range(slopes.shape[1])):
        injected[:, node], later = later @ injected[:, node], later @ carried[:, node]
    return later.copy(), injected


class WeakForm(Reference):
    """A divided difference of a state is the integral of its rate against a B-spline.

    These equations are whitened, which combines them into the test functions that suit the noise best.
    """

    def __init__(self, problem: Problem, formula: Formula, smooth: Smooth) -> None:
        courses, system, (rows, columns) = problem.courses, problem.system, problem.courses.cells
        fine = courses.refined(_GAUSS[0])
        curves, rougher = (
            np.column_stack([_curve(problem, fine, smooth, name, lower) for name in system.states])
            for lower in (0, 2)
        )
        super().__init__(problem, formula, fine, curves)
        # Where two splines differ, neither is right: for each row, as a share of the states' spread.
        doubts = (
            np.nan_to_num(np.abs(curves - rougher) / curves.std(axis=0))
            .reshape(len(courses.times), -1)
            .max(axis=1)
        )
        self._blocks, targets = [], []
        for column, state in enumerate(problem.bound.states):
            own, order = columns == column, 1 + (state.name in problem.bound.slopes)
            matrix, _ = differences(courses.times[rows[own]], courses.groups[rows[own]], order)
            covariance = bands(matrix, smooth.errors[own] ** 2, order)
            slope = np.diff(smooth.values[own]) / np.maximum(np.diff(courses.times[rows[own]]), 1e-300)
            pace = (
                _CARRIED * np.std(slope[np.diff(courses.groups[rows[own]]) == 0]) / np.std(smooth.values[own])
            )
            ends = rows[own][matrix.indices.reshape(-1, order + 1).max(axis=1)]
            errors = np.mean(smooth.errors[own] ** 2) + np.var(smooth.values[own]) * doubts[ends] ** 2
            covariance[0] += np.nan_to_num(pace) ** (2 * order) * errors + 1e-9 * covariance[0] + 1e-300
            factor = linalg.cholesky_banded(covariance, lower=True)
            rate = system.states.index(state.name + "'" * (order - 1))
            self._blocks.append(_Block(rate, order, rows[own], matrix, factor))
            targets.append(self._blocks[-1].whitened(courses.measured[rows[own], column, None])[:, 0])
        rates, names = system.parts(formula.expr).rates, [*formula.groups, *formula.values]
        values = np.array([evaluate(rate, self.points) + 0 * fine.times for rate in rates])
        ones = np.ones((len(fine.times), 1))
        self.residuals = np.concatenate(targets) - self.response(Sensitivity(values, values[:0]), ones)[:, 0]
        self.jacobian = np.zeros(
            (len(self.residuals), slots_of(formula, len(courses.labels)).max(initial=-1) + 1)
        )
        for name, slots in zip(names, slots_of(formula, len(courses.labels)).T, strict=True):
            if (slopes := _slopes(rates, self.points, [name])[..., 0]).any():
                shares = slots[fine.groups, None] == np.unique(slots)
                self.jacobian[:, np.unique(slots)] = self.response(
                    Sensitivity(slopes, slopes[:0]), shares * 1.0
                )

    def response(self, sensitivity: Sensitivity, changes: np.ndarray) -> np.ndarray:
        gaps, parts = self.problem.courses.gaps, []
        nodes = changes.reshape(len(gaps), len(_GAUSS[0]) + 1, -1)[:, :-1]
        for block in self._blocks:
            weights = sensitivity.rates[block.rate].reshape(len(gaps), 1, -1)[..., :-1] * _GAUSS[1]
            if not weights.any():
                parts.append(np.zeros((block.matrix.shape[0], changes.shape[1])))
                continue
            total = np.cumsum(rise := (weights @ nodes)[:, 0] * gaps[:, None], axis=0)
            if block.order == 2:
                curving = (weights * (1 - _GAUSS[0]) @ nodes)[:, 0] * gaps[:, None]
                total = np.cumsum((total - rise + curving) * gaps[:, None], axis=0)
            parts.append(block.whitened(total[block.rows]))
        return np.vstack(parts)

    def affected(self, sensitivities: Sequence[Sensitivity]) -> np.ndarray:
        """A rate with several holes is left out if it can be, since the others are not known yet."""
        rates = self.problem.system.parts(self.problem.open_skeleton).rates
        is_fed = np.array(
            [any(one.rates[block.rate].any() for one in sensitivities) for block in self._blocks]
        )
        is_alone = is_fed & [len(holes_in(rates[block.rate])) == 1 for block in self._blocks]
        is_fed = is_alone if is_alone.any() else is_fed
        return np.repeat(is_fed, [block.matrix.shape[0] for block in self._blocks])


class _Block(NamedTuple):
    """The equations of one state, which was measured in these `rows`."""

    rate: int
    order: int
    rows: np.ndarray
    matrix: Any
    factor: np.ndarray

    def whitened(self, values: np.ndarray) -> np.ndarray:
        return linalg.solve_banded((self.order, 0), self.factor, self.matrix @ values, check_finite=False)


def _curve(problem: Problem, fine: Courses, smooth: Smooth, name: str, lower: int) -> np.ndarray:
    """A state or its slope at each row of `fine`. It is held level outside the measured times."""
    courses, column = problem.courses, problem.system.outputs.index(name.rstrip("'"))
    (rows, columns), curve = courses.cells, np.empty(len(fine.times))
    for group, span in enumerate(fine.spans):
        own = (columns == column) & (courses.groups[rows] == group)
        times = courses.times[rows[own]]
        is_even = np.diff(times).max() < 2 * np.diff(times).min() and len(times) > 3 * _SPLINE_DEGREE
        spline = make_interp_spline(
            times - times[0], smooth.values[own], (_SPLINE_DEGREE if is_even else 3) - lower
        )
        curve[span] = spline(np.clip(fine.times[span], times[0], times[-1]) - times[0], name.count("'"))
    return curve


def has_weak_form(problem: Problem) -> bool:
    courses, count = problem.courses, len(problem.bound.states)
    if problem.system.outputs[:count] != problem.system.states[:count]:
        return False
    counts = np.add.reduceat(~np.isnan(courses.measured[:, :count]), courses.firsts, dtype=int)
    return bool(counts.min() >= FEWEST_WEAK_ROWS)
