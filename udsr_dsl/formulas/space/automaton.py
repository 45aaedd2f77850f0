"""Compile hard rules into the tables that the stepper reads.

A context describes an open slot and its later siblings: the bans in force at each. Placing a token in a
context leads to two others, one for its arguments (`first`) and one for its siblings (`following`), and
context 0 means that there is none. From these follow bounds on all that can still grow from a context,
which is what lets the stepper look ahead.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.errors import fault
from udsr_dsl.formulas.space.subtree_rules import FrameRules
from udsr_dsl.language.bound import Token
from udsr_dsl.language.rules import primitives as r
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.language.rules.trees import Names

_ROOT = 1  # of one hole's contexts
MAX_CONTEXTS = 20_000  # each is a row of every table, and they are found in Python
_HIGHEST_PRICE, _PRICING_ROUNDS = 12, 30  # more could tighten the look-ahead, and would slow compiling
FAR = r.MAX_LENGTH + 1  # stands for "never" or "without limit"

# Columns of `reach`: a context's slots, and the fewest and most tokens and levels that can fill them.
SLOTS, SHORTEST, LONGEST, SHALLOWEST, DEEPEST = range(5)
# Columns of `counters`. Needs that are JOINT have no token in common, so each must be met separately.
# A context that holds m members takes at least PRICE * m tokens, plus its `overhead`.
LOW, HIGH, JOINT, LEAST_ARITY, MOST_ARITY, CAPS_LEAVES, PRICE = range(7)
# Columns of `limits`. The last three are a hole's numbers of counters and rivals, and its first context.
MIN_LENGTH, MAX_LENGTH, MIN_DEPTH, MAX_DEPTH, NARROWEST, WIDEST, LEAVES_CAPPED = range(7)
COUNTERS, RIVALS, ROOT = range(7, 10)

_Step = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Automaton(NamedTuple):
    """Each hole has tokens and contexts of its own, and numbers its counters from 0."""

    arity: np.ndarray  # [token]
    first: np.ndarray  # [context, token]; -1 where the token is not allowed
    following: np.ndarray  # [context, token]
    reach: np.ndarray  # [context, column]
    member: np.ndarray  # [token, counter]
    counters: np.ndarray  # [hole, counter, column]
    most: np.ndarray  # [context, counter]: how many members can still come
    detour: np.ndarray  # [context, counter]: tokens beyond SHORTEST that one member costs
    overhead: np.ndarray  # [context, counter]
    rivals: np.ndarray  # [hole, pair, 2]: counters that may not both be above zero
    limits: np.ndarray  # [hole, column]
    frames: FrameRules


def width_of(rules: Automaton) -> int:
    """The most tokens that an expression can have."""
    return int(rules.limits[:, MAX_LENGTH].sum())


def join(holes: Sequence[Automaton]) -> Automaton:
    """Automata of one hole each, as one. A hole's contexts and tokens follow those of the holes before it."""
    parts, contexts, tokens = [], 0, 0
    for hole in holes:
        first, following = (
            np.pad(table + contexts * (table > 0), [(0, 0), (tokens, 0)], constant_values=absent)
            for table, absent in ((hole.first, -1), (hole.following, 0))
        )
        limits = np.column_stack([hole.limits[:, :ROOT], hole.limits[:, ROOT] + contexts])
        parts.append(hole._replace(first=first, following=following, limits=limits))
        contexts, tokens = contexts + len(first), first.shape[1]

    def joined(name: str) -> np.ndarray:
        tables = [np.asarray(getattr(part, name), np.int64) for part in parts]
        shape, absent = np.max([table.shape for table in tables], axis=0), -(name == "first")
        pads = [[(0, 0), *((0, n) for n in (shape - table.shape)[1:])] for table in tables]
        padded = [np.pad(table, pad, constant_values=absent) for table, pad in zip(tables, pads, strict=True)]
        return np.ascontiguousarray(np.concatenate(padded))

    return Automaton._make([*map(joined, Automaton._fields[:-1]), holes[0].frames])


