"""Derive a form from the top of the grammar down, with each goal remembered and the work bounded."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from udsr_dsl.formulas.space.deriving import forms as f, slots as s
from udsr_dsl.formulas.space.deriving.forms import ONE, ZERO, Form
from udsr_dsl.formulas.space.deriving.identities import IDENTITY_NEEDS, equal_forms
from udsr_dsl.formulas.space.deriving.slots import Slot, Slots, Way
from udsr_dsl.formulas.space.deriving.steps import EXACT, SCALE, SHIFT, Found, Step, Steps

_WORK = 1_500  # goals posed in one search, which then takes some 30 ms; most take a few dozen
_IDENTITIES_WORK = 20  # the goals that take as long as finding the equals of one form
_FURTHER = 100  # of them after the first success
# A detour uses an identity, makes a form larger, or returns to a nonterminal with one that is no smaller.
_DETOURS = 4  # on one branch
_DEEPEST = 40  # levels of a derivation, which Python's stack must hold
_EXACTNESS = 0.2  # tokens; a goal that may be scaled counts as smaller than one that may not


class _Spent(Exception):
    pass


class Search(Steps):
    """`allows` judges a production with its operands' tokens. If `lenient`, numbers need only be near."""

    def __init__(
        self, slots: Slots, allows: Callable[[Way, list[tuple[int, ...]]], bool], lenient: bool = False
    ) -> None:
        super().__init__(slots, lenient)
        self._allows = allows
        self._found: dict[tuple[Slot, Form, int], Found] = {}
        self._failed: dict[tuple[Slot, Form, int], float] = {}  # with how many detours left
        self._open: dict[object, float] = {}  # for each nonterminal above, the size of its form
        self._cuts = self._detours = self._depth = 0
        self._size = 0.0  # of the form that is being split

    def derive(self, form: Form, accepts: Callable[[tuple[int, ...]], bool]) -> list[Found]:
        """After a success by a detour or with padding, it looks a little further for a shorter one."""
        start, found = self._slots.start, list[Found]()
        self._open[start.nonterminal] = f.size(form) + _EXACTNESS
        with suppress(_Spent, ArithmeticError, ValueError):
            for detours in range(_DETOURS + 1) if f.needs(form) <= start.offers else ():
                self._detours, cuts = detours, self._cuts
                # With one more detour, a form may need no padding.
                self._found = {
                    k: one for k, one in self._found.items() if not (one.is_padded and f.varying(k[1]))
                }
                for other, plain in self._rounds(form):
                    for way in start.ways:
                        options = (one for one in self._by(way, other, EXACT, plain) if accepts(one.tokens))
                        found += itertools.islice(options, 1)
                    if found and not detours and not all(one.is_padded for one in found):
                        return found
                    if found and not plain:
                        further = _FURTHER * (5 if all(one.is_padded for one in found) else 1)
                        self._work = max(self._work, _WORK - further)
                if cuts == self._cuts:
                    break
        return found

    def _rounds(self, form: Form) -> Iterator[tuple[Form, bool]]:
        """The form as it is comes first. It gets its last detour only after its equals have had a turn."""
        detours, has_equals = self._detours, bool(f.needs(form) & IDENTITY_NEEDS)
        self._cuts += has_equals and not detours
        self._size = f.size(form)
        if has_equals and detours:
            self._detours -= 1
            yield from ((form, True), (form, False))
            self._work += _IDENTITIES_WORK
            for other in equal_forms(form):
                self._size = f.size(other)
                yield from ((other, True), (other, False))
            self._detours, self._size = detours, f.size(form)
        yield from ((form, True), (form, False))

    def _solve(self, slot: Slot, form: Form, free: int) -> Found | None:
        self._work += 1
        if self._work > _WORK:
            raise _Spent
        offset = f.constant(form) if free & SHIFT else 0.0
        form = form[1:] if offset else form
        if not form and free & SHIFT:
            if found := self._solve(slot, ZERO, EXACT):
                return found._replace(shift=-offset)
            found = self._solve(slot, ONE, SCALE)
            return found and found._replace(scale=1.0, shift=found.scale - offset)
        lead = form[0][1] if form and free & SCALE else 1.0
        if not f.needs(form := f.scaled(form, 1 / lead)) <= slot.offers:
            return None
        found = self._remembered(slot, form, free if form else EXACT)
        if found and (offset or lead != 1):
            return found._replace(scale=found.scale / lead, shift=found.shift - offset * found.scale / lead)
        return found

    def _remembered(self, slot: Slot, form: Form, free: int) -> Found | None:
        if found := self._found.get(goal := (slot, form, free)):
            return found
        if slot.numbers is not None and not f.varying(form):
            return self._listed(slot.numbers, f.constant(form), free)
        size, above = (
            f.size(form) + _EXACTNESS * (not free & SCALE),
            self._open.get(slot.nonterminal, math.inf),
        )
        before, cuts, parent = self._detours, self._cuts, self._size
        detours = before - (size >= above or size > parent + 1)
        if detours <= (failed := self._failed.get(goal, -1)) or self._depth > _DEEPEST:
            self._cuts += failed < math.inf
            return None
        self._failed[goal] = self._detours = detours
        self._open[slot.nonterminal], self._depth = size, self._depth + 1
        try:
            found = self._best(slot, form, free)
        finally:
            self._open[slot.nonterminal], self._depth = above, self._depth - 1
            self._detours, self._size = before, parent
        if found:
            self._found[goal] = found
        elif cuts == self._cuts:
            self._failed[goal] = math.inf
        return found

    def _listed(self, numbers: Mapping[float, tuple[int, ...]], wanted: float, free: int) -> Found | None:
        values = (
            [x for x in numbers if x][:1] if free & SCALE else sorted(numbers, key=lambda x: abs(x - wanted))
        )
        for value in values[:1]:
            for step in self._matches(f.number(value), f.number(wanted), free):
                return Found(numbers[value], (), step.scale)
        return None

    def _best(self, slot: Slot, form: Form, free: int) -> Found | None:
        """Each production's first success competes, up to the first round that needs no padding."""
        options = []
        for other, plain in self._rounds(form):
            offset = f.constant(other) if free & SHIFT else 0.0
            for way in slot.ways:
                if found := next(self._by(way, other[1:] if offset else other, free, plain), None):
                    options.append(found._replace(shift=found.shift - found.scale * offset))
                    if not way.operands:
                        return options[-1]
            if options and not (f.varying(form) and all(one.is_padded for one in options)):
                break
        return min(options, key=lambda one: one.cost, default=None)

    def _by(self, way: Way, form: Form, free: int, plain: bool) -> Iterator[Found]:
        """A `plain` step undoes the operator that the form itself suggests. The others pad or force it."""
        with suppress(ArithmeticError, ValueError):
            for step in self._steps(way, form, free, plain):
                if found := self._joined(way, step):
                    yield found

    def _joined(self, way: Way, step: Step) -> Found | None:
        operands = step.operands
        if way.operator == s.ARGUMENT:
            return Found((), (), step.scale, step.shift, ((way.position, operands[0]),))
        if way.operator == s.INLINED:
            operands = [one for _, one in sorted(operands[0].arguments)]
        parts = [one.tokens for one in operands]
        if not (step.scale and math.isfinite(step.scale + step.shift) and self._allows(way, parts)):
            return None
        numbers = sum([one.numbers for one in operands], step.numbers)
        arguments = sum([one.arguments for one in operands], ())
        return Found(sum(parts, way.tokens), numbers, step.scale, step.shift, arguments)

    def _filler(self, slot: Slot) -> Found | None:
        """For an operand that does not matter: a number if it can be one, or else something short."""
        if found := self._solve(slot, ONE, SCALE):
            return found
        if self._failed.get(goal := (slot, ZERO, -1)):
            return self._found.get(goal)
        self._failed[goal], options = True, list[Found]()
        for way in slot.ways:
            # An exponential of just anything could overflow.
            calm = way.operator == "exp" and self._solve(way.operands[0], ZERO, EXACT)
            operands = [calm] if calm else list(filter(None, map(self._filler, way.operands)))
            if way.operator == s.CONST:
                options += self._by(way, ONE, SCALE, True)
            elif len(operands) == len(way.operands) and (found := self._joined(way, Step(operands))):
                options.append(found)
        if options:
            self._found[goal] = min(options, key=lambda one: one.cost)
        self._failed[goal] = bool(options)
        return self._found.get(goal)
