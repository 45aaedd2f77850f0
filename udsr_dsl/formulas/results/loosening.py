"""What the data say of a found formula's plain numbers, when those are fitted too.

Tidying snaps some, and a search writes others down as they are, such as the 1 in front of a term. Either way
the formula looks better known than it is, so its errors are taken from the fit in which they are free.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its parts load on first use

from udsr_dsl.expression.plain_form import plainly
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import (
    Apply,
    Expr,
    Number,
    Symbol,
    call,
    calls_in,
    evaluate,
    exchanged,
    is_call,
    is_numeric,
    substitute,
    walk,
)
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.fitting.orthogonal import unit_scaled
from udsr_dsl.formulas.fitting.problem import TRIAL_ROWS, Problem
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter, integer_exponents
from udsr_dsl.formulas.fitting.structure import terms_of
from udsr_dsl.formulas.fitting.token_tables import arguments_of
from udsr_dsl.formulas.results.conversion import Quantity
from udsr_dsl.formulas.results.plain_numbers import written_by_user
from udsr_dsl.formulas.results.result import Snapped
from udsr_dsl.formulas.results.uncertainty import Uncertainty, uncertainty
from udsr_dsl.language.bound import BoundSpec, Hole, Kind
from udsr_dsl.language.properties import Monotone, Within

_OWN_SHARE = 1e-9  # of a number's curvature, which the others cannot make up for, if it is to count
_CHANCE = 3e-3  # of so great a gain from freeing numbers that are truly plain
_NUDGE = 1.001  # a factor that is far beyond the tolerance of any required equality
_SPARE_ROWS = 2  # that stay over to measure the noise
_STEPS, _STEPS_ON_MANY_ROWS = 20, 2  # the free fit starts within a few errors of its optimum
_MOST_NUMBERS = 40  # a formula with more is an approximation, whose plain numbers mean nothing
_MOST_EXPONENTS = 6  # each takes a fit of its own
_FACTOR, _EXPONENT, _ROUND_EXPONENT = "factor", "exponent", "round exponent"


@dataclass(frozen=True)
class _Place:
    """A fitted number `name` stands for `value` over `scale`, in a `part` of a hole's body."""

    name: str
    role: str
    value: float
    scale: float
    hole: str
    part: Expr

    @property
    def rank(self) -> tuple[bool, bool, bool]:
        """Of numbers that can make up for each other, the one that a reader sees is freed."""
        return self.role == _ROUND_EXPONENT, self.value == 1, is_numeric(self.part)


def with_plain_numbers_free(
    fit: Fit, found: Uncertainty, problem: Problem
) -> tuple[Uncertainty, tuple[Snapped, ...]]:
    """Whole and half exponents are a formula's form: they are freed one at a time, and widen no error."""
    refitter, formula = problem.final, fit.formula
    loose, places = _places(fit, problem)
    firm, snapped = [place for place in places if place.role != _ROUND_EXPONENT], dict[str, Snapped]()
    exponents = [[*firm, place] for place in places if place.role == _ROUND_EXPONENT][:_MOST_EXPONENTS]
    for freed in filter(None, (firm, *exponents)):
        free = _freed(loose, formula, freed, refitter)
        covariance = uncertainty(free, refitter, problem.spec.equation.chooses_noise).covariance
        for place in freed:
            k = free.names.index(place.name)
            snapped.setdefault(
                place.name, _record(place, free.numbers[k], covariance[k, k], formula, problem)
            )
        if freed is firm:
            grouped = len(fit.names) - len(formula.values)
            own = [*range(grouped), *map(free.names.index, formula.values)]
            wider = covariance[np.ix_(own, own)]
            if np.isfinite(wider[np.isfinite(found.covariance)]).all():
                found = replace(found, covariance=np.where(np.isnan(found.covariance), np.nan, wider))
    return found, tuple(snapped.values())


def with_factors_free(fit: Fit, problem: Problem) -> Fit | None:
    """None if it has no plain factor."""
    loose, places = _places(fit, problem)
    factors = [place for place in places if place.role == _FACTOR]
    return _freed(loose, fit.formula, factors, problem.final) if factors else None


def are_rejected(plain: Fit, free: Fit, refitter: Refitter) -> bool:
    added, freedom = len(free.numbers) - len(plain.numbers), refitter.data.rows - len(free.numbers)
    gain = (plain.loss - free.loss) / refitter.likelihood.noise_level(free.loss) * freedom / added
    return bool(scipy.special.fdtrc(added, freedom, max(0.0, gain)) < _CHANCE)


def _places(fit: Fit, problem: Problem) -> tuple[Formula, list[_Place]]:
    loose, places = _loosened(fit.formula, problem.spec)
    if not places or fit.loss <= problem.likelihood.floor or len(loose.values) > _MOST_NUMBERS:
        return loose, []
    if not all(isinstance(one, Monotone | Within) for one in problem.spec.properties):
        places = [place for place in places if not _is_required(loose, place, problem)]
    return loose, list(_independent(problem.final.refit(loose, steps=0), fit, places, problem.final))


def _is_required(loose: Formula, place: _Place, problem: Problem) -> bool:
    """A number that a value, a limit or a symmetry fixes is known, and not snapped."""
    moved = replace(loose, values={**loose.values, place.name: loose.values[place.name] * _NUDGE})
    return problem.shape.holds(loose) and not problem.shape.holds(moved)


