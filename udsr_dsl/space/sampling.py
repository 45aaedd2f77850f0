"""Draw expressions token by token: a policy's logits, plus the soft priors, under the masks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.compiled.jit import inlined, kernel
from udsr_dsl.compiled.random import uniform
from udsr_dsl.expression.population import Population
from udsr_dsl.language import rules as r
from udsr_dsl.language.bound import Token
from udsr_dsl.space.automaton import MAX_LENGTH, Automaton
from udsr_dsl.space.stepper import PARENT, SIBLING, advance, begin, closes, new_states, open_slot

_LENGTH_VARIANCE = 5.0

# Given the step, each live row's parent and sibling, and where those rows stood in the step before: logits.
Policy = Callable[[int, np.ndarray, np.ndarray], np.ndarray]


class Priors(NamedTuple):
    bias: np.ndarray  # a logit for each token
    length: int  # the preferred length, or 0


class Trace(NamedTuple):
    """What a policy saw and was bound by at each step of some expressions."""

    relatives: np.ndarray  # [expression, step, parent or sibling]; "none" is the number of tokens
    priors: np.ndarray  # [expression, step, token]; minus infinity where masked


def compile_priors(tokens: Sequence[Token], rules: Sequence[r.Rule]) -> Priors:
    arity = np.array([token.arity for token in tokens])
    bias, length = np.zeros(len(tokens)), 0
    for rule in rules:
        if isinstance(rule, r.PreferUniformArity):
            bias -= np.log(np.bincount(arity)[arity])
        elif isinstance(rule, r.PreferTokens):
            bias += np.array([token.name in rule.names for token in tokens]) * math.log(rule.factor)
        elif isinstance(rule, r.PreferLength):
            length = rule.length
    return Priors(bias, length)


@inlined
def _fill_priors(rules: Automaton, priors: Priors, state: np.ndarray, t: int, out: np.ndarray) -> None:
    shift = -((t - priors.length) ** 2) / (2 * _LENGTH_VARIANCE) if priors.length and t else 0.0
    for_leaves = shift if t < priors.length and closes(state, t) else 0.0
    for_operators = shift if t >= priors.length else 0.0
    for token in range(len(out)):
        logit = priors.bias[token] + (for_operators if rules.arity[token] else for_leaves)
        out[token] = logit if advance(rules, state, t, token) else -math.inf


@kernel
def _draw_step(
    rules: Automaton,
    priors: Priors,
    states: np.ndarray,
    drawn: Population,
    t: int,
    live: np.ndarray,
    logits: np.ndarray,
    stream: np.ndarray,
) -> int:
    """Draw token t of every live row, and return how many stay live.

    The rows of `live` are: the expression, its place in the step before, its parent, and its sibling.
    An expression that meets a dead end keeps length 0.
    """
    remaining, odds = 0, logits[-1]
    for k in range(len(logits) - 1):
        i = live[0, k]
        state = states[i]
        if t == 0:
            begin(rules, state)
        _fill_priors(rules, priors, state, t, odds)
        highest, total = -math.inf, 0.0
        for token in range(len(odds)):
            odds[token] += logits[k, token]
            highest = max(highest, odds[token])
        if highest == -math.inf:
            continue
        for token in range(len(odds)):
            total += math.exp(odds[token] - highest)
            odds[token] = total
        point, token = uniform(stream) * total, 0
        while odds[token] <= point:
            token += 1
        advance(rules, state, t, token)
        drawn.tokens[i, t], slot = token, open_slot(state, t + 1)
        if slot:
            live[0, remaining], live[1, remaining] = i, k
            live[2, remaining], live[3, remaining] = state[slot, PARENT], state[slot, SIBLING]
            remaining += 1
        else:
            drawn.lengths[i] = t + 1
    return remaining


def draw(
    rules: Automaton, priors: Priors, count: int, stream: np.ndarray, policy: Policy | None
) -> Population:
    """Try `count` expressions, and return those that met no dead end."""
    tokens = len(rules.arity)
    drawn, states = Population.empty(count, rules.limits[MAX_LENGTH]), new_states(rules, count)
    live = np.stack([np.arange(count)] * 2 + [np.full(count, tokens)] * 2)
    logits, t = np.zeros((count + 1, tokens)), 0  # the extra row is scratch
    while count:
        if policy:
            logits[:count] = policy(t, live[2:, :count], live[1, :count])
        else:
            logits[:count] = 0.0
        count = _draw_step(rules, priors, states, drawn, t, live, logits[: count + 1], stream)
        t += 1
    return drawn.take(drawn.lengths > 0)


@kernel
def _replay(rules: Automaton, priors: Priors, state: np.ndarray, expressions: Population, out: Trace) -> None:
    for i in range(len(expressions.lengths)):
        begin(rules, state)
        for t in range(expressions.lengths[i]):
            slot = open_slot(state, t)
            out.relatives[i, t, 0], out.relatives[i, t, 1] = state[slot, PARENT], state[slot, SIBLING]
            _fill_priors(rules, priors, state, t, out.priors[i, t])
            advance(rules, state, t, expressions.tokens[i, t])


def trace(rules: Automaton, priors: Priors, expressions: Population) -> Trace:
    """Replay legal expressions, wherever they came from, as if they had been drawn."""
    shape = (expressions.size, int(expressions.lengths.max()))
    out = Trace(np.zeros((*shape, 2), np.int64), np.zeros((*shape, len(rules.arity))))
    _replay(rules, priors, new_states(rules, 1)[0], expressions, out)
    return out
