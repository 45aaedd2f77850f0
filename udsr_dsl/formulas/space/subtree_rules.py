"""The rules that depend on whole subtrees, units and grammars, followed a token at a time.

A frame describes the slot that one token fills: frame t + 1 for token t, and frame 0 for the model, whose
operands are the holes. It links to its operator's frame and to that of the operand before it, so a leaf can
finish any number of subtrees and pass their dimensions and verdicts up.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from udsr_dsl.formulas.space import unit_tables as u
from udsr_dsl.formulas.space.costs import SALT
from udsr_dsl.formulas.space.grammar_automaton import START, GrammarTables
from udsr_dsl.formulas.space.unit_equations import solve_units
from udsr_dsl.formulas.space.unit_tables import WILD, UnitTables
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.modular import minus, plus, times

# Where the slot is. _BEFORE is the dimension of the operand before it.
_TOKEN, _UP, _PREVIOUS, _OPERAND, _BEFORE, _HOLE = range(6)
# _WANT is the dimension that would settle the product which the slot is part of, and _SLACK counts the later
# slots that could make up for another: with none, it is required. _UNSETTLED asks for the exact check.
_WANT, _SLACK, _UNSETTLED, _STATE = range(6, 10)
# Tokens owed after this slot: for units beyond one a slot, surely and likely, and for the grammar in all.
_SURELY, _LIKELY, _OWED = range(10, 13)
# The same three with this slot included.
SURE_EXCESS, LIKELY_EXCESS, GRAMMAR_NEED = range(13, 16)
# Whether the token before is a LINEAR whose dimension depends on what is still to come.
UNDECIDED = 16
COLUMNS = 17

_A_GUESS = 1 << 20  # added to _SLACK beneath the base of a power, whose exponent is yet to come


class FrameRules(NamedTuple):
    units: UnitTables
    grammar: GrammarTables
    has_units: bool
    has_grammar: bool


@inlined
def _cost(units: UnitTables, hole: int, code: int) -> tuple[int, int]:
    key, last = plus(code, times(hole, SALT)), len(units.costs) - 1
    at = key & last
    while units.costs[at] >= 0:
        if units.costs[at] >> 16 == key >> 16:
            return units.costs[at] >> 8 & 255, units.costs[at] & 255
        at = (at + 1) & last
    return units.beyond[hole, 0], units.beyond[hole, 1]


@inlined
def _value(units: UnitTables, frames: np.ndarray, f: int, token: int, slot: int) -> int:
    """A token's operand or result, as far as the operands before frame f make it."""
    value = units.slots[token, slot, u.SHIFT]
    for i in range(frames[f, _OPERAND] - 1, -1, -1):
        factor = units.slots[token, slot, u.FACTORS + i]
        if factor and frames[f, _BEFORE] == WILD:
            return WILD
        if factor:
            value = plus(value, times(factor, frames[f, _BEFORE]))
        f = frames[f, _PREVIOUS]
    return value


@inlined
def _has_exponent(units: UnitTables, token: int, base: int, power: int) -> bool:
    found = base == WILD or (base == 0 and power == 0)
    for k in range(units.tokens[token, u.DOMAIN], units.tokens[token, u.DOMAIN + 1]):
        found = found or times(base, units.domains[k]) == power
    return found


