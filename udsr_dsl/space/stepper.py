"""The one place where hard rules are enforced: `advance` places a token and says whether that can end well.

The sampling mask asks it about every token, and the whole-tree check about each token in turn. Its
look-ahead uses bounds that no legal expression can exceed, so it never turns a legal one away.

A state is a matrix of rows that are written once: the open slots form a linked stack, and step t writes
only its own rows. Trying a token therefore needs no undoing.
"""

from __future__ import annotations

import numpy as np

from udsr_dsl.compiled.jit import helper, inlined, kernel
from udsr_dsl.space import automaton as a
from udsr_dsl.space.automaton import FAR, ROOT, Automaton

# A row for a run of open sibling slots. The last three columns are sums over the stack from there down.
_CONTEXT, _DEPTH, PARENT, SIBLING, _BELOW, _SLOTS, _SHORTEST, _LONGEST = range(8)
# A row for a position: the top of the stack, the depth reached, then a count for each counter.
_TOP, _REACHED, _COUNTS = range(3)
_EMPTY = 0  # the row at the bottom of every stack


def new_states(rules: Automaton, count: int) -> np.ndarray:
    shape = (count, 3 * (rules.limits[a.MAX_LENGTH] + 1), max(8, _COUNTS + len(rules.counters)))
    return np.zeros(shape, np.int32)


@helper
def _position(t: int) -> int:
    return 3 * t + 2


@helper
def open_slot(state: np.ndarray, t: int) -> int:
    """The row of the slot that token t fills; 0 once the expression is complete."""
    return state[_position(t), _TOP]


@inlined
def _push(rules: Automaton, state: np.ndarray, row: int, below: int, context: int, depth: int) -> bool:
    levels = rules.limits[a.MAX_DEPTH] - depth + 1
    longest, slots = rules.reach[context, a.LONGEST], rules.reach[context, a.SLOTS]
    if rules.limits[a.MAX_DEPTH] < rules.limits[a.MAX_LENGTH]:
        full = 0
        for _ in range(levels):
            full = min(FAR, 1 + full * rules.limits[a.WIDEST])
        longest = min(longest, slots * full)
    state[row, _CONTEXT], state[row, _DEPTH], state[row, _BELOW] = context, depth, below
    state[row, _SLOTS] = state[below, _SLOTS] + slots
    state[row, _SHORTEST] = state[below, _SHORTEST] + rules.reach[context, a.SHORTEST]
    state[row, _LONGEST] = state[below, _LONGEST] + longest
    return rules.reach[context, a.SHALLOWEST] <= levels


@inlined
def begin(rules: Automaton, state: np.ndarray) -> None:
    _push(rules, state, 1, _EMPTY, ROOT, 1)
    state[1, PARENT] = state[1, SIBLING] = len(rules.arity)
    state[_position(0), _TOP] = 1


@inlined
def _can_get_deep(rules: Automaton, state: np.ndarray, row: int, spare: int) -> bool:
    while row != _EMPTY:
        context, missing = state[row, _CONTEXT], rules.limits[a.MIN_DEPTH] - state[row, _DEPTH]
        forced = rules.reach[context, a.SHORTEST] - rules.reach[context, a.SLOTS]
        if (
            rules.reach[context, a.DEEPEST] > missing
            and missing * rules.limits[a.NARROWEST] - forced <= spare
        ):
            return True
        row = state[row, _BELOW]
    return False


@inlined
def _can_supply(
    rules: Automaton, state: np.ndarray, row: int, counter: int, missing: int, spare: int
) -> bool:
    most, detour = 0, FAR
    while row != _EMPTY:
        most += rules.most[state[row, _CONTEXT], counter]
        detour = min(detour, rules.detour[state[row, _CONTEXT], counter])
        row = state[row, _BELOW]
    return most >= missing and detour <= spare


