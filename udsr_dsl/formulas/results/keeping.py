"""Print a finished formula so that it keeps the user's rules, and say what stays only for their sake."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from udsr_dsl.errors import Span
from udsr_dsl.expression.plain_form import cleared, plainly
from udsr_dsl.expression.spellings import Spelling
from udsr_dsl.expression.tree import Expr, Number, Symbol, calls_in, inputs_of
from udsr_dsl.family.digits import ALL_DIGITS
from udsr_dsl.formulas.fitting.admission import (
    apart,
    bound_bodies,
    broken_lines,
    keeps_rules,
    param_values,
    spellings_of,
)
from udsr_dsl.formulas.fitting.description_length import residual_bits
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.results.conversion import as_declared, printed
from udsr_dsl.formulas.results.finishing import Member
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import BoundSpec

_IDLE_BITS = 6.5  # what it costs the fit to move a number by three standard errors
_REFIT_STEPS = 10  # the other numbers start near their optimum


class Style(NamedTuple):
    """A spelling, and whether it may then be made `plain`."""

    spelling: Spelling = Spelling()
    plain: bool = True

    def of(self, expr: Expr, fitted: Collection[float] = ()) -> Expr:
        text = self.spelling.of(expr, fitted)
        return plainly(text) if self.plain else text


def within_rules(space: Space, member: Member) -> Member | None:
    """The member as plainly as its rules allow, or None if no spelling keeps them."""
    found = member.fit.formula
    bodies = {hole: cleared(body, partial(_is_number, found)) for hole, body in found.bodies.items()}
    plainer = replace(found, bodies=bodies)
    if not space.printed:
        return replace(member, fit=replace(member.fit, formula=plainer), expr=printed(plainer, space.spec))
    if bodies != found.bodies and next(_styles(space, plainer), None) == Style():
        found = plainer
    for formula in (found, apart(found)):
        if (usual := next(_styles(space, formula), None)) is not None:
            shown = formula.rounded(dict.fromkeys(formula.values, member.digits))
            digits = member.digits if next(_styles(space, shown), None) == usual else ALL_DIGITS
            fit = replace(member.fit, formula=formula)
            return replace(member, fit=fit, expr=_whole_text(space, formula)[0], digits=digits)
    return None


def _is_number(formula: Formula, expr: Expr) -> bool:
    return all(name in formula.values or name in formula.groups for name in inputs_of(expr))


def _styles(space: Space, formula: Formula) -> Iterator[Style]:
    """Those in which every hole keeps its rules, the most usual first."""
    bodies, params = bound_bodies(space, formula), param_values(formula)
    for spelling in spellings_of(space, formula):
        texts = ((hole, Style(spelling).of(body, formula.values.values())) for hole, body in bodies.items())
        if not any(any(space.printed[hole].broken(text, params)) for hole, text in texts):
            yield Style(spelling)
        yield Style(spelling, plain=False)


def _whole_text(space: Space, formula: Formula) -> tuple[Expr, Style]:
    """Conversions of units and the model's own form answer to no rule, but should not seem to break one."""
    whole, seeming = as_declared(formula.filled(), space.spec), dict[Expr, tuple[int, Style]]()
    for style in _styles(space, formula):
        if (text := style.of(whole, set(formula.values.values()))) not in seeming:
            broken = (
                line for rules in space.printed.values() for line in rules.broken(text, param_values(formula))
            )
            seeming[text] = len(list(broken)), style
        if not seeming[text][0]:
            break
    text = min(seeming, key=lambda text: seeming[text][0])
    return text, seeming[text][1]


def printed_like(member: Member, expr: Expr, spec: BoundSpec) -> Expr:
    """The member's formula with other leaves, in declared units and in the style that its rules gave it."""
    formula = member.fit.formula
    is_plain = not formula.bodies or member.expr == printed(formula, spec)
    style = Style() if is_plain else _whole_text(Space(spec), formula)[1]
    return style.of(as_declared(expr, spec), formula.values.values())


def spelling_for(spec: BoundSpec, formula: Formula) -> Style:
    """The one in which the holes of a finished formula are shown by themselves."""
    return next(_styles(Space(spec), formula), Style())


def kept_numbers(space: Space, formula: Formula, *refitters: Refitter) -> dict[str, tuple[Span, ...]]:
    """The numbers that the data would let vanish with their terms, and the lines that keep them.

    The refitters are asked in turn, so the one with fewest rows should come first.
    """

    def is_idle(without: Formula, refitter: Refitter) -> bool:
        before, after = refitter.loss(formula), refitter.refit(without, _REFIT_STEPS).loss
        return residual_bits(after, refitter) < residual_bits(before, refitter) + _IDLE_BITS

    bases = {node.args[0] for node in calls_in(formula.expr, "^")}
    kept = {}
    for name in filter(is_nameless, formula.values if space.printed else ()):
        without = formula.with_number_fixed(name, Number(1 if Symbol(name) in bases else 0))
        if all(is_idle(without, refitter) for refitter in refitters) and not keeps_rules(space, without):
            kept[name] = broken_lines(space, without)
    return kept


def kept_term_notes(space: Space, formula: Formula, *refitters: Refitter) -> Iterator[str]:
    for name, lines in kept_numbers(space, formula, *refitters).items():
        rules = " and ".join(space.restrictions[line] for line in lines)
        yield (
            f"The data do not need the term with the number {formula.values[name]:.3g}. "
            f"It stays because the formula would break {rules} without it."
        )
