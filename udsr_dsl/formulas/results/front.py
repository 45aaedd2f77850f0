"""Finish the finalists, choose one, and find those that the data hardly tell from it."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from udsr_dsl.expression.tree import Number
from udsr_dsl.formulas.components.archive import Archive, Finalist
from udsr_dsl.formulas.fitting.admission import keeps_rules
from udsr_dsl.formulas.fitting.description_length import FEW_ROWS, NODE_BITS, is_coincidence, residual_bits
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import TRIAL_ROWS
from udsr_dsl.formulas.results.consistency import unit_equations
from udsr_dsl.formulas.results.finishing import Member
from udsr_dsl.formulas.results.lawless import constant_member
from udsr_dsl.formulas.results.loosening import are_rejected, with_factors_free
from udsr_dsl.formulas.results.plain_numbers import MadeUpNumbers, worked_out
from udsr_dsl.formulas.results.plain_params import SAME_LOSS, awkwardness, in_order, params_in, plainer_forms
from udsr_dsl.formulas.results.tidying import Tidier
from udsr_dsl.units.dimensions import Equations

NEAR_TIE_BITS = 6.0
_SAME_BITS = 1e-3
_MOST_FINALISTS = 24
_FEW_PROPERTIES, _PROVING_GRACE = 4, 0.3  # with more, the front ends so many seconds after the deadline
_FIRST_FINALISTS, _RUNNERS_TRIED, _MOST_TIES = 6, 6, 5
_HOPELESS = 60.0  # bits behind, from which on a finalist is only listed, and gets less tidying
_TIDYING_SAVES = 25.0  # bits; a runner-up that is further behind than this is not finished
_LAW_SHARE = 0.8  # of its price, which a formula has to earn to rule out a constant
_IDLE = 0.02  # in chi-square
_PLAUSIBLE = 15.0  # bits behind; a closer fit from further back must earn half of what it adds to stay listed
_NODES_PER_NUMBER = 3  # that give a search as much freedom as a fitted number does
_PLAINER_TRIED, _PLAINER_NODES = 4, 2  # places for a param that are tidied, and what a plainer one may add


@dataclass(frozen=True)
class Choice:
    """`front` is simplest first and holds `best`. No member of it is dominated by another."""

    best: Member
    front: tuple[Member, ...]
    near_ties: tuple[Member, ...]


class PlainTidier(Tidier):
    """Made-up numbers are fitted in earnest, and each param is moved to its plainest place."""

    @cached_property
    def _made_up(self) -> MadeUpNumbers:
        return MadeUpNumbers(self._space.spec)

    def finish(self, tokens: tuple[int, ...], formula: Formula, thorough: bool) -> Member | None:
        member = super().finish(tokens, self._unmade(tokens, formula, roots=True), thorough)
        if member and (fitted := self._unmade(tokens, member.fit.formula)) is not member.fit.formula:
            member = self.measure(tokens, fitted) or member  # snapping made one, and would again
        if not member or not (names := params_in(member.fit.formula)):
            return member
        for name in names:
            member = self._with_plainer(member, name, thorough) or member
        ordered = in_order(member.fit.formula)
        if ordered.bodies != member.fit.formula.bodies and keeps_rules(self._space, tokens, ordered):
            member = self.measure(tokens, ordered) or member
        values = [value for name, value in member.fit.formula.values.items() if name in names]
        # A rule may ask to see the param or the function.
        return member if self._space.printed else replace(member, expr=worked_out(member.expr, values))

    @property
    def rows(self) -> int:
        return self._final.data.rows

    def constant(self, bits: float) -> Member | None:
        """None unless it could rival a formula of so many bits."""
        has_a_chance = residual_bits(1.0, self._final) < bits + _PLAUSIBLE
        return constant_member(self._space, self._problem, self) if has_a_chance else None

    def is_too_late_to_prove(self) -> bool:
        """With many required properties, even listing a formula as it was found is slow."""
        is_slow = len(self._space.spec.properties) > _FEW_PROPERTIES
        return is_slow and time.perf_counter() > self._deadline + _PROVING_GRACE

    def untidied(self, tokens: tuple[int, ...], formula: Formula) -> Member | None:
        """None on a table so large that even this would be slow."""
        return self.measure(tokens, formula) if self.rows <= TRIAL_ROWS else None

    def with_twin(self, member: Member) -> list[Member]:
        """A search writes plain numbers down untested. The twin has them fitted, and is all that stays if
        the data reject them."""
        has_time = self.rows < FEW_ROWS or self.in_time()
        loose = with_factors_free(member.fit, self._problem) if has_time else None
        if not loose or not keeps_rules(self._space, member.tokens, loose.formula):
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

    def _unmade(self, tokens: tuple[int, ...], formula: Formula, roots: bool = False) -> Formula:
        fitted = self._made_up.fitted(formula, roots)
        return fitted if fitted is not formula and keeps_rules(self._space, tokens, fitted) else formula

    def _with_plainer(self, member: Member, name: str, thorough: bool) -> Member | None:
        old, spec, tokens = member.fit.formula, self._space.spec, member.tokens
        if name not in params_in(old) or not (thorough or self.in_time()):
            return None
        for form in islice(plainer_forms(old, name, self._trial), _PLAINER_TRIED):
            if not (new := super().finish(tokens, form, thorough)):
                continue
            formula = new.fit.formula
            if (
                _is_plainer(new, member, self._floor)
                and len(formula.values) <= len(old.values)
                and new.has_shape >= member.has_shape
                and Equations(unit_equations(formula, spec)).consistent
                and keeps_rules(self._space, tokens, formula)
            ):
                return new
        return None


def _is_plainer(one: Member, other: Member, floor: float) -> bool:
    """Whether it fits equally with the same params in plainer places, and is hardly longer."""
    ours, theirs = one.fit.formula, other.fit.formula
    return (
        math.isclose(max(one.loss, floor), max(other.loss, floor), rel_tol=SAME_LOSS)
        and one.complexity <= other.complexity + _PLAINER_NODES
        and params_in(ours) == params_in(theirs)
        and awkwardness(ours) < awkwardness(theirs)
    )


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
        if not first and _is_luck(behind - _TIDYING_SAVES, ranked[0].loss, finalist.loss, finisher.rows):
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


def _shows_a_law(member: Member, constant: Member) -> bool:
    """The prices are steep, to keep laws apart. To show that there is one, less than that will do."""
    if not (constant.tokens and isinstance(constant.expr, Number) and member.bits > constant.bits):
        return False
    gain = member.rows / 2 * math.log2(constant.loss / max(member.loss, 1e-300)) if constant.loss else 0.0
    return gain > _LAW_SHARE * (gain + member.bits - constant.bits)


def _threads(member: Member, best: Member) -> bool:
    """Whether it fits better than the chosen formula only by as much as a search can get out of noise."""
    excess = member.bits - best.bits
    if member.loss >= best.loss or excess <= NEAR_TIE_BITS or not member.tokens:
        return False
    freedom = len(member.fit.numbers) + member.complexity / _NODES_PER_NUMBER
    return freedom > member.rows / 2 or _is_luck(excess, best.loss, member.loss, member.rows)


def _is_luck(behind: float, best: float, loss: float, rows: int) -> bool:
    return loss < best and behind > max(_PLAUSIBLE, rows / 2 * math.log2(best / max(loss, 1e-300)))


def choose(members: Sequence[Member], floor: float) -> Choice:
    """One with fewer nodes and less error than the chosen formula pays in digits, and is left out.

    So is one that fits worse than a constant, unless all do, one that another says more plainly, and one
    that merely threads the points.
    """
    members = [member for member in members if member.loss < 1 + 1e-9] or members
    members = [m for m in members if not any(_is_plainer(other, m, floor) for other in members)]
    members = [m for m in members if not any(_shows_a_law(other, m) for other in members)]
    best = min(members, key=lambda m: (m.bits, m.complexity))

    members = [member for member in members if not _threads(member, best)]

    def loss(member: Member) -> float:
        return max(member.loss, floor)

    front: list[Member] = []
    for member in sorted(members, key=lambda m: (m.complexity, loss(m), m is not best)):
        upstages = (
            member is not best
            and member.complexity <= best.complexity
            and loss(member) <= loss(best) * (1 + 1e-9)
        )
        upstages |= bool(member.tokens) and is_coincidence(member.fit.formula, member.loss, member.rows)
        if member is best or (not upstages and (not front or loss(member) < loss(front[-1]) * (1 - 1e-9))):
            front.append(member)
    ties = [best]
    # Of two that differ by rounding alone, the one on the front is the tie, or it would be listed twice.
    for member in sorted(members, key=lambda m: m.bits - _SAME_BITS * any(m is listed for listed in front)):
        distinct = not any(math.isclose(loss(member), loss(tie), rel_tol=1e-6) for tie in ties)
        # With a part more and the same fit, it is the chosen formula with an idle part.
        change = abs(loss(member) / loss(best) - 1) * best.rows
        distinct &= member.complexity <= best.complexity or change > _IDLE
        if distinct and member.bits <= best.bits + NEAR_TIE_BITS:
            ties.append(member)
    return Choice(best, tuple(front), tuple(ties[1 : 1 + _MOST_TIES]))