def compile_rules(
    tokens: Sequence[Token], rules: RuleSet, usable: Sequence[bool], frames: FrameRules, default_length: int
) -> tuple[Automaton, list[int]]:
    """The automaton of one hole, and the bans in force at each context's first slot.

    `usable` leaves out the tokens that units rule out everywhere.
    """
    arity = np.array([token.arity for token in tokens], np.int64)
    member, counters, rivals = _counters(tokens, rules)
    in_force, first, following = _contexts(tokens, rules)
    live = _usable(member, counters, rivals) & np.array(usable, bool)
    first[:, ~live] = -1
    tables = _Transitions(first, following)
    shortest = tables.least(lambda below, later: 1 + below + later)
    first[1 + shortest[tables.first] + shortest[following] >= FAR] = -1
    tables = _Transitions(first, following)
    reach = np.column_stack(
        [
            [len(slots) for slots in in_force],
            shortest,
            tables.most(lambda below, later: 1 + below + later),
            tables.least(lambda below, later: np.maximum(1 + below, later)),
            tables.most(lambda below, later: np.maximum(1 + below, later)),
        ]
    )
    most, detour, overhead = (np.zeros((len(first), len(counters)), np.int64) for _ in range(3))
    for c in np.flatnonzero(counters[:, LOW]):
        most[:, c], detour[:, c] = tables.prospects(member[:, c], shortest)
        if counters[c, LOW] > 1:
            counters[c, PRICE], overhead[:, c] = tables.price(member[:, c], shortest)
    operators = arity[live & (arity > 0)] if (live & (arity > 0)).any() else np.ones(1, np.int64)
    limits = [
        *(rules.range("length") or (1, default_length)),
        *(rules.range("depth") or (1, r.MAX_LENGTH)),
        operators.min(),
        operators.max(),
        _mark_counters(arity, member, counters, live),
        *(len(counters), len(rivals), _ROOT),
    ]
    arrays = (arity, first, following, reach, member, counters[None], most, detour, overhead, rivals[None])
    return Automaton(*arrays, np.array([limits]), frames), [slots[0] if slots else 0 for slots in in_force]


def _contexts(
    tokens: Sequence[Token], rules: RuleSet
) -> tuple[list[tuple[int, ...]], np.ndarray, np.ndarray]:
    """Find every context that can be reached from the root."""
    against = [rules.against((token.name,)) for token in tokens]
    entering = [[rules.entering((token.name,), i) for i in range(token.arity)] for token in tokens]
    beside = [rules.following((token.name,)) for token in tokens]
    contexts: list[tuple[int, ...]] = [(), (rules.at_root,)]
    numbers = {context: i for i, context in enumerate(contexts)}

    def number(context: tuple[int, ...]) -> int:
        if context not in numbers:
            numbers[context] = len(contexts)
            contexts.append(context)
        return numbers[context]

    first, following = [[-1] * len(tokens)], [[0] * len(tokens)]
    for here, *later in itertools.islice(contexts, 1, None):  # the list grows as we go
        if len(contexts) > MAX_CONTEXTS:
            message = f"the nesting rules tell apart more than {MAX_CONTEXTS:,} kinds of place in a formula"
            hint = "join rules into sets: `no nested sin, cos, exp` is one rule instead of three"
            raise fault("too-many-contexts", message, rules.source(rules.bans[-1]).span, hint)
        first.append([-1] * len(tokens))
        following.append([0] * len(tokens))
        for t in range(len(tokens)):
            if not here & against[t]:
                first[-1][t] = number(tuple(here & kept | added for kept, added in entering[t]))
                following[-1][t] = number(tuple(slot & beside[t][0] | beside[t][1] for slot in later))
    return contexts, np.array(first), np.array(following)


