"""Crossover and mutation on whole populations. A child that breaks a rule is never kept."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from udsr_dsl.compiled.jit import helper, inlined, kernel
from udsr_dsl.compiled.random import below, new_stream, uniform
from udsr_dsl.expression.population import Population
from udsr_dsl.space.automaton import Automaton
from udsr_dsl.space.space import Space
from udsr_dsl.space.stepper import advance, begin, follow, is_legal, new_states

_ATTEMPTS = 4  # at a legal child, before the parent is left as it was
_PROPOSALS = 12  # for each token of a regrown subtree
_REGROW, _REPLACE, _INSERT, _SHRINK = range(4)


class Kit(NamedTuple):
    """Random tokens and scratch memory. `odds[a]` holds cumulative weights over the tokens of arity a."""

    odds: np.ndarray
    state: np.ndarray
    children: np.ndarray
    stream: np.ndarray


def new_kit(space: Space, rng: np.random.Generator) -> Kit:
    """The last row of `odds` is for any operator."""
    arity, weights = space.rules.arity, np.exp(space.priors.bias)
    groups = [arity == a for a in range(arity.max() + 1)] + [arity > 0]
    odds = np.cumsum(np.array(groups) * weights, axis=1)
    children = np.zeros((2, 2 * space.width + arity.max()), np.int32)
    return Kit(odds, new_states(space.rules, 1)[0], children, new_stream(rng))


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


@kernel
def cross(rules: Automaton, kit: Kit, population: Population, chance: float, changed: np.ndarray) -> None:
    """In place: neighbouring pairs swap one subtree each, as deap's `cxOnePoint` does."""
    tokens, lengths = population
    for i in range(0, len(lengths) - 1, 2):
        if uniform(kit.stream) >= chance or min(lengths[i], lengths[i + 1]) < 2:
            continue
        for _ in range(_ATTEMPTS):
            cuts = 1 + below(kit.stream, lengths[i] - 1), 1 + below(kit.stream, lengths[i + 1] - 1)
            ends = (
                _subtree_end(rules.arity, tokens[i], cuts[0]),
                _subtree_end(rules.arity, tokens[i + 1], cuts[1]),
            )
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


@inlined
def _regrow(rules: Automaton, kit: Kit, child: np.ndarray, at: int) -> int:
    """Grow a small subtree after `child[:at]`, under the masks. Returns its end, or -1 at a dead end."""
    begin(rules, kit.state)
    follow(rules, kit.state, child, 0, at)
    operators, missing = below(kit.stream, 4), 1
    while missing:
        for proposal in range(_PROPOSALS + 1):
            if proposal == _PROPOSALS:
                return -1
            branch = operators > 0 and (missing == 1 or uniform(kit.stream) < 0.5)
            if proposal >= _PROPOSALS // 3:  # the rules may insist on the other kind of token
                branch = uniform(kit.stream) < 0.5
            child[at] = _random_token(kit.odds[-1 if branch else 0], kit.stream)
            if advance(rules, kit.state, at, child[at]):
                break
        operators -= rules.arity[child[at]] > 0
        missing += rules.arity[child[at]] - 1
        at += 1
    return at


@inlined
def _mutant(rules: Automaton, kit: Kit, parent: np.ndarray, child: np.ndarray) -> int:
    """Write one mutation of `parent` into `child`, and return its length; 0 if this one came to nothing."""
    start, kind = below(kit.stream, len(parent)), below(kit.stream, 4)
    end, arity = _subtree_end(rules.arity, parent, start), rules.arity[parent[start]]
    at = _append(child, 0, parent, 0, start)
    if kind == _REGROW:
        at = _regrow(rules, kit, child, at)
    elif kind == _REPLACE:
        child[at] = _random_token(kit.odds[arity], kit.stream)
        at, end = at + 1 if child[at] != parent[start] else -1, start + 1
    elif kind == _INSERT and kit.odds[-1, -1] > 0:
        child[at] = _random_token(kit.odds[-1], kit.stream)
        slots = rules.arity[child[at]]
        at, kept = at + 1, below(kit.stream, slots)
        for slot in range(slots):
            child[at] = _random_token(kit.odds[0], kit.stream)
            at = _append(child, at, parent, start, end) if slot == kept else at + 1
    elif kind == _SHRINK and arity:
        kept = start + 1
        for _ in range(below(kit.stream, arity)):
            kept = _subtree_end(rules.arity, parent, kept)
        at = _append(child, at, parent, kept, _subtree_end(rules.arity, parent, kept))
    else:
        return 0
    return _append(child, at, parent, end, len(parent)) if at >= 0 else 0


@kernel
def mutate(rules: Automaton, kit: Kit, population: Population, chance: float, changed: np.ndarray) -> None:
    """In place: regrow a subtree, replace a token, insert an operator, or cut one out."""
    tokens, lengths = population
    child = kit.children[0]
    for i in range(len(lengths)):
        if uniform(kit.stream) >= chance:
            continue
        for _ in range(_ATTEMPTS):
            length = _mutant(rules, kit, tokens[i, : lengths[i]], child)
            if is_legal(rules, kit.state, child, length):
                lengths[i], changed[i] = _append(tokens[i], 0, child, 0, length), True
                break