@inlined
def _want(units: UnitTables, frames: np.ndarray, f: int) -> bool:
    """Work out what the units ask of frame f. False if its operator cannot have the required dimension."""
    up, i = frames[f, _UP], frames[f, _OPERAND]
    token = frames[up, _TOKEN]
    arity, hole = units.tokens[token, u.ARITY], frames[f, _HOLE]
    slack = frames[up, _SLACK] + units.slots[token, i, u.LATER]
    surely, likely, want = frames[up, _SURELY], frames[up, _LIKELY], WILD
    if frames[up, _WANT] != WILD and not units.slots[token, arity, u.FREE]:
        want = _value(units, frames, f, token, arity)
        want = WILD if want == WILD else minus(frames[up, _WANT], want)
    if units.slots[token, i, u.INVERSE]:
        want = WILD if want == WILD else times(want, units.slots[token, i, u.INVERSE])
    else:
        if want != WILD and slack:
            likely += max(0, _cost(units, hole, want)[1] - 2 * max(1, slack % _A_GUESS) + 1)
        elif want > 0:
            return False
        want, slack = WILD if units.slots[token, i, u.FREE] else _value(units, frames, f, token, i), 0
        if units.tokens[token, u.RAISES] and frames[up, _WANT] != WILD:
            if i == 0:
                want, slack = (
                    times(frames[up, _WANT], units.tokens[token, u.RAISES]),
                    frames[up, _SLACK] | _A_GUESS,
                )
            elif frames[up, _SLACK] == 0 and not _has_exponent(
                units, token, frames[f, _BEFORE], frames[up, _WANT]
            ):
                return False
    sure_here = likely_here = 0
    if want != WILD:
        fewest, usual = _cost(units, hole, want)
        sure_here, likely_here = 0 if slack else fewest - 1, max(0, usual - 2 * (slack % _A_GUESS) - 1)
        if units.slots[token, i, u.LATER] == 1 and slack % _A_GUESS == 1 and want:
            # A quotient is a detour to a plain product, and a product to a plain reciprocal.
            lean = _cost(units, hole, minus(0, want))[1] - usual
            divides = units.slots[token, arity, u.FACTORS + arity - 1] != 1
            likely_here += min(2, max(0, lean if divides else -lean))
        elif arity == 1 and want and likely + likely_here > frames[up, LIKELY_EXCESS]:
            likely_here += 2  # the estimate counts on undoing this root or power, which rules often forbid
        copies = 0 if slack else units.slots[token, i, u.COPIES] * (up > 0)
        surely, likely = surely + copies * sure_here, likely + copies * likely_here
    frames[f, _WANT], frames[f, _SLACK], frames[f, _SURELY], frames[f, _LIKELY] = want, slack, surely, likely
    frames[f, SURE_EXCESS], frames[f, LIKELY_EXCESS] = surely + sure_here, likely + likely_here
    return True


@inlined
def _open(rules: FrameRules, frames: np.ndarray, f: int, state: int) -> bool:
    """Finish frame f, whose links are set."""
    up = frames[f, _UP]
    frames[f, _HOLE] = frames[up, _HOLE] if up else frames[f, _OPERAND]
    if rules.has_grammar:
        frames[f, _STATE], frames[f, _OWED] = state, frames[up, _OWED] + rules.grammar.owed[state, 0]
        frames[f, GRAMMAR_NEED] = frames[up, _OWED] + rules.grammar.owed[state, 1]
    return _want(rules.units, frames, f) if rules.has_units else True


@inlined
def _leaf(units: UnitTables, frames: np.ndarray, f: int) -> int:
    """The dimension of the leaf in frame f."""
    token = frames[f, _TOKEN]
    start, end = units.tokens[token, u.DOMAIN], units.tokens[token, u.DOMAIN + 1]
    if start == end:
        return WILD if units.slots[token, 0, u.FREE] else units.slots[token, 0, u.SHIFT]
    if end - start > 1 and (frames[f, _SLACK] or frames[f, _WANT] == WILD):
        frames[f + 1, _UNSETTLED] = frames[f + 1, UNDECIDED] = 1
        return WILD
    while start < end - 1 and units.domains[start] != frames[f, _WANT]:
        start += 1
    return units.domains[start]


@inlined
def _power(units: UnitTables, frames: np.ndarray, exponent: int) -> int:
    """The dimension of a `^` whose exponent fills that frame. Only a number can raise a dimensioned base."""
    base, number = frames[exponent, _BEFORE], units.tokens[frames[exponent, _TOKEN], u.EXPONENT]
    return 0 if number == WILD else WILD if base == WILD else times(base, number)


