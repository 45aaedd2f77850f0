"""Bases: from their notation to the distinct terms that LINEAR chooses among."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import reduce

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.records import ARITHMETIC
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, walk
from udsr_dsl.language.checking.definitions import Definitions, Extent
from udsr_dsl.language.checking.scope import LEAVES, Role, Scope
from udsr_dsl.language.faults import AlreadyReported, each
from udsr_dsl.language.limits import DEFAULT_TERMS, MAX_ORDER, MAX_POWER, MAX_TERMS, MAX_TERMS_IN_ALL
from udsr_dsl.language.syntax.nodes import Basis, BasisLine, Fourier, Monomials, Terms, Value, Word, parts

# A product of powers, as sorted (factor's number, exponent) pairs, so that equal products compare equal.
Term = tuple[tuple[int, float], ...]

_FEWER_TERMS = (
    "name the columns that matter, as in `data { input a, b }`, or give LINEAR a smaller basis: "
    "`library -= { LINEAR }; library += { LINEAR(monomials(inputs, degree = 1)) }`"
)


def _times(left: Term, right: Term) -> Term:
    if not left or not right or left[-1][0] < right[0][0]:
        return left + right
    powers = dict(left)
    for factor, exponent in right:
        powers[factor] = powers.get(factor, 0) + exponent
    return tuple(sorted(pair for pair in powers.items() if pair[1]))


def _raised(term: Term, exponent: float) -> Term:
    return tuple((factor, power * exponent) for factor, power in term) if exponent else ()


def _simplest_first(terms: Iterable[Term]) -> list[Term]:
    return sorted(dict.fromkeys(terms), key=lambda term: sum(abs(power) for _, power in term))


class Bases:
    """Every basis is checked, but only those that the final library uses are built."""

    def __init__(
        self, scope: Scope, definitions: Definitions, local: Callable[[Expr], Expr] = lambda expr: expr
    ) -> None:
        self._local = local
        self._scope = scope
        self._definitions = definitions
        self._declared: dict[str, Basis] = {}
        self._built: dict[str, list[Term]] = {}
        self._spent = 0
        self._factors: list[tuple[Expr, Extent]] = []
        self._numbers: dict[Expr, int] = {}

    def within(self, scope: Scope, local: Callable[[Expr], Expr]) -> Bases:
        """The same bases for a hole. `local` names the parts of a formula that are its arguments."""
        bases = Bases(scope, self._definitions, local)
        bases._declared = self._declared
        return bases

    def add(self, line: BasisLine) -> None:
        """Declare a basis, after the ones it names."""
        self.check(line.basis)
        self._declared[line.name.text] = line.basis

    def check(self, basis: Basis) -> None:
        each(self._check_part, parts(basis))

    def _check_part(self, part: Word | Terms | Monomials | Fourier) -> None:
        if isinstance(part, Word):
            self._scope.require(*part, [Role.BASIS], "a basis")
            if part.text not in self._declared:
                raise AlreadyReported
            return
        if isinstance(part, Fourier):
            if self._is_fitted(part.period):
                self._scope.check(part.period, leaves=(Role.PARAM, Role.CONST, Role.PI))
                self._definitions.extent(part.period).check(part.period.span)
            elif self._definitions.constant(part.period, "the period", part.period.span) <= 0:
                hint = "give the length of one cycle, in the variable's own unit"
                raise fault("bad-number", "the period must be above 0", part.period.span, hint)
            formulas = [part.variable]
        else:
            formulas = list(part.terms) if isinstance(part, Terms) else self._variables(part)
        each(self._scope.check, formulas)
        for formula in formulas:
            self._definitions.extent(formula).check(formula.span)
            if formula == Number(0):
                raise fault("bad-basis", "a term cannot be 0", formula.span, "the constant term is `1`")

    def _is_fitted(self, period: Expr) -> bool:
        return any(
            isinstance(n, Symbol) and self._scope.roles.get(n.name) is Role.PARAM for n in walk(period)
        )

    def _variables(self, monomials: Monomials) -> list[Expr]:
        variables: list[Expr] = []
        for given in monomials.variables:
            if not isinstance(given, Symbol):
                variables.append(given)
                continue
            assert given.span
            self._scope.require(given.name, given.span, (*LEAVES, Role.SET), "a variable")
            for name in self._scope.tokens([Word(given.name, given.span)]):
                if self._scope.roles.get(name) not in LEAVES:
                    message = f"the set `{given.name}` holds `{name}`, which is not a variable"
                    raise fault("bad-basis", message, given.span, "use a set of inputs and features")
                variables.append(Symbol(name, given.span))
        return list(dict.fromkeys(variables))

    def fitted_to_table(self, basis: Basis) -> Basis:
        """Monomials that the user did not write get a lower degree on a wide table."""
        if not isinstance(basis, Monomials) or basis.powers:
            return basis
        count, degree = len(self._variables(basis)), basis.degree
        while degree > 1 and math.comb(count + degree, degree) > DEFAULT_TERMS:
            degree -= 1
        return basis._replace(degree=degree)

    def terms(self, basis: Basis) -> tuple[Expr, ...]:
        """The terms of a checked basis."""
        # Named bases are built first and in order, since a long chain of them would overflow the stack.
        needed = {part.text for part in parts(basis) if isinstance(part, Word)}
        for name in reversed(self._declared):
            if name in needed and name not in self._built:
                needed |= {part.text for part in parts(self._declared[name]) if isinstance(part, Word)}
        for name, declared in self._declared.items():
            if name in needed and name not in self._built:
                self._built[name] = self._build(declared)
        terms = self._build(basis)
        self._spend(len(terms), basis.span)
        powers: dict[tuple[int, float], Expr] = {}
        return tuple(self._formula(term, powers, basis.span) for term in terms)

    def _spend(self, count: int, span: Span) -> None:
        if count > MAX_TERMS:
            amount = f"{count:,}" if count < 10**15 else "far too many"
            message = f"this basis would have {amount} terms, and the limit is {MAX_TERMS:,}"
            raise fault("too-large", message, span, _FEWER_TERMS)
        self._spent += count
        if self._spent > MAX_TERMS_IN_ALL:
            message = f"the bases of this spec and their parts have more than {MAX_TERMS_IN_ALL:,} terms"
            raise fault("too-large", message, span, "use fewer or smaller bases")

    def _build(self, basis: Basis) -> list[Term]:
        if isinstance(basis, Word):
            return self._built[basis.text]
        if isinstance(basis, Terms):
            return list(dict.fromkeys(self._term(self._local(term)) for term in basis.terms))
        if isinstance(basis, Monomials):
            return self._monomials(basis)
        if isinstance(basis, Fourier):
            return self._fourier(basis)
        left, right = self._build(basis.left), self._build(basis.right)
        if basis.operator == "+":
            self._spend(len(left) + len(right), basis.span)
            return list(dict.fromkeys(left + right))
        self._spend(len(left) * len(right), basis.span)
        return _simplest_first(_times(one, other) for one in left for other in right)

    def _monomials(self, basis: Monomials) -> list[Term]:
        variables = [self._term(self._local(variable)) for variable in self._variables(basis)]
        terms: list[Term] = [()]
        if basis.powers:
            exponents = sorted(range(basis.powers[0], basis.powers[1] + 1), key=lambda k: (abs(k), -k))
            self._spend(len(exponents) ** len(variables), basis.span)
            for variable in variables:
                terms = [_times(term, _raised(variable, k)) for k in exponents for term in terms]
            return _simplest_first(terms)
        self._spend(math.comb(len(variables) + basis.degree, basis.degree), basis.span)
        level: list[tuple[Term, int]] = [((), 0)]
        for _ in range(basis.degree):
            level = [(_times(t, variables[i]), i) for t, first in level for i in range(first, len(variables))]
            terms += [term for term, _ in level]
        return list(dict.fromkeys(terms))

    def _fourier(self, basis: Fourier) -> list[Term]:
        self._spend(2 * basis.order + 1, basis.span)
        if basis.order > MAX_ORDER:
            message = f"this basis has the order {basis.order:,}, and the limit is {MAX_ORDER:,}"
            raise fault("too-large", message, basis.span, "n rows determine no more than n / 2 harmonics")
        variable, period = self._local(basis.variable), self._period(basis)
        pure = not self._is_fitted(period) and not self._definitions.has_units(period)
        pure = pure and not (isinstance(period, Number) and period.dimension)
        length = self._definitions.constant(period, "the period", basis.span) if pure else None
        terms: list[Term] = [()]
        for k in range(1, basis.order + 1):
            if length == math.tau:
                angle = call("*", Number(float(k)), variable) if k > 1 else variable
            else:
                angle = call("*", call("*", Number(2.0 * k), PI), variable)
                angle = angle if length == 1 else call("/", angle, period)
            terms += [self._factor(call("sin", angle)), self._factor(call("cos", angle))]
        return terms

    def _period(self, basis: Fourier) -> Expr:
        """A plain number is in the declared unit of the variable."""
        measures = self._definitions.measures
        unit = measures.unit_of(self._definitions.write_out(basis.variable, basis.span))
        if not unit.factors or self._is_fitted(basis.period):
            return basis.period
        conversion = measures.system.conversion(unit).without_offset()
        length = self._definitions.quantity(Value(basis.period, basis.span), conversion, "the period")
        return Number(length, dimension=unit.dimension)

    def _term(self, expr: Expr) -> Term:
        """A positive number as a factor is dropped, since the term's coefficient absorbs it."""
        match expr:
            case Number(value) if value > 0:
                return ()
            case Apply("*", (left, right)):
                return _times(self._term(left), self._term(right))
            case Apply("/", (left, right)):
                return _times(self._term(left), _raised(self._term(right), -1))
            case Apply(name, (base,)) if name in ARITHMETIC and (power := OPERATORS[name].power):
                return _raised(self._term(base), int(power))
            case Apply("^", (base, Number(exponent))) if abs(exponent) <= MAX_POWER:
                # A fractional power does not distribute: (x^2)^0.5 is not x.
                return _raised(self._term(base) if exponent.is_integer() else self._factor(base), exponent)
        return self._factor(expr)

    def _factor(self, expr: Expr) -> Term:
        number = self._numbers.setdefault(expr, len(self._factors))
        if number == len(self._factors):
            self._factors.append((expr, self._definitions.extent(expr)))
        return ((number, 1),)

    def _formula(self, term: Term, powers: dict[tuple[int, float], Expr], span: Span) -> Expr:
        above: list[Expr] = []
        below: list[Expr] = []
        size = depth = 0
        for number, exponent in term:
            factor, extent = self._factors[number]
            size, depth = size + extent.size + 1, max(depth, extent.depth)
            key = (number, abs(exponent))
            if key not in powers:
                powers[key] = factor if key[1] == 1 else call("^", factor, Number(float(key[1])))
            (above if exponent > 0 else below).append(powers[key])
        Extent(size - 1, depth + len(term) - 1).check(span)
        numerator = _product(above) if above else Number(1.0)
        return call("/", numerator, _product(below)) if below else numerator


def _product(factors: list[Expr]) -> Expr:
    return reduce(lambda left, right: Apply("*", (left, right)), factors)
