"""Whether a space holds a formula that a person wrote, and if not, which lines keep it out.

A written formula can stand for several token lists: 2.5 is a CONST, x^2 may be `square x` or `* x x`, and
a sum with coefficients may be one LINEAR. The formula is admitted if any of these readings is.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from udsr_dsl.errors import Span
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.population import Population
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, evaluate, number_name, walk
from udsr_dsl.language import rules as r
from udsr_dsl.space.automaton import ROOT
from udsr_dsl.space.space import Space, hard_rules

_MOST_READINGS = 64  # of any one subtree
_NAMED_POWERS = {2.0: "square", 3.0: "cube", 0.5: "sqrt", 1 / 3: "cbrt", -1.0: "inv"}
_CONST = Symbol("CONST")

# Each token, with the positions in its basis of the terms that it stands for if it is a LINEAR.
Reading = tuple[tuple[int, frozenset[int]], ...]
Product = frozenset[tuple[Expr, float]]


@dataclass(frozen=True)
class Verdict:
    """`tokens` is the reading that was judged. The formula is admitted if there is no objection."""

    tokens: tuple[str, ...]
    objections: tuple[tuple[str, Span], ...]


def explain(space: Space, formula: Expr) -> Verdict:
    reader = _Reader(space)
    readings = reader.readings(formula)
    if not readings:
        lacking = ", ".join(dict.fromkeys(reader.lacking(formula)))
        return Verdict((), ((f"the library has no token for {lacking}", space.spec.holes[0].library_span),))
    for reading in readings:
        if _obeys(space, reading):
            return Verdict(tuple(space.names[token] for token, _ in reading), ())
    alone = [(rule, space.under([rule], r.MAX_LENGTH)) for rule in hard_rules(space.spec)]

    def judge(reading: Reading) -> Verdict:
        objections = [
            (f"`{rule.text}` forbids it", rule.span) for rule, only in alone if not _obeys(only, reading)
        ]
        if len(reading) > space.width and not any(isinstance(rule, r.Length) for rule, _ in alone):
            limit = f"it has {len(reading)} tokens, and with no `length` rule the limit is {space.width}"
            objections.append((limit, space.spec.holes[0].library_span))
        return Verdict(tuple(space.names[token] for token, _ in reading), tuple(objections))

    return min(map(judge, readings), key=lambda verdict: len(verdict.objections))


def _obeys(space: Space, reading: Reading) -> bool:
    tokens = [token for token, _ in reading]
    if not space.admits(Population.of([tokens], len(tokens)))[0]:
        return False
    contexts = [ROOT]
    for token, terms in reading:
        context = contexts.pop()
        contexts += [
            c for c in (space.rules.following[context, token], space.rules.first[context, token]) if c
        ]
        if terms:
            table, choices = space.term_choices
            choice = choices[table[context, token]]
            if len(terms) > choice.limit or not terms.issubset(choice.terms):
                return False
    return True


class _Reader:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._known: dict[Expr, list[Reading]] = {}
        self._bases = {
            t: {_split(term)[1]: i for i, term in enumerate(token.basis)}
            for t, token in enumerate(space.spec.tokens)
            if token.basis
        }

    def readings(self, expr: Expr) -> list[Reading]:
        """The shortest readings first."""
        if expr not in self._known:
            found = [*self._as_written(expr), *self._as_linear(expr)]
            found += [reading for form in self._other_forms(expr) for reading in self._as_written(form)]
            self._known[expr] = sorted(dict.fromkeys(found), key=len)[:_MOST_READINGS]
        return self._known[expr]

    def lacking(self, expr: Expr) -> Iterator[str]:
        """What makes a formula unreadable."""
        if self.readings(expr):
            return
        if isinstance(expr, Apply) and expr.name not in self._space.names:
            yield f"`{expr.name}`"
        if isinstance(expr, Apply):
            for arg in expr.args[: 1 if expr.name == "^" and "^" not in self._space.names else None]:
                yield from self.lacking(arg)
        else:
            yield f"`{to_text(expr)}`"

    def _as_written(self, expr: Expr) -> Iterator[Reading]:
        name = number_name(expr.value) if isinstance(expr, Number) else expr.name
        args = [self.readings(arg) for arg in expr.args] if isinstance(expr, Apply) else []
        for token in (t for t, known in enumerate(self._space.names) if known == name):
            for parts in itertools.islice(itertools.product(*args), _MOST_READINGS**2):
                yield ((token, frozenset()), *itertools.chain(*parts))

    def _is_free_number(self, expr: Expr) -> bool:
        """Whether this is a number that only fitting can supply."""
        leaves = [node for node in walk(expr) if not isinstance(node, Apply)]
        return _is_numeric(expr) and not all(any(self._as_written(leaf)) for leaf in leaves)

    def _other_forms(self, expr: Expr) -> Iterator[Expr]:
        if _is_numeric(expr):
            yield Number(float(evaluate(expr, {})))
            if self._is_free_number(expr):
                yield _CONST
        match expr:
            case Apply("^", (base, exponent)) if _is_numeric(exponent):
                yield from _powers(base, float(evaluate(exponent, {})))
            case Apply("/", (Number(1), base)):
                yield call("inv", base)
            case Apply("neg", (arg,)) if "neg" not in self._space.names:
                yield from (call("*", Number(-1), arg), call("-", Number(0), arg))
            case Apply(name, (base,)) if name not in self._space.names:
                for exponent in (value for value, known in _NAMED_POWERS.items() if known == name):
                    yield from (call("^", base, Number(exponent)), *_powers(base, exponent))

    def _as_linear(self, expr: Expr) -> Iterator[Reading]:
        """Only with a coefficient to fit: `x*x + x` is taken to mean its own tokens."""
        terms = [_split(term) for term in _summands(expr)]
        if any(self._is_free_number(number) for numbers, _ in terms for number in numbers):
            for token, basis in self._bases.items():
                limit = self._space.spec.tokens[token].max_terms or len(basis)
                if len(terms) <= limit and all(product in basis for _, product in terms):
                    yield ((token, frozenset(basis[product] for _, product in terms)),)


def _powers(base: Expr, exponent: float) -> Iterator[Expr]:
    if exponent in _NAMED_POWERS:
        yield call(_NAMED_POWERS[exponent], base)
    if -12 <= exponent < 0:
        yield call("/", Number(1), base if exponent == -1 else call("^", base, Number(-exponent)))
    elif 1 < exponent <= 12 and (2 * exponent).is_integer():
        yield call("*", base, base if exponent == 2 else call("^", base, Number(exponent - 1)))


def _is_numeric(expr: Expr) -> bool:
    return all(
        node == PI or isinstance(node, Number) or (isinstance(node, Apply) and node.name in OPERATORS)
        for node in walk(expr)
    )


def _summands(expr: Expr) -> Iterator[Expr]:
    if isinstance(expr, Apply) and expr.name in ("+", "-"):
        for arg in expr.args:
            yield from _summands(arg)
    else:
        yield expr


def _split(term: Expr) -> tuple[list[Expr], Product]:
    """A term's numeric factors, and the powers of its other factors."""
    numbers: list[Expr] = []
    powers: dict[Expr, float] = defaultdict(float)

    def visit(node: Expr, power: float) -> None:
        match node:
            case _ if _is_numeric(node):
                numbers.append(node)
            case Apply("*" | "/" | "neg" as name, (first, *rest)):
                visit(first, power)
                for second in rest:
                    visit(second, -power if name == "/" else power)
            case Apply("^", (base, exponent)) if _is_numeric(exponent):
                visit(base, power * float(evaluate(exponent, {})))
            case _:
                powers[node] += power

    visit(term, 1.0)
    return numbers, frozenset((factor, power) for factor, power in powers.items() if power)
