"""Crossover and mutation on whole populations. A child that breaks a rule is never kept.

Under units or a grammar most blind changes would break one. There, crossover swaps subtrees of the same
dimension, and new subtrees are grown under the masks to the dimension of those that they replace.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.gp import tuning
from udsr_dsl.formulas.space import subtree_rules as frames
from udsr_dsl.formulas.space.automaton import Automaton
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.formulas.space.stepper import State, begin, follow, is_legal, look_ahead, new_state, whereabouts
from udsr_dsl.formulas.space.unit_tables import WILD
from udsr_dsl.numerics.jit import helper, inlined, keep_apart, kernel
from udsr_dsl.numerics.random import below, new_stream, uniform

_REGROW, _REPLACE, _INSERT, _SHRINK = range(4)


class Kit(NamedTuple):
    """Random tokens and scratch memory. `odds[hole, a]` holds cumulative weights over tokens of arity a."""

    odds: np.ndarray
    weights: np.ndarray
    hole: np.ndarray  # [token]
    state: State
    children: np.ndarray
    dimensions: np.ndarray  # of each subtree of two parents; the third row is a stack
    draws: np.ndarray
    stream: np.ndarray


def new_kit(space: Space, rng: np.random.Generator) -> Kit:
    """The last row of each hole's `odds` is for any operator."""
    arity, weights = space.rules.arity, np.exp(space.priors.bias)
    hole = np.repeat(np.arange(len(space.holes)), list(map(len, space.holes)))
    groups = np.array([arity == a for a in range(arity.max() + 1)] + [arity > 0])
    odds = np.cumsum([groups * weights * (hole == i) for i in range(len(space.holes))], axis=2)
    children = np.zeros((2, 2 * space.width + arity.max()), np.int32)
    dimensions, state = np.zeros((3, space.width), np.int64), new_state(space.rules)
    return Kit(odds, weights, hole, state, children, dimensions, np.zeros(len(arity)), new_stream(rng))


@helper
def _random_token(odds: np.ndarray, stream: np.ndarray) -> int:
    point, token = uniform(stream) * odds[-1], 0
    while token < len(odds) - 1 and odds[token] <= point:
        token += 1
    return token


@helper
def _subtree_end(arity: np.ndarray, tokens: np.ndarray, start: int) -> int:
    missing = 1
    while missing:
        missing += arity[tokens[start]] - 1
        start += 1
    return start


@helper
def _append(out: np.ndarray, at: int, tokens: np.ndarray, start: int, end: int) -> int:
    for t in range(start, end):
        out[at + t - start] = tokens[t]
    return at + end - start


@helper
def _alike(one: int, other: int) -> bool:
    return one == other or min(one, other) == WILD


@helper
def _matching_cut(kit: Kit, token: int, dimension: int, tokens: np.ndarray, first: int) -> int:
    """A random subtree of the second parent that could stand in for one of the first; -1 if there is none."""
    cut, seen = -1, 0
    for t in range(first, len(tokens)):
        if kit.hole[tokens[t]] == kit.hole[token] and _alike(dimension, kit.dimensions[1, t]):
            seen += 1
            cut = t if below(kit.stream, seen) == 0 else cut
    return cut


