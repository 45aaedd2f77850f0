"""Undo one production's operator: what its operands must be, for the whole to be a form.

Where a coefficient or a constant term stands is not guessed. One operand is derived up to a factor or a
shift, and its sibling must then make up for what came out.
"""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from udsr_dsl.expression.operators import CHOICES
from udsr_dsl.formulas.space.deriving import forms as f, slots as s
from udsr_dsl.formulas.space.deriving.forms import ONE, ZERO, Form
from udsr_dsl.formulas.space.deriving.identities import equal_forms
from udsr_dsl.formulas.space.deriving.slots import Slot, Slots, Way
from udsr_dsl.formulas.space.deriving.splits import SIGNS, addends, known, multipliers, parts_of

EXACT, SCALE, SHIFT = 0, 1, 2  # what a derivation is free to change
_MOST_GUESSES = 64  # of the operands of a def that repeats one
_NEAR = 0.1  # a fitted number this close to one that the grammar fixes may be that number, under noise


class Found(NamedTuple):
    """Tokens whose value is `scale` times the form plus `shift`. `arguments` are on their way up to a def."""

    tokens: tuple[int, ...]
    numbers: tuple[float, ...] = ()
    scale: float = 1.0
    shift: float = 0.0
    arguments: tuple[tuple[int, Found], ...] = ()

    @property
    def cost(self) -> tuple[int, int]:
        return len(self.tokens) + sum([len(one.tokens) for _, one in self.arguments]), len(self.numbers)

    @property
    def is_padded(self) -> bool:
        return 0.0 in self.numbers


class Step(NamedTuple):
    """What a production's operands came to, and the `scale` and `shift` of the whole."""

    operands: Sequence[Found]
    scale: float = 1.0
    shift: float = 0.0
    numbers: tuple[float, ...] = ()


