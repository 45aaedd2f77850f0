"""The one place where hard rules are enforced: `follow` places tokens and says whether that can end well.

The sampling mask tries that same step with every token. Its look-ahead uses bounds that no legal expression
can exceed, so it never turns a legal one away. `is_legal` is its quick twin for whole expressions.

A state's rows are written once: the open slots form a linked stack, and step t writes only its own rows.
Trying a token therefore needs no undoing. An expression is the tree of each hole in turn.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.space import automaton as a, subtree_rules as frames
from udsr_dsl.formulas.space.automaton import FAR, Automaton
from udsr_dsl.formulas.space.unit_equations import new_equations
from udsr_dsl.formulas.space.unit_tables import ALIKE
from udsr_dsl.numerics.jit import helper, inlined, keep_apart, kernel
from udsr_dsl.numerics.lanes import row_of

# A row for a run of open sibling slots. The last three columns are sums over the stack from there down.
_CONTEXT, _DEPTH, PARENT, SIBLING, _BELOW, _SLOTS, _SHORTEST, _LONGEST = range(8)
# A row for a position: the top of the stack, the hole, and within that hole the tokens placed, the depth
# reached and a count for each counter.
_TOP, _HOLE, _PLACED, _REACHED, _COUNTS = range(5)
_UNDECIDED_COST = 8  # tokens added to the outlook for a LINEAR that may have no term for its place
_EMPTY, _STACK = 0, 1  # the row at the bottom of every stack, and the first that may be written


class State(NamedTuple):
    """In a batch of states, `rows` and `frames` have one more axis, and the other two are shared."""

    rows: np.ndarray
    frames: np.ndarray
    equations: np.ndarray
    outlook: np.ndarray


def new_states(rules: Automaton, count: int) -> State:
    """The first is ready to `begin`, and the others have to `branch` off."""
    width = a.width_of(rules)
    rows = np.empty((count, 3 * (width + 1), max(8, _COUNTS + rules.member.shape[1])), np.int32)
    rows[0] = 0
    framed = rules.frames.has_units or rules.frames.has_grammar
    slots = np.zeros((count, width + 2 if framed else 0, frames.COLUMNS), np.int64)
    equations = new_equations(rules.frames.units, width if framed else 0)
    return State(rows, slots, equations, np.zeros(len(rules.arity), np.int64))


def new_state(rules: Automaton) -> State:
    rows, slots, *shared = new_states(rules, 1)
    return State(rows[0], slots[0], *shared)


@helper
def _position(t: int) -> int:
    return 3 * t + 2


@inlined
def one_state(states: State, i: int) -> State:
    return State(states.rows[i], states.frames[i], states.equations, states.outlook)


@inlined
def _copy(table: np.ndarray, source: int, target: int, count: int) -> None:
    for k in range(count):
        row_of(table, target, 0)[k] = row_of(table, source, 0)[k]


@inlined
def branch(states: State, drawn: Population, source: int, target: int, t: int) -> None:
    """Give one expression of a batch the first t tokens of another, and the state after them."""
    (_, height, width), (_, slots, columns) = states.rows.shape, states.frames.shape
    _copy(states.rows, source * height, target * height, (_position(t) + 1) * width)
    _copy(states.frames, source * slots, target * slots, min(slots, t + 2) * columns)
    _copy(drawn.tokens, source, target, t)


@helper
def open_slot(rows: np.ndarray, t: int) -> int:
    """The row of the slot that token t fills; 0 once the expression is complete."""
    return rows[_position(t), _TOP]


@helper
def whereabouts(rows: np.ndarray, t: int) -> tuple[int, int, int]:
    """Before token t: the hole, the tokens that it holds, and its open slots."""
    return rows[_position(t), _HOLE], rows[_position(t), _PLACED], rows[open_slot(rows, t), _SLOTS]


@inlined
def _push(
    rules: Automaton, limits: np.ndarray, rows: np.ndarray, row: int, below: int, context: int, depth: int
) -> bool:
    levels = limits[a.MAX_DEPTH] - depth + 1
    longest, slots = rules.reach[context, a.LONGEST], rules.reach[context, a.SLOTS]
    if limits[a.MAX_DEPTH] < limits[a.MAX_LENGTH]:
        full = 0
        for _ in range(levels):
            full = min(FAR, 1 + full * limits[a.WIDEST])
        longest = min(longest, slots * full)
    rows[row, _CONTEXT], rows[row, _DEPTH], rows[row, _BELOW] = context, depth, below
    rows[row, _SLOTS] = rows[below, _SLOTS] + slots
    rows[row, _SHORTEST] = rows[below, _SHORTEST] + rules.reach[context, a.SHORTEST]
    rows[row, _LONGEST] = rows[below, _LONGEST] + longest
    return rules.reach[context, a.SHALLOWEST] <= levels


@inlined
def _begin_hole(rules: Automaton, rows: np.ndarray, t: int, hole: int) -> None:
    now = _position(t)
    _push(rules, rules.limits[hole], rows, now - 1, _EMPTY, rules.limits[hole, a.ROOT], 1)
    rows[now - 1, PARENT] = rows[now - 1, SIBLING] = len(rules.arity)
    for column in range(rows.shape[1]):
        rows[now, column] = 0
    rows[now, _TOP], rows[now, _HOLE] = now - 1, hole


@helper
def begin(rules: Automaton, state: State) -> None:
    keep_apart()
    _begin_hole(rules, state.rows, 0, 0)
    if len(state.frames):
        frames.place(rules.frames, state.frames, state.equations, -1, len(rules.arity))


@inlined
def _can_get_deep(rules: Automaton, limits: np.ndarray, rows: np.ndarray, row: int, spare: int) -> bool:
    while row != _EMPTY:
        context, missing = rows[row, _CONTEXT], limits[a.MIN_DEPTH] - rows[row, _DEPTH]
        forced = rules.reach[context, a.SHORTEST] - rules.reach[context, a.SLOTS]
        if rules.reach[context, a.DEEPEST] > missing and missing * limits[a.NARROWEST] - forced <= spare:
            return True
        row = rows[row, _BELOW]
    return False


@inlined
def _can_supply(
    rules: Automaton, rows: np.ndarray, row: int, counter: int, missing: int, price: int, room: int
) -> bool:
    most, detour, needed, spare = 0, FAR, price * missing, room - rows[row, _SHORTEST]
    while row != _EMPTY:
        most += rules.most[rows[row, _CONTEXT], counter]
        detour = min(detour, rules.detour[rows[row, _CONTEXT], counter])
        needed += rules.overhead[rows[row, _CONTEXT], counter]
        row = rows[row, _BELOW]
    return most >= missing and detour <= spare and needed <= room


@inlined
def _counts_can_hold(rules: Automaton, rows: np.ndarray, now: int, room: int) -> bool:
    """Whether every `at least` can be met within `room` more tokens, and the caps leave enough leaves."""
    top, limits, counters = rows[now, _TOP], rules.limits[rows[now, _HOLE]], rules.counters[rows[now, _HOLE]]
    fewest = most = rows[top, _SLOTS] + 0  # leaves, once the operators asked for are placed
    wanted = leaves = operators = capacity = 0
    for c in range(limits[a.COUNTERS]):
        capacity += counters[c, a.CAPS_LEAVES] * (counters[c, a.HIGH] - rows[now, _COUNTS + c])
        missing = counters[c, a.LOW] - rows[now, _COUNTS + c]
        if missing <= 0:
            continue
        if not _can_supply(rules, rows, top, c, missing, counters[c, a.PRICE], room):
            return False
        if counters[c, a.JOINT]:
            wanted += missing
            if counters[c, a.MOST_ARITY] == 0:
                leaves += missing
            elif counters[c, a.LEAST_ARITY] > 0:
                operators += missing
                fewest += missing * (counters[c, a.LEAST_ARITY] - 1)
                most += missing * (counters[c, a.MOST_ARITY] - 1)
    if leaves > most:
        branches = max(1, limits[a.WIDEST] - 1)
        operators += (leaves - most + branches - 1) // branches
    leaves = max(leaves, fewest)
    return max(wanted, leaves + operators) <= room and (leaves <= capacity or not limits[a.LEAVES_CAPPED])


@inlined
def _count(rules: Automaton, rows: np.ndarray, before: int, now: int, token: int) -> bool:
    hole = rows[before, _HOLE]
    for c in range(rules.limits[hole, a.COUNTERS]):
        rows[now, _COUNTS + c] = rows[before, _COUNTS + c] + rules.member[token, c]
        if rows[now, _COUNTS + c] > rules.counters[hole, c, a.HIGH]:
            return False
    for pair in range(rules.limits[hole, a.RIVALS]):
        if (
            rows[now, _COUNTS + rules.rivals[hole, pair, 0]]
            and rows[now, _COUNTS + rules.rivals[hole, pair, 1]]
        ):
            return False
    rows[now, _HOLE], rows[now, _PLACED] = hole, rows[before, _PLACED] + 1
    return True


@inlined
def _advance(rules: Automaton, state: State, t: int, token: int) -> bool:
    """Place `token` at position t. False if that breaks a rule, or leaves no way to obey them all."""
    rows, before, now = state.rows, _position(t), _position(t + 1)
    slot, hole = rows[before, _TOP], rows[before, _HOLE]
    first, following = rules.first[rows[slot, _CONTEXT], token], rules.following[rows[slot, _CONTEXT], token]
    if first < 0 or not _count(rules, rows, before, now, token):
        return False
    top, depth, limits = rows[slot, _BELOW] + 0, rows[slot, _DEPTH], rules.limits[hole]
    if following:
        if not _push(rules, limits, rows, now - 2, top, following, depth):
            return False
        top = now - 2
        rows[top, PARENT], rows[top, SIBLING] = rows[slot, PARENT], token
    if first:
        if not _push(rules, limits, rows, now - 1, top, first, depth + 1):
            return False
        top = now - 1
        rows[top, PARENT], rows[top, SIBLING] = token, len(rules.arity)
    rows[now, _TOP], rows[now, _REACHED] = top, max(depth, rows[before, _REACHED])
    room = limits[a.MAX_LENGTH] - rows[now, _PLACED]
    spare = room - rows[top, _SHORTEST]
    if spare < 0 or rows[now, _PLACED] + rows[top, _LONGEST] < limits[a.MIN_LENGTH]:
        return False
    if rows[now, _REACHED] < limits[a.MIN_DEPTH] and not _can_get_deep(rules, limits, rows, top, spare):
        return False
    if not _counts_can_hold(rules, rows, now, room):
        return False
    if top == _EMPTY and hole + 1 < len(rules.limits):
        _begin_hole(rules, rows, t + 1, hole + 1)
    return True


@inlined
def _advance_frames(rules: Automaton, state: State, t: int, token: int) -> bool:
    """After `_advance`, the same for units and grammars."""
    if not frames.place(rules.frames, state.frames, state.equations, t, token):
        return False
    now, owed = state.rows[_position(t + 1)], state.frames[t + 2]
    needed = max(state.rows[now[_TOP], _SLOTS] + owed[frames.SURE_EXCESS], owed[frames.GRAMMAR_NEED])
    return now[_PLACED] + needed <= rules.limits[now[_HOLE], a.MAX_LENGTH]


@helper
def follow(rules: Automaton, state: State, tokens: np.ndarray, start: int, end: int) -> bool:
    """Place `tokens[start:end]` after the `start` tokens that the state already holds."""
    keep_apart()
    for t in range(start, end):
        if not _advance(rules, state, t, tokens[t]):
            return False
        if len(state.frames) and not _advance_frames(rules, state, t, tokens[t]):
            return False
    return True


@inlined
def _steps_alike(rules: Automaton, context: int, token: int) -> bool:
    """Whether `_advance` cannot tell a token from the one before it."""
    differs = rules.first[context, token] ^ rules.first[context, token - 1]
    differs |= rules.following[context, token] ^ rules.following[context, token - 1]
    for c in range(rules.member.shape[1]):
        differs |= rules.member[token, c] ^ rules.member[token - 1, c]
    return differs == 0


@helper
def look_ahead(rules: Automaton, state: State, t: int) -> None:
    """Fill `state.outlook`: 0 for a token that may not come next, else the likely length of its tree."""
    keep_apart()
    rows, before, now = state.rows, _position(t), _position(t + 1)
    last_kind, fits = -1, True
    has_units, best_leaf, worst_leaf = rules.frames.has_units, FAR, 0
    for token in range(len(rules.arity)):
        if token and not len(state.frames) and _steps_alike(rules, rows[rows[before, _TOP], _CONTEXT], token):
            state.outlook[token] = state.outlook[token - 1]
            continue
        state.outlook[token] = 0
        if has_units and frames.misfits(rules.frames.units, state.frames, t, token):
            continue
        if not _advance(rules, state, t, token):
            continue
        kind = token if rules.frames.has_grammar else rules.frames.units.tokens[token, ALIKE]
        if len(state.frames) and kind != last_kind:  # else the frames already show what this token would do
            last_kind, fits = kind, _advance_frames(rules, state, t, token)
        if not fits:
            continue
        length, goes_on = rows[before, _PLACED] + 1, rows[now, _HOLE] == rows[before, _HOLE]
        if goes_on and rows[now, _TOP] != _EMPTY:
            length += rows[rows[now, _TOP], _SLOTS] + (
                state.frames[t + 2, frames.LIKELY_EXCESS] if has_units else 0
            )
        if has_units and state.frames[t + 2, frames.UNDECIDED]:
            length = -length
        elif rules.arity[token] == 0:
            best_leaf, worst_leaf = min(best_leaf, length), max(worst_leaf, length)
        state.outlook[token] = length
    # Estimates are hopeful until a leaf tests them, so an operator could always seem the better bet.
    for token in range(len(rules.arity) if has_units else 0):
        length = state.outlook[token]
        if length < 0:
            state.outlook[token] = max(-length, best_leaf if worst_leaf else 0) + _UNDECIDED_COST
        elif length and rules.arity[token] and worst_leaf:
            state.outlook[token] = max(length, best_leaf + rules.arity[token])


@inlined
def _tree_end(rules: Automaton, rows: np.ndarray, tokens: np.ndarray, start: int, end: int, hole: int) -> int:
    """Where a hole's tree ends, or -1 if it breaks a rule or goes past `end`. `rows` serve as a stack."""
    limits, t, top, reached = rules.limits[hole], start, 0, 0
    rows[_STACK, _CONTEXT], rows[_STACK, _DEPTH] = limits[a.ROOT], 1
    counters, counts = limits[a.COUNTERS], row_of(rows, len(rows) - 1, 0)
    for c in range(counters):
        counts[c] = 0
    while top >= 0:
        context, depth = rows[_STACK + top, _CONTEXT], rows[_STACK + top, _DEPTH]
        if t == end or t - start == limits[a.MAX_LENGTH] or rules.first[context, tokens[t]] < 0:
            return -1
        first, member = rules.first[context, tokens[t]], row_of(rules.member, tokens[t], 0)
        for c in range(counters):
            counts[c] += member[c]
        rows[_STACK + top, _CONTEXT] = following = rules.following[context, tokens[t]]
        top += following > 0
        rows[_STACK + top, _CONTEXT], rows[_STACK + top, _DEPTH] = first, depth + 1
        t, top, reached = t + 1, top - (first == 0), max(reached, depth)
    obeys = t - start >= limits[a.MIN_LENGTH] and limits[a.MIN_DEPTH] <= reached <= limits[a.MAX_DEPTH]
    for c in range(counters):
        obeys &= (rules.counters[hole, c, a.LOW] <= counts[c]) & (
            counts[c] <= rules.counters[hole, c, a.HIGH]
        )
    for pair in range(limits[a.RIVALS]):
        obeys &= counts[rules.rivals[hole, pair, 0]] * counts[rules.rivals[hole, pair, 1]] == 0
    return t if obeys else -1


@inlined
def is_legal(rules: Automaton, state: State, tokens: np.ndarray, length: int) -> bool:
    """A whole expression needs no looking ahead, so only units and grammars take it a step at a time."""
    end = 0
    for hole in range(len(rules.limits)):
        end = _tree_end(rules, state.rows, tokens, end, length, hole)
        if end < 0:
            return False
    if end < length or not len(state.frames):
        return end == length
    begin(rules, state)
    return follow(rules, state, tokens, 0, length) and open_slot(state.rows, length) == _EMPTY


@kernel
def masks(rules: Automaton, state: State, expressions: Population, out: np.ndarray) -> None:
    """For each prefix, which tokens may come next, and in one more column whether it is legal and complete.

    `out` starts as all false.
    """
    for i, length in enumerate(expressions.lengths):
        begin(rules, state)
        if not follow(rules, state, expressions.tokens[i], 0, length):
            continue
        out[i, -1] = open_slot(state.rows, length) == _EMPTY
        if not out[i, -1]:
            look_ahead(rules, state, length)
            for token in range(len(rules.arity)):
                out[i, token] = state.outlook[token] > 0
