"""What a spec requires of a fitted system: its properties, what is conserved, its units and its rules."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.dynamics.conservation import conservation, is_identity
from udsr_dsl.dynamics.fitting import FINAL, Fitter, Trial, states_along
from udsr_dsl.dynamics.problem import Problem, holes_in, name_of
from udsr_dsl.expression.tree import Expr, substitute
from udsr_dsl.formulas.fitting import mending
from udsr_dsl.formulas.fitting.admission import keeps_rules
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter
from udsr_dsl.formulas.fitting.required import Shape
from udsr_dsl.formulas.fitting.unknowns import Unknown, in_order
from udsr_dsl.formulas.properties.checker import Verdict
from udsr_dsl.formulas.results.consistency import unit_equations
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.checking.dynamics import start_name
from udsr_dsl.language.properties import Property
from udsr_dsl.units.dimensions import Equations


class Laws:
    """Properties hold over each state's declared range, or else over the values that it was seen to take."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._spec = problem, problem.bound.spec
        self._conserved = [
            conservation(one, problem.system, problem.skeleton) for one in problem.bound.conserved
        ]
        self._identities = [
            stated
            for stated, one in zip(self._conserved, problem.bound.conserved, strict=True)
            if is_identity(conservation(one, problem.system, problem.open_skeleton))
        ]
        self.properties = tuple(self._properties())
        self.space = Space(self._spec)

    def _properties(self) -> Iterator[Property]:
        """A guess is not asked for those of a hole that it does without."""
        problem = self._problem
        stated, holes = problem.equations(Formula(problem.skeleton, {})), holes_in(problem.skeleton)
        for one in self._spec.properties:
            exprs: dict[str, Any] = {
                key: substitute(x, stated) for key, x in vars(one).items() if isinstance(x, Expr)
            }
            if all(holes_in(expr) <= holes for expr in exprs.values()):
                yield replace(one, **exprs)
        yield from (one for one in self._conserved if one not in self._identities)

    def keeps_form(self, formula: Formula) -> bool:
        """Whether its units agree, and it can be printed within the rules."""
        spec, equations = self._spec, self._problem.equations(formula)
        zeros = [
            zero
            for one in (spec.equations if spec.units and formula.bodies else ())
            if name_of(one) in equations
            for zero in unit_equations(
                Formula(equations[name_of(one)], formula.values), self._problem.bound.view(one)
            )
        ]
        return Equations(zeros).consistent and keeps_rules(self.space, formula)

    def verdicts(self, trial: Trial, prove: bool = True) -> list[Verdict]:
        """Without `prove`, only those that fail."""
        given = [Verdict(one, True, "proved") for one in self._identities if prove]
        if not self.properties:
            return given
        starts = set(map(start_name, self._problem.system.states))
        groups = {name: values for name, values in trial.formula.groups.items() if name not in starts}
        shape, formula = self._shape(trial), replace(trial.formula, groups=groups)
        return [*shape.verdicts(formula), *given] if prove else shape.broken(formula, prove=False)

    def mended(self, fitter: Fitter, trial: Trial, care: mending.Care) -> Trial | None:
        """The nearest optimum that has every property."""
        refitter = _Simulated(fitter, trial)
        fit = mending.mended(refitter.refit(trial.formula), refitter, self._shape(trial), care)
        return fitter.fit(replace(trial, numbers=fit.numbers), trial.pull, refitter.care) if fit else None

    def _shape(self, trial: Trial) -> Shape:
        problem = self._problem
        if set(problem.system.states) <= set(problem.system.outputs):
            return self._shape_of_measured
        return self._shape_along(states_along(problem, trial, problem.courses))

    @cached_property
    def _shape_of_measured(self) -> Shape:
        problem = self._problem
        return self._shape_along(np.zeros((len(problem.courses.times), len(problem.system.states))))

    def _shape_along(self, states: np.ndarray) -> Shape:
        problem, courses = self._problem, self._problem.courses
        columns = {problem.system.time: courses.times, **courses.inputs}
        columns |= dict(zip(problem.system.states, np.nan_to_num(states).T, strict=True))
        for name, cells in zip(problem.system.outputs, courses.measured.T, strict=True):
            columns[name] = np.resize(cells[~np.isnan(cells)], len(cells))
        spec = replace(self._spec, equations=self._spec.equations[:1], properties=self.properties)
        starts = {one.name: 1.0 if one.start is None else one.start for one in spec.params}
        return Shape(spec, Dataset(columns, courses.times), starts)


class _Simulated(Refitter):
    """What mending needs of a refitter: the loss and its slopes at given numbers, with the noise fixed."""

    def __init__(self, fitter: Fitter, trial: Trial) -> None:
        self._fitter, self._trial, noise = fitter, trial, fitter.problem.noise
        self._weights = noise.judged(trial.predicted)[1]
        self._size = float(np.sum((noise.values * self._weights) ** 2))
        self.care = FINAL._replace(steps=0, tolerance=trial.tolerance)

    def loss(self, formula: Formula) -> float:
        return self.refit(formula).loss

    def unknown(self, formula: Formula, name: str) -> Unknown:
        return self._fitter.problem.unknown(formula, name)

    def refit(
        self, formula: Formula, steps: int = 0, fixed: Collection[str] = (), project: bool = True
    ) -> Fit:
        numbers = np.array(in_order(formula.groups, formula.values))
        if not (
            trial := self._fitter.fit(replace(self._trial, numbers=numbers), self._trial.pull, self.care)
        ):
            return Fit(formula, math.inf, np.zeros((len(numbers),) * 2))
        residuals, slopes = (
            part / math.sqrt(self._size) for part in self._fitter.equations(trial, self._weights)
        )
        return Fit(formula, float(residuals @ residuals), slopes.T @ slopes, residuals @ slopes)
