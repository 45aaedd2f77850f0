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
    branch,
    follow,
    look_ahead,
    new_state,
    new_states,
    one_state,
    open_slot,
    whereabouts,
)
from udsr_dsl.language.bound import Hole
from udsr_dsl.language.rules.primitives import Aim, Bias
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.numerics.jit import helper, kernel
from udsr_dsl.numerics.random import new_stream, uniform

_LENGTH_VARIANCE = 5.0  # of the Gaussian about a preferred length, in tokens squared
_PAST_THE_AIM = (
    2.2  # under units, logits against each token by which an expression looks like passing the aim
)
_PAST_THE_END = 3.0  # logits, for looking like overrunning the limit

# Given the step, each live prefix's parent and sibling, and where it stood in the step before: logits.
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


@helper
def _tally(odds: np.ndarray, logits: np.ndarray, draws: int, stream: np.ndarray, out: np.ndarray) -> None:
    """How often each token comes up in so many draws: never, at a dead end. `odds` come as the priors."""
    highest, total = -math.inf, 0.0
    for token in range(len(odds)):
        odds[token] += logits[token]
        highest, out[token] = max(highest, odds[token]), 0
    for token in range(len(odds)):
        total += math.exp(odds[token] - highest) if odds[token] > -math.inf else 0.0
        odds[token] = total
    for _ in range(draws if total else 0):
        point, token = uniform(stream) * total, 0
        for k in range(len(odds) - 1):
            token += odds[k] <= point
        out[token] += 1


@kernel
def _draw_step(
    rules: Automaton,
    priors: Priors,
    states: State,
    drawn: Population,
    copies: np.ndarray,
    t: int,
    used: int,
    live: np.ndarray,
    logits: np.ndarray,
    stream: np.ndarray,
) -> tuple[int, int]:
    """Draw token t after every live prefix. Returns how many are then live, and how many rows are in use.

    Draws that agree so far share a row, which counts their `copies`, and so its masks and logits are worked
    out once. One that meets a dead end keeps length 0. `live` has a half for even steps and one for odd, with
    these rows: the prefix's row, its place in the step before, its parent, and its sibling.
    """
    remaining, odds = 0, logits[-1]
    now, then = live[t % 2], live[1 - t % 2]
    for k in range(len(logits) - 1):
        first = now[0, k]
        if t == 0:
            begin(rules, one_state(states, first))
        _fill_priors(rules, priors, one_state(states, first), t, odds)
        _tally(odds, logits[k], copies[first], stream, states.outlook)
        is_taken = False
        for token in range(len(odds)):
            if not states.outlook[token]:
                continue
            i = used if is_taken else first
            if is_taken:
                branch(states, drawn, first, i, t)
                used += 1
            is_taken, rows = True, states.rows[i]
            drawn.tokens[i, t], copies[i] = token, states.outlook[token]
            follow(rules, one_state(states, i), drawn.tokens[i], t, t + 1)
            slot = open_slot(rows, t + 1)
            if slot:
                then[0, remaining], then[1, remaining] = i, k
                then[2, remaining], then[3, remaining] = rows[slot, PARENT], rows[slot, SIBLING]
                remaining += 1
            else:
                drawn.lengths[i] = t + 1
    return remaining, used


def draw(
    rules: Automaton, priors: Priors, count: int, rng: np.random.Generator, policy: Policy | None
) -> Population:
    """Try `count` expressions, and return those that met no dead end, in random order."""
    tokens, states, stream = len(rules.arity), new_states(rules, count), new_stream(rng)
    drawn, copies = Population.empty(count, width_of(rules)), np.full(count, count)
    live, logits = np.zeros((2, 4, count), np.int64), np.zeros((count + 1, tokens))  # one row is scratch
    live[0, 2:], t, alive, used = tokens, 0, 1, 1
    while alive:
        logits[:alive] = policy(t, live[t % 2, 2:, :alive], live[t % 2, 1, :alive]) if policy else 0.0
        alive, used = _draw_step(
            rules, priors, states, drawn, copies, t, used, live, logits[: alive + 1], stream
        )
        t += 1
    return drawn.take(rng.permutation(np.arange(count).repeat(copies * (drawn.lengths > 0))))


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
