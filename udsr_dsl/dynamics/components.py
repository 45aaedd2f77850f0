"""Handing a hole to the search for formulas, for the forms that no sum of the dictionary has."""

from __future__ import annotations

import math
import time
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.dynamics.meter import Meter
from udsr_dsl.dynamics.screening import Screen
from udsr_dsl.dynamics.terms import Terms, split
from udsr_dsl.dynamics.vocabulary import Vocabulary
from udsr_dsl.errors import SearchError
from udsr_dsl.expression.tree import Number
from udsr_dsl.family.request import Request
from udsr_dsl.formulas.engine import run
from udsr_dsl.language.bound import Kind
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.syntax.nodes import Program

_ROWS = 200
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
    tokens = vocabulary.hole.tokens
    fits = any(token.kind in (Kind.CONST, Kind.LINEAR) for token in tokens)
    literals = {token.value for token in tokens if token.kind is Kind.KNOWN}

    def is_fitted(number: Number, is_exponent: bool) -> bool:
        is_round = number.value in literals or (is_exponent and number.value % 0.5 == 0)
        return fits and number.dimension is None and not is_round

    return [split(model._recipe.expr, is_fitted) for model in result.front]