@inlined
def _cross(rules: Automaton, kit: Kit, population: Population, chance: float, changed: np.ndarray) -> None:
    """In place: neighbouring pairs swap one subtree each, as deap's `cxOnePoint` does."""
    tokens, lengths = population
    first = 1 if len(rules.limits) == 1 else 0  # swapping the only tree would change nothing
    for i in range(0, len(lengths) - 1, 2):
        if uniform(kit.stream) >= chance or min(lengths[i], lengths[i + 1]) < 2:
            continue
        for k in range(2 * rules.frames.has_units):
            frames.measure(
                rules.frames.units, tokens[i + k, : lengths[i + k]], kit.dimensions[2], kit.dimensions[k]
            )
        for _ in range(tuning.ATTEMPTS * (1 + rules.frames.has_grammar)):
            one = first + below(kit.stream, lengths[i] - first)
            other = first + below(kit.stream, lengths[i + 1] - first)
            if rules.frames.has_units or not first:
                other = _matching_cut(
                    kit, tokens[i, one], kit.dimensions[0, one], tokens[i + 1, : lengths[i + 1]], first
                )
                if other < 0:
                    continue
            cuts = one, other
            ends = _subtree_end(rules.arity, tokens[i], one), _subtree_end(rules.arity, tokens[i + 1], other)
            for k in range(2):
                at = _append(kit.children[k], 0, tokens[i + k], 0, cuts[k])
                at = _append(kit.children[k], at, tokens[i + 1 - k], cuts[1 - k], ends[1 - k])
                _append(kit.children[k], at, tokens[i + k], ends[k], lengths[i + k])
            crossed = False
            for k in range(2):
                length = lengths[i + k] + (ends[1 - k] - cuts[1 - k]) - (ends[k] - cuts[k])
                if is_legal(rules, kit.state, kit.children[k], length):
                    lengths[i + k] = _append(tokens[i + k], 0, kit.children[k], 0, length)
                    changed[i + k] = crossed = True
            if crossed:
                break


@helper
def _regrow(rules: Automaton, kit: Kit, odds: np.ndarray, child: np.ndarray, at: int) -> int:
    """Grow a small subtree after `child[:at]`, which the state holds. Returns its end, or -1 if stuck."""
    keep_apart()
    operators, missing = below(kit.stream, 4), 1
    while missing:
        for proposal in range(tuning.PROPOSALS + 1):
            if proposal == tuning.PROPOSALS:
                return -1
            branch = operators > 0 and (missing == 1 or uniform(kit.stream) < 0.5)
            if proposal >= tuning.PROPOSALS // 3:  # the rules may insist on the other kind of token
                branch = uniform(kit.stream) < 0.5
            child[at] = _random_token(odds[-1 if branch else 0], kit.stream)
            if follow(rules, kit.state, child, at, at + 1):
                break
        operators -= rules.arity[child[at]] > 0
        missing += rules.arity[child[at]] - 1
        at += 1
    return at


@helper
def _regrow_steered(rules: Automaton, kit: Kit, child: np.ndarray, at: int, aim: int) -> int:
    """Like `_regrow`, but it weighs every legal token by how far past `aim` tokens it would lead."""
    keep_apart()
    _, placed, slots = whereabouts(kit.state.rows, at)
    missing, aim = 1, aim + placed + slots - 1 + frames.owed_after(kit.state.frames, at)
    while missing:
        total = 0.0
        look_ahead(rules, kit.state, at)
        for token in range(len(rules.arity)):
            length = kit.state.outlook[token]
            total += kit.weights[token] / (1 << min(40, 2 * max(0, length - aim))) if length else 0.0
            kit.draws[token] = total
        if total == 0.0:
            return -1
        child[at] = _random_token(kit.draws, kit.stream)
        follow(rules, kit.state, child, at, at + 1)
        missing += rules.arity[child[at]] - 1
        at += 1
    return at


@helper
def _insert_steered(rules: Automaton, kit: Kit, child: np.ndarray, at: int, subtree: np.ndarray) -> int:
    """Put the operator in `child[at]` above `subtree`, and grow its other operands."""
    keep_apart()
    slots = rules.arity[child[at]]
    kept = below(kit.stream, slots) if uniform(kit.stream) < 0.5 else 0
    if not follow(rules, kit.state, child, at, at + 1):
        return -1
    at += 1
    for slot in range(slots):
        if slot == kept:
            end = _append(child, at, subtree, 0, len(subtree))
            at = end if follow(rules, kit.state, child, at, end) else -1
        else:
            at = _regrow_steered(rules, kit, child, at, 1 + below(kit.stream, 4))
        if at < 0:
            break
    return at


