"""Other forms of the same function: multiplied out, factored, over one denominator, in partial fractions."""

from __future__ import annotations

import cmath
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from udsr_dsl.formulas.space.deriving import forms as f
from udsr_dsl.formulas.space.deriving.forms import BRACKET, ONE, Atom, Form, Product

IDENTITY_NEEDS = frozenset({"+", "exp", "sin"})  # a form that needs none of these has no other
_MOST_TERMS = 24  # of a sum that is multiplied out; a longer one would not fit in a formula
_MOST_DEGREE = 6  # of a polynomial that is factored; beyond it the roots are too uncertain
_SAME_ROOT = 1e-4  # a double root splits by the square root of the rounding


def _is_sum(atom: Atom) -> bool:
    return atom.name == BRACKET and len(atom.inside) > 1


def expanded(form: Form) -> Form:
    """With no bracket left that has a whole, positive exponent."""
    parts = []
    for product, c in form:
        opened = [(atom, e) for atom, e in product if _is_sum(atom) and e > 0 and e % 1 == 0]
        total = f.term(c, [pair for pair in product if pair not in opened])
        for atom, e in opened:
            inside = expanded(atom.inside)
            for _ in range(int(e)):
                total = f.add(*[f.term(a * b, p + q) for p, a in total for q, b in inside])
                if len(total) > _MOST_TERMS:
                    raise OverflowError("too many terms")
        parts.append(total)
    return f.add(*parts)


def _denominator(form: Form) -> Product:
    """The lowest power of each atom that some term divides by."""
    lowest: dict[Atom, float] = {}
    for atom, e in (pair for product, _ in form for pair in product):
        if e < lowest.get(atom, 0):
            lowest[atom] = e
    return tuple(lowest.items())


def _fraction(form: Form) -> tuple[Form, Product]:
    """A numerator that is multiplied out and holds no fraction, and what it is multiplied by."""
    form = expanded(form)
    below = tuple([pair for pair in _denominator(form) if pair[0].name != "exp"])
    if not below:
        return form, ()
    above, more = _fraction(f.divided(form, below))
    return above, below + more


def _each_bracket(form: Form, new: Callable[[Form], Form]) -> Form:
    """Rewrite the sums that it is a product of."""

    def rewritten(atom: Atom, e: float) -> Form | None:
        return f.power(new(atom.inside), e) if _is_sum(atom) and e % 1 == 0 else None

    c, product = f.factored(form)
    return _replaced(((product, c),), rewritten)


def _together(form: Form) -> Form:
    def quotient(inside: Form) -> Form:
        above, below = _fraction(inside)
        return f.times(above, f.term(1.0, below))

    return _each_bracket(form, quotient)


def _as_one_term(form: Form) -> Iterator[Form]:
    yield (together := _together(form))
    yield from _anchored(together)
    yield _each_bracket(together, lambda inside: _factors(expanded(inside)))


def _anchored(form: Form) -> Iterator[Form]:
    """A bracket divided through by one of its terms, as x / (c + x) is 1 / (c / x + 1)."""
    c, product = f.factored(form)
    for i, (atom, e) in enumerate(product):
        for by in [_denominator(atom.inside), *(p for p, _ in atom.inside)] if _is_sum(atom) else ():
            if by and (e % 1 == 0 or f.is_positive(((by, 1.0),))):
                moved = f.times(f.power(f.divided(atom.inside, by), e), f.power(f.term(1.0, by), e))
                yield f.times(f.term(c, product[:i] + product[i + 1 :]), moved)


def _degrees(form: Form, step: Product) -> dict[Product, dict[int, float]]:
    """As a sum of polynomials in a product: for each multiplier, the coefficient of each power."""
    (atom, unit), found = step[0], defaultdict[Product, dict[int, float]](dict)
    for product, c in form:
        degree = math.floor(dict(product).get(atom, 0.0) / unit + f.ROUNDING)
        found[f.product_of(product + f.raised(step, -degree))][degree] = c
    return found


def _steps(form: Form) -> list[Product]:
    """The products that a sum may be a polynomial in."""
    atoms = [((atom, 1.0),) for product, _ in form for atom, e in product if e % 1 == 0]
    ratios = [f.product_of(product + f.raised(form[0][0], -1)) for product, _ in form[1:]]
    return list(
        dict.fromkeys(step for step in atoms + ratios if step and not any(_is_sum(a) for a, _ in step))
    )


def _polynomial(coefficients: dict[int, float], step: Product) -> Form:
    return f.add(*[f.term(c, f.raised(step, degree)) for degree, c in coefficients.items()])


