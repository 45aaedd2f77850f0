"""Print a finished formula so that it keeps the user's rules, and say what stays only for their sake."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from udsr_dsl.errors import Span
from udsr_dsl.expression.spellings import Spelling
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, walk
from udsr_dsl.formulas.fitting.admission import apart, broken_lines, keeps_rules, params_in, spellings_of
from udsr_dsl.formulas.fitting.description_length import residual_bits
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.results.conversion import as_declared
from udsr_dsl.formulas.results.finishing import Member
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import BoundSpec

_IDLE_BITS = 6.5  # what it costs the fit to move a number by three standard errors
_REFIT_STEPS = 10  # the other numbers start near their optimum
_ALL_DIGITS = 17


def within_rules(space: Space, member: Member) -> Member | None:
    """The member in a spelling that keeps the rules, or None if it has none."""
    if not space.printed:
        return member
    for formula in (member.fit.formula, apart(member.fit.formula)):
        if (usual := next(spellings_of(space, formula), None)) is not None:
            shown = replace(
                formula, values={n: _rounded(x, member.digits) for n, x in formula.values.items()}
            )
            digits = member.digits if next(spellings_of(space, shown), None) == usual else _ALL_DIGITS
            fit = replace(member.fit, formula=formula)
            return replace(member, fit=fit, expr=_whole_text(space, formula), digits=digits)
    return None


def _whole_text(space: Space, formula: Formula) -> Expr:
    """Conversions of units and the model's own form answer to no rule, but should not seem to break one."""
    whole, seeming = as_declared(formula.filled(), space.spec), dict[Expr, int]()
    for spelling in spellings_of(space, formula):
        if (text := spelling.of(whole, set(formula.values.values()))) not in seeming:
            broken = (
                line for rules in space.printed.values() for line in rules.broken(text, params_in(formula))
            )
            seeming[text] = len(list(broken))
        if not seeming[text]:
            break
    return min(seeming, key=seeming.__getitem__)


def spelling_for(spec: BoundSpec, formula: Formula) -> Spelling:
    """The one in which the holes of a finished formula are shown by themselves."""
    return next(spellings_of(Space(spec), formula), Spelling())


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def kept_numbers(space: Space, formula: Formula, *refitters: Refitter) -> dict[str, tuple[Span, ...]]:
    """The numbers that the data would let vanish with their terms, and the lines that keep them.

    The refitters are asked in turn, so the one with fewest rows should come first.
    """

    def is_idle(without: Formula, refitter: Refitter) -> bool:
        before, after = refitter.loss(formula), refitter.refit(without, _REFIT_STEPS).loss
        return residual_bits(after, refitter) < residual_bits(before, refitter) + _IDLE_BITS

    bases = {node.args[0] for node in walk(formula.expr) if isinstance(node, Apply) and node.name == "^"}
    kept = {}
    for name in filter(is_nameless, formula.values if space.printed else ()):
        without = formula.with_number_fixed(name, Number(1 if Symbol(name) in bases else 0))
        if all(is_idle(without, refitter) for refitter in refitters) and not keeps_rules(space, (), without):
            kept[name] = broken_lines(space, without)
    return kept


def kept_term_notes(space: Space, formula: Formula, *refitters: Refitter) -> Iterator[str]:
    for name, lines in kept_numbers(space, formula, *refitters).items():
        rules = " and ".join(space.restrictions[line] for line in lines)
        yield (
            f"The data do not need the term with the number {formula.values[name]:.3g}. "
            f"It stays because the formula would break {rules} without it."
        )
