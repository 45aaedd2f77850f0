"""Fitting a system's numbers by simulation.

With a `pull`, the simulation is drawn towards each measurement once it has been compared with it. That does
what multiple shooting does, without more unknowns: errors cannot build up, so oscillators and chaotic systems
lose their false optima. The pull is then released in steps.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from udsr_dsl.dynamics.courses import Courses
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.simulation import ACCURATE, BRISK, PLENTIFUL, ROUGH, THOROUGH, Effort, Simulator
from udsr_dsl.expression.tree import calls_in
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.unknowns import in_order
from udsr_dsl.numerics.least_squares import UNDAMPED, Limits, Schedule, levenberg_marquardt

PULLS = (1.0, 0.4, 0.12, 0.03, 0.0)
_TOLERANCE_SHARE = 1e-3  # of the misfit, which it follows down
_NUDGE, _CENTRAL_NUDGE, _NUDGE_AT_JUMPS = 1e-7, 1e-5, 1e-4  # of the change that would remake the trajectory
_LONGEST_REACH, _SHORTEST_REACH = 1e2, 1e-4  # that change, as a multiple of the number
_JUMPS = ("step", "sign")
# A simulation is dear and most fits start near their optimum, so the damping starts low and falls fast.
_FIRST_DAMPING = 1e-5
_SCHEDULE = Schedule(
    close=0, after_close=1, fair=1 / 3, after_fair=0.05, after_refusal=30, enough=0, least_promise=0, exact=0
)
_LONGEST_STRIDE = 2.0  # of a number's logarithm


class Care(NamedTuple):
    """A fit ends after so many `steps`, or when the deviance promises to fall by less than `enough`."""

    steps: int
    enough: float
    effort: Effort = BRISK
    tolerance: float = ROUGH


BRIEF, PATIENT, FINAL = Care(14, 0.1), Care(60, 0.01, PLENTIFUL), Care(200, 1e-6, THOROUGH, 1e-9)


@dataclass(frozen=True)
class Trial:
    """`predicted` has an entry for each measured cell, and `jacobian` its slope by each of `numbers`.

    `deviance` includes the priors on params.
    """

    formula: Formula
    pull: float
    deviance: float
    numbers: np.ndarray
    predicted: np.ndarray
    jacobian: np.ndarray
    tolerance: float


def deviance_of(trial: Trial) -> float:
    return trial.deviance


def with_numbers(formula: Formula, numbers: np.ndarray) -> Formula:
    x, grouped = numbers.tolist(), len(numbers) - len(formula.values)
    groups = {name: tuple(x[i : grouped : len(formula.groups)]) for i, name in enumerate(formula.groups)}
    return replace(formula, values=dict(zip(formula.values, x[grouped:], strict=True)), groups=groups)


def slots_of(formula: Formula, groups: int) -> np.ndarray:
    """Where each name's value is among the numbers, as `[group, name]`."""
    own = np.arange(groups * len(formula.groups)).reshape(groups, -1)
    return np.hstack([own, np.tile(own.size + np.arange(len(formula.values)), (groups, 1))])


def states_along(problem: Problem, trial: Trial, courses: Courses) -> np.ndarray:
    """As `[row, state]`."""
    formula = trial.formula
    simulator = Simulator(problem.system, formula.expr, [*formula.groups, *formula.values], courses)
    numbers = trial.numbers[slots_of(formula, len(courses.labels)), None] * np.ones(simulator.width)
    return simulator.states(numbers, trial.pull, trial.tolerance)[..., 0]


