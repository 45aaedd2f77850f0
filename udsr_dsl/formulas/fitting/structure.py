"""A prior over formulas: the bits that it takes to name one, all but the values of its fitted numbers.

A formula is read as a sum of products of powers, so its spelling hardly matters. The prices say what laws
look like in general: each input enters once, powers are small, functions are few and seldom nested, a group
of inputs may recur, and the numbers are either all those of a theory or all measured. They are estimates,
adjusted on SRBench's problems and on textbook laws.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from udsr_dsl.expression.operators import OPERATORS, TRIG
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, evaluate, is_numeric, size, walk
from udsr_dsl.formulas.fitting.formula import is_nameless
from udsr_dsl.formulas.fitting.nice_numbers import literal_bits

_ANY_LAW = 5.0  # for depending on anything. Without it, one table of pure noise in ten would have a law.
_SPELLING = 0.1  # a node, so that the tidiest of equal forms is the shortest
_NEW_LEAF, _LEAF_AGAIN, _PART_AGAIN = 2.5, 5.0, 5.0  # a part is a bracket, a function or a group of inputs
_TERM, _BRACKET = 3.0, 1.0  # each term after a sum's first
_POWERS = {1: 0.0, 2: 1.5, 0.5: 2.5, 3: 4.0, 4: 5.0, 1.5: 5.5}  # the rarer in laws, the dearer
_OTHER_POWER, _POWER_AGAIN = 3.0, 1.0  # the first comes on top of its number's price
_FITTED_POWER, _FITTED_POWER_AGAIN = 2.0, -2.0  # where one exponent was measured, the next is likely to be
_DIVISOR, _FUNCTION_AS_DIVISOR = 0.5, 3.0  # laws seldom divide by a logarithm or a sine
# Likewise by rarity. Tidying brings in `abs`, as the root of a square.
_FUNCTIONS, _OTHER_FUNCTION = {"exp": 3.5, "log": 5.0, "sin": 4.5, "cos": 4.5, "abs": 1.0}, 6.0
_NESTED = 5.0  # for a function inside another
_ODD_POWER_IN_ANGLE, _LITERAL_PHASE = 3.0, 4.0  # a search uses sin(x²) and sin(x + 1) as mere bends
_FITTED_SCALE = -1.0  # for an overall factor, which nearly every law has
_MEASURED = 4.0  # once, for any fitted number but that factor and an offset
_LITERAL_AMONG_MEASURED = 6.0  # a law with measured numbers seldom has a 6 or a 1/4 too
_BARE_TERM = 3.0  # nor a term of the outermost sum without one, which needs the target's unit to be just so
_ANOTHER_LITERAL = 2.0  # a theory seldom has several, or one beside a column without a unit
_PURE_INPUT, _ANGLE = 4.0, 1.0  # for a column that the formula takes to have no unit, or to be an angle
_PURE_TARGET = 1.5  # and more if the formula has measured numbers
_PI_BESIDE_PURE = 5.0  # x + 4π is a measurement that happens to be near 12.6
_LITERAL_BESIDE_LOG = 4.0  # 1 + log(x) puts a made-up number into the logarithm
_MADE_UP = 20.0  # for a function of literals

Units = dict[str, float] | None  # as powers of the inputs' units. None where a fitted number can make any.


@dataclass
class Term:
    """A `literal`, times `fitted` numbers, times `powers` of leaves, brackets and functions.

    `raised` holds the bases and exponents of powers that are no literals.
    """

    literal: float = 1.0
    fitted: list[str] = field(default_factory=list)
    powers: dict[Expr, float] = field(default_factory=dict)
    raised: list[tuple[Expr, Expr]] = field(default_factory=list)

    @property
    def varies(self) -> bool:
        return bool(self.powers or self.raised)


def terms_of(expr: Expr) -> list[Term]:
    """Signs are dropped, and so are terms that a literal 0 multiplies."""
    if isinstance(expr, Apply) and expr.name in ("+", "-", "neg"):
        return [term for arg in expr.args for term in terms_of(arg)]
    _gather(expr, 1.0, term := Term())
    term.powers = {base: power for base, power in term.powers.items() if power}
    return [term] if term.literal else []


def _gather(expr: Expr, power: float, term: Term) -> None:
    match expr:
        case Symbol(name) if is_nameless(name):
            term.fitted.append(name)
        case Number(value, dimension=None):
            term.literal *= _raised(value, power)
        case Symbol() if expr == PI:
            term.literal *= _raised(math.pi, power)
        case Apply("*" | "/" as name, (left, right)):
            _gather(left, power, term)
            _gather(right, power if name == "*" else -power, term)
        case Apply("neg", (inner,)):
            _gather(inner, power, term)
        case Apply("+" | "-", (left, right)) if not (terms_of(left) and terms_of(right)):
            _gather(left if terms_of(left) else right, power, term)
        case _ if parts := as_power(expr):
            base, exponent = parts
            if is_numeric(exponent):
                _gather(base, power * float(evaluate(exponent, {})), term)
            else:
                term.raised.append(parts)
        case _:
            term.powers[expr] = term.powers.get(expr, 0.0) + power


def _raised(value: float, power: float) -> float:
    with np.errstate(all="ignore"):
        return float(np.abs(value) ** power)


def as_power(expr: Expr) -> tuple[Expr, Expr] | None:
    """The base and the exponent, also where a library without `^` spells them with exp and log."""
    match expr:
        case Apply("^", (base, exponent)):
            return base, exponent
        case Apply("exp", (Apply("*", (exponent, Apply("log", (base,)))),)):
            return base, exponent
        case Apply(name, (base,)) if name in OPERATORS and (power := OPERATORS[name].power):
            return base, Number(float(power))
    return None


def locations(expr: Expr) -> dict[str, str]:
    """The symbols that are added to another symbol alone, or taken from it, as `t0` is in t - t0."""
    found: dict[str, str] = {}
    for node in walk(expr):
        if isinstance(node, Apply) and node.name in ("+", "-"):
            sides = [
                arg.args[0] if _is_call(arg, "neg") and isinstance(arg, Apply) else arg for arg in node.args
            ]
            names = [side.name for side in sides if isinstance(side, Symbol)]
            found |= dict(zip(names, names[::-1], strict=True)) if len(names) == 2 else {}
    return found


def structure_bits(expr: Expr, params: Collection[str] = ()) -> float:
    return _read(expr, params).bits


def is_mixed(expr: Expr, params: Collection[str] = ()) -> bool:
    """Whether it has measured numbers, and yet holds only in the units that its columns happen to have."""
    return _read(expr, params).is_mixed


def _read(expr: Expr, params: Collection[str]) -> _Reading:
    """A stated constant is no literal, although as a node it equals the plain number."""
    if any(isinstance(node, Number) and node.dimension is not None for node in walk(expr)):
        return _Reading(expr, params)
    return _remembered(expr, frozenset(params))


class _Reading:
    def __init__(self, expr: Expr, params: Collection[str]) -> None:
        self._params, self._seen = params, dict[object, Units]()
        self._ties: list[dict[str, float]] = []  # products of inputs that can have no unit
        self._angles: set[str] = set()
        self._outside: set[str] = set()  # the inputs that stand in no function
        self._offset: set[Expr] = set()  # logarithms beside a number that takes up their arguments' units
        self._fitted = self._literals = 0
        self._has_pi = False  # or another literal that is no small fraction
        self._has_odd_power = False  # such as 4/5, which was measured and then rounded
        self.bits, terms = _SPELLING * size(expr), terms_of(expr)
        is_pure = self._sum(terms, 0) == {}
        has_scale = any(term.fitted for term in terms)
        has_offset = len({term.varies for term in terms if term.fitted}) == 2
        self.bits += _FITTED_SCALE * has_scale + _ANY_LAW * bool(self._seen)
        self.bits += _MEASURED * (self._fitted > has_scale + has_offset)
        if measured := self._fitted > (has_scale and len(terms) == 1) or self._has_odd_power:
            self.bits += _LITERAL_AMONG_MEASURED * self._literals
            named = {*map(Symbol, params)}
            self.bits += _BARE_TERM * sum(not (term.fitted or named & {*term.powers}) for term in terms)
        else:
            self.bits += _ANOTHER_LITERAL * max(0, self._literals - 1)
        pure = len(set(self._pure_inputs()) - (self._angles - self._outside)) + (is_pure and measured)
        self.bits += _PURE_TARGET * is_pure
        self.bits += _PURE_INPUT * pure + _ANGLE * len(self._angles)
        self.bits += (_ANOTHER_LITERAL * self._literals + _PI_BESIDE_PURE * self._has_pi) * bool(pure)
        self.is_mixed = bool(measured and pure)

    def _sum(self, terms: list[Term], depth: int) -> Units:
        self.bits += _TERM * max(0, len(terms) - 1)
        levels = [term for term in terms if not term.varies]
        logs = {base for term in terms for base in term.powers if _is_call(base, "log")}
        if any(level.fitted for level in levels):
            self._offset |= logs
        elif levels and logs:
            self.bits += _LITERAL_BESIDE_LOG
        known = [units for term in terms if (units := self._product(term, depth)) is not None]
        self._ties += [_times(units, known[0], -1) for units in known[1:]]
        return known[0] if known else None

    def _product(self, term: Term, depth: int) -> Units:
        self._fitted += len(term.fitted)
        if not (term.fitted or math.isclose(term.literal, 1)):
            self.bits += literal_bits(term.literal)
            self._literals += 1
            self._has_pi |= round(math.lcm(*range(1, 11)) * term.literal, 6) % 1 != 0
        leaves = {base.name: power for base, power in term.powers.items() if isinstance(base, Symbol)}
        again = self._is_a_group_again(leaves)
        self._outside.update(() if depth else leaves)
        units: Units = None if term.fitted else {}
        sizes = {1.0}
        for base, power in term.powers.items():
            if again and isinstance(base, Symbol):
                own = self._seen[base]
            else:
                own = self._part(base, depth)
                self.bits += _POWER_AGAIN * (abs(power) != 1) if abs(power) in sizes else power_bits(power)
                is_function = isinstance(base, Apply) and base.name not in ("+", "-")
                self.bits += (_FUNCTION_AS_DIVISOR if is_function else _DIVISOR) * (power < 0)
                self._literals += round(2 * power, 6) % 1 != 0
                self._has_odd_power |= round(6 * power, 6) % 1 != 0
                sizes.add(abs(power))
            units = None if units is None or own is None else _times(units, own, power)
        for base, exponent in term.raised:
            self.bits += _FITTED_POWER_AGAIN if base is not term.raised[0][0] else _FITTED_POWER
            self.bits += _FUNCTIONS["exp"] * isinstance(exponent, Apply)
            if (own := self._sum(terms_of(base), depth)) and not term.fitted:
                self._ties.append(own)  # no number takes up the odd power of its unit
            self._sum(terms_of(exponent), depth + 1)
        return units

    def _is_a_group_again(self, leaves: dict[str, float]) -> bool:
        """Whether these are a power of some earlier product of several leaves."""
        if len(leaves) < 2:
            return False
        first = leaves[min(leaves)]
        group = frozenset((name, round(power / first, 6)) for name, power in leaves.items())
        again = group in self._seen and all(Symbol(name) in self._seen for name in leaves)
        self.bits += _PART_AGAIN * again
        self._seen[group] = None
        return again

    def _part(self, part: Expr, depth: int) -> Units:
        if part in self._seen:
            self.bits += _PART_AGAIN if isinstance(part, Apply) else _LEAF_AGAIN
            return self._seen[part]
        units: Units = None
        if not isinstance(part, Apply):
            self.bits += _NEW_LEAF
            units = {part.name: 1.0} if isinstance(part, Symbol) and part.name not in self._params else None
        elif part.name in ("+", "-"):
            self.bits += _BRACKET
            units = self._sum(terms_of(part), depth)
        else:
            self._function(part, depth)
            units = {}
        self._seen[part] = units
        return units

    def _function(self, node: Apply, depth: int) -> None:
        self.bits += _FUNCTIONS.get(node.name, _OTHER_FUNCTION) + _MADE_UP * is_numeric(node)
        self.bits += _NESTED * depth * (node.name != "abs")
        takes_units = node in self._offset or (node.name in OPERATORS and OPERATORS[node.name].unit_powers)
        for terms in map(terms_of, node.args):
            if (units := self._sum(terms, depth + 1)) and not takes_units:
                self._ties.append(units)
            for term in terms if node.name in TRIG else ():
                self.bits += _ODD_POWER_IN_ANGLE * any(abs(power) != 1 for power in term.powers.values())
                self.bits += _LITERAL_PHASE * (not (term.varies or term.fitted))
                alone = len(term.powers) == 1
                self._angles |= {base.name for base in term.powers if alone and isinstance(base, Symbol)}

    def _pure_inputs(self) -> Iterator[str]:
        names = sorted({name for tie in self._ties for name in tie})
        ties = np.nan_to_num(
            [[tie.get(name, 0.0) for name in names] for tie in self._ties], posinf=0, neginf=0
        )
        if names:
            _, strengths, directions = np.linalg.svd(ties, full_matrices=False)
            shares = (directions[strengths > 1e-9] ** 2).sum(axis=0)
            yield from (name for name, share in zip(names, shares, strict=True) if share > 1 - 1e-9)


_remembered = lru_cache(maxsize=256)(_Reading)  # snapping asks about one formula several times over


def power_bits(power: float) -> float:
    return _POWERS[abs(power)] if abs(power) in _POWERS else _OTHER_POWER + literal_bits(abs(power))


def _times(units: dict[str, float], other: dict[str, float], power: float) -> dict[str, float]:
    return {name: units.get(name, 0.0) + power * other.get(name, 0.0) for name in {**units, **other}}


def _is_call(expr: Expr, name: str) -> bool:
    return isinstance(expr, Apply) and expr.name == name
