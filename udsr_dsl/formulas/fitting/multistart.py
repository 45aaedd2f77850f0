"""Fit a formula that the user stated, a model without holes or a guess, from many starts."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from udsr_dsl.expression.derivatives import derivative
from udsr_dsl.expression.tree import Apply, inputs_of
from udsr_dsl.formulas.fitting.formula import Formula, number_constants
from udsr_dsl.formulas.fitting.mending import FULL, SCOUTING, mended, with_a_zero
from udsr_dsl.formulas.fitting.orthogonal import is_far
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter, integer_exponents
from udsr_dsl.formulas.fitting.structure import locations
from udsr_dsl.formulas.fitting.thresholds import CAREFUL, THOROUGH, has_threshold, placed
from udsr_dsl.formulas.fitting.unknowns import Unknown
from udsr_dsl.language.bound import BoundSpec

STARTS, _STEPS = 160, 300  # there is only one formula, so it can afford far more than a search does
_MOST_OPTIMA, _RIVAL_LOSS = 6, 2  # those that are kept, up to this multiple of the best loss
_MENDING_DRAWS, _MENDING_STARTS = 24, 4  # drawn, and descended from; those with the properties first
_SAME_OPTIMUM = 1e-3  # of the loss, among fits that are not yet polished
_SPREADS = (0.05, 0.3, 1.0, 3.0)  # of the logarithm of a random start, about the stated one
_FROM_DATA, _CELL = 0.4, 0.6  # chances that a start takes sizes from the data, and then that a number does
_PLACED = 0.6  # the chance that a number such as the `t0` of t - t0 starts at one of the values of t
_FLIP = 0.2  # the chance of the other sign, in the wider spreads
_WIDEST_SCAN = 40  # a range up to so wide has every integer tried as an exponent
_INTEGERS = (2.0, 3.0, -1.0, -2.0, 4.0, -3.0, 1.0, 5.0, 6.0)  # exponents that laws have, for a wider range
_EQUAL = 1e-9  # of the loss; descents to one optimum end within this of each other


def stated_formula(stated: Formula, spec: BoundSpec, refitter: Refitter) -> Formula:
    """A formula whose numbers have no values yet, with each at its start."""
    parts, numbers = number_constants(Apply("", (stated.skeleton, *stated.bodies.values())))
    assert isinstance(parts, Apply)
    skeleton, bodies = parts.args[0], dict(zip(stated.bodies, parts.args[1:], strict=True))
    values, groups = dict.fromkeys(numbers, 1.0), {}
    for param in spec.params:
        start = refitter.unknown(stated, param.name).start
        if param.per_group:
            groups[param.name] = (start,) * len(refitter.data.labels)
        else:
            values[param.name] = start
    return Formula(skeleton, values, bodies, groups).trimmed()


def fit_from_many_starts(
    formula: Formula, problem: Problem, rng: np.random.Generator, starts: int, deadline: float
) -> tuple[list[Fit], int]:
    """The best few distinct optima that have the required properties, and how many starts were tried.

    Of equal ones it takes the nearest to the start. An optimum that breaks a property is mended. If
    none can be, it gives the best.
    """
    refitter, switches = problem.trial, has_threshold(formula)
    rng = np.random.default_rng(0) if switches else rng  # of equally good places, every seed takes the same
    fits: list[Fit] = []
    tried = 0
    for tried, (start, fixed) in enumerate(_starts(formula, refitter, rng), 1):
        fit = refitter.refit(start, _STEPS, fixed, project=tried % 2 == 0)
        fits += [replace(fit, curvature=np.empty(0))] * (fit.loss < math.inf)
        if tried >= starts or not len(fit.numbers) or (fits and time.perf_counter() > deadline):
            break
    fits = _with_thresholds_placed(fits, problem, deadline) if switches else fits

    def distance(fit: Fit) -> float:
        known = [refitter.unknown(formula, name) for name in fit.names]
        return math.hypot(*((x - u.start) / u.size_hint for x, u in zip(fit.numbers, known, strict=True)))

    optima: list[list[Fit]] = []
    for fit in sorted(fits, key=lambda fit: fit.loss):
        if optima and fit.loss <= max(optima[-1][0].loss * (1 + _EQUAL), refitter.likelihood.floor):
            optima[-1].append(fit)
        else:
            optima.append([fit])
    ranked = [sorted(equals, key=distance) for equals in optima]
    found: list[Fit] = []
    broken: list[Fit] = []
    for equals in ranked:
        if len(found) == _MOST_OPTIMA or (found and equals[0].loss > _RIVAL_LOSS * found[0].loss):
            break
        kept = next((fit for fit in equals if problem.shape.holds(fit.formula)), None)
        if kept and not any(_same_curve(kept, other, refitter) for other in found):
            found.append(kept)
        elif not found and len(broken) < _MOST_OPTIMA:
            broken.append(equals[0])
    if broken:
        problem.shape.free_optima[formula.expr] = broken[0].formula
        found = sorted([*found, *_mended(broken, formula, problem, rng, deadline)], key=lambda fit: fit.loss)
        found = [fit for fit in found[:_MOST_OPTIMA] if fit.loss <= _RIVAL_LOSS * found[0].loss]
    return found or broken[:1], tried


def _same_curve(fit: Fit, better: Fit, refitter: Refitter) -> bool:
    """Whether no measurement of these rows could tell them apart: they differ by a χ² below 1."""
    data = replace(refitter.data, target=better.formula.predict(refitter.data))
    return refitter.likelihood.loss(data, fit.formula.predict(data)) * data.rows < better.loss


def _with_thresholds_placed(fits: list[Fit], problem: Problem, deadline: float) -> list[Fit]:
    """The best few, and the one from the stated start. The rest stay only if these all break a property."""
    refitter, found = problem.trial, list[Fit]()
    distinct = {float(f"{fit.loss:.4g}"): fit for fit in reversed(fits)}
    for fit in [*(distinct[loss] for loss in sorted(distinct)[:_MOST_OPTIMA]), *fits[:1]]:
        if not found or time.perf_counter() < deadline:
            whole = integer_exponents(fit.formula, refitter)
            start = placed(fit.formula, refitter, whole, CAREFUL if found else THOROUGH)
            found.append(refitter.refit(start, _STEPS, whole))
    return found if any(problem.shape.holds(fit.formula) for fit in found) else [*found, *fits]


def _mended(
    broken: list[Fit], stated: Formula, problem: Problem, rng: np.random.Generator, deadline: float
) -> list[Fit]:
    """The distinct optima under the properties. Not all lie near a free one, so it tries starts too."""
    refitter, shape = problem.trial, problem.shape
    whole, found = integer_exponents(stated, refitter), list[Fit]()

    def in_time() -> bool:
        return time.perf_counter() < deadline

    def keep(fit: Fit | None) -> None:
        if fit and not any(math.isclose(fit.loss, other.loss, rel_tol=_SAME_OPTIMUM) for other in found):
            found.append(fit)

    best, *others = (refitter.refit(fit.formula, steps=0) for fit in broken)
    keep(mended(best, refitter, shape, FULL, whole, in_time=in_time))
    for free in others:
        if in_time() and all(free.loss < fit.loss for fit in found):
            keep(mended(free, refitter, shape, SCOUTING, whole, in_time=in_time))
    if not found or not _is_linear(stated):  # else the problem is convex, and has no other optimum
        drawn = [start for start, _ in itertools.islice(_starts(stated, refitter, rng), 1, _MENDING_DRAWS)]
        drawn[1:] = sorted(drawn[1:], key=lambda start: not (in_time() and shape.holds(start)))
        for start in itertools.takewhile(lambda _: in_time(), drawn[:_MENDING_STARTS]):
            keep(mended(best, refitter, shape, SCOUTING, whole, start, in_time=in_time))
        keep(with_a_zero(best, refitter, shape, whole, in_time))
    return found


def _is_linear(formula: Formula) -> bool:
    names = {*formula.values, *formula.groups}
    return not any(names.intersection(inputs_of(derivative(formula.expr, name))) for name in names)


def _starts(
    formula: Formula, refitter: Refitter, rng: np.random.Generator
) -> Iterator[tuple[Formula, list[str]]]:
    whole = integer_exponents(formula, refitter)
    inputs, places = refitter.data.inputs, locations(formula.expr)
    columns = [*inputs.values(), refitter.data.target]
    columns += [column - np.median(column) for column in columns if is_far(column)]
    yield formula, whole
    yield formula, whole

    def drawn(name: str, spread: float, from_data: bool) -> float:
        known: Unknown = refitter.unknown(formula, name)
        value = (known.start or known.size_hint) * math.exp(rng.normal(0, spread))
        if name in whole:
            value = rng.choice(_integers_within(known))
        elif places.get(name) in inputs and rng.random() < _PLACED:
            value = rng.choice(inputs[places[name]])
        elif from_data and rng.random() < _CELL and (cell := rng.choice(columns[rng.integers(len(columns))])):
            value = cell ** rng.choice([1, 1, -1])
        if name not in whole and spread >= 1 and rng.random() < _FLIP:
            value = -value
        if not known.lower <= value <= known.upper:
            finite = known.upper - known.lower < math.inf
            value = rng.uniform(known.lower, known.upper) if finite else known.start
        return float(value)

    while True:
        spread, from_data = rng.choice(_SPREADS), rng.random() < _FROM_DATA
        values = {name: drawn(name, spread, from_data) for name in formula.values}
        groups = {name: (drawn(name, spread, from_data),) * len(old) for name, old in formula.groups.items()}
        yield replace(formula, values=values, groups=groups), whole


def _integers_within(known: Unknown) -> list[float]:
    options = [*_INTEGERS, float(round(known.start))]
    if known.upper - known.lower <= _WIDEST_SCAN:
        options = [*map(float, range(math.ceil(known.lower), math.floor(known.upper) + 1))]
    return [n for n in options if known.lower <= n <= known.upper] or [known.start]