class _Transitions:
    """Solves recurrences over contexts, of the form value = best over tokens of f(first, following)."""

    def __init__(self, first: np.ndarray, following: np.ndarray) -> None:
        self.allowed, self.first, self.following = first >= 0, np.maximum(first, 0), following

    def least(self, step: _Step, none: int = 0) -> np.ndarray:
        return self._settle(FAR, none, step)

    def most(self, step: _Step) -> np.ndarray:
        return self._settle(0, 0, step)

    def _settle(self, start: int, none: int, step: _Step) -> np.ndarray:
        values = np.full(len(self.first), start)
        values[0], rounds = none, 0
        while True:
            options = np.where(self.allowed, step(values[self.first], values[self.following]), start)
            settled = np.minimum(FAR, options.min(axis=1) if start else options.max(axis=1))
            settled[0] = none
            if (settled == values).all():
                return values
            if not start and (rounds := rounds + 1) > len(values):  # what still grows has found a cycle
                settled[settled != values] = FAR
            values = settled

    def prospects(self, member: np.ndarray, shortest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For one counted set: how many members a context can hold, and the detour that the first costs."""
        below_, later_ = shortest[self.first], shortest[self.following]

        def with_member(below: np.ndarray, later: np.ndarray) -> np.ndarray:
            return 1 + np.where(member, below_ + later_, np.minimum(below + later_, below_ + later))

        most = self.most(lambda below, later: member + below + later)
        return most, self.least(with_member, FAR) - shortest

    def price(self, member: np.ndarray, shortest: np.ndarray) -> tuple[int, np.ndarray]:
        """The highest price for a member at which no context's tokens, less the prices, fall without end."""
        best = 0, shortest
        for price in range(1, _HIGHEST_PRICE + 1):
            values = best[1]
            for _ in range(_PRICING_ROUNDS):
                options = 1 - price * member + values[self.first] + values[self.following]
                values, before = np.where(self.allowed, options, FAR).min(axis=1, initial=FAR), values
                values[0] = 0
                if (values == before).all() or values.min() < -FAR:
                    break
            if (values != before).any():
                break
            best = price, values
        return best


def _counters(tokens: Sequence[Token], rules: RuleSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One counter for each distinct set of tokens that some rule counts."""
    ranges: dict[tuple[bool, ...], tuple[int, int]] = {}

    def counter(names: Names, low: int = 0, high: int = r.MAX_LENGTH) -> int:
        members = tuple(token.name in names for token in tokens)
        old_low, old_high = ranges.get(members, (0, r.MAX_LENGTH))
        ranges[members] = min(FAR, max(low, old_low)), min(high, old_high)
        return list(ranges).index(members)

    rivals: list[tuple[int, int]] = []
    for _, one in rules.compiled:
        if isinstance(one, r.Limit) and not isinstance(one.of, str):
            counter(one.of, one.low, one.high)
        elif isinstance(one, r.Rivals):
            rivals.append((counter(one.one), counter(one.other)))
    counters = np.zeros((len(ranges), 7), np.int64)
    counters[:, [LOW, HIGH]] = np.reshape(list(ranges.values()), (-1, 2))
    member = np.array(list(ranges), bool).reshape(len(ranges), len(tokens)).T
    return member, counters, np.array(rivals, np.int64).reshape(-1, 2)


def _usable(member: np.ndarray, counters: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """The tokens that no counting rule bars outright."""
    usable = member[:, counters[:, HIGH] < np.maximum(1, counters[:, LOW])].sum(axis=1) == 0
    for one, other in (*rivals, *rivals[:, ::-1]):
        usable &= ~(member[:, one] & member[:, other])
        if any(
            not (member[:, c] & usable & ~member[:, other]).any() for c in np.flatnonzero(counters[:, LOW])
        ):
            usable &= ~member[:, one]  # it would shut out every token that some rule asks for
    return usable


def _mark_counters(arity: np.ndarray, member: np.ndarray, counters: np.ndarray, usable: np.ndarray) -> bool:
    """Fill the look-ahead columns of `counters`, and say whether every leaf falls under some cap."""
    needed, capped = np.zeros(len(arity), bool), ~usable | (arity > 0)
    for c in np.argsort(member.sum(axis=0), kind="stable"):
        members = member[:, c] & usable
        if counters[c, LOW] and members.any() and not (members & needed).any():
            needed |= members
            counters[c, [JOINT, LEAST_ARITY, MOST_ARITY]] = 1, arity[members].min(), arity[members].max()
        if counters[c, HIGH] < r.MAX_LENGTH and (members & ~capped).any():
            capped |= members
            counters[c, CAPS_LEAVES] = 1
    return bool(capped.all())
