"""Draw expressions token by token: a policy's logits, plus the soft priors, under the masks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.space.automaton import MAX_LENGTH, MIN_LENGTH, Automaton, width_of
from udsr_dsl.formulas.space.stepper import (
    PARENT,
    SIBLING,
    State,
    begin,
    follow,
    look_ahead,
    new_state,
    new_states,
    open_slot,
    whereabouts,
)
from udsr_dsl.language.bound import Hole
from udsr_dsl.language.rules.primitives import Aim, Bias
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.numerics.jit import helper, kernel
from udsr_dsl.numerics.random import uniform

_LENGTH_VARIANCE = 5.0  # of the Gaussian about a preferred length, in tokens squared
_PAST_THE_AIM = (
    2.2  # under units, logits against each token by which an expression looks like passing the aim
)
_PAST_THE_END = 3.0  # logits, for looking like overrunning the limit

# Given the step, each live row's parent and sibling, and where those rows stood in the step before: logits.
Policy = Callable[[int, np.ndarray, np.ndarray], np.ndarray]


class Priors(NamedTuple):
    bias: np.ndarray  # a logit for each token
    lengths: np.ndarray  # for each hole the preferred length, or 0


class Trace(NamedTuple):
    """What a policy saw and was bound by at each step of some expressions."""

    relatives: np.ndarray  # [expression, step, parent or sibling]; "none" is the number of tokens
    priors: np.ndarray  # [expression, step, token]; minus infinity where masked


def compile_priors(holes: Sequence[Hole], rule_sets: Sequence[RuleSet]) -> Priors:
    biases = []
    for hole, rules in zip(holes, rule_sets, strict=True):
        names, arities = [t.name for t in hole.tokens], np.array([t.arity for t in hole.tokens], int)
        biases.append(sum((bias.logits(names, arities) for bias in rules.each(Bias)), np.zeros(len(names))))
    lengths = [next((aim.length for aim in reversed(rules.each(Aim))), 0) for rules in rule_sets]
    return Priors(np.concatenate(biases), np.array(lengths, np.int64))


@helper
def _fill_priors(rules: Automaton, priors: Priors, state: State, t: int, out: np.ndarray) -> None:
    """Under units, a token is judged not by the length so far, but by the likely length in the end."""
    hole, placed, slots = whereabouts(state.rows, t)
    preferred, longest = priors.lengths[hole], rules.limits[hole, MAX_LENGTH]
    shift = -((placed - preferred) ** 2) / (2 * _LENGTH_VARIANCE) if preferred and placed else 0.0
    for_leaves = shift if placed < preferred and slots == 1 else 0.0
    for_operators = shift if placed >= preferred else 0.0
    look_ahead(rules, state, t)
    if not rules.frames.has_units:
        for token in range(len(out)):
            logit = priors.bias[token] + (for_operators if rules.arity[token] else for_leaves)
            out[token] = logit if state.outlook[token] else -math.inf
        return
    aim = max(rules.limits[hole, MIN_LENGTH], min(preferred or longest, longest // 2))
    for token in range(len(out)):
        length = state.outlook[token]
        penalty = _PAST_THE_AIM * max(0, length - aim) + _PAST_THE_END * (length > longest)
        logit = priors.bias[token] + (0.0 if rules.arity[token] else for_leaves) - penalty
        out[token] = logit if length else -math.inf


@kernel
def _draw_step(
    rules: Automaton,
    priors: Priors,
    states: State,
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
        state = State(states.rows[i], states.frames[i], states.equations, states.outlook)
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
            total += math.exp(odds[token] - highest) if odds[token] > -math.inf else 0.0
            odds[token] = total
        point, token = uniform(stream) * total, 0
        while odds[token] <= point:
            token += 1
        drawn.tokens[i, t] = token
        follow(rules, state, drawn.tokens[i], t, t + 1)
        slot = open_slot(state.rows, t + 1)
        if slot:
            live[0, remaining], live[1, remaining] = i, k
            live[2, remaining], live[3, remaining] = state.rows[slot, PARENT], state.rows[slot, SIBLING]
            remaining += 1
        else:
            drawn.lengths[i] = t + 1
    return remaining


def draw(
    rules: Automaton, priors: Priors, count: int, stream: np.ndarray, policy: Policy | None
) -> Population:
    """Try `count` expressions, and return those that met no dead end."""
    tokens, states = len(rules.arity), new_states(rules, count)
    drawn = Population.empty(count, width_of(rules))
    live = np.stack([np.arange(count)] * 2 + [np.full(count, tokens)] * 2)
    logits, t = np.zeros((count + 1, tokens)), 0  # the extra row is scratch
    while count:
        logits[:count] = policy(t, live[2:, :count], live[1, :count]) if policy else 0.0
        count = _draw_step(rules, priors, states, drawn, t, live, logits[: count + 1], stream)
        t += 1
    return drawn.take(drawn.lengths > 0)


@kernel
def _replay(rules: Automaton, priors: Priors, state: State, expressions: Population, out: Trace) -> None:
    for i in range(len(expressions.lengths)):
        begin(rules, state)
        for t in range(expressions.lengths[i]):
            slot = open_slot(state.rows, t)
            out.relatives[i, t, 0], out.relatives[i, t, 1] = (
                state.rows[slot, PARENT],
                state.rows[slot, SIBLING],
            )
            _fill_priors(rules, priors, state, t, out.priors[i, t])
            follow(rules, state, expressions.tokens[i], t, t + 1)


def trace(rules: Automaton, priors: Priors, expressions: Population) -> Trace:
    """Replay legal expressions, wherever they came from, as if they had been drawn."""
    shape = (expressions.size, int(expressions.lengths.max()))
    out = Trace(np.zeros((*shape, 2), np.int64), np.zeros((*shape, len(rules.arity))))
    _replay(rules, priors, new_state(rules), expressions, out)
    return out
