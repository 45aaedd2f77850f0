"""Fit and score whole populations: the kernel that a search spends its time in."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.fitting import tuning
from udsr_dsl.formulas.fitting.allowances import terms_allowed
from udsr_dsl.formulas.fitting.constants import minimise
from udsr_dsl.formulas.fitting.interpreter import forward, loss
from udsr_dsl.formulas.fitting.linear_terms import (
    ALONE,
    BY_INVERSE,
    JOINTLY,
    Buffers,
    bound_coefficients,
    choose_terms,
    has_inverse,
)
from udsr_dsl.formulas.fitting.program import assemble, tokens_allowed
from udsr_dsl.formulas.fitting.token_tables import NARROWS, SIZE, TokenTables
from udsr_dsl.formulas.fitting.tuning import Effort
from udsr_dsl.formulas.fitting.workspace import PARAMETER, TILE, Work, in_slot, operand
from udsr_dsl.formulas.space.unit_equations import CHOSEN, solve_units
from udsr_dsl.numerics.jit import helper, inlined, keep_apart, kernel
from udsr_dsl.numerics.lanes import LANES, load, row_of, store
from udsr_dsl.numerics.random import uniform


class Scores(NamedTuple):
    """For each expression: its loss, about how many nodes it prints as, and its hash."""

    losses: np.ndarray
    sizes: np.ndarray
    keys: np.ndarray


class Probing(NamedTuple):
    """A sample of further points, and the tables' outputs there: row `expression * outputs + output`."""

    sample: np.ndarray
    values: np.ndarray


@helper
def _first_value(work: Work, k: int, attempt: int) -> float:
    """The stated start on the first attempt, and later one at random, of a likely size."""
    keep_apart()
    low, high, named = work.lower[k], work.upper[k], k < work.named
    value = work.start[k] if named else 1.0
    if attempt:
        sign = -1.0 if uniform(work.stream) < tuning.NEGATIVE_START else 1.0
        size = math.exp(tuning.START_LOGS * uniform(work.stream) - tuning.START_LOGS / 2)
        value = sign * (work.size_hint[k] if named else 1.0) * size
    if named and work.pull[k]:
        return work.start[k]
    if low < value < high or (named and not attempt):
        return value
    if high - low < math.inf:
        return low + (high - low) * (uniform(work.stream) if attempt else 0.5)
    end = low if low > -math.inf else high
    return end + abs(value) * max(1.0, abs(end)) * (1.0 if end == low else -1.0)


@helper
def set_start(work: Work, attempt: int, warm: bool) -> bool:
    """Set every number, and make every LINEAR its first term. False if one has no term that it may use."""
    keep_apart()
    work.count = work.constants + work.linears
    for linear in range(work.linears + 1):
        work.linear_start[linear], work.term[work.constants + linear] = work.constants + linear, 0
        if linear < work.linears and work.linear_terms[linear, 0] == work.linear_terms[linear, 1]:
            return False
    bound_coefficients(work)
    for k in range(work.count):
        if warm and k < work.named:
            work.parameters[k] = work.warm[k]
        elif work.per_group <= k < work.grouped:
            work.parameters[k] = work.parameters[k - work.per_group]
        else:
            work.parameters[k] = _first_value(work, k, attempt)
    return True


@helper
def warm_attempt(work: Work, effort: Effort) -> int:
    """The attempt that starts from the best params so far, or -1."""
    if not work.has_warm:
        return -1
    return 0 if effort.starts == 1 and uniform(work.stream) < tuning.WARM_START else 1


@helper
def _keep(work: Work) -> None:
    keep_apart()
    for k in range(work.count):
        work.kept_parameters[k], work.kept_term[k] = work.parameters[k], work.term[k]
    for linear in range(work.linears + 1):
        work.kept_start[linear] = work.linear_start[linear]


@helper
def _restore(work: Work) -> None:
    keep_apart()
    work.count = work.kept_start[work.linears]
    for k in range(work.count):
        work.parameters[k], work.term[k] = work.kept_parameters[k], work.kept_term[k]
    for linear in range(work.linears + 1):
        work.linear_start[linear] = work.kept_start[linear]
    bound_coefficients(work)


@helper
def _try_integer_exponents(work: Work, sample: np.ndarray, effort: Effort, best: float) -> float:
    """An exponent over a negative base has no derivative, so it is searched among the integers."""
    keep_apart()
    for i in range(work.size):
        exponent = work.right[i]
        if work.code[i] != op.POW or exponent < 0 or work.code[exponent] != PARAMETER:
            continue
        k = in_slot(work, work.left[exponent], 0)
        _restore(work)
        work.parameters[k] += 0.5
        if k < work.grouped or loss(work, sample) < math.inf:
            continue
        for whole in tuning.INTEGER_EXPONENTS:
            _restore(work)
            work.parameters[k], work.fixed[k] = whole, True
            if work.lower[k] <= whole <= work.upper[k]:
                value = minimise(work, sample, effort.steps, effort.tolerance, work.count > 1)
                if value < best:
                    best = value
                    _keep(work)
    return best


