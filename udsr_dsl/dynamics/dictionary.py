"""The terms that are screened for a hole: a product of its variables, times or over one function of them.

The functions are those of the hole's library, its defs included, and the terms of its LINEAR.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from udsr_dsl.dynamics.terms import CONST, with_constants
from udsr_dsl.expression.operators import FUNCTIONS
from udsr_dsl.expression.tree import Expr, Number, Symbol, call, inputs_of, is_call
from udsr_dsl.language.bound import Hole, Kind

POLYNOMIAL, PLAIN, SCALED = range(3)  # each tier is also searched without those after it
_ONE = Number(1)
_DEGREES = {1: 5, 2: 4, **dict.fromkeys(range(3, 7), 3)}  # of monomials, by the number of variables; else 2
_FEW_VARIABLES = 5  # with more, a function is only multiplied by its own variable
_SCALES = np.array([0.2, 0.5, 1.1, 2.3, 4.5, 9.0])  # of a function's argument
_HALF_WAVES = np.array([0.4, 0.8, 1.3, 2.0, 2.8, 3.8])  # over a variable's range
_HALF_WAVES_IN_TIME = np.arange(0.5, 40, 0.5)
_KNEES = np.geomspace(0.004, 4, 8)  # of a saturation, in typical values
_SWITCHES = (1 / 30, 1 / 3, 3.0, 30.0)  # K in the logistic curve 1/(exp(c*x) + K)
_POWERS = np.array([-0.5, 0.3, 0.7, 1.3, 1.65, 2.5])
_SCALE_FREE = ("sqrt", "cbrt", "log", "log10", "abs", "sign", "step")
_AT_THRESHOLDS = ("abs", "sign", "step")

Grid = Callable[[np.ndarray], np.ndarray]  # from a variable's values, to those to try for an inner number


@dataclass(frozen=True)
class Factor:
    """`expr` times each of the `multipliers`, or under them, is a term. With a `grid` it holds a CONST.

    Any further ones are screened at the values `held`, and move only in a fit by simulation.
    """

    expr: Expr
    multipliers: Sequence[Expr]
    tier: int
    divides: bool = False
    variable: Expr = _ONE
    grid: Grid | None = None
    held: tuple[float, ...] = ()

    @property
    def screened(self) -> Expr:
        numbers: list[Expr] = [CONST, *map(Number, self.held)]
        return with_constants(self.expr, iter(numbers).__next__)

    def shape(self, multiplier: Expr, scale: Expr = _ONE) -> Expr:
        """`scale` is a product of constants that gives the term its unit."""
        parts = [
            CONST,
            *_factors(scale),
            *_factors(multiplier),
            *([] if self.divides else _factors(self.expr)),
        ]
        product = reduce(lambda a, b: call("*", a, b), parts)
        return call("/", product, self.expr) if self.divides else product


def _factors(expr: Expr) -> list[Expr]:
    if is_call(expr, "*"):
        return [factor for arg in expr.args for factor in _factors(arg)]
    return [] if expr == _ONE else [expr]


def monomial(variables: Sequence[Expr], order: Sequence[Expr]) -> Expr:
    powers = [(one, variables.count(one)) for one in order if one in variables]
    parts = [one if power == 1 else call("^", one, Number(power)) for one, power in powers]
    return reduce(lambda a, b: call("*", a, b), parts) if parts else _ONE


def factors_for(hole: Hole, variables: Sequence[Expr], time: Expr | None) -> list[Factor]:
    """`time` is the variable that is the clock, if one is. Monomials are listed whatever the library."""
    known = {token.name for token in hole.tokens}
    basis = [term for token in hole.tokens if token.kind is Kind.LINEAR for term in token.basis]
    degrees = range(_DEGREES.get(len(variables), 2) + 1)
    products = (one for n in degrees for one in itertools.combinations_with_replacement(variables, n))
    monomials = [monomial(one, variables) for one in products]
    if "CONST" not in known and basis:
        return [Factor(_ONE, basis, POLYNOMIAL)]
    factors = [Factor(_ONE, list(dict.fromkeys([*monomials, *basis])), POLYNOMIAL)]
    for variable in variables:
        others = variables if len(variables) <= _FEW_VARIABLES else [variable]
        factors += _functions(hole, variable, [_ONE, *others], variable == time)
        if known & {"^"} or known >= {"exp", "log"}:
            partners = [_ONE, *(one for one in others if one != variable)]
            factors.append(
                Factor(call("^", variable, CONST), partners, SCALED, False, variable, lambda _: _POWERS)
            )
        factors += _quotients(variable, others) if "/" in known else ()
        if known >= {"/", "exp"}:
            below = call("+", call("exp", call("*", CONST, variable)), CONST)
            factors += [Factor(below, [_ONE], SCALED, True, variable, _both_signs, (x,)) for x in _SWITCHES]
    return factors + list(_of_pairs(hole, variables) if len(variables) <= _FEW_VARIABLES else ())


def _functions(hole: Hole, variable: Expr, multipliers: list[Expr], is_time: bool) -> Iterator[Factor]:
    for token in (token for token in hole.tokens if token.arity == 1):
        record = FUNCTIONS.get(token.name)
        if not record and token.kind is not Kind.DEF:
            continue
        yield Factor(call(token.name, variable), multipliers, PLAIN)
        if token.name in _AT_THRESHOLDS:
            yield Factor(
                call(token.name, call("-", variable, CONST)), multipliers, SCALED, False, variable, _within
            )
        elif token.name not in _SCALE_FREE:
            grid: Grid = _both_signs if not (record and record.parity) else _scales
            if record and record.trigonometric:
                grid = _waves(_HALF_WAVES_IN_TIME if is_time else _HALF_WAVES)
            scaled = call(token.name, call("*", CONST, variable))
            yield Factor(scaled, multipliers[:1] if is_time else multipliers, SCALED, False, variable, grid)


def _quotients(variable: Expr, variables: Sequence[Expr]) -> Iterator[Factor]:
    """Steep saturations and high powers come without a partner."""
    others = [one for one in variables if one != variable]
    for power in range(1, 6 if len(variables) == 1 else 5):
        below, partners = (
            monomial([variable] * power, variables),
            [[], *([one] for one in others if power < 3)],
        )
        owns = dict.fromkeys((0, 1, power) if power < 3 or not others else (0, power))
        above = [monomial([*[variable] * own, *partner], variables) for own in owns for partner in partners]
        yield Factor(call("+", below, CONST), above, SCALED, True, below, _knees)
        if power == 1:
            partners += map(list, itertools.combinations_with_replacement(others, 2))
        if power < 4:
            yield Factor(below, [monomial(partner, variables) for partner in partners], PLAIN, True)


def _of_pairs(hole: Hole, variables: Sequence[Expr]) -> Iterator[Factor]:
    known = {token.name for token in hole.tokens}
    waves = [name for name in ("sin", "cos") if name in known]
    for one, other in itertools.combinations(variables, 2):
        yield from (Factor(call(name, call("-", one, other)), [_ONE], PLAIN) for name in waves)
        if "/" in known:
            yield Factor(call("+", one, other), [_ONE, one, other, call("*", one, other)], PLAIN, True)
    angles = [call(name, variable) for variable in variables for name in waves]
    for one, other in itertools.combinations_with_replacement(angles, 2):
        yield Factor(call("*", one, other), [_ONE], PLAIN)
    for token in (token for token in hole.tokens if token.arity == 2):
        if token.kind is Kind.DEF or token.name in FUNCTIONS:
            pairs = itertools.permutations(variables, 2)
            yield from (Factor(call(token.name, *pair), [_ONE, *variables], PLAIN) for pair in pairs)
            for one in variables:
                yield Factor(call(token.name, one, CONST), [_ONE, *variables], SCALED, False, one, _within)


def _typical(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2))) or 1.0


def _scales(values: np.ndarray) -> np.ndarray:
    return _SCALES / _typical(values)


def _both_signs(values: np.ndarray) -> np.ndarray:
    return np.append(-_scales(values), _scales(values)[:-2])


def _waves(halves: np.ndarray) -> Grid:
    return lambda values: halves * math.pi / (np.ptp(values) or 1.0)


def _knees(values: np.ndarray) -> np.ndarray:
    return max(0.0, -values.min()) + _KNEES * _typical(values)


def _within(values: np.ndarray) -> np.ndarray:
    return np.quantile(values, np.linspace(0.1, 0.9, 7))


def varying(arguments: Mapping[str, Expr], variables: set[str]) -> list[Expr]:
    """The names of those arguments that hold one of the variables."""
    return [Symbol(name) for name, arg in arguments.items() if not variables.isdisjoint(inputs_of(arg))]
