"""Settling the noise, which takes a curve to go by: first a smooth one, and later a fitted trajectory."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from udsr_dsl.dynamics.fitting import PATIENT, Fitter, Trial
from udsr_dsl.dynamics.noise import Noise, neighbours, noise_of
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.smoothing import Smooth, smoothed
from udsr_dsl.numerics.likelihoods import Gaussian, Relative

# The least size of a value under relative noise, as a share of the typical one. A search starts high, since
# values near 0 say nothing until a model is nearly right.
_OPENING, SEARCHING, FINISHING = 1e-2, 1e-4, 1e-7
_LEAD = 8.0  # the deviance by which relative noise must lead
_CLEAN = 1e-4  # misfit, below which there is no noise to have a kind
_ROBUST_ROUNDS = 4
_SCATTERS = 10.0 ** np.arange(-4, 3, 0.01)  # tried for a scatter, in typical residuals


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
    """The spread of greatest likelihood, allowing for the fitted numbers. Stated errors get it added."""
    is_stated = noise.stated[noise.levels]
    residuals, variances = (
        (noise.values - trial.predicted)[is_stated & kept],
        noise.weights[is_stated & kept] ** -2,
    )
    squares = residuals**2 * len(noise.values) / max(1, len(noise.values) - len(trial.numbers))
    tries = np.append(0, _SCATTERS * math.sqrt(squares.mean()))
    scatter = float(
        min(tries, key=lambda s: np.sum(np.log(variances + s * s) + squares / (variances + s * s)))
    )
    error = math.sqrt(scatter**2 + math.sqrt(2 / np.sum((variances + scatter**2) ** -2))) - scatter
    weights = np.where(is_stated, (noise.weights**-2 + scatter**2) ** -0.5, noise.weights)
    return replace(noise, weights=weights, scatter=(scatter, error))