@helper
def _mutant(rules: Automaton, kit: Kit, parent: np.ndarray, child: np.ndarray) -> int:
    """Write one mutation of `parent` into `child`, and return its length; 0 if this one came to nothing."""
    keep_apart()
    start, kind = below(kit.stream, len(parent)), below(kit.stream, 4)
    end, arity = _subtree_end(rules.arity, parent, start), rules.arity[parent[start]]
    at, odds = _append(child, 0, parent, 0, start), kit.odds[kit.hole[parent[start]]]
    steered = len(kit.state.frames) > 0
    if kind == _REGROW or (kind == _INSERT and steered):
        begin(rules, kit.state)
        follow(rules, kit.state, child, 0, at)
        if rules.frames.has_units:
            frames.pin(kit.state.frames, at, kit.dimensions[0, start])
    if kind == _REGROW and steered:
        at = _regrow_steered(rules, kit, child, at, 1 + below(kit.stream, 7))
    elif kind == _REGROW:
        at = _regrow(rules, kit, odds, child, at)
    elif kind == _REPLACE:
        child[at] = _random_token(odds[arity], kit.stream)
        at, end = at + 1 if child[at] != parent[start] else -1, start + 1
    elif kind == _INSERT and odds[-1, -1] > 0:
        child[at] = _random_token(odds[-1], kit.stream)
        if steered:
            at = _insert_steered(rules, kit, child, at, parent[start:end])
        else:
            slots = rules.arity[child[at]]
            at, kept = at + 1, below(kit.stream, slots)
            for slot in range(slots):
                child[at] = _random_token(odds[0], kit.stream)
                at = _append(child, at, parent, start, end) if slot == kept else at + 1
    elif kind == _SHRINK and arity:
        kept = start + 1
        for _ in range(below(kit.stream, arity)):
            kept = _subtree_end(rules.arity, parent, kept)
        if not _alike(kit.dimensions[0, start], kit.dimensions[0, kept]):
            return 0
        at = _append(child, at, parent, kept, _subtree_end(rules.arity, parent, kept))
    else:
        return 0
    return _append(child, at, parent, end, len(parent)) if at >= 0 else 0


@inlined
def _mutate(rules: Automaton, kit: Kit, population: Population, chance: float, changed: np.ndarray) -> None:
    """In place: regrow a subtree, replace a token, insert an operator, or cut one out."""
    tokens, lengths = population
    child = kit.children[0]
    for i in range(len(lengths)):
        if uniform(kit.stream) >= chance:
            continue
        if rules.frames.has_units:
            frames.measure(rules.frames.units, tokens[i, : lengths[i]], kit.dimensions[2], kit.dimensions[0])
        for _ in range(tuning.ATTEMPTS * (2 if len(kit.state.frames) else 1)):
            length = _mutant(rules, kit, tokens[i, : lengths[i]], child)
            if length and is_legal(rules, kit.state, child, length):
                lengths[i], changed[i] = _append(tokens[i], 0, child, 0, length), True
                break


@kernel
def vary(
    rules: Automaton, kit: Kit, population: Population, crossover: float, mutation: float, changed: np.ndarray
) -> None:
    """One kernel for both, since taking the rules from Python is much of what it costs to compile."""
    keep_apart()
    _cross(rules, kit, population, crossover, changed)
    _mutate(rules, kit, population, mutation, changed)


@helper
def _count(is_counted: np.ndarray, population: Population, i: int) -> int:
    count = 0
    for t in range(population.lengths[i]):
        count += is_counted[population.tokens[i, t]]
    return count


@kernel
def undo_growth(
    children: Population,
    parents: Population,
    origins: np.ndarray,
    is_constant: np.ndarray,
    limits: tuple[int, int],
    changed: np.ndarray,
) -> None:
    """Put back the parent of each child that is past a limit on tokens or CONSTs, and has more of either."""
    for i, parent in enumerate(origins):
        length, constants = children.lengths[i], _count(is_constant, children, i)
        if length <= limits[0] and constants <= limits[1]:
            continue
        if length > parents.lengths[parent] or constants > _count(is_constant, parents, parent):
            children.lengths[i] = _append(
                children.tokens[i], 0, parents.tokens[parent], 0, parents.lengths[parent]
            )
            changed[i] = False
