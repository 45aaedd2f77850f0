"""Bringing a table to the scale that the priors assume, with as little change to its structure as will do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from udsr_dsl.matrix.cells import FEW_VALUES
from udsr_dsl.matrix.spectrum import spectrum_of

_LEAST_NOISE = 1e-4
_GRID_NOISE = 1 / 40  # of the squared gap between values; 0.1 for even bits, as Grosse et al. add
_MOST_ROWS, _MOST_COLUMNS = 1000, 400  # that the choice looks at
_UNEVEN = 0.2  # in the standard deviation of the columns' log noise


@dataclass(frozen=True)
class Scaling:
    """A centre and a scale for each column."""

    centres: np.ndarray
    scales: np.ndarray

    @property
    def centres_columns(self) -> bool:
        return bool(np.ptp(self.centres))

    def applied(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centres) / self.scales

    def undone(self, values: np.ndarray) -> np.ndarray:
        return values * self.scales + self.centres

    def __str__(self) -> str:
        if np.ptp(self.scales):
            return "Each column was centred and scaled, since their spreads differ."
        if self.centres_columns:
            return "Each column was centred, and the matrix scaled as a whole."
        return f"The matrix was {'centred and ' * bool(self.centres.any())}scaled as a whole."


def scaling_for(values: np.ndarray) -> Scaling:
    """Columns get their own scales if that evens out their noise, and centres if that lowers the rank.

    Centring regardless would spoil binary features, which have a true zero.
    """
    sizes = np.fmax.reduce(np.abs(values), axis=0)
    sizes[sizes == 0] = 1  # dividing by them first keeps squares of 1e200 finite
    means, spreads = (sizes * moment(values / sizes, axis=0) for moment in (np.nanmean, np.nanstd))
    spreads = np.where(spreads > 0, spreads, np.median(spreads[spreads > 0]) if spreads.any() else sizes)
    own = Scaling(means, spreads)
    rows, columns = (
        slice(None, None, 1 + (n - 1) // most)
        for n, most in zip(values.shape, (_MOST_ROWS, _MOST_COLUMNS), strict=True)
    )
    standard = np.nan_to_num(own.applied(values)[rows, columns])
    if _has_uneven_noise(standard, spreads[columns]):
        return own
    unit = spreads.max()
    offsets, relative = means / unit, spreads / unit
    options = [np.zeros(len(means)), np.full(len(means), offsets.mean()), offsets]
    within = np.mean(relative**2)
    options = [centres for centres in options if np.mean((offsets - centres) ** 2) <= 2 * within]
    centres = min(
        options,
        key=lambda c: (
            spectrum_of(standard * relative[columns] + (offsets - c)[columns], _LEAST_NOISE * within).rank
        ),
    )
    return Scaling(
        centres * unit, np.full(len(means), unit * np.sqrt(within + np.mean((offsets - centres) ** 2)))
    )


def _has_uneven_noise(standard: np.ndarray, spreads: np.ndarray) -> bool:
    """Whether what a low rank leaves over is clearly more even in standard units than in the table's."""
    residuals = standard - spectrum_of(standard, _LEAST_NOISE).signal()
    log_noise = np.log((residuals**2).mean(axis=0) + _LEAST_NOISE) / 2
    return bool(np.std(log_noise + np.log(spreads)) > np.std(log_noise) + _UNEVEN)


def least_noise_of(values: np.ndarray, scaling: Scaling) -> float:
    """A continuous density could fit a few distinct values without limit."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) > FEW_VALUES:
        return _LEAST_NOISE
    return max(
        _LEAST_NOISE,
        float(
            _GRID_NOISE * (np.diff(distinct).min(initial=np.ptp(distinct)) / np.median(scaling.scales)) ** 2
        ),
    )
