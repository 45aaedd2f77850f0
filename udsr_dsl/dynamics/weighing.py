"""Settling the noise, which takes a curve to go by: first a smooth one, and later a fitted trajectory."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from udsr_dsl.dynamics.fitting import PATIENT, Fitter, Trial
from udsr_dsl.dynamics.noise import Noise, neighbours, noise_of
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.smoothing import Smooth, smoothed
from udsr_dsl.formulas.fitting.row_errors import fitted_scatter
from udsr_dsl.formulas.results.noise import Scatter
from udsr_dsl.numerics.likelihoods import Gaussian, Relative

# The least size of a value under relative noise, as a share of the typical one. A search starts high, since
# values near 0 say nothing until a model is nearly right.
_OPENING, SEARCHING, FINISHING = 1e-2, 1e-4, 1e-7
_LEAD = 8.0  # the deviance by which relative noise must lead
_CLEAN = 1e-4  # misfit, below which there is no noise to have a kind
_ROBUST_ROUNDS = 4


def opened(problem: Problem) -> tuple[Problem, Smooth]:
    """For a search. One that may choose starts with even noise: a curve is too poor a witness for another."""
    bound, courses, kind = problem.bound, problem.courses, problem.noise.kind
    noise = noise_of(bound, courses, Gaussian.name)
    smooth = smoothed(courses, noise.weights)
    if kind != Gaussian.name:
        smooth = smoothed(courses, noise_of(bound, courses, kind, smooth.values, _OPENING).weights)
        noise = noise_of(bound, courses, kind, smooth.values, _OPENING)
    return problem.under(noise), smooth


def reweighed(problem: Problem, trial: Trial, least: float) -> Problem:
    """The same problem if a fit has no say in its noise."""
    bound, courses, stated = problem.bound, problem.courses, problem.bound.rates[0]
    is_open = bound.chooses_noise and problem.noise.misfit(trial.predicted).max() > _CLEAN
    if not (is_open or stated.with_outliers or stated.with_scatter) and problem.noise.kind == Gaussian.name:
        return problem
    least = _OPENING if trial.pull else least
    kinds = [Gaussian.name, Relative.name] if is_open else [problem.noise.kind]
    options = [noise_of(bound, courses, kind, trial.predicted, least) for kind in kinds]
    is_wary = is_open or stated.with_outliers
    far = np.all([one.without_outliers(trial.predicted).outliers for one in options], axis=0) & is_wary
    noise = min(
        options,
        key=lambda one: (
            replace(one, weights=one.weights * ~far).surprise(trial.predicted)
            + _LEAD * (one is not options[0])
        ),
    )
    noise = _with_scatter(noise, trial, ~far) if stated.with_scatter else noise
    if stated.with_outliers or far.any():
        for _ in range(_ROBUST_ROUNDS):
            fitter = Fitter(problem.under(noise.softened(trial.predicted)), trial.formula)
            trial = fitter.fit(trial, trial.pull, PATIENT) or trial
        robust = noise.without_outliers(trial.predicted)
        # Neighbours that are all far off show a wrong model rather than wrong values.
        in_runs = (robust.outliers[1:] & robust.outliers[:-1] & neighbours(courses)).sum()
        noise = robust if stated.with_outliers or 4 * in_runs < robust.outliers.sum() else noise
    is_same = noise.kind == problem.noise.kind and np.allclose(noise.weights, problem.noise.weights, 1e-3, 0)
    return problem if is_same else problem.under(noise)


def _with_scatter(noise: Noise, trial: Trial, kept: np.ndarray) -> Noise:
    """Stated errors get a fitted spread added."""
    is_stated, variances = noise.stated[noise.levels], noise.weights**-2
    squares = (noise.values - trial.predicted)[is_stated & kept] ** 2
    freedom = max(1, round(len(squares) * (1 - len(trial.numbers) / len(noise.values))))
    scatter = Scatter(*fitted_scatter(squares, variances[is_stated & kept], freedom))
    return replace(noise, weights=(variances + is_stated * scatter.value**2) ** -0.5, scatter=scatter)
