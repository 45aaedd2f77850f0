"""Fitting a system of known form without starting values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from udsr_dsl.dynamics.crew import Crew
from udsr_dsl.dynamics.fitting import BRIEF, PATIENT, PULLS, Care, Fitter, Trial, deviance_of, slots_of
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.simulation import PLENTIFUL
from udsr_dsl.expression.tree import evaluate, inputs_of
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.language.checking.dynamics import start_name

_DECADES = 10.0 ** np.arange(-15, 15.1, 0.5)  # the sizes that are tried for a number
_PROBED_ROWS = 24
_SPREADS = (0.5, 1.0, 1.5, 0.5, 1.0, 2.5)  # of random starts about the natural size, in decades
_FLIPPED = 0.25  # the chance of a negative start, in every other round
_FEWEST, MOST_STARTS, _REPEATS = 12, 120, 5  # it ends early once the best optimum has been found so often
_HOPS, _HOP_SPREADS = 16, (0.3, 0.3, 0.3, 0.6)  # starts about the best fit, again whenever one beats it
_FREELY = 0  # the turn of a start that has neither a pull nor a horizon
_SAME = 0.05  # a difference in deviance
_HORIZONS = (0.1, 0.3)  # shares of each trajectory that are fitted first
_FAR = Care(40, 0.3, PLENTIFUL)


def natural_sizes(problem: Problem, formula: Formula, sized: Collection[str] = ()) -> Formula:
    """Each number without a start gets the size at which it changes a state by about the state's own size.

    One that saturates, such as K in x/(K + x), gets the size at which it counts most.
    """
    system, courses = problem.system, problem.courses
    parts, rows = system.parts(formula.expr), np.linspace(0, len(courses.times) - 1, _PROBED_ROWS).astype(int)
    known = {name: np.full(len(rows), size / 2) for name, size in problem.sizes.items()}
    for name, cells in zip(system.outputs, courses.measured[rows].T, strict=True):
        known[name] = np.where(np.isnan(cells), known.get(name, 1.0), cells)
    known |= {name: x[rows] for name, x in {system.time: courses.times, **courses.inputs}.items()}
    values = {**formula.values, **{name: x[0] for name, x in formula.groups.items()}}
    sizes = [problem.sizes[name] for name in system.states]
    pace, amounts = _pace(problem), [problem.sizes.get(name, 1.0) for name in system.outputs]
    scales = [*(size * pace for size in sizes), *amounts, *sizes]
    given = {one.name for one in problem.bound.spec.params if one.start is not None}.union(sized)
    loose = [name for name in values if name not in given and name not in map(start_name, system.states)]
    for name in loose * 2:
        low, high = problem.unknown(formula, name)[2:4]
        tries = np.unique(np.clip(-_DECADES if high <= 0 else _DECADES, low, high))
        effects = np.zeros(len(tries))
        for expr, scale in zip((*parts.rates, *parts.outputs, *parts.starts), scales, strict=True):
            if name in inputs_of(expr):
                with np.errstate(all="ignore"):
                    one, two = (
                        evaluate(expr, {**known, **values, name: x[:, None]}) for x in (tries, 2 * tries)
                    )
                    effects = np.fmax(effects, np.nanmean(np.nan_to_num(np.abs(two - one)), axis=1) / scale)
        if effects.any():
            enough = np.flatnonzero(effects >= min(0.5, effects.max()))
            values[name] = float(tries[enough[np.argmin(effects[enough])]])
    groups = {name: (values[name],) * len(x) if name in loose else x for name, x in formula.groups.items()}
    return replace(formula, values={name: values[name] for name in formula.values}, groups=groups)


def _pace(problem: Problem) -> float:
    """About how often in a unit of time the measured values change by their own size."""
    courses = problem.courses
    duration = float(np.mean([np.ptp(courses.times[span]) for span in courses.spans])) or 1.0
    turns = [1]
    for cells in courses.measured[courses.spans[0]].T:
        if len(values := cells[~np.isnan(cells)]) > 1 and np.ptp(values):
            is_out = np.abs(values - np.median(values)) > np.ptp(values) / 6
            turns.append(int(np.diff(values[is_out] > np.median(values)).sum()))
    return 2 * max(turns) / duration


def optima(
    problem: Problem,
    formula: Formula,
    rng: np.random.Generator,
    spend: Callable[[], bool],
    most: int,
    sized: Collection[str] = (),
    crew: Crew | None = None,
) -> list[Trial]:
    """The distinct fits that were reached, best first. The `sized` numbers already have fair values.

    With a `crew` the fit is the result itself, so it also hops about the best: starts from afar all tend to
    one of two close optima, such as those in which a quick and a slow step change places.
    """
    fitter = Fitter(problem, natural_sizes(problem, formula, sized), spend)
    found: list[Trial] = []
    wide, near = rng.spawn(2)
    starts = itertools.chain([fitter.start] * 2, _starts(fitter, fitter.start, _SPREADS, _FLIPPED, wide))
    calls = ((problem, fitter.formula, x, k) for k, x in zip(range(1, most + 1), starts, strict=False))
    trials = crew.results(_fitted, calls) if crew else (_fitted(*call, spend) for call in calls)
    for count, trial in enumerate(trials, start=1):
        found = sorted(filter(None, [*found, trial]), key=deviance_of)
        repeats = sum(one.deviance < found[0].deviance + _SAME for one in found)
        is_sure = repeats >= _REPEATS or (found and problem.noise.is_exact(found[0].predicted))
        if not fitter.names or (count >= _FEWEST and is_sure) or not spend():
            break
    while (
        crew
        and found
        and fitter.names
        and not (crew.meter.reason or problem.noise.is_exact(found[0].predicted))
    ):
        best, hops = found[0], _starts(fitter, found[0].numbers, _HOP_SPREADS, 0, near)
        calls = ((problem, fitter.formula, x, _FREELY) for x in itertools.islice(hops, min(most, _HOPS)))
        found = sorted(filter(None, [*found, *crew.results(_fitted, calls)]), key=deviance_of)
        if found[0].deviance > best.deviance - 1:
            break
    if len(problem.courses.labels) > 1 and len(found) > 1:
        found = sorted(filter(None, [*found, _best_of_each_group(fitter, found)]), key=deviance_of)
    distinct: list[Trial] = []
    for trial in found:
        if not any(_are_alike(trial, other) for other in distinct):
            distinct.append(trial)
    return distinct


def _best_of_each_group(fitter: Fitter, found: list[Trial]) -> Trial | None:
    """Each group's own numbers come from the fit that suits that group clearly best."""
    noise, courses, x = fitter.problem.noise, fitter.problem.courses, found[0].numbers.copy()
    weights, groups = noise.judged(found[0].predicted)[1], courses.groups[courses.cells[0]]
    squares = (((noise.values - one.predicted) * weights) ** 2 for one in found)
    misfits = np.array([np.bincount(groups, each, len(courses.labels)) for each in squares])
    misfits[1:] += 1
    own = slots_of(found[0].formula, len(courses.labels))[:, : len(found[0].formula.groups)]
    for slots, best in zip(own, misfits.argmin(axis=0), strict=True):
        x[slots] = found[best].numbers[slots]
    return fitter.fit(x, 0, PATIENT)