@inlined
def _counts_can_hold(rules: Automaton, state: np.ndarray, now: int, room: int) -> bool:
    """Whether every `at least` can be met within `room` more tokens, and the caps leave enough leaves."""
    top = state[now, _TOP]
    fewest = most = np.int64(state[top, _SLOTS])  # leaves, once the operators asked for are placed
    wanted = leaves = operators = capacity = 0
    for c in range(len(rules.counters)):
        capacity += rules.counters[c, a.CAPS_LEAVES] * (rules.counters[c, a.HIGH] - state[now, _COUNTS + c])
        missing = rules.counters[c, a.LOW] - state[now, _COUNTS + c]
        if missing <= 0:
            continue
        if not _can_supply(rules, state, top, c, missing, room - state[top, _SHORTEST]):
            return False
        if rules.counters[c, a.JOINT]:
            wanted += missing
            if rules.counters[c, a.MOST_ARITY] == 0:
                leaves += missing
            elif rules.counters[c, a.LEAST_ARITY] > 0:
                operators += missing
                fewest += missing * (rules.counters[c, a.LEAST_ARITY] - 1)
                most += missing * (rules.counters[c, a.MOST_ARITY] - 1)
    if leaves > most:
        branches = max(1, rules.limits[a.WIDEST] - 1)
        operators += (leaves - most + branches - 1) // branches
    leaves = max(leaves, fewest)
    return max(wanted, leaves + operators) <= room and (
        leaves <= capacity or not rules.limits[a.LEAVES_CAPPED]
    )


@inlined
def advance(rules: Automaton, state: np.ndarray, t: int, token: int) -> bool:
    """Place `token` at position t. False if that breaks a rule, or leaves no way to obey them all."""
    before, now = _position(t), _position(t + 1)
    slot = state[before, _TOP]
    first = rules.first[state[slot, _CONTEXT], token]
    if first < 0:
        return False
    for c in range(len(rules.counters)):
        state[now, _COUNTS + c] = state[before, _COUNTS + c] + rules.member[token, c]
        if state[now, _COUNTS + c] > rules.counters[c, a.HIGH]:
            return False
    for pair in range(len(rules.rivals)):
        if state[now, _COUNTS + rules.rivals[pair, 0]] and state[now, _COUNTS + rules.rivals[pair, 1]]:
            return False
    top, depth = np.int64(state[slot, _BELOW]), state[slot, _DEPTH]
    following = rules.following[state[slot, _CONTEXT], token]
    if following:
        if not _push(rules, state, now - 2, top, following, depth):
            return False
        top = now - 2
        state[top, PARENT], state[top, SIBLING] = state[slot, PARENT], token
    if first:
        if not _push(rules, state, now - 1, top, first, depth + 1):
            return False
        top = now - 1
        state[top, PARENT], state[top, SIBLING] = token, len(rules.arity)
    state[now, _TOP], state[now, _REACHED] = top, max(depth, state[before, _REACHED])
    room = rules.limits[a.MAX_LENGTH] - t - 1
    spare = room - state[top, _SHORTEST]
    if spare < 0 or t + 1 + state[top, _LONGEST] < rules.limits[a.MIN_LENGTH]:
        return False
    if state[now, _REACHED] < rules.limits[a.MIN_DEPTH] and not _can_get_deep(rules, state, top, spare):
        return False
    return _counts_can_hold(rules, state, now, room)


@inlined
def follow(rules: Automaton, state: np.ndarray, tokens: np.ndarray, start: int, end: int) -> bool:
    """Place `tokens[start:end]` after the `start` tokens that the state already holds."""
    t = start
    while t < end and advance(rules, state, t, tokens[t]):
        t += 1
    return t == end


@inlined
def is_legal(rules: Automaton, state: np.ndarray, tokens: np.ndarray, length: int) -> bool:
    begin(rules, state)
    return follow(rules, state, tokens, 0, length) and open_slot(state, length) == _EMPTY


@kernel
def check(
    rules: Automaton, state: np.ndarray, tokens: np.ndarray, lengths: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(lengths)):
        out[i] = is_legal(rules, state, tokens[i], lengths[i])


@kernel
def masks(
    rules: Automaton, state: np.ndarray, tokens: np.ndarray, lengths: np.ndarray, out: np.ndarray
) -> None:
    """For each prefix, which tokens may come next. `out` starts as all false."""
    for i in range(len(lengths)):
        begin(rules, state)
        if follow(rules, state, tokens[i], 0, lengths[i]):
            for token in range(len(rules.arity)):
                out[i, token] = advance(rules, state, lengths[i], token)


@helper
def closes(state: np.ndarray, t: int) -> bool:
    """Whether a leaf at position t would end the expression."""
    return state[open_slot(state, t), _SLOTS] == 1
