"""The singular directions of a matrix, and how many of them stand above its noise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from udsr_dsl.matrices.model import TINY

_MOST_RANK = 100  # a sweep's cost grows with the square of the rank
_NOISE_GRID = 400  # variances to try, at most 5% apart
_MOST_ROUNDS = 30  # of filling cells; each takes a spectrum, and leaves the empty share of the error


@dataclass(frozen=True)
class Spectrum:
    """`left` and `right` hold the leading singular vectors as columns. `shrunk` has `rank` entries."""

    left: np.ndarray
    values: np.ndarray
    right: np.ndarray
    shrunk: np.ndarray
    noise: float

    @property
    def rank(self) -> int:
        return len(self.shrunk)

    def beyond(self, factor: float) -> int:
        """How many values exceed this multiple of the largest that noise alone would have."""
        edge = np.sqrt(self.noise) * (np.sqrt(len(self.left)) + np.sqrt(len(self.right)))
        return int((self.values > factor * edge).sum())

    def coordinates(self, count: int) -> np.ndarray:
        """Of the rows, along the first directions."""
        return self.left[:, :count] * self.values[:count]

    def signal(self) -> np.ndarray:
        return (self.left[:, : self.rank] * self.shrunk) @ self.right[:, : self.rank].T


def spectrum_of(matrix: np.ndarray, least_noise: float = 0.0) -> Spectrum:
    wide = matrix.shape[0] <= matrix.shape[1]
    flat = matrix if wide else matrix.T
    squares, short = np.linalg.eigh(flat @ flat.T)
    squares = np.maximum(squares[::-1], TINY**2)
    values, short = np.sqrt(squares[:_MOST_RANK]), short[:, ::-1][:, :_MOST_RANK]
    long = flat.T @ short / values
    noise, shrunk = _above_noise(squares, flat.shape[1], least_noise)
    return Spectrum(short if wide else long, values, long if wide else short, shrunk[:_MOST_RANK], noise)


def _above_noise(squares: np.ndarray, length: int, least_noise: float) -> tuple[float, np.ndarray]:
    """The noise variance and singular values of least variational free energy, known in closed form.

    See Nakajima, Tomioka, Sugiyama and Babacan, JMLR 16 (2015).
    """
    aspect, most = len(squares) / length, max(squares.mean() / length, TINY, least_noise)
    least_ratio = 2.5129 * np.sqrt(aspect)  # their threshold
    noises = np.geomspace(max(most * TINY, least_noise), most, _NOISE_GRID)
    scaled = squares / (length * noises[:, None])
    kept = scaled > (1 + least_ratio) * (1 + aspect / least_ratio)
    excess = np.where(kept, scaled - 1 - aspect, 0)
    ratios = (excess + np.sqrt(np.maximum(excess**2 - 4 * aspect, 0))) / 2
    energies = (
        np.log(noises[:, None]) + scaled - ratios + np.log1p(ratios) + aspect * np.log1p(ratios / aspect)
    )
    best = energies.sum(axis=1).argmin()
    return noises[best], (ratios[best] * length * noises[best] / np.sqrt(squares))[kept[best]]


def completed(
    matrix: np.ndarray, least_noise: float, rng: np.random.Generator, hurried: Callable[[], bool]
) -> np.ndarray:
    """With each NaN replaced by a low-rank guess plus noise, so that it looks like its neighbours."""
    empty = np.isnan(matrix)
    filled, share = np.where(empty, 0.0, matrix), empty.mean()
    for _ in range(min(_MOST_ROUNDS, int(np.ceil(-5 / np.log(min(share, 0.99))))) if share else 0):
        if hurried():
            break
        spectrum = spectrum_of(filled, least_noise)
        signal = spectrum.signal()
        filled[empty] = rng.normal(signal[empty], np.sqrt(spectrum.noise))
    return filled
