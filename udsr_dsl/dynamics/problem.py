"""What is fitted: a system with its holes and unknown numbers, the trajectories, and their noise."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from udsr_dsl.dynamics.conservation import solved_holes
from udsr_dsl.dynamics.courses import Courses
from udsr_dsl.dynamics.noise import Noise, noise_of
from udsr_dsl.dynamics.system import Parts, System
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, replaced, walk
from udsr_dsl.formulas.fitting.formula import Formula, number_constants
from udsr_dsl.formulas.fitting.unknowns import Unknown
from udsr_dsl.language.binding.dynamics import BoundDynamics
from udsr_dsl.language.bound import UNBOUNDED, Equation, argument
from udsr_dsl.language.checking.dynamics import start_name
from udsr_dsl.language.syntax.nodes import is_hole

_FEW = 0.03  # of the values, which noise may take below 0 by this share of the largest


def name_of(equation: Equation) -> str:
    assert equation.target is not None
    return equation.target.name


def holes_in(expr: Expr) -> set[str]:
    return {node.name for node in walk(expr) if isinstance(node, Apply) and is_hole(node.name)}


class Problem:
    """`models` replace those of the spec, by rate or target. A start that is not given is a per-group number.

    `holes` are those to search. The others are `solved` for, in terms of those, by what is conserved.
    `skeleton` calls all holes, and `open_skeleton` only the searched ones.
    """

    def __init__(
        self, bound: BoundDynamics, courses: Courses, models: Mapping[str, Expr] | None = None
    ) -> None:
        self.bound, self.courses = bound, courses
        states = (*(state.name for state in bound.states), *(slope.name for slope in bound.slopes.values()))
        self.system = System(states, tuple(column.name for column in bound.measured), bound.time.name)
        stated = {name_of(one): one.model for one in (*bound.rates, *bound.targets)} | {**(models or {})}
        parts = Parts(
            rates=tuple(stated.get(f"{name}'", Symbol(f"{name}'")) for name in states),
            outputs=tuple(stated.get(name, Symbol(name)) for name in self.system.outputs),
            starts=tuple(bound.starts.get(name, Symbol(start_name(name))) for name in states),
        )
        self.skeleton, self.constants = number_constants(parts.joined())
        self.solved = solved_holes(bound, self.system, self.skeleton)
        self.open_skeleton = replaced(self.skeleton, self.solved) if self.solved else self.skeleton
        self.holes = [hole for hole in bound.spec.holes if hole.name in holes_in(self.open_skeleton)]
        self.noise = noise_of(bound, courses, bound.rates[0].noise)
        self.sizes = self._sizes()
        self._unknowns = {
            one.name: Unknown(
                one.start or 0, abs(one.start or 0), *one.range, 1 / one.prior if one.prior else 0
            )
            for one in bound.spec.params
        }
        for column in (*bound.states, *bound.slopes.values()):
            ends = column.range or UNBOUNDED
            self._unknowns[start_name(column.name)] = Unknown(0, self.sizes[column.name], *ends)

    @cached_property
    def amounts(self) -> dict[str, str]:
        """If no state is ever clearly negative: the state whose whole rate a hole is, by the hole's name."""
        measured, rates = self.courses.measured, self.system.parts(self.skeleton).rates
        lowest, highest = np.nanquantile(measured, [_FEW, 1], axis=0)
        if self.bound.slopes or (lowest < -_FEW * highest).any():
            return {}
        pairs = zip(rates, self.system.states, strict=True)
        return {rate.name: state for rate, state in pairs if isinstance(rate, Apply) and is_hole(rate.name)}

    def under(self, noise: Noise) -> Problem:
        other = copy.copy(self)
        other.noise = noise
        return other

    def on(self, courses: Courses) -> Problem:
        """The same system and kind of noise, for other measurements."""
        other = self.under(noise_of(self.bound, courses, self.noise.kind))
        other.courses = courses
        return other

    def unknown(self, formula: Formula, name: str) -> Unknown:
        """A `size_hint` of 0 says nothing."""
        return self._unknowns.get(name) or Unknown(0, 0, *formula.ranges.get(name, UNBOUNDED))

    def calls(self, hole: str) -> list[Apply]:
        found = (node for node in walk(self.open_skeleton) if isinstance(node, Apply) and node.name == hole)
        return list(dict.fromkeys(found))

    def equations(self, formula: Formula) -> dict[str, Expr]:
        """The right side of each rate and target, by its name."""
        parts = self.system.parts(formula.expr)
        found = dict(zip((f"{name}'" for name in self.system.states), parts.rates, strict=True))
        found |= dict(zip(self.system.outputs, parts.outputs, strict=True))
        return {name: found[name] for name in map(name_of, (*self.bound.rates, *self.bound.targets))}

    def completed(self, formula: Formula) -> Formula:
        """With the bodies of the solved holes, and only the numbers that it uses."""
        bodies = dict(formula.bodies)
        for called, solution in self.solved.items():
            assert isinstance(called, Apply)
            arguments: dict[Expr, Expr] = {
                arg: Symbol(argument(i)) for i, arg in enumerate(called.args) if isinstance(arg, Symbol)
            }
            bodies[called.name] = replaced(formula.with_holes_filled(solution), arguments)
        return replace(formula, bodies=bodies).trimmed()

    def first_guess(self) -> Formula:
        """Every param and start at a plausible value, and 0 in each hole. It is not `completed`."""
        count, values, groups = len(self.courses.labels), dict.fromkeys(self.constants, 1.0), {}
        for param in self.bound.spec.params:
            value = float(np.clip(1.0, *param.range)) if param.start is None else param.start
            if param.per_group:
                groups[param.name] = (value,) * count
            else:
                values[param.name] = value
        for name in (name for name in self.system.states if name not in self.bound.starts):
            known = self._unknowns[start_name(name)]
            starts = (self._first_value(name, span) for span in self.courses.spans)
            groups[start_name(name)] = tuple(float(np.clip(x, known.lower, known.upper)) for x in starts)
        return Formula(self.skeleton, values, {hole.name: Number(0) for hole in self.holes}, groups)

    def _first_value(self, state: str, span: slice) -> float:
        column, is_slope = state.rstrip("'"), state.endswith("'")
        if column in self.system.outputs:
            cells = self.courses.measured[span, self.system.outputs.index(column)]
            times, values = self.courses.times[span][~np.isnan(cells)], cells[~np.isnan(cells)]
            if len(values) > is_slope:
                return (values[1] - values[0]) / (times[1] - times[0]) if is_slope else values[0]
        return 0.0 if is_slope else self.sizes[state]

    def _sizes(self) -> dict[str, float]:
        """Typical magnitudes of the states. A hidden one is like its start, or the measured ones."""
        spans, measured = self.courses.spans, self.courses.measured
        peaks = np.nanmax(np.abs(measured), axis=0, initial=0)
        sizes = {name: float(x) for name, x in zip(self.system.outputs, peaks, strict=True) if x}
        usual = max(sizes.values(), default=1.0)
        duration = max(self.courses.times[span.stop - 1] - self.courses.times[span.start] for span in spans)
        for name in self.system.states:
            start = self.bound.starts.get(name)
            given = abs(start.value) if isinstance(start, Number) else 0.0
            like = sizes[name[:-1]] * 10 / (duration or 1.0) if name.endswith("'") else usual
            sizes.setdefault(name, given or like)
        return sizes
