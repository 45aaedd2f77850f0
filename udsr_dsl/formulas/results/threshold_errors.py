"""The errors of thresholds, from the likelihood of each place that one could have.

That likelihood is nothing like a bell: it is flat within a gap between rows. The error is the least for
which one error to either side holds 68% of it, and 1.96 errors hold 95%.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from udsr_dsl.formulas.fitting.boundaries import chi2_unit, draws
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter
from udsr_dsl.formulas.fitting.thresholds import Effort, Profile, has_threshold, switches, thresholds_of
from udsr_dsl.formulas.results.uncertainty import UNIDENTIFIABLE, Uncertainty, uncertainty

_LEVELS = np.array([[0.6827, 0.95], [1.0, 1.96]])  # shares of the likelihood, and the errors that hold them
_EFFORT = Effort(first=16, most=96, passes=1)  # an error needs the gaps around the best, and few others
_AROUND = np.linspace(-6, 6, 25)  # in the errors by the curvature, where a number has a slope
_PARTS = (np.arange(16) + 0.5) / 16  # of a gap


@np.errstate(all="ignore")
def with_thresholds(found: Uncertainty, fit: Fit, refitter: Refitter) -> Uncertainty:
    """Each threshold gets its error, and the numbers that move with it get their share of that."""
    if not has_threshold(fit.formula):
        return found
    lone, shared = thresholds_of(fit)
    unknown = [k for k in lone if found.flags[k] == UNIDENTIFIABLE]
    profiles = {k: Profile(fit, k, refitter) for k in lone}
    places = {k: _among_gaps(profiles[k]) for k in unknown if k not in shared}
    gained = [k for k in unknown if k in shared or places[k]]
    if fit.curvature[gained].any():  # it has left those that can make up for it without errors too
        held = np.isin(np.arange(len(found.flags)), gained)
        found = uncertainty(Fit(fit.formula, fit.loss, fit.curvature * np.outer(~held, ~held)), refitter)
    flags = ["" if k in gained else flag for k, flag in enumerate(found.flags)]
    covariance = np.nan_to_num(found.covariance)
    for k in lone:
        if among := places.get(k):
            covariance += _spread(*among, k)
        elif fit.loss > refitter.likelihood.floor and (near := _around(profiles[k], covariance[k, k] ** 0.5)):
            wider = _spread(*near, k)[k, k] / covariance[k, k]
            covariance += max(0, wider - 1) * np.outer(covariance[k], covariance[k]) / covariance[k, k]
    if shared:
        shifts = draws(fit, shared, refitter, switches(fit.formula.expr))[0] - fit.numbers[shared]
        covariance[np.ix_(shared, shared)] += _spread(shifts, np.ones(len(shifts)), *range(len(shared)))
    flagged = np.array([bool(flag) for flag in flags])
    return replace(found, covariance=np.where(flagged | flagged[:, None], np.nan, covariance), flags=flags)


def _loss(fit: Fit) -> float:
    """Finite, so that it can be interpolated."""
    return min(fit.loss, 1e100)


def _likelihoods(profile: Profile, losses: np.ndarray) -> np.ndarray:
    """By Student's t, since the noise is known only from the residuals."""
    fit, refitter = profile.fit, profile.refitter
    losses, freedom = (
        np.maximum(losses, refitter.likelihood.floor),
        max(1, refitter.data.rows - len(fit.numbers)),
    )
    chi2 = (losses - losses.min()) / chi2_unit(losses.min(), fit, refitter)
    return (1 + chi2 / freedom) ** (-(freedom + 1) / 2)


def _among_gaps(profile: Profile) -> tuple[np.ndarray, np.ndarray] | None:
    """Shifts of all numbers, and the weight of each. None if the threshold lies beyond the rows."""
    edges, numbers = profile.edges(), profile.fit.numbers
    if len(edges) < 2 or not edges[0] <= numbers[profile.k] <= edges[-1]:
        return None
    fits = profile.over_gaps(edges, _EFFORT)
    tried = np.array([fit.numbers for fit in fits.values()])
    losses = np.interp(np.arange(len(edges) - 1), list(fits), [*map(_loss, fits.values())])
    places = (edges[:-1, None] + np.diff(edges)[:, None] * _PARTS).ravel()
    if profile.fit.curvature[profile.k].any():  # the others follow it within a gap
        points = [np.interp(places, tried[:, profile.k], column) for column in tried.T]
    else:
        points = [np.interp(np.arange(len(losses)), list(fits), x).repeat(len(_PARTS)) for x in tried.T]
    points[profile.k] = places
    return np.transpose(points) - numbers, (_likelihoods(profile, losses) * np.diff(edges)).repeat(
        len(_PARTS)
    )


def _around(profile: Profile, error: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The same for a number that has an `error` by the curvature. None if floats cannot resolve that."""
    known = profile.refitter.unknown(profile.fit.formula, profile.name)
    ends = np.unique(np.clip(profile.fit.numbers[profile.k] + error * _AROUND, known.lower, known.upper))
    if len(ends) < 2 or not np.isfinite(ends).all():
        return None
    places = (ends[:-1, None] + np.diff(ends)[:, None] * _PARTS).ravel()
    weights = _likelihoods(profile, np.array([_loss(profile.at(end)) for end in ends]))
    shifts = np.zeros((len(places), len(profile.fit.numbers)))
    shifts[:, profile.k] = places - profile.fit.numbers[profile.k]
    return shifts, np.exp(np.interp(places, ends, np.log(weights + 1e-300)))


def _spread(shifts: np.ndarray, weights: np.ndarray, *thresholds: int) -> np.ndarray:
    """The second moments of the shifts, with those of the thresholds scaled to their errors."""
    moments = (shifts.T * weights) @ shifts / weights.sum()
    scales = np.ones(len(moments))
    for k in thresholds:
        reach = np.quantile(abs(shifts[:, k]), _LEVELS[0], weights=weights, method="inverted_cdf")
        scales[k] = max(reach / _LEVELS[1]) / (np.sqrt(moments[k, k]) or 1.0)
    return moments * scales * scales[:, None]
