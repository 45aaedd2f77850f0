"""Fit and score whole populations: the kernel that a search spends its time in."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from udsr_dsl.compiled.jit import helper, inlined, keep_apart, kernel
from udsr_dsl.compiled.random import uniform
from udsr_dsl.expression import operators as op
from udsr_dsl.expression.population import Population
from udsr_dsl.fitting.constants import minimise
from udsr_dsl.fitting.inversion import invert, is_invertible, linearise
from udsr_dsl.fitting.machine import loss
from udsr_dsl.fitting.program import SIZE, Library, assemble
from udsr_dsl.fitting.sparse import Selection, select_terms
from udsr_dsl.fitting.workspace import MAX_PARAMETERS, MAX_TERMS, PARAMETER, Work, mark_dependents

_START_ATTEMPTS = 3  # random starts tried when a start is not finite
_ROUNDS = 3  # of choosing terms and then fitting everything, where no closed form exists
_INTEGER_EXPONENTS = (2.0, 3.0, -1.0, -2.0, 4.0, -3.0, 5.0, -4.0, 6.0, 1.0)


class Effort(NamedTuple):
    """How hard to fit. `polish` refits a LINEAR found by inversion against the target itself."""

    starts: int
    steps: int
    tolerance: float
    terms: int
    extra_terms: int
    polish: bool


class Bench(NamedTuple):
    """A sample, and one thread's buffers for fitting on it. `rows` leaves out the padding."""

    sample: np.ndarray
    scratch: np.ndarray
    norms: np.ndarray
    rows: int
    floor: float


class Scores(NamedTuple):
    """For each expression: its loss, about how many nodes it prints as, and its hash."""

    losses: np.ndarray
    sizes: np.ndarray
    keys: np.ndarray


@helper
def _replace_terms(work: Work, linear: int, count: int) -> None:
    """Give a LINEAR the `count` picked terms, moving the coefficients of the later ones."""
    keep_apart()
    start, end = work.linear_start[linear], work.linear_start[linear + 1]
    shift = count - (end - start)
    for i in range(work.count - end):
        k = end + i if shift < 0 else work.count - 1 - i
        work.parameters[k + shift], work.term[k + shift] = work.parameters[k], work.term[k]
    for i in range(count):
        work.parameters[start + i], work.term[start + i] = work.picked_value[i], work.picked_term[i]
    for later in range(linear + 1, work.linears + 1):
        work.linear_start[later] += shift
    work.count += shift


@helper
def _choose_terms(
    work: Work, library: Library, bench: Bench, effort: Effort, linear: int, by_inverse: bool
) -> bool:
    keep_apart()
    if by_inverse:
        posed = invert(work, bench.sample, bench.scratch)
    else:
        posed = linearise(work, bench.sample, bench.scratch, work.linear_at[linear])
    if not posed:
        return False
    choice = library.choices[work.linear_choice[linear]]
    room = min(MAX_TERMS, (MAX_PARAMETERS - work.constants) // work.linears, max(1, bench.rows - 1))
    keep = min(choice[2], effort.terms, room)
    limits = Selection(keep, min(keep + effort.extra_terms, room), bench.rows, bench.floor * 1e-3)
    count = select_terms(
        work, bench.sample, library.terms[choice[0] : choice[1]], bench.scratch, bench.norms, limits
    )
    if count:
        _replace_terms(work, linear, count)
    return count > 0


@inlined
def _start(work: Work, library: Library, at_random: bool) -> bool:
    """Set every CONST, and make every LINEAR its first term. False if one has no term that it may use."""
    work.count = work.constants + work.linears
    for k in range(work.count):
        work.parameters[k] = 1.0
        if at_random:
            sign = -1.0 if uniform(work.stream) < 0.35 else 1.0
            work.parameters[k] = sign * math.exp(5.0 * uniform(work.stream) - 2.5)
    for linear in range(work.linears):
        choice = library.choices[work.linear_choice[linear]]
        if choice[0] == choice[1]:
            return False
        work.linear_start[linear], work.term[work.constants + linear] = (
            work.constants + linear,
            library.terms[choice[0]],
        )
    work.linear_start[work.linears] = work.count
    return True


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


@helper
def _try_integer_exponents(work: Work, sample: np.ndarray, effort: Effort, best: float) -> float:
    """An exponent over a negative base has no derivative, so it is searched among the integers."""
    keep_apart()
    for i in range(work.size):
        exponent = work.right[i]
        if work.code[i] != op.POW or exponent < 0 or work.code[exponent] != PARAMETER:
            continue
        k = work.left[exponent]
        _restore(work)
        work.parameters[k] += 0.5
        if loss(work, sample) < math.inf:
            continue
        for whole in _INTEGER_EXPONENTS:
            _restore(work)
            work.parameters[k], work.fixed[k] = whole, True
            value = minimise(work, sample, effort.steps, effort.tolerance)
            if value < best:
                best = value
                _keep(work)
    return best


@helper
def _fit(work: Work, library: Library, bench: Bench, effort: Effort) -> float:
    """Fit the assembled program, leave its best parameters in the workspace, and return its loss."""
    keep_apart()
    if work.constants + work.linears == 0:
        return loss(work, bench.sample)
    best, starts, attempt = math.inf, 0, 0
    while starts < effort.starts and attempt < effort.starts + _START_ATTEMPTS and best > bench.floor:
        if not _start(work, library, attempt > 0):
            return math.inf
        attempt += 1
        closed_form, reached = False, math.inf
        for turn in range(_ROUNDS if work.linears else 1):
            for linear in range(work.linears):
                mark_dependents(work, work.linear_at[linear])
                by_inverse = is_invertible(work)
                closed_form = by_inverse and work.constants == 0 and work.linears == 1
                if not _choose_terms(work, library, bench, effort, linear, by_inverse) and closed_form:
                    return math.inf
            for k in range(work.count):
                work.fixed[k] = False
            steps = effort.steps if effort.polish or not closed_form else 0
            value = minimise(work, bench.sample, steps, effort.tolerance)
            if value < best:
                best = value
                _keep(work)
            if closed_form:
                return best
            starts += turn == 0 and value < math.inf
            if not bench.floor < value < 0.9 * reached:
                break
            reached = value
    if best < math.inf:
        best = _try_integer_exponents(work, bench.sample, effort, best)
        _restore(work)
    return best


@kernel
def score(
    works: np.ndarray,
    library: Library,
    bench: Bench,
    effort: Effort,
    population: Population,
    rows: np.ndarray,
    out: Scores,
) -> None:
    """Score the given rows. Random starts come from `out.keys`, so no result depends on the thread."""
    keep_apart()
    work = works[0]
    for i in rows:
        tokens = population.tokens[i, : population.lengths[i]]
        work.stream[0] = out.keys[i]
        value = _fit(work, library, bench, effort) if assemble(work, library, tokens) else math.inf
        printed = 0
        for token in tokens:
            printed += library.tokens[token, SIZE]
        if value < math.inf:
            for k in range(work.constants, work.count):
                printed += library.sizes[work.term[k]]
        out.losses[i], out.sizes[i] = value, max(1, printed)
