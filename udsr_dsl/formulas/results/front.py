"""Finish the finalists, the likeliest choices first."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from functools import cached_property
from itertools import islice

from udsr_dsl.expression.tree import size
from udsr_dsl.formulas.components.archive import Archive, Finalist
from udsr_dsl.formulas.fitting.admission import keeps_rules
from udsr_dsl.formulas.fitting.description_length import FEW_ROWS, NODE_BITS, residual_bits
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import TRIAL_ROWS
from udsr_dsl.formulas.results.choice import PLAUSIBLE, is_luck, is_plainer
from udsr_dsl.formulas.results.consistency import unit_equations
from udsr_dsl.formulas.results.finishing import Member
from udsr_dsl.formulas.results.lawless import constant_member
from udsr_dsl.formulas.results.loosening import are_rejected, with_factors_free
from udsr_dsl.formulas.results.plain_numbers import MadeUpNumbers, worked_out
from udsr_dsl.formulas.results.plain_params import in_order, params_in, plainer_forms
from udsr_dsl.formulas.results.tidying import Tidier
from udsr_dsl.language.bound import UNBOUNDED
from udsr_dsl.units.dimensions import Equations

_MOST_FINALISTS = 24  # a longer front would not fit a screen
_FEW_PROPERTIES, _PROVING_GRACE = 4, 0.3  # with more, the front ends so many seconds after the deadline
_FIRST_FINALISTS, _RUNNERS_TRIED = 6, 6  # each takes tens of milliseconds, and a later one seldom wins
_HOPELESS = 60.0  # bits behind, from which on a finalist is only listed, and gets less tidying
_TIDYING_SAVES = 25.0  # bits; a runner-up that is further behind than this is not finished
_SHORT, _QUICK_ROWS = 14, 1_000  # nodes and rows, up to which the least tidying takes milliseconds
_PLAINER_TRIED = 4  # places for a param that are tidied


class PlainTidier(Tidier):
    """Made-up numbers are fitted in earnest, and each param is moved to its plainest place."""

    @cached_property
    def _made_up(self) -> MadeUpNumbers:
        return MadeUpNumbers(self._space.spec)

    def finish(self, tokens: tuple[int, ...], formula: Formula, thorough: bool) -> Member | None:
        member = super().finish(tokens, self._unmade(formula, roots=True), thorough)
        if member and (fitted := self._unmade(member.fit.formula)) is not member.fit.formula:
            member = self.measure(tokens, fitted) or member  # snapping made one, and would again
        if not member or not (names := params_in(member.fit.formula)):
            return member
        for name in names:
            member = self._with_plainer(member, name, thorough) or member
        ordered = in_order(member.fit.formula)
        if ordered.bodies != member.fit.formula.bodies and keeps_rules(self._space, ordered):
            member = self.measure(tokens, ordered) or member
        values = [value for name, value in member.fit.formula.values.items() if name in names]
        # A rule may ask to see the param or the function.
        return member if self._space.printed else replace(member, expr=worked_out(member.expr, values))

    @property
    def rows(self) -> int:
        return self._final.data.rows

    def constant(self, bits: float) -> Member | None:
        """None unless it could rival a formula of so many bits."""
        has_a_chance = residual_bits(1.0, self._final) < bits + PLAUSIBLE
        return constant_member(self._space, self._problem, self) if has_a_chance else None

    def is_too_late_to_prove(self) -> bool:
        """With many required properties, even listing a formula as it was found is slow."""
        is_slow = len(self._space.spec.properties) > _FEW_PROPERTIES
        return is_slow and time.perf_counter() > self._deadline + _PROVING_GRACE

    def untidied(self, tokens: tuple[int, ...], formula: Formula) -> Member | None:
        """A short formula is still put in order. None on a table so large that even this would be slow."""
        if size(formula.expr) <= _SHORT and self.rows < _QUICK_ROWS:
            return self.finish(tokens, formula, False)
        return self.measure(tokens, formula) if self.rows <= TRIAL_ROWS else None

    def with_twin(self, member: Member) -> list[Member]:
        """A search writes plain numbers down untested. The twin has them fitted, and is all that stays if
        the data reject them."""
        has_time = self.rows < FEW_ROWS or self.in_time()
        is_bounded = any(token.range != UNBOUNDED for token in self._space.spec.tokens)  # a freed one is not
        loose = with_factors_free(member.fit, self._problem) if has_time and not is_bounded else None
        if not loose or not keeps_rules(self._space, loose.formula):
            return [member]
        if are_rejected(member.fit, loose, self._final):
            again = self.finish(member.tokens, loose.formula, True)
            return [again] if again and again.has_shape and not self.makes_up(again) else [member]
        if self.rows >= FEW_ROWS:
            return [member]
        twin = self.as_measurements().finish(member.tokens, loose.formula, False)
        return [member, twin] if twin and twin.has_shape else [member]

    def makes_up(self, member: Member) -> bool:
        """Only an exact fit shows that such a number, which no CONST could replace, is the law's own."""
        return member.loss > self._floor and self._made_up.spoil(member.fit.formula)

    def _unmade(self, formula: Formula, roots: bool = False) -> Formula:
        fitted = self._made_up.fitted(formula, roots)
        return fitted if fitted is not formula and keeps_rules(self._space, fitted) else formula

    def _with_plainer(self, member: Member, name: str, thorough: bool) -> Member | None:
        old, spec, tokens = member.fit.formula, self._space.spec, member.tokens
        if name not in params_in(old) or not (thorough or self.in_time()):
            return None
        for form in islice(plainer_forms(old, name, self._trial), _PLAINER_TRIED):
            if not (new := super().finish(tokens, form, thorough)):
                continue
            formula = new.fit.formula
            if (
                is_plainer(new, member, self._floor)
                and len(formula.values) <= len(old.values)
                and new.has_shape >= member.has_shape
                and Equations(unit_equations(formula, spec)).consistent
                and keeps_rules(self._space, formula)
            ):
                return new
        return None