def _freed(loose: Formula, own: Formula, places: Collection[_Place], refitter: Refitter) -> Fit:
    def plain(node: Expr) -> Expr | None:
        if is_call(node, "*") and node.args[0] in fixed:
            return exchanged(node.args[1], plain)
        return fixed.get(node)

    kept = {*own.values, *(place.name for place in places)}
    fixed: dict[Expr, Expr] = {
        Symbol(name): Number(x) for name, x in loose.values.items() if name not in kept
    }
    start = replace(
        loose, bodies={hole: exchanged(body, plain) for hole, body in loose.bodies.items()}
    ).trimmed()
    steps = _STEPS if refitter.data.rows <= TRIAL_ROWS else _STEPS_ON_MANY_ROWS
    return refitter.improve(start, steps)


def _record(place: _Place, number: float, variance: float, formula: Formula, problem: Problem) -> Snapped:
    called = next(calls_in(formula.skeleton, place.hole))
    part = replace(formula, skeleton=substitute(place.part, arguments_of(called))).filled()
    spec = problem.spec
    named: list[Quantity] = [*spec.inputs, *spec.params]
    symbols: dict[str, Expr] = {one.name: Symbol(one.symbol) for one in named}
    text = to_text(plainly(substitute(part, symbols)), 4)
    error = float(np.sqrt(variance)) * place.scale if np.isfinite(variance) else None
    role = _FACTOR if place.role == _FACTOR else _EXPONENT
    return Snapped(role, text, place.value, float(number) * place.scale, error)


def _loosened(formula: Formula, spec: BoundSpec) -> tuple[Formula, list[_Place]]:
    """With a factor on each term that has no fitted one, and each exponent a fitted number."""
    values, places, bodies = dict(formula.values), list[_Place](), dict(formula.bodies)

    def number(role: str, value: float, scale: float, hole: Hole, part: Expr) -> Expr:
        symbol = new_number(values, value / scale)
        places.append(_Place(symbol.name, role, value, scale, hole.name, part))
        return symbol

    def in_sum(expr: Expr, hole: Hole, stated: Collection[float], outermost: bool) -> Expr:
        if is_call(expr, "+", "-", "neg"):
            return call(expr.name, *(in_sum(arg, hole, stated, outermost) for arg in expr.args))
        inner, terms = in_product(expr, hole, stated), terms_of(expr)
        is_ours = terms and (terms[0].literal not in stated or (outermost and not hole.grammar))
        if not is_ours or terms[0].fitted:
            return inner
        return call("*", number(_FACTOR, terms[0].literal, terms[0].literal, hole, expr), inner)

    def in_product(expr: Expr, hole: Hole, stated: Collection[float]) -> Expr:
        if not isinstance(expr, Apply) or is_numeric(expr):
            return expr
        if expr.name in ("+", "-"):
            return in_sum(expr, hole, stated, False)
        if expr.name == "^" and is_numeric(expr.args[1]):
            base, power = in_product(expr.args[0], hole, stated), float(evaluate(expr.args[1], {}))
            role = _EXPONENT if power % 0.5 else _ROUND_EXPONENT
            return call(
                "^", base, expr.args[1] if abs(power) in stated else number(role, power, 1, hole, expr)
            )
        if expr.name in ("*", "/", "neg", "^", "sqrt", "square", "cube", "inv", "abs"):
            return call(expr.name, *(in_product(arg, hole, stated) for arg in expr.args))
        return call(expr.name, *(in_sum(arg, hole, stated, False) for arg in expr.args))

    for hole in spec.holes:
        if hole.name in bodies and any(token.kind in (Kind.CONST, Kind.LINEAR) for token in hole.tokens):
            bodies[hole.name] = in_sum(bodies[hole.name], hole, _stated_numbers(hole), True)
    return replace(formula, values=values, bodies=bodies), places


def _stated_numbers(hole: Hole) -> set[float]:
    """Those of the user's defs, bases and grammar are priors. A sum or a function there states its 1s too."""
    parts = [node for expr in written_by_user(hole) for node in walk(expr) if isinstance(node, Apply)]
    plain = not hole.grammar and all(node.name in ("*", "/", "^", "square", "cube") for node in parts)
    if plain:
        return set()
    numbers = {abs(arg.value) for node in parts for arg in node.args if isinstance(arg, Number)}
    return {1.0, *numbers, *(term.literal for node in parts for term in terms_of(node))}


def _independent(loose: Fit, own: Fit, places: list[_Place], refitter: Refitter) -> Iterator[_Place]:
    """Those that the numbers before them cannot stand in for, while there are rows to spare."""
    overlaps, _ = unit_scaled(loose.curvature)
    kept = [k for k, name in enumerate(loose.names) if name in own.names]
    whole = integer_exponents(loose.formula, refitter)
    for place in sorted(places, key=lambda place: place.rank):
        k = loose.names.index(place.name)
        shared = overlaps[k, kept] @ np.linalg.lstsq(overlaps[np.ix_(kept, kept)], overlaps[k, kept])[0]
        has_room = len(kept) + _SPARE_ROWS < refitter.data.rows
        if has_room and overlaps[k, k] - shared > _OWN_SHARE and place.name not in whole:
            kept.append(k)
            yield place
