"""Snap a found formula's numbers, and write it as simply as its rules allow."""

from __future__ import annotations

import copy
import math
import time
from dataclasses import replace
from typing import Self

import numpy as np

from udsr_dsl.expression.printing import spelled_out
from udsr_dsl.expression.spellings import Spelling, pruned
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, size, substitute, walk
from udsr_dsl.formulas.fitting.admission import apart, broken_lines, keeps_rules
from udsr_dsl.formulas.fitting.description_length import fractions
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Fit, integer_exponents
from udsr_dsl.formulas.fitting.snapping import snap
from udsr_dsl.formulas.fitting.thresholds import measured_places
from udsr_dsl.formulas.results.finishing import Finisher, Member
from udsr_dsl.formulas.results.keeping import kept_numbers, kept_term_notes, within_rules
from udsr_dsl.formulas.results.plain_phases import in_phase
from udsr_dsl.formulas.results.plain_signs import upright
from udsr_dsl.formulas.results.rewriting import rewrites
from udsr_dsl.formulas.space.signatures import carries_units
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import Hole, Kind, argument
from udsr_dsl.language.rules.rule_set import Breach

# Steps back towards the form that was found, for when the rules allow no tidier one.
_PLAINER = Spelling(ones=True, signs=True), Spelling(decimals=True, ones=True, signs=True)
_SNAPPING_GRACE = 0.3  # seconds past the deadline; without snapping, the law would be missed by a hair


