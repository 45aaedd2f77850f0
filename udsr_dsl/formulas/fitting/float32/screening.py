"""The float32 twin of `candidates.score`. What it cannot do, or cannot vouch for, it leaves UNSURE."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.fitting import tuning
from udsr_dsl.formulas.fitting.candidates import Scores, printed_size, set_start, warm_attempt
from udsr_dsl.formulas.fitting.float32.interpreter import EVERY, UNSURE, evaluate, minimise
from udsr_dsl.formulas.fitting.float32.linear import Products, fit_linear
from udsr_dsl.formulas.fitting.float32.tiles import MOST_INSTRUCTIONS, MOST_NUMBERS
from udsr_dsl.formulas.fitting.linear_terms import Buffers, has_inverse, selection
from udsr_dsl.formulas.fitting.program import assemble, tokens_allowed
from udsr_dsl.formulas.fitting.token_tables import NARROWS, TokenTables
from udsr_dsl.formulas.fitting.tuning import Effort
from udsr_dsl.formulas.fitting.workspace import PARAMETER, Work, mark_dependents
from udsr_dsl.formulas.space.unit_equations import CHOSEN
from udsr_dsl.numerics.float32 import CAN_APPLY
from udsr_dsl.numerics.jit import inlined, keep_apart, kernel


@inlined
def _fit_numbers(work: Work, tiles: np.ndarray, effort: Effort) -> float:
    """From the first start that is defined, of the same starts as in float64."""
    mark_dependents(work, -1)
    warm = warm_attempt(work, effort)
    for attempt in range(1 + tuning.START_ATTEMPTS):
        set_start(work, attempt, attempt == warm)
        value = evaluate(work, tiles, EVERY, True)
        if value < math.inf:
            return minimise(work, tiles, effort.steps, effort.tolerance, work.named > 0)
        if value != math.inf:
            break
    return value


@inlined
def _fit(
    work: Work, tables: TokenTables, buffers: Buffers, tiles: np.ndarray, products: Products, effort: Effort
) -> float:
    numbers, supported = False, work.size <= MOST_INSTRUCTIONS and work.count <= MOST_NUMBERS
    for i in range(work.size):
        numbers |= work.code[i] == PARAMETER
        supported &= CAN_APPLY[max(0, work.code[i])]
    if not supported:
        return UNSURE
    if not work.linears:
        return _fit_numbers(work, tiles, effort) if numbers else evaluate(work, tiles, EVERY, False)
    costs, bounded = (
        tables.allowances.terms,
        work.linear_range[0, 0] > -math.inf or work.linear_range[0, 1] < math.inf,
    )
    if (
        numbers
        or bounded
        or work.linears > 1
        or len(costs)
        or not (set_start(work, 0, False) and has_inverse(work, 0))
    ):
        return UNSURE
    terms = tables.terms[work.linear_call[0]][work.linear_terms[0, 0] : work.linear_terms[0, 1]]
    limits = selection(work, costs, buffers, 0, effort.terms, effort.extra_terms, 0, False)
    return fit_linear(work, tiles, terms, products, limits)


@kernel
def screen(
    works: np.ndarray,
    tables: TokenTables,
    buffers: Buffers,
    tiles: np.ndarray,
    products: Products,
    effort: Effort,
    population: Population,
    rows: np.ndarray,
    out: Scores,
) -> None:
    """Score the given rows, with one start each."""
    keep_apart()
    work = works[0]
    for i in rows:
        tokens, value, narrowed = population.tokens[i, : population.lengths[i]], UNSURE, False
        for token in tokens:
            narrowed |= tables.tokens[token, NARROWS] != 0
        work.stream[0] = out.keys[i]
        if len(tables.allowances.tokens) and not tokens_allowed(work, tables, tokens, buffers.ledger):
            value = math.inf
        elif not narrowed and assemble(work, tables, tokens, buffers.equations[CHOSEN]):
            value = _fit(work, tables, buffers, tiles, products, effort)
        out.losses[i] = value if value > tuning.NEAR_EXACT else UNSURE
        out.sizes[i] = printed_size(work, tables, tokens, value)