class Fitter:
    """For one form. `names` has an entry for each number, and `spend` is told of each simulation.

    If that returns False, the fit under way ends where it is.
    """

    def __init__(self, problem: Problem, formula: Formula, spend: Callable[[], bool] = lambda: True) -> None:
        self.problem, self.formula, self.spend = problem, formula, spend
        courses, distinct = problem.courses, [*formula.groups, *formula.values]
        self.names = [*formula.groups] * len(courses.labels) + [*formula.values]
        self._simulator = Simulator(problem.system, formula.expr, distinct, courses, len(distinct) + 1)
        self._slots = slots_of(formula, len(courses.labels))
        self._cell_slots = self._slots[courses.groups[courses.cells[0]]]
        self._lanes = np.eye(len(distinct), self._simulator.width, 1)
        known = np.reshape([problem.unknown(formula, name) for name in self.names], (-1, 5))
        self._centres, hints, self.lower, self.upper, self._pulls = known.T
        self.start = np.clip(in_order(formula.groups, formula.values), self.lower, self.upper)
        self._hints = np.where(hints > 0, hints, np.where(self.start == 0, 1, np.abs(self.start)))
        self._jumps = any(calls_in(formula.expr, *_JUMPS))

    def simulated(self, x: np.ndarray, nudges: np.ndarray, pull: float, care: Care) -> Trial | None:
        rows, columns = self.problem.courses.cells
        nudges = np.where((x + nudges > self.upper) | (x + nudges < self.lower), -nudges, nudges)
        nudges = (x + nudges) - x
        numbers = x[self._slots, None] + nudges[self._slots, None] * self._lanes
        states = self._simulator.states(numbers, pull, care.tolerance, care.effort)
        cells = self._simulator.outputs(numbers, states)[rows, columns, : len(self._lanes) + 1]
        deviance = self.problem.noise.judged(cells[:, 0])[0] + float(np.sum(self._priors(x) ** 2))
        if not deviance < math.inf:
            return None
        jacobian = slopes = (cells[:, 1:] - cells[:, :1]) / nudges[self._cell_slots]
        slopes[~(np.abs(slopes) < 1e150)] = 0
        if len(self._slots) > 1:
            jacobian = np.zeros((len(cells), len(x)))
            np.put_along_axis(jacobian, self._cell_slots, slopes, axis=1)
        return Trial(self.formula, pull, deviance, x, cells[:, 0], jacobian, care.tolerance)

    def _priors(self, x: np.ndarray) -> np.ndarray:
        return (self._centres - x) * self._pulls

    def nudges(self, x: np.ndarray, near: Trial | None, share: float = _NUDGE) -> np.ndarray:
        sizes, noise = np.maximum(np.abs(x), self._hints / _LONGEST_REACH), self.problem.noise
        if near is not None:
            slopes = np.sqrt(noise.weights**2 @ near.jacobian**2)
            reach = np.linalg.norm(noise.values * noise.weights) / np.maximum(slopes, 1e-300)
            sizes = np.clip(reach, _SHORTEST_REACH * np.abs(x) + 1e-300, _LONGEST_REACH * sizes)
        return sizes * (_NUDGE_AT_JUMPS if self._jumps else share)

    def equations(self, trial: Trial, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The standard residuals and their slopes, with a row more for each prior."""
        noise = self.problem.noise
        weights = noise.judged(trial.predicted)[1] if weights is None else weights
        residuals, slopes = (noise.values - trial.predicted) * weights, trial.jacobian * weights[:, None]
        if not (held := self._pulls > 0).any():
            return residuals, slopes
        return np.append(residuals, self._priors(trial.numbers)[held]), np.vstack(
            [slopes, np.diag(self._pulls)[held]]
        )

    def sharpened(self, trial: Trial, care: Care) -> Trial:
        """With a Jacobian from central differences, which is good enough to show redundant numbers."""
        with np.errstate(all="ignore"):
            nudges = self.nudges(trial.numbers, trial, _CENTRAL_NUDGE)
            up, down = (self.simulated(trial.numbers, x, trial.pull, care) for x in (nudges, -nudges))
        if not (up and down):
            return trial
        both = up.jacobian.any(axis=0) & down.jacobian.any(axis=0)
        return replace(trial, jacobian=(up.jacobian + down.jacobian) / (1 + both))

    def fit(
        self,
        start: Trial | np.ndarray,
        pull: float,
        care: Care,
        ceiling: float = math.inf,
        fixed: Collection[str] = (),
        geometric: Collection[str] = (),
    ) -> Trial | None:
        """Levenberg-Marquardt, given up once it no longer promises a deviance below the `ceiling`.

        The `geometric` numbers move by factors, and so keep their signs and can cross many decades.
        """
        near, x = (start, start.numbers) if isinstance(start, Trial) else (None, start)
        care = care._replace(tolerance=min(care.tolerance, near.tolerance)) if near else care
        loose, by_factors = ~np.isin(self.names, [*fixed]), np.isin(self.names, [*geometric]) & (x != 0)
        self.spend()
        with np.errstate(all="ignore"):
            best = self.simulated(x, self.nudges(x, near), pull, care)
            best = best and _Descent(self, best, care, ceiling, loose, by_factors).run()
        return best and replace(best, formula=with_numbers(self.formula, best.numbers))

    def released(self, trial: Trial, care: Care) -> Trial | None:
        """The fit without a pull, by way of the weaker ones."""
        for pull in (pull for pull in PULLS if 0 < pull < trial.pull):
            trial = self.fit(trial, pull, BRIEF) or trial
        return self.fit(trial, 0, care)

    def grown(self, x: np.ndarray, horizons: Iterable[float], geometric: Collection[str] = ()) -> np.ndarray:
        """The numbers once so many rows at the start of each trajectory have been fitted, in turn."""
        problem, noise = self.problem, self.problem.noise
        positions = problem.courses.positions[problem.courses.cells[0]]
        for rows in horizons:
            early = problem.under(replace(noise, weights=noise.weights * (positions <= rows)))
            if trial := Fitter(early, self.formula, self.spend).fit(x, 0, BRIEF, geometric=geometric):
                x = trial.numbers
        return x


@dataclass
class _Descent:
    """The workspace of one fit. Its loss is the geometric mean of the noise's variances, from 1 at first."""

    fitter: Fitter
    best: Trial
    care: Care
    ceiling: float
    loose: np.ndarray
    by_factors: np.ndarray
    count = 0  # numbers for the solver to put back after a refused step, which leaves `best` as it is

    def run(self) -> Trial:
        self._noise, self._loss, self._tries, self._is_over = self.fitter.problem.noise, 1.0, 0, False
        self._cells = max(1.0, self._noise.counts.sum())
        x, limits = self.best.numbers.copy(), Limits(self.care.steps, _FIRST_DAMPING, 0, 0, 0)
        _descend(self, x, x, self._loss, limits)
        return self.best

    def _simulated(self, x: np.ndarray, care: Care) -> Trial | None:
        return self.fitter.simulated(x, self.fitter.nudges(x, self.best), self.best.pull, care)

    def pose(self, *_: object) -> None:
        fitter, x, by_factors = self.fitter, self.best.numbers, self.by_factors
        wanted = max(_TOLERANCE_SHARE * self._noise.misfit(self.best.predicted).min(), ACCURATE)
        if wanted < self.care.tolerance / 3:
            finer = self.care._replace(tolerance=max(wanted / 10, ACCURATE))
            if closer := self._simulated(x, finer):
                self.best, self.care = closer, finer
        residuals, slopes = fitter.equations(self.best)
        downhill, lengths = residuals @ slopes, np.sqrt(np.einsum("ij,ij->j", slopes, slopes))
        free = self.loose & ~np.where(downhill < 0, x <= fitter.lower, x >= fitter.upper)
        if by_factors.any():  # or else a number that hardly counts would run off to infinity
            lengths = np.where(by_factors, (lengths * np.abs(x))[by_factors].max() / np.abs(x), lengths)
        scaled = slopes * (scales := np.where(free & (lengths > 0), 1 / lengths, 0))
        self._is_over = not np.isfinite(normal := scaled.T @ scaled).all()
        if not self._is_over:
            strengths, axes = np.linalg.eigh(normal)
            self._strengths, self._axes = np.maximum(strengths, 0), axes * scales[:, None]
            self._along = downhill @ self._axes
            self._is_over = not self.solve(UNDAMPED) or self._promise < self.care.enough
        if not self._is_over and self._tries > 1 and self.ceiling < math.inf:
            hope = self.best.predicted + self.best.jacobian @ self._step
            self._is_over = self._noise.judged(hope)[0] > self.ceiling

    def solve(self, damping: float) -> float:
        if self._is_over:
            return 0
        shares = self._along / (self._strengths + damping)
        self._step, self._promise = self._axes @ shares, float(self._along @ shares)
        return self._loss * -math.expm1(-self._promise / self._cells)

    def move(self, numbers: np.ndarray, share: float) -> None:
        x, step = self.best.numbers, share * self._step
        factors = np.exp(np.clip(step / x, -_LONGEST_STRIDE, _LONGEST_STRIDE))
        numbers[:] = np.where(self.by_factors, x * factors, x + step).clip(
            self.fitter.lower, self.fitter.upper
        )

    def loss(self, numbers: np.ndarray, *_: object) -> float:
        self._tries, self._is_over = self._tries + 1, not self.fitter.spend()
        trial = None if self._is_over else self._simulated(numbers.copy(), self.care)
        if (
            trial
            and (loss := self._loss * np.exp((trial.deviance - self.best.deviance) / self._cells))
            < self._loss
        ):
            self.best, self._loss = trial, loss
            return loss
        self._is_over |= self._promise < self.care.enough
        return math.inf


_descend = levenberg_marquardt(
    _SCHEDULE, _Descent.loss, _Descent.pose, _Descent.move, _Descent.loss, _Descent.solve
)