def _are_alike(one: Trial, other: Trial) -> bool:
    return abs(one.deviance - other.deviance) < _SAME and np.allclose(one.numbers, other.numbers, 0.05, 0)


def _starts(
    fitter: Fitter, centre: np.ndarray, spreads: Sequence[float], flipped: float, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """A per-group number moves alike in all groups. A measured start stays where it is."""
    outputs = fitter.problem.system.outputs
    names, slots = np.unique(fitter.names, return_inverse=True)
    moves = ~np.isin(names, [start_name(name + primes) for name in outputs for primes in ("", "'")])
    is_narrow = fitter.upper - fitter.lower < 1e3 * np.abs(centre)
    for count, spread in enumerate(itertools.cycle(spreads)):
        factors = 10 ** (spread * rng.standard_normal(len(names)))
        factors *= np.where(rng.random(len(names)) < flipped * (count // len(spreads) % 2), -1, 1)
        x = centre * np.where(moves, factors, 1)[slots]
        with np.errstate(invalid="ignore"):
            anywhere = fitter.lower + (fitter.upper - fitter.lower) * rng.random(len(names))[slots]
        is_out = (x < fitter.lower) | (x > fitter.upper)
        yield np.where(is_out, np.where(is_narrow, anywhere, centre), x)


def _fitted(
    problem: Problem, formula: Formula, x: np.ndarray, count: int, spend: Callable[[], bool]
) -> Trial | None:
    """The starts take turns at a pull that is released, a horizon that grows, and neither."""
    fitter, courses = Fitter(problem, formula, spend), problem.courses
    shared = [name for name in fitter.names if name not in map(start_name, problem.system.outputs)]
    geometric = shared if count % 4 != 1 else ()
    if count % 3 and not set(problem.system.outputs).isdisjoint(problem.system.states):
        pull = PULLS[count % 2 == 0]
        trial = fitter.fit(x, pull, _FAR, geometric=geometric)
        trial = trial and fitter.fit(trial, pull, BRIEF)
        return trial and fitter.released(trial, PATIENT)
    if count % 2:
        fewest = len(x) / len(courses.labels) + 2
        x = fitter.grown(x, (max(share * courses.positions.max(), fewest) for share in _HORIZONS), geometric)
    trial = fitter.fit(x, 0, _FAR, math.inf, geometric=geometric)
    return trial and fitter.fit(trial, 0, PATIENT)
