"""Handing a hole to the search for formulas, for the forms that no sum of the dictionary has."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.dynamics.meter import Meter
from udsr_dsl.dynamics.screening import Screen
from udsr_dsl.dynamics.terms import Terms, read_leaf, split
from udsr_dsl.dynamics.vocabulary import Vocabulary
from udsr_dsl.errors import SearchError
from udsr_dsl.expression.tree import Expr, Number, size
from udsr_dsl.family.request import Request
from udsr_dsl.formulas.engine import run
from udsr_dsl.formulas.space.signatures import carries_units
from udsr_dsl.language.bound import Kind
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.syntax.nodes import Program

_ROWS = 200
_LONGER = 12  # nodes that multiplying out may add
_EDGE = 0.02  # the share of the points at each end that is left out, where the estimate is poorest
FORMULAS_PER_SIMULATION = 40  # evaluations that take about as long


def found_by_components(
    vocabulary: Vocabulary, screen: Screen, meter: Meter, evaluations: int, shares: int
) -> list[Terms]:
    """The front of a search on the hole's estimate. It gets one of so many `shares` of the budget."""
    values, columns = screen.estimate(), screen.calls[0]
    inputs = {name: columns[leaf.name] for name, leaf in vocabulary.leaves.items()}
    rows = np.unique(np.linspace(_EDGE, 1 - _EDGE, _ROWS) * len(values) // 1).astype(int)
    data = Dataset(inputs, values).take(rows)
    if not (np.isfinite([data.target, *data.inputs.values()]).all() and np.ptp(data.target) > 1e-140):
        return []
    began, outer, seconds = time.perf_counter(), meter.request, meter.seconds_left / shares
    evaluations = int(min(evaluations, max(1, FORMULAS_PER_SIMULATION * meter.evaluations_left / shares)))
    stop = Stop(max(seconds, 0.01) if seconds < math.inf else None, evaluations)
    request = Request(stop, outer.seed + meter.evaluations, outer.jobs, cluster=outer.cluster)
    space = vocabulary.space
    empty = Program((), (), frozenset(), space.spec.holes[0].library_span)
    try:
        result = run(space, data, replace(request, interrupt=outer.interrupt), empty)
    except SearchError:
        meter.evaluations += evaluations // FORMULAS_PER_SIMULATION
        return []
    meter.excuse(time.perf_counter() - began - result.seconds)
    meter.evaluations += result.evaluations // FORMULAS_PER_SIMULATION
    return [_terms(model._recipe.expr, vocabulary) for model in result.front]


def _terms(expr: Expr, vocabulary: Vocabulary) -> Terms:
    """Where no rule asks for its form it is multiplied out, to be priced as a screened sum is."""
    from udsr_dsl.expression.symbolic import NotAFormula, from_sympy, to_sympy

    hole = vocabulary.hole
    if vocabulary.is_free and (carries_units(hole) or not vocabulary.space.spec.units):
        with suppress(NotAFormula):
            whole = to_sympy(expr).expand(deep=False, power_exp=False, multinomial=False)
            expr = min(
                from_sympy(whole, read_leaf), expr, key=lambda one: size(one) - _LONGER * (one is not expr)
            )
        terms = split(expr, lambda number, is_exponent: not (is_exponent and number.value % 0.5 == 0))
        return tuple(term.times(1) for term in terms)
    fits = any(token.kind in (Kind.CONST, Kind.LINEAR) for token in hole.tokens)
    literals = {token.value for token in hole.tokens if token.kind is Kind.KNOWN}

    def is_fitted(number: Number, is_exponent: bool) -> bool:
        is_round = number.value in literals or (is_exponent and number.value % 0.5 == 0)
        return fits and number.dimension is None and not is_round

    return split(expr, is_fitted)