class Steps(ABC):
    """If `lenient`, numbers need only be near. Without that, `came_near` says whether it could help."""

    def __init__(self, slots: Slots, lenient: bool) -> None:
        self._slots, self._lenient, self._work = slots, lenient, 0
        self.came_near = False

    @abstractmethod
    def _solve(self, slot: Slot, form: Form, free: int) -> Found | None: ...

    @abstractmethod
    def _filler(self, slot: Slot) -> Found | None: ...

    def _steps(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        return _STEPS.get(way.operator, Steps._function)(self, way, form, free, plain)

    def _with_operands(self, step: Step, way: Way, args: Sequence[Form]) -> Iterator[Step]:
        operands = [self._solve(*pair, EXACT) for pair in zip(way.operands, args, strict=True)]
        if all(operands):
            yield step._replace(operands=list(filter(None, operands)))

    def _matches(self, value: Form, form: Form, free: int) -> Iterator[Step]:
        """The scale and shift that take a form to this value, if it is free to change by them."""
        mine, theirs = (f.varying(value), f.varying(form)) if free & SHIFT else (value, form)
        if len(mine) != len(theirs) or any(p != q for (p, _), (q, _) in zip(mine, theirs, strict=True)):
            return
        scale = mine[0][1] / theirs[0][1] if mine and free & SCALE else 1.0
        gap = max([abs(scale * d / c - 1) for (_, c), (_, d) in zip(mine, theirs, strict=True)], default=0.0)
        self.came_near |= f.ROUNDING < gap <= _NEAR
        if gap <= (_NEAR if self._lenient else f.ROUNDING):
            yield Step((), scale, f.constant(value) - scale * f.constant(form) if free & SHIFT else 0.0)

    def _fixed(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        if plain:
            yield from self._matches(way.value, form, free)
        elif way.is_param and not f.varying(form):
            self.came_near = True
            yield from [Step(())] * self._lenient

    def _const(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        if plain and not f.varying(form):
            (low, high), wanted = way.range, f.constant(form)
            value = min(max(wanted, low), high)
            if free & SCALE and wanted and value != wanted:
                value = (low + high) / 2 if high - low < math.inf else 2 * value or -wanted
            if math.isfinite(value):
                steps = self._matches(f.number(value), form, free)
                yield from (step._replace(numbers=(value,)) for step in steps)

    def _linear(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        if plain and len(form) <= way.most_terms and all(product in way.basis for product, _ in form):
            for sign in (1.0, -1.0) if free & SCALE else (1.0,):
                if all(way.range[0] <= sign * c <= way.range[1] for _, c in form):
                    yield Step((), sign)

    def _passed(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        if plain and (found := self._solve(way.operands[0], form, free)):
            yield Step([found], found.scale, found.shift)

    def _negation(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        suggested = not free & SCALE and all(c < 0 for _, c in form)
        if plain == suggested and (found := self._solve(way.operands[0], f.scaled(form, -1), free)):
            yield Step([found], found.scale, -found.shift)

    def _sum(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        if plain and len(form) < 2:
            return
        signs = SIGNS[way.operator]
        for i, part in addends(way, form, not free & SCALE, plain):
            shifts = SHIFT if free & SHIFT or not f.constant(part) else EXACT
            first = self._solve(way.operands[i], f.scaled(part, signs[i]), free & SCALE | shifts)
            if not first:
                continue
            scale, shift = first.scale, first.shift * signs[i]
            rest = f.add(f.scaled(form, scale), f.scaled(part, -scale), f.number(-shift))
            left = free if not part and (free & SHIFT or not shift) else free & SHIFT
            if second := self._solve(way.operands[1 - i], f.scaled(rest, signs[1 - i]), left):
                shift += second.shift * signs[1 - i] - second.scale * shift
                yield Step([second, first] if i else [first, second], scale * second.scale, shift)

    def _product(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        signs = SIGNS[way.operator]
        for i in (0, 1) if not form and plain else ():
            zero = signs[i] > 0 and self._solve(way.operands[i], ZERO, EXACT)
            if zero and (other := self._filler(way.operands[1 - i])):
                yield Step([other, zero] if i else [zero, other])
        for i, part in multipliers(way, form, not free & SCALE, plain) if form else ():
            rest = f.power(f.times(form, part, -signs[i]), signs[1 - i])
            shifts = free & SHIFT if signs[i] > 0 and not f.varying(rest) else EXACT
            if not (first := self._solve(way.operands[i], part, SCALE | shifts)):
                continue
            rest = f.scaled(rest, first.scale ** (-signs[0] * signs[1]))
            left = free if signs[1 - i] > 0 and not f.varying(part) else free & SCALE
            if second := self._solve(way.operands[1 - i], rest, left):
                shift = first.shift and first.shift * (second.scale * f.constant(rest)) ** signs[1 - i]
                shift += second.shift and second.shift * (first.scale * f.constant(part)) ** signs[i]
                yield Step([second, first] if i else [first, second], second.scale ** signs[1 - i], shift)

    def _base(self, slot: Slot, form: Form, exponent: float, free: int) -> Found | None:
        """What this power is taken of, with the scale of the power."""
        sign = -1.0 if free & SCALE and f.factored(form)[0] < 0 else 1.0
        if (base := f.root(f.scaled(form, sign), exponent)) is None:
            return None
        for scale, left in [(1, SCALE)] * (free & SCALE) + [(1, EXACT)] + [(-1, EXACT)] * (exponent % 2 == 0):
            found = self._solve(slot, f.scaled(base, scale), left)
            if found and (found.scale > 0 or exponent % 1 == 0):
                return found._replace(scale=sign * found.scale**exponent)
        return None

    def _named_power(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        exponent, product = f.POWERS[way.operator], f.factored(form)[1]
        exponents = [e for atom, e in product if atom.name != "exp"]
        suggested = bool(exponents) and (
            all(e < 0 for e in exponents)
            if exponent < 0
            else all(e / exponent % 1 == 0 for e in exponents)
            and (exponent > 1 or any(e % 1 for e in exponents))
        )
        if plain == suggested and (found := self._base(way.operands[0], form, exponent, free)):
            yield Step([found], found.scale)
        if way.operator == "cbrt":
            yield from self._function(way, form, free, plain)

    def _power(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        below, above = way.operands
        product = f.factored(form)[1]
        own = [e for atom, e in product if atom.name != "exp"]
        if plain:
            alike = len(own) == len(product) and len({*map(abs, own)}) == 1
            exponents = [max(own)] if alike and max(own) != 1 else []
        else:
            listed = [f.constant(value) for value in known(above) if value and not f.varying(value)]
            exponents = list(dict.fromkeys([*listed, *own, *(-e for e in own), 1.0, 0.5]))
        for exponent in exponents:
            upper = self._solve(above, f.number(exponent), EXACT)
            if upper and (lower := self._base(below, form, exponent, free)):
                yield Step([lower, upper], lower.scale)
        if not plain and (free & SCALE or form == ONE) and form and not product:
            upper = self._solve(above, ZERO, EXACT)
            if upper and (lower := self._filler(below)):
                yield Step([lower, upper], 1 / f.constant(form))
        if len(own) < len(product) and not plain:
            yield from self._varying_power(way, form, free)

    def _varying_power(self, way: Way, form: Form, free: int) -> Iterator[Step]:
        """The logarithm of u^v is v times that of u, which is a number or has a factor of the whole."""
        scale = 1 / f.factored(form)[0] if free & SCALE else 1.0
        if not f.is_positive(form := f.scaled(form, scale)):
            return
        for other in [whole := f.log(form), *equal_forms(whole)]:
            product = f.factored(other)[1]
            logs = [f.term(1.0, [(atom, 1.0)]) for atom, e in product if e >= 1 and atom.inside]
            for part in [*(one for one in logs if "log" in f.needs(one)), ONE]:
                rest = f.times(other, part, -1)
                for left in (EXACT, SCALE):
                    upper = self._solve(way.operands[1], rest, left)
                    base = upper and f.exp(f.scaled(part, 1 / upper.scale))
                    if upper and base and (lower := self._solve(way.operands[0], base, EXACT)):
                        yield Step([lower, upper], scale)
            for value in known(way.operands[0]):
                if f.is_positive(value) and value and (part := f.log(value)):
                    lower = self._solve(way.operands[0], value, EXACT)
                    if lower and (upper := self._solve(way.operands[1], f.times(other, part, -1), EXACT)):
                        yield Step([lower, upper], scale)

    def _exp(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        c, product = f.factored(form)
        scale = 1 / c if free & SCALE else 1.0
        suggested = bool(product) and all(atom.name == "exp" or e % 0.5 for atom, e in product)
        if plain == suggested and c * scale > 0 and f.is_positive(((product, 1.0),)):
            argument = f.log(f.scaled(form, scale))
            if found := self._solve(way.operands[0], argument, SHIFT if free & SCALE else EXACT):
                yield Step([found], scale * math.exp(found.shift))

    def _log(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        logs = [c for product, c in form if len(product) == 1 and product[0][0].name == "log"]
        if plain != (0 < len(logs) == len(f.varying(form))) or (f.varying(form) and not logs):
            return
        scales = [sign / c for c in logs for sign in (1, -1)] if free & SCALE else []
        for scale in dict.fromkeys(scales or [1.0]):
            found = self._solve(
                way.operands[0], f.exp(f.scaled(form, scale)), SCALE if free & SHIFT else EXACT
            )
            if found and found.scale > 0:
                yield Step([found], scale, math.log(found.scale))

    def _function(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        """Try the arguments of the form's own functions, with either sign, and a wave's with every phase."""
        wave = "sin" in f.offers(way.operator)
        if not plain or len(form) > 1:
            return
        product, name = f.factored(form)[1], "sin" if wave else way.operator
        insides = [atom.inside for atom, _ in product if atom.name == name] if product else [ZERO]
        if way.operator == "abs" and insides:
            bare = [
                (f.atom_of(f.BRACKET, atom.inside) if atom.name == name else atom, e) for atom, e in product
            ]
            insides = [f.term(f.factored(form)[0], bare)]
        phases = [f.number(k * math.pi / 2) for k in ((0, -1, 1, -2) if wave else (0,))]
        arguments = [f.scaled(f.add(u, phase), sign) for u in insides for sign in (1, -1) for phase in phases]
        for argument in sorted(arguments, key=f.size):
            for step in self._matches(f.apply(way.operator, argument), form, free & SCALE):
                if found := self._solve(way.operands[0], argument, EXACT):
                    yield step._replace(operands=[found])
        for argument in arguments[::4] if wave and product else ():  # the grammar may fix the phase
            if found := self._solve(way.operands[0], argument, SHIFT):
                value = f.apply(way.operator, f.add(argument, f.number(found.shift)))
                for step in self._matches(value, form, free & SCALE):
                    yield step._replace(operands=[found])

    def _choice(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        """Try the operands of the form's own `min` or `max`, in either order."""
        atoms = [atom for atom, _ in f.factored(form)[1] if atom.name == way.operator] if plain else []
        for atom in atoms:
            u, v = (bracket.inside for bracket, _ in atom.inside[0][0])
            for step in self._matches(f.apply(way.operator, u, v), form, free & SCALE):
                for args in ((u, v), (v, u)):
                    yield from self._with_operands(step, way, args)

    def _repeated(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Step]:
        """Try the parts of the form as a def's operands."""
        assert way.definition
        parts = list(dict.fromkeys([*parts_of(form), ONE, ZERO])) if not plain else []
        choices = [[part for part in parts if f.needs(part) <= slot.offers] for slot in way.operands]
        for args in itertools.islice(itertools.product(*choices), _MOST_GUESSES):
            self._work += 1
            with suppress(ArithmeticError, ValueError):
                bound = dict(zip(way.definition.parameters, args, strict=True))
                value = f.form_of(way.definition.body, self._slots.positive, bound)
                for step in self._matches(value, form, free):
                    yield from self._with_operands(step, way, args)


_STEPS: dict[str, Callable[[Steps, Way, Form, int, bool], Iterator[Step]]] = {
    s.FIXED: Steps._fixed,
    s.CONST: Steps._const,
    s.LINEAR: Steps._linear,
    s.INLINED: Steps._passed,
    s.ARGUMENT: Steps._passed,
    s.REPEATED: Steps._repeated,
    "neg": Steps._negation,
    "^": Steps._power,
    "exp": Steps._exp,
    "log": Steps._log,
    **dict.fromkeys("+-", Steps._sum),
    **dict.fromkeys("*/", Steps._product),
    **dict.fromkeys(CHOICES, Steps._choice),
    **dict.fromkeys(f.POWERS, Steps._named_power),
}
