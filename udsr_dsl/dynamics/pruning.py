"""Dropping the terms of a fitted system that do not pay for themselves, as told by the slopes of its fit."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator

import numpy as np

from udsr_dsl.dynamics.fitting import Fitter, Trial, with_numbers
from udsr_dsl.dynamics.prices import BITS_PER_DEVIANCE, term_bits
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.terms import Filling, Term, numbers_of, refilled
from udsr_dsl.formulas.fitting.formula import Formula

_TRACE = 3e-6  # of the largest effect that a number has
_RIDGE = 1e-12  # with each number scaled to a curvature of 1


def without_traces(filling: Filling, fitter: Fitter, trial: Trial) -> Filling | None:
    """On clean data, a term can pay for itself by fitting the error of the integration. None if none does."""
    if fitter.problem.noise.misfit(trial.predicted).max() > _TRACE:
        return None
    effects = np.abs(trial.numbers) * np.linalg.norm(fitter.equations(trial)[1], axis=0)
    traces = {own[0] for _, own in _places(filling, fitter) if effects[own[0]] < _TRACE * effects.max()}
    return (
        _without(fitter.problem, filling, trial.formula, [fitter.names[k] for k in traces])
        if traces
        else None
    )


def pruned(filling: Filling, fitter: Fitter, trial: Trial) -> tuple[float, Filling, Formula]:
    """Backward elimination, to first order: the bits that it gains, the terms left, and the other numbers."""
    slopes = fitter.equations(trial)[1]
    scales = 1 / np.maximum(np.linalg.norm(slopes, axis=0), 1e-150)
    overlaps = np.nan_to_num((slopes * scales).T @ (slopes * scales))
    x, covariance = trial.numbers / scales, np.linalg.inv(overlaps + _RIDGE * np.eye(len(scales)))
    places, dropped, total = list(_places(filling, fitter)), list[str](), 0.0

    def gain(place: tuple[Term, list[int]]) -> float:
        term, own = place
        rise = x[own[0]] ** 2 * np.linalg.pinv(covariance[np.ix_(own, own)])[0, 0]
        return term_bits(term.shape) + math.log2(1 + abs(rise)) / 2 - BITS_PER_DEVIANCE * abs(rise)

    while places and (best := gain(place := max(places, key=gain))) > 0:
        own = place[1]
        follows = covariance[:, own] @ np.linalg.pinv(covariance[np.ix_(own, own)])
        x, covariance = x - follows[:, 0] * x[own[0]], covariance - follows @ covariance[own]
        total, dropped = total + best, [*dropped, fitter.names[own[0]]]
        places.remove(place)
    around = with_numbers(trial.formula, x * scales)
    return total, _without(fitter.problem, filling, around, dropped), around


def _places(filling: Filling, fitter: Fitter) -> Iterator[tuple[Term, list[int]]]:
    """Each term that has a coefficient, with the positions of its numbers."""
    for hole, names in numbers_of(fitter.problem, filling).items():
        for term, own in zip(filling[hole], names, strict=True):
            if term.has_coefficient and set(own) <= set(fitter.names):
                yield term, [*map(fitter.names.index, own)]


def _without(problem: Problem, filling: Filling, formula: Formula, numbers: Collection[str]) -> Filling:
    names = numbers_of(problem, filling)
    return {
        hole: tuple(x for x, own in zip(terms, names[hole], strict=True) if set(own).isdisjoint(numbers))
        for hole, terms in refilled(problem, filling, formula).items()
    }