def finish_all(archive: Archive, finisher: PlainTidier) -> list[Member]:
    """The likeliest choices are finished first, then their rivals, then the rest.

    When time is up they are listed as they were found.
    """

    def bits(finalist: Finalist) -> float:
        return finalist.bits - (1 - finisher.structure_share) * NODE_BITS * finalist.size

    others = (f for f in archive.front if not any(f is contender for contender in archive.contenders))
    ranked = sorted([*archive.contenders, *others], key=bits)
    members: list[Member] = []
    refused: list[Member] = []

    def finish(finalist: Finalist) -> None:
        behind, first = bits(finalist) - bits(ranked[0]), not any(member.has_shape for member in members)
        if not first and is_luck(behind - _TIDYING_SAVES, ranked[0].loss, finalist.loss, finisher.rows):
            return
        if not first and finisher.is_too_late_to_prove():
            return
        if first or finisher.in_time():
            thorough = behind < _HOPELESS
            member = finisher.finish(finalist.tokens, finalist.formula, thorough)
        else:
            member = finisher.untidied(finalist.tokens, finalist.formula)
            if member and member.bits < min(other.bits for other in members):
                member = finisher.finish(finalist.tokens, finalist.formula, False) or member
        if not member:
            return
        for one in finisher.with_twin(member) if behind < _TIDYING_SAVES else [member]:
            (refused if finisher.makes_up(one) else members).append(one)

    for finalist in ranked[:_FIRST_FINALISTS]:
        finish(finalist)
    if ranked and not archive.exact and finisher.in_time():
        for runner in islice(archive.runners_up(ranked[0]), _RUNNERS_TRIED):
            if not finisher.in_time():
                break
            if bits(runner) < bits(ranked[0]) + _TIDYING_SAVES and not archive.are_twins(runner, ranked[0]):
                finish(runner)
    rest, room = sorted(ranked[_FIRST_FINALISTS:], key=lambda f: f.size), _MOST_FINALISTS - _FIRST_FINALISTS
    for finalist in rest if len(rest) <= room else [rest[i * len(rest) // room] for i in range(room)]:
        finish(finalist)
    members += filter(None, [finisher.constant(min((member.bits for member in members), default=math.inf))])
    return members if any(member.has_shape for member in members) else members + refused