def _dense(coefficients: dict[int, float], lowest: int = 0) -> np.ndarray:
    """From the highest power down."""
    if not 0 <= min(coefficients) - lowest <= max(coefficients) - lowest <= _MOST_DEGREE:
        raise ValueError("not a small polynomial")
    return np.array([coefficients.get(k, 0.0) for k in range(max(coefficients), lowest - 1, -1)])


def _irreducible(polynomial: np.ndarray) -> Counter[tuple[float, ...]]:
    """Its real factors of degree 1 and 2, each with a leading 1."""
    found, roots = Counter[tuple[float, ...]](), np.roots(polynomial).tolist()
    for one in roots:
        same = [other for other in roots if abs(other - one) <= _SAME_ROOT * abs(one)]
        z = complex(sum(same) / len(same))
        if abs(z.imag) <= _SAME_ROOT * abs(z):
            found[1.0, -z.real] += 1
        elif z.imag > 0:
            found[1.0, -2 * z.real * (abs(z.real) > f.ROUNDING * abs(z)), abs(z) ** 2] += 1
    return found


def _sparse(polynomial: np.ndarray | tuple[float, ...], step: Product) -> Form:
    return _polynomial(dict(enumerate(map(float, polynomial[::-1]))), step)


def _factors(form: Form) -> Form:
    """A sum as a product, by the roots of a polynomial or by a polynomial that its groups of terms share."""
    for step in _steps(form):
        groups = _degrees(form, step)
        first = next(iter(groups.values()))
        lowest, total = min(first), f.ZERO
        if len(groups) == 1 and max(first) - lowest > 1:
            polynomial = _dense(first, lowest)
            total = f.term(float(polynomial[0]), next(iter(groups)) + f.raised(step, lowest))
            for factor, count in _irreducible(polynomial).items():
                total = f.times(total, _sparse(factor, step), count)
            return total
        for rest, own in groups.items() if len(groups) > 1 and len(first) > 1 else ():
            offset, ratio = min(own) - lowest, own[min(own)] / first[lowest]
            if len(own) != len(first) or not all(
                f.close(own.get(k + offset, 0.0), ratio * c) for k, c in first.items()
            ):
                total = f.ZERO
                break
            total = f.add(total, f.term(ratio, rest + f.raised(step, offset)))
        if total:
            return f.times(_polynomial(first, step), _factors(total))
    return form


def _apart(form: Form) -> Iterator[Form]:
    """Partial fractions in one product x: those of the form like 1 / (x + c), then those like x / (x + c)."""
    above, below = _fraction(form)
    sums = tuple([(atom, e) for atom, e in below if _is_sum(atom) and e % 1 == 0])
    divisor = expanded(f.term(1.0, f.raised(sums, -1)))
    above = f.divided(above, f.raised(tuple([pair for pair in below if pair not in sums]), -1))
    for step in _steps(divisor) if sums and above else ():
        if len(lower := _degrees(divisor, step)) == 1:
            ((shared, coefficients),) = lower.items()
            for lift in (0, 1):
                groups = _degrees(f.divided(above, shared + f.raised(step, lift)), step)
                parts = [
                    f.divided(_fractions(own, coefficients, step), f.raised(rest + f.raised(step, lift), -1))
                    for rest, own in groups.items()
                ]
                yield f.add(*parts)
            return


def _fractions(above: dict[int, float], below: dict[int, float], step: Product) -> Form:
    lowest = min(*above, *below)
    top, bottom = _dense(above, lowest), _dense(below, lowest)
    columns = [(np.append(bottom, [0.0] * k), f.term(1.0, f.raised(step, k))) for k in range(len(top))]
    columns = [column for column in columns if len(column[0]) <= len(top)]
    factors = _irreducible(bottom)
    for factor, count in factors.items():
        for n in range(1, count + 1):
            others = bottom[:1]
            for other in (factors - Counter({factor: n})).elements():
                others = np.convolve(others, other)
            for k in range(len(factor) - 1):
                fraction = f.times(f.term(1.0, f.raised(step, k)), _sparse(factor, step), -n)
                columns.append((np.append(others, [0.0] * k), fraction))
    table = np.zeros((len(columns), len(columns) + 1))
    for i, column in enumerate([*(column for column, _ in columns), top]):
        table[len(columns) - len(column) :, i] = column
    weights = np.linalg.solve(table[:, :-1], table[:, -1])
    shares = abs(table[:, :-1] * weights)
    matters = (shares > f.ROUNDING * shares.max(axis=1, keepdims=True))[table[:, -1] != 0].any(axis=0)
    matters |= shares.max(axis=0) > f.ROUNDING * shares.max()
    return f.add(
        *[f.scaled(one, w) for (_, one), w in zip(columns, (weights * matters).tolist(), strict=True)]
    )


