"""Bringing a table to the scale that the priors assume, with as little change to its structure as will do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from udsr_dsl.matrices.cells import FEW_VALUES
from udsr_dsl.matrices.spectrum import completed, spectrum_of

_LEAST_NOISE = 1e-4  # of the mean square; without a floor, an exact fit has no finite density
_GRID_NOISE = 1 / 40  # of the squared gap between values; 0.1 for even bits, as Grosse et al. add
_MOST_ROWS, _MOST_COLUMNS = 600, 200  # that the choice looks at, since it takes several spectra
_DWARFING = 2.0  # times the variance within columns, beyond which means are always removed
_PLAIN = 1.6  # times the largest singular value of noise, above which a direction is beyond doubt
_UNEVEN = 0.3  # that own scales must take off the standard deviation of the columns' log noise variances
_OTHER_UNITS = 2.0  # a standard deviation of their log spreads that only different units explain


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
    """Columns get their own scales only if that evens out their noise."""
    sizes = np.fmax.reduce(np.abs(values), axis=0)  # dividing by them keeps the square of 1e200 finite
    sizes[sizes == 0] = 1
    means, spreads = (sizes * moment(values / sizes, axis=0) for moment in (np.nanmean, np.nanstd))
    spreads = np.where(spreads > 0, spreads, np.median(spreads[spreads > 0]) if spreads.any() else sizes)
    own, (count, width) = Scaling(means, spreads), values.shape
    columns = slice(None, None, 1 + (width - 1) // _MOST_COLUMNS)
    some = own.applied(values)[:: 1 + (count - 1) // _MOST_ROWS, columns]
    standard = completed(some, _LEAST_NOISE, np.random.default_rng(0), lambda: False)
    if _has_uneven_noise(standard, ~np.isnan(some), spreads[columns]):
        return own
    unit = spreads.max() * np.sqrt(np.mean((spreads / spreads.max()) ** 2))
    centres = _needed_centres(standard * (spreads / unit)[columns], means / unit, columns)
    return Scaling(centres * unit, np.full(width, unit * np.sqrt(1 + np.mean((means / unit - centres) ** 2))))


def _needed_centres(deviations: np.ndarray, means: np.ndarray, columns: slice) -> np.ndarray:
    """None, one, or one for each column: means go if they dwarf the deviations or plainly add to the rank.

    Centring regardless would spoil binary features, which have a true zero.
    """
    options = [np.zeros(len(means)), np.full(len(means), means.mean()), means]
    options = [centres for centres in options if np.mean((means - centres) ** 2) <= _DWARFING]
    spectra = [spectrum_of(deviations + (means - centres)[columns], _LEAST_NOISE) for centres in options]
    best = 0
    for position, spectrum in enumerate(spectra):
        if spectrum.rank < spectra[best].beyond(_PLAIN) or spectrum.rank == 0 < spectra[best].rank:
            best = position
    return options[best]


def _has_uneven_noise(standard: np.ndarray, seen: np.ndarray, spreads: np.ndarray) -> bool:
    """Whether what a low rank leaves over is clearly more even in standard units than in the table's."""

    def noises(matrix: np.ndarray) -> np.ndarray:
        residuals = (matrix - spectrum_of(matrix, _LEAST_NOISE).signal()) * seen
        return (residuals**2).sum(axis=0) / np.maximum(seen.sum(axis=0), 1) + 1e-12

    if (unevenness := np.std(np.log(spreads))) > _OTHER_UNITS:
        return True
    own, shared = noises(standard), noises(standard * (spreads / np.median(spreads)))
    if np.median(own) < 10 * _LEAST_NOISE:  # too little to go by
        return bool(unevenness > _OTHER_UNITS / 2)
    return bool(np.std(np.log(shared)) > np.std(np.log(own)) + _UNEVEN + np.sqrt(2 / len(standard)))


def least_noise_of(values: np.ndarray, scaling: Scaling) -> float:
    """A continuous density could fit a few distinct values without limit."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) > FEW_VALUES:
        return _LEAST_NOISE
    gap = np.diff(distinct).min(initial=np.ptp(distinct)) / np.median(scaling.scales)
    return max(_LEAST_NOISE, float(_GRID_NOISE * gap**2))