@helper
def _choose_all_terms(
    work: Work, terms: np.ndarray, costs: np.ndarray, buffers: Buffers, effort: Effort, turn: int, alone: bool
) -> int:
    """Returns 1 if that was the whole fit, -1 if the fit has failed, and otherwise 0."""
    keep_apart()
    for linear in range(work.linears):
        way = JOINTLY if turn else BY_INVERSE if has_inverse(work, linear) else ALONE
        if way == ALONE and linear == 0:  # a first step from a poor level can jump across a pole
            minimise(work, buffers.sample, effort.steps // 2, tuning.LEVELLING_TOLERANCE, True)
        chosen = choose_terms(work, terms, costs, buffers, linear, effort.terms, effort.extra_terms, way)
        if way == BY_INVERSE and alone:
            return 1 if chosen else -1
    return 0


@helper
def _fit(work: Work, terms: np.ndarray, costs: np.ndarray, buffers: Buffers, effort: Effort) -> float:
    """Fit the assembled program, leave its best parameters in the workspace, and return its loss."""
    keep_apart()
    numbers = False
    for i in range(work.size):
        numbers |= work.code[i] == PARAMETER
    if not numbers and not work.linears:
        for k in range(work.named):
            work.parameters[k] = work.start[k]
        return loss(work, buffers.sample)
    alone, project = work.linears == 1 and not numbers, work.linears + work.named > 0
    unbounded = work.linear_range[0, 0] == -math.inf and work.linear_range[0, 1] == math.inf
    solved = unbounded and work.reweighting < 0 and not effort.polish  # by a closed form, if there is one
    best, starts, attempt, warm = math.inf, 0, 0, warm_attempt(work, effort)
    while (
        starts < effort.starts
        and attempt < effort.starts + tuning.START_ATTEMPTS
        and best > max(buffers.floor, effort.enough)
    ):
        if not set_start(work, attempt, attempt == warm):
            return math.inf
        attempt, reached = attempt + 1, math.inf
        for turn in range(effort.rounds if work.linears else 1):
            closed_form = _choose_all_terms(work, terms, costs, buffers, effort, turn, alone)
            if closed_form < 0:
                return math.inf
            steps = 0 if closed_form and solved else effort.steps
            value = minimise(work, buffers.sample, steps, effort.tolerance, project and not closed_form)
            if value < best and terms_allowed(work, costs, buffers.ledger):
                best = value
                _keep(work)
            if closed_form:
                return best
            starts += turn == 0 and value < math.inf
            if not buffers.floor < value < tuning.ROUND_GAIN * reached:
                break
            reached = value
    if best < math.inf:
        best = _try_integer_exponents(work, buffers.sample, effort, best)
        _restore(work)
    return best


@helper
def _fit_each_way(
    work: Work, tables: TokenTables, buffers: Buffers, effort: Effort, tokens: np.ndarray, key: int
) -> float:
    """Fit with each choice of dimensions for the LINEARs, and end on the best."""
    keep_apart()
    if len(tables.allowances.tokens) and not tokens_allowed(work, tables, tokens, buffers.ledger):
        return math.inf
    narrowed = False
    for token in tokens:
        narrowed |= tables.tokens[token, NARROWS] != 0
    best, best_way, way, again = math.inf, 0, 0, False
    while True:
        if narrowed and not (way < effort.ways and solve_units(tables.units, buffers.equations, tokens, way)):
            if best == math.inf or best_way == way - 1:
                return best
            way, again = best_way, True
            continue
        work.stream[0] = key
        assembled = assemble(work, tables, tokens, buffers.equations[CHOSEN])
        value = _fit(work, tables.terms, tables.allowances.terms, buffers, effort) if assembled else math.inf
        if again or not narrowed:
            return value
        if value < best:
            best, best_way = value, way
        way += 1


@helper
def _probe(work: Work, probing: Probing, row: int, outputs: int) -> None:
    keep_apart()
    size, work.size = work.size, work.whole_size
    for start in range(0, probing.sample.shape[1], TILE):
        width = min(TILE, probing.sample.shape[1] - start)
        forward(work, probing.sample, start, width, False)
        for n in range(outputs):
            values = operand(work, probing.sample, work.outputs[n], start)
            out = row_of(probing.values, row + n, start)
            for r in range(0, width, LANES):
                store(out, r, load(values, r))
    work.size = size


@inlined
def printed_size(work: Work, tables: TokenTables, tokens: np.ndarray, value: float) -> int:
    """With the terms of the fit whose loss is `value`."""
    printed = 0
    for token in tokens:
        printed += tables.tokens[token, SIZE]
    for linear in range(work.linears if value < math.inf else 0):
        for k in range(work.linear_start[linear], work.linear_start[linear + 1]):
            printed += tables.term_facts[work.linear_terms[linear, 0] + work.term[k], 1]
    return max(1, printed)


@kernel
def score(
    works: np.ndarray,
    tables: TokenTables,
    buffers: Buffers,
    effort: Effort,
    population: Population,
    rows: np.ndarray,
    out: Scores,
    probing: Probing,
) -> None:
    """Score the given rows. Random starts come from `out.keys`, so no result depends on the thread."""
    keep_apart()
    work, outputs = works[0], len(tables.outputs)
    for i in rows:
        tokens = population.tokens[i, : population.lengths[i]]
        value = _fit_each_way(work, tables, buffers, effort, tokens, out.keys[i])
        out.losses[i], out.sizes[i] = value, printed_size(work, tables, tokens, value)
        if len(probing.values) and value < math.inf:
            _probe(work, probing, i * outputs, outputs)