def _completed(form: Form) -> Iterator[Form]:
    """Each a x² + b x as a square and a constant."""
    total = form = expanded(form)
    for step in _steps(form):
        own = _degrees(total, step).get((), {})
        if 1 in own and 2 in own:
            a, b = own[2], own[1]
            square = f.scaled(f.power(_polynomial({0: b / (2 * a), 1: 1.0}, step), 2), a)
            total = f.add(total, _polynomial({0: -b * b / (4 * a), 1: -b, 2: -a}, step), square)
    yield total


def _replaced(form: Form, new: Callable[[Atom, float], Form | None]) -> Form:
    parts = []
    for product, c in form:
        total = f.number(c)
        for atom, e in product:
            other = new(atom, e)
            total = f.times(total, f.term(1.0, [(atom, e)]) if other is None else other)
        parts.append(total)
    return f.add(*parts)


def _opened(atom: Atom, e: float) -> Form | None:
    """A sine without its phase or its square, and tanh by exponentials."""
    if atom.name == "tanh":
        rising = f.exp(f.scaled(atom.inside, 2))
        return f.power(f.add(ONE, f.times(f.number(-2), f.add(rising, ONE), -1)), e)
    if atom.name == "sin" and e == 2:
        return f.add(f.number(0.5), f.scaled(f.apply("cos", f.scaled(atom.inside, 2)), -0.5))
    if atom.name == "sin":
        angle, phase = f.varying(atom.inside), f.number(f.constant(atom.inside))
        parts = [f.times(f.sin(u), f.apply("cos", v)) for u, v in ((angle, phase), (phase, angle))]
        return f.power(f.add(*parts), e)
    return None


def _as_tanh(atom: Atom, e: float) -> Form | None:
    if not (_is_sum(atom) and e == -1 and len(atom.inside) == 2 and (c := f.constant(atom.inside))):
        return None
    rest = f.scaled(f.varying(atom.inside), 1 / c)
    if rest[0][1] < 0 or any(inner.name != "exp" for inner, _ in rest[0][0]):
        return None
    return f.scaled(f.apply("-", ONE, f.apply("tanh", f.scaled(f.log(rest), 0.5))), 0.5 / c)


def _functions(form: Form) -> Iterator[Form]:
    """By the identities of sines and of tanh. Waves of one frequency add up to one with a phase."""
    if (opened := _replaced(form, _opened)) != form:
        yield expanded(opened)
        yield from _as_one_term(opened)
    yield _replaced(form, _as_tanh)
    waves, others = defaultdict[tuple[Product, Form], complex](complex), list[Form]()
    for product, c in expanded(form):
        if sines := [atom for atom, e in product if atom.name == "sin" and e == 1]:
            rest = tuple([pair for pair in product if pair[0] != sines[0]])
            waves[rest, f.varying(sines[0].inside)] += cmath.rect(c, f.constant(sines[0].inside))
        else:
            others.append(((product, c),))
    for (rest, angle), z in waves.items():
        others.append(f.times(f.term(abs(z), rest), f.sin(f.add(angle, f.number(cmath.phase(z))))))
    yield f.add(*others)


def _multiplied_out(form: Form) -> Iterator[Form]:
    yield expanded(form)
    c, product = f.factored(form)
    for atom, e in product:
        if _is_sum(atom) and e == 1:
            rest = tuple([pair for pair in product if pair[0] != atom])
            yield f.divided(f.scaled(atom.inside, c), f.raised(rest, -1))


@f.remembered
def _smallest(form: Form) -> Form:
    """From the inside out."""

    def inner(atom: Atom, e: float) -> Form | None:
        if not atom.inside or (inside := _smallest(atom.inside)) == atom.inside:
            return None
        return f.power(inside if atom.name == BRACKET else f.apply(atom.name, inside), e)

    form = _replaced(form, inner)
    return min([form, expanded(form), _together(form), _replaced(form, _as_tanh)], key=f.size)


def _simplified(form: Form) -> Iterator[Form]:
    yield _smallest(form)


@f.remembered
def equal_forms(form: Form) -> list[Form]:
    """The smallest first."""
    found = {f.atom_of(BRACKET, form): form}
    for identity in (_simplified, _multiplied_out, _anchored, _as_one_term, _completed, _apart, _functions):
        with suppress(ArithmeticError, ValueError), np.errstate(all="ignore"):
            for other in identity(form):
                found.setdefault(f.atom_of(BRACKET, other), other)
    return sorted([*found.values()][1:], key=f.size)