@inlined
def misfits(units: UnitTables, frames: np.ndarray, t: int, token: int) -> bool:
    """A quick look, which rejects most of the tokens that `place` would: those of another fixed dimension."""
    want, own = frames[t + 1, _WANT], units.tokens[token, u.FIXED]
    return frames[t + 1, _SLACK] == 0 and want != own and min(want, own) != WILD


@inlined
def place(rules: FrameRules, frames: np.ndarray, equations: np.ndarray, t: int, token: int) -> bool:
    """Place token t and open the frame after it; t = -1 places the model. False if that breaks a rule."""
    units, f, new = rules.units, t + 1, t + 2
    frames[f, _TOKEN], frames[new, UNDECIDED] = token, 0
    frames[new, _UNSETTLED] = frames[f, _UNSETTLED] | units.tokens[token, u.UNSETTLED]
    state = rules.grammar.place[frames[f, _STATE], token] if rules.has_grammar and f else START
    if state == 0:
        return False
    in_exponent = frames[f, _OPERAND] == 1 and units.tokens[frames[frames[f, _UP], _TOKEN], u.RAISES]
    if in_exponent and frames[f, _BEFORE] > 0 and units.tokens[token, u.EXPONENT] == WILD:
        return False
    if units.tokens[token, u.ARITY]:
        frames[new, _UP], frames[new, _OPERAND] = f, 0
    else:
        dimension = _leaf(units, frames, f)
        while f:  # the subtree in frame f is complete
            if rules.has_units and frames[f, _WANT] != WILD and frames[f, _SLACK] == 0:
                if dimension != WILD and dimension != frames[f, _WANT]:
                    return False
                dimension = frames[f, _WANT]
            state = rules.grammar.resume[frames[f, _STATE], ~state] if rules.has_grammar else START
            up, done = frames[f, _UP], frames[f, _OPERAND] + 1
            frames[new, _UP], frames[new, _PREVIOUS], frames[new, _OPERAND] = up, f, done
            frames[new, _BEFORE], token = dimension, frames[up, _TOKEN]
            if done < units.tokens[token, u.ARITY]:
                break
            if units.tokens[token, u.RAISES]:
                dimension = _power(units, frames, f)
            else:
                dimension = (
                    WILD if units.slots[token, done, u.FREE] else _value(units, frames, new, token, done)
                )
            f = up
        if f == 0:
            frames[new, SURE_EXCESS] = frames[new, LIKELY_EXCESS] = frames[new, GRAMMAR_NEED] = 0
            return not frames[new, _UNSETTLED] or solve_units(units, equations, frames[1:new, _TOKEN], 0)
    return _open(rules, frames, new, state)


@helper
def owed_after(frames: np.ndarray, t: int) -> int:
    """The part of LIKELY_EXCESS that is due after the subtree at token t."""
    return frames[t + 1, _LIKELY]


@helper
def pin(frames: np.ndarray, t: int, dimension: int) -> None:
    """Require a dimension of the subtree that starts at token t, unless it is wild."""
    if dimension != WILD:
        frames[t + 1, _WANT], frames[t + 1, _SLACK] = dimension, 0


@helper
def measure(units: UnitTables, tokens: np.ndarray, stack: np.ndarray, out: np.ndarray) -> None:
    """The dimension of the subtree at each token of a legal expression, as far as its own leaves fix it."""
    keep_apart()
    top = 0
    for t in range(len(tokens) - 1, -1, -1):
        arity = units.tokens[tokens[t], u.ARITY]
        result = units.slots[tokens[t], arity]
        value = WILD if result[u.FREE] else result[u.SHIFT]
        for i in range(arity):
            factor, operand = result[u.FACTORS + i], stack[top - 1 - i]
            if operand == WILD and units.slots[tokens[t], i, u.COPIES]:
                operand = stack[top - arity] if arity == 2 else WILD  # the other side of a sum
            if factor and value != WILD:
                value = WILD if operand == WILD else plus(value, times(factor, operand))
        top += 1 - arity
        out[t] = stack[top - 1] = value