class Tidier(Finisher):
    """Numbers are snapped on the trial rows, then polished and scored on all. A model keeps its form.

    In an `unexplained` problem numbers are taken as measurements.
    """

    def __init__(self, space: Space, problem: Problem, deadline: float, unexplained: bool = False) -> None:
        super().__init__(space, problem, deadline, unexplained)
        with_units = space.spec.units is not None and any(map(carries_units, space.spec.holes))
        self._measured = problem.likelihood.absolute or with_units or unexplained

    def as_measurements(self) -> Self:
        """One that snaps only exponents and needless numbers."""
        other = copy.copy(self)
        other._measured = True
        return other

    def finish(self, tokens: tuple[int, ...], formula: Formula, thorough: bool) -> Member | None:
        """The tidiest form that keeps the rules and has every required property, or else the one found.

        Unless `thorough`, SymPy only gathers the numbers.
        """
        best = literal = self._refit_on_trial(formula)
        if not self._problem.shape.holds(literal.formula):
            best = literal = self._trial.refit(formula, steps=0)
        # Writing out defs, features and LINEAR shows operators that the rules never saw as tokens.
        excused = self._breaches(replace(literal.formula, values=dict.fromkeys(formula.values, math.e)))
        for _ in range(2):  # merged numbers can snap where their parts could not
            snapped = self._snapped(best)
            tidy = self._tidiest(snapped, excused, thorough)
            if tidy is None or tidy.formula == best.formula:
                break
            best = tidy
            if not any(map(is_nameless, best.formula.values)):
                break
        member = self.measure(tokens, best.formula)
        if member is None or not member.has_shape:
            member = self.measure(tokens, literal.formula, polish=False)
        return member

    def measure(self, tokens: tuple[int, ...], formula: Formula, polish: bool = True) -> Member | None:
        """None also if the formula, as fitted, cannot be printed within the rules."""
        member = super().measure(tokens, formula, polish)
        if not member or not (member := within_rules(self._space, member)):
            return None
        notes = kept_term_notes(self._space, member.fit.formula, self._trial, self._final)
        return replace(member, notes=(*member.notes, *notes))

    def _snapped(self, fit: Fit) -> Fit:
        """A number that only a rule keeps stays a fitted one: the data support no simple value for it."""
        kept = kept_numbers(self._space, fit.formula, self._trial).keys() | measured_places(
            fit.formula, self._trial
        )

        def acceptable(formula: Formula) -> bool:
            is_legal = kept <= formula.values.keys() and keeps_rules(self._space, formula)
            return is_legal and self._problem.shape.holds(formula)

        def in_time() -> bool:
            return time.perf_counter() < self._deadline + _SNAPPING_GRACE

        return snap(fit, self._trial, self._measured, acceptable, in_time)

    def _refit_on_trial(self, formula: Formula) -> Fit:
        fit = self._trial.refit(formula, 30, integer_exponents(formula, self._trial))
        return in_phase(fit, self._trial, self._problem.shape.holds)

    def _breaches(self, formula: Formula) -> set[tuple[str, Breach]]:
        numbers = {name: Number(value) for name, value in formula.values.items() if is_nameless(name)}
        return {
            (hole.name, breach)
            for hole, nesting in zip(self._space.spec.holes, self._space.rule_sets, strict=True)
            for breach in nesting.breaches(
                substitute(formula.bodies[hole.name], numbers | _argument_names(hole))
            )
        }

    def _positive(self, formula: Formula, hole: str) -> set[str]:
        """The symbols of a hole's body that are positive on every row, in every call."""
        columns = {**formula.numbers_on(self._trial.data), **self._final.data.inputs}
        positive = {name for name, column in columns.items() if np.min(column) > 0}
        unused = {name: x for name, x in self._problem.starts.items() if name not in columns}
        formula = replace(formula, values={**formula.values, **unused})
        calls = [node for node in walk(formula.skeleton) if isinstance(node, Apply) and node.name == hole]
        for i, args in enumerate(zip(*(called.args for called in calls), strict=True)):
            if all(np.min(replace(formula, skeleton=arg).predict(self._final.data)) > 0 for arg in args):
                positive.add(argument(i))
        return positive

    def _tidiest(self, fit: Fit, excused: set[tuple[str, Breach]], thorough: bool) -> Fit | None:
        """The smallest form that fits as well, has no more fitted numbers, and keeps the rules."""
        allowed, best = max(self._floor, fit.loss * (1 + 1e-6)), None
        for hole in fit.formula.bodies:
            formula = (best or fit).formula
            forms = [_with_body(formula, hole, pruned(formula.bodies[hole]))]
            # Under `at least`, terms that cancel exactly have to merge into one that stays.
            source = apart(forms[0]) if broken_lines(self._space, forms[0]) else forms[0]
            # Merging would print numbers that lie outside the stated ranges.
            for form in () if formula.ranges else rewrites(source, hole, self._positive(formula, hole)):
                forms.insert(-1, form)
                if not (thorough and self.in_time()):
                    break
            forms.sort(key=lambda form: (_bulk(form.expr), len(form.values)))
            if hole in self._space.printed:
                forms += [_with_body(formula, hole, one.of(formula.bodies[hole])) for one in _PLAINER]
            if (
                not formula.ranges
                and (turned := upright(forms[0], hole, self._trial.data.inputs)) != forms[0]
            ):
                forms.insert(0, turned)
            for form in forms:
                if len(form.values) <= len(formula.values) and keeps_rules(self._space, form):
                    trial = self._trial.refit(form, steps=0)
                    if trial.loss <= allowed and self._breaches(form) <= excused:
                        best = trial
                        break
        return best


def _with_body(formula: Formula, hole: str, body: Expr) -> Formula:
    return replace(formula, bodies={**formula.bodies, hole: body}).trimmed()


def _argument_names(hole: Hole) -> dict[str, Expr]:
    """The token that stands for each of a hole's arguments."""
    bodies = {t.name: hole.definitions[t.name].body for t in hole.tokens if t.kind is Kind.ARGUMENT}
    return {body.name: Symbol(name) for name, body in bodies.items() if isinstance(body, Symbol)}


def _bulk(expr: Expr) -> int:
    """The printed nodes, with a fraction as one."""
    return size(spelled_out(expr)) - 2 * fractions(expr)
