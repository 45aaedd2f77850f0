"""How many tokens it takes to build each dimension: a bound for the masks, and an estimate to steer by."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.numerics.modular import PRIME

# Larger tables give tighter bounds and better estimates, and take longer to build for every space.
_MOST_COMBINATIONS = 60_000  # of operands, tried for the exact table
_MOST_PRODUCTS = 20_000  # in the table of estimates
_LONGEST = 25  # tokens, in either
_UNLISTED = 4  # tokens added to the estimate for a dimension that the table lacks
SALT = 0x1F3D5B79A5C3E187 % PRIME  # times a hole's position, to keep the holes' entries apart


class Move(NamedTuple):
    """An operator as the map `shift + sum(factor * operand)` on codes, and the tokens that it adds."""

    shift: int
    factors: tuple[int, ...]
    tokens: int


class Costs(NamedTuple):
    """Tokens by code. Any other dimension takes `beyond`."""

    known: dict[int, int]
    beyond: int


NO_COSTS = Costs({}, 1)


def fewest_tokens(leaves: Iterable[int], moves: Sequence[Move]) -> Costs:
    """Exact, up to the size at which there are too many combinations; so always a lower bound."""
    known, spent = dict.fromkeys(leaves, 1), 0
    by_size: dict[int, list[int]] = {1: list(known)}
    for size in range(2, _LONGEST):
        recipes = [
            (move, [by_size[part] for part in parts])
            for move in moves
            for parts in itertools.product(by_size, repeat=len(move.factors))
            if sum(parts) + move.tokens == size
        ]
        spent += sum(int(np.prod(list(map(len, operands)), dtype=float)) for _, operands in recipes)
        if spent > _MOST_COMBINATIONS:
            return Costs(known, size)
        found: set[int] = set()
        for move, operands in recipes:
            sums = [move.shift]
            for factor, codes in zip(move.factors, operands, strict=True):
                sums = [(total + factor * code) % PRIME for code in codes for total in sums]
            found.update(sums)
        if new := found - known.keys():
            by_size[size] = sorted(new)
            known |= dict.fromkeys(new, size)
    return Costs(known, _LONGEST)


def likely_tokens(leaves: Sequence[int], moves: Sequence[Move], goal: int | None) -> Costs:
    """The size of each dimension as a plain product of leaves, or a root or power of one.

    It reaches much further than `fewest_tokens`, and twice as far again in the direction of `goal`.
    """
    signs = {move.factors[1] for move in moves if move.factors[:1] == (1,) and len(move.factors) == 2}
    steps = np.array(sorted({sign * leaf % PRIME for sign in signs for leaf in leaves}), np.int64)
    scalings = [move for move in moves if len(move.factors) == 1 and move.factors[0] != 1]
    rings = _rings(leaves, steps, _MOST_PRODUCTS)
    known = {code: 2 * n + 1 for n, ring in enumerate(rings) for code in ring.tolist()}
    if goal is not None and goal not in known:
        goals = [goal, *((goal - m.shift) * pow(m.factors[0], -1, PRIME) % PRIME for m in scalings)]
        for ring in reversed(_rings(goals, -steps % PRIME, _MOST_PRODUCTS // 10)):
            for code, sources in zip(ring.tolist(), ((ring[:, None] - steps) % PRIME).tolist(), strict=True):
                reached = [known[source] + 2 for source in sources if source in known]
                if reached and code not in known:
                    known[code] = min(reached)
    for code, size in list(known.items()):
        for move in scalings:
            scaled = (move.shift + move.factors[0] * code) % PRIME
            if size + move.tokens < known.get(scaled, 2 * _LONGEST):
                known[scaled] = size + move.tokens
    return Costs(known, max(known.values(), default=0) + _UNLISTED)


def _rings(centre: Sequence[int], steps: np.ndarray, most: int) -> list[np.ndarray]:
    """The codes that are 0, 1, 2... steps away from the centre, until there are about `most`."""
    rings = [seen := np.unique(np.array(centre, np.int64))]
    while 2 * len(rings) < _LONGEST and 0 < len(rings[-1]) * len(steps) < 8 * most:
        ring = np.setdiff1d((rings[-1][:, None] + steps) % PRIME, seen)
        if len(seen) + len(ring) > most:
            break
        rings.append(ring)
        seen = np.concatenate([seen, ring])
    return rings


def hash_table(holes: Sequence[tuple[Costs, Costs]]) -> np.ndarray:
    """Linear probing from `key % len(table)`; an empty entry is -1.

    An entry is its key, with the two lowest bytes replaced by the fewest and the likely tokens.
    """
    rows = [
        ((code + i * SALT) % PRIME, sure.known.get(code, sure.beyond), likely.known.get(code, likely.beyond))
        for i, (sure, likely) in enumerate(holes)
        for code in sure.known.keys() | likely.known.keys()
    ]
    keys, fewest, usual = np.array(rows, np.int64).reshape(-1, 3).T
    table = np.full(1 << (2 * len(rows)).bit_length(), -1, np.int64)
    order = np.argsort(usual, kind="stable")  # the entries that are asked for most get their first choice
    waiting, places = (keys >> 16 << 16 | fewest << 8 | usual)[order], keys[order] % len(table)
    while len(waiting):
        _, first = np.unique(places, return_index=True)
        first = first[table[places[first]] < 0]
        table[places[first]] = waiting[first]
        waiting, places = np.delete(waiting, first), (np.delete(places, first) + 1) % len(table)
    return table
