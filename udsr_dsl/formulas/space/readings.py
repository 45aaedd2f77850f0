"""The token lists that a written formula can stand for.

2.5 is a CONST, x^2 may be `square x` or `* x x`, and a sum with coefficients may be one LINEAR.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from udsr_dsl.expression.chains import SUM, chain_parts
from udsr_dsl.expression.operators import NAMED_POWERS
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Apply, Expr, Number, call, evaluate, is_numeric, name_of, walk
from udsr_dsl.language.bound import Kind, Token

_MOST_READINGS = 64  # of any one subtree
_MOST_FACTORS = 12  # of a power that is also read as a product or a quotient, each with more readings
_NAMED_POWERS = NAMED_POWERS | {1 / 3: "cbrt"}

Product = frozenset[tuple[Expr, float]]


class Step(NamedTuple):
    """A token. For CONST and LINEAR, the numbers that were written, and the positions of LINEAR's terms."""

    token: int
    numbers: tuple[float, ...] = ()
    terms: frozenset[int] = frozenset()


Reading = tuple[Step, ...]


class Reader:
    """Reads formulas in the tokens of one hole, which stand at `positions`.

    With `commute`, the two sides of a sum or a product are also read in the other order.
    """

    def __init__(self, tokens: Sequence[Token], positions: range, commute: bool = False) -> None:
        self._commute = commute
        self._tokens = dict(zip(positions, tokens, strict=True))
        self._names = {token.name for token in tokens}
        self._known: dict[Expr, list[Reading]] = {}
        self._bases = {
            t: {split(term)[1]: i for i, term in enumerate(token.basis)}
            for t, token in self._tokens.items()
            if token.basis
        }

    def readings(self, expr: Expr) -> list[Reading]:
        """The shortest readings first."""
        if expr not in self._known:
            found = [*self._as_written(expr), *self._as_const(expr), *self._as_linear(expr)]
            found += [reading for form in self._other_forms(expr) for reading in self._as_written(form)]
            self._known[expr] = sorted(dict.fromkeys(found), key=len)[:_MOST_READINGS]
        return self._known[expr]

    def lacking(self, expr: Expr) -> Iterator[str]:
        """What makes a formula unreadable."""
        if self.readings(expr):
            return
        if isinstance(expr, Apply) and expr.name not in self._names:
            yield f"`{expr.name}`"
        if isinstance(expr, Apply):
            for arg in expr.args[: 1 if expr.name == "^" and "^" not in self._names else None]:
                yield from self.lacking(arg)
        else:
            yield f"`{to_text(expr)}`"

    def _as_written(self, expr: Expr) -> Iterator[Reading]:
        name = name_of(expr)
        args = [self.readings(arg) for arg in expr.args] if isinstance(expr, Apply) else []
        for t in (t for t, token in self._tokens.items() if token.name == name):
            for parts in itertools.islice(itertools.product(*args), _MOST_READINGS**2):
                yield (Step(t), *itertools.chain(*parts))

    def _is_free_number(self, expr: Expr) -> bool:
        """Whether this is a number that only fitting can supply."""
        leaves = [node for node in walk(expr) if not isinstance(node, Apply)]
        return is_numeric(expr) and not all(any(self._as_written(leaf)) for leaf in leaves)

    def _as_const(self, expr: Expr) -> Iterator[Reading]:
        if self._is_free_number(expr):
            value = float(evaluate(expr, {}))
            yield from ((Step(t, (value,)),) for t, token in self._tokens.items() if token.kind is Kind.CONST)

    def _other_forms(self, expr: Expr) -> Iterator[Expr]:
        if is_numeric(expr):
            yield Number(float(evaluate(expr, {})))
        match expr:
            case Apply("^", (base, exponent)) if is_numeric(exponent):
                yield from _powers(base, float(evaluate(exponent, {})))
            case Apply("+" | "*" | "min" | "max" as name, (left, right)) if self._commute:
                yield call(name, right, left)
            case Apply("/", (Number(1), base)):
                yield call("inv", base)
            case Apply("neg", (arg,)) if "neg" not in self._names:
                yield from (call("*", Number(-1), arg), call("-", Number(0), arg))
            case Apply(name, (base,)) if name not in self._names:
                for power in (value for value, known in _NAMED_POWERS.items() if known == name):
                    yield from (call("^", base, Number(power)), *_powers(base, power))

    def _as_linear(self, expr: Expr) -> Iterator[Reading]:
        """Only with a coefficient to fit: `x*x + x` is taken to mean its own tokens."""
        terms = [split(call("neg", term) if minus else term) for minus, term in chain_parts(expr, SUM)]
        if any(self._is_free_number(number) for numbers, _ in terms for number in numbers):
            values = tuple(math.prod(float(evaluate(n, {})) for n in numbers) for numbers, _ in terms)
            for t, basis in self._bases.items():
                if len(terms) <= (self._tokens[t].max_terms or len(basis)) and all(
                    p in basis for _, p in terms
                ):
                    yield (Step(t, values, frozenset(basis[product] for _, product in terms)),)


def _powers(base: Expr, exponent: float) -> Iterator[Expr]:
    if exponent in _NAMED_POWERS:
        yield call(_NAMED_POWERS[exponent], base)
    if -_MOST_FACTORS <= exponent < 0:
        yield call("/", Number(1), base if exponent == -1 else call("^", base, Number(-exponent)))
    elif 1 < exponent <= _MOST_FACTORS and (2 * exponent).is_integer():
        yield call("*", base, base if exponent == 2 else call("^", base, Number(exponent - 1)))


def split(term: Expr) -> tuple[list[Expr], Product]:
    """A term's numeric factors, and the powers of its other factors."""
    numbers: list[Expr] = []
    powers: dict[Expr, float] = defaultdict(float)
    negated = False

    def visit(node: Expr, power: float) -> None:
        nonlocal negated
        match node:
            case _ if is_numeric(node):
                numbers.append(node if power == 1 else call("^", node, Number(power)))
            case Apply("*" | "/" | "neg" as name, (first, *rest)):
                negated ^= name == "neg" and power % 2 == 1
                visit(first, power)
                for second in rest:
                    visit(second, -power if name == "/" else power)
            case Apply("^", (base, exponent)) if is_numeric(exponent):
                visit(base, power * float(evaluate(exponent, {})))
            case _:
                powers[node] += power

    visit(term, 1.0)
    if negated:
        numbers.append(call("neg", Number(1)))
    return numbers, frozenset((factor, power) for factor, power in powers.items() if power)
