"""What a model says once it has seen the rows: exactly, or through inducing points."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky, solve_triangular

from udsr_dsl.errors import Diagnostic, SearchError
from udsr_dsl.kernels.kernel import Kernel, covariance
from udsr_dsl.kernels.model import Model
from udsr_dsl.kernels.sample import LEVEL, Sample

_ENTRIES = 2**16  # of a covariance are computed at a time, which keeps them in the cache
_CHUNK = 1_000  # points are solved for at a time
_JITTERS = (0.0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6)  # as shares of the diagonal
_solved = partial(solve_triangular, lower=True, check_finite=False)


def unfactorisable() -> SearchError:
    hint = "the kernel is too smooth for so little noise: check `sigma`, or let the grammar add WN"
    return SearchError(Diagnostic("singular", "no covariance of these data could be factorised", hint=hint))


def _between(kernel: Kernel, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Without white noise, so as between different observations."""
    matrix = np.empty((a.shape[1], b.shape[1]))
    for rows in _chunks(len(matrix), max(1, _ENTRIES // b.shape[1])):
        matrix[rows] = covariance(kernel, a[:, rows, None], b[:, None, :])
    return matrix


def prior_variance(kernel: Kernel, points: np.ndarray) -> np.ndarray:
    return covariance(kernel, points, points, 1.0) + np.zeros(points.shape[1])


def _chunks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _factor(matrix: np.ndarray, jitters: tuple[float, ...] = _JITTERS) -> np.ndarray:
    diagonal = matrix.diagonal().copy()
    for jitter in jitters:
        np.fill_diagonal(matrix, diagonal * (1 + jitter))
        try:
            return cholesky(matrix, lower=True, check_finite=False)
        except LinAlgError:
            continue
    raise unfactorisable()


class Posterior:
    """Given a number of `inducing` points, which are the first rows, it is the FITC approximation.

    That takes the other rows to be independent once those are known (Snelson and Ghahramani, 2006).
    """

    def __init__(self, model: Model, sample: Sample, inducing: int | None = None) -> None:
        self.model, self._basis = model, sample.points[:, :inducing]
        variances = prior_variance(model.whole, sample.points) + LEVEL + sample.known_noise
        matrix = _between(model.kernel, self._basis, self._basis) + LEVEL
        self._inner: np.ndarray | None = None
        if inducing is None:
            np.fill_diagonal(matrix, variances)
            self._outer = _factor(matrix)
            self._weights = cho_solve((self._outer, True), sample.target)
            return
        self._outer = _factor(matrix, _JITTERS[3:])
        inner, pull = np.eye(inducing), np.zeros(inducing)
        for rows in _chunks(sample.rows, _CHUNK):
            whitened = self._whitened(model.kernel, sample.points[:, rows], LEVEL)
            spread = np.sqrt(np.maximum(variances[rows] - (whitened**2).sum(0), 1e-10 * variances[rows]))
            whitened /= spread
            inner += whitened @ whitened.T
            pull += whitened @ (sample.target[rows] / spread)
        self._inner = _factor(inner)
        self._weights = _solved(self._outer, cho_solve((self._inner, True), pull), trans=1)

    @property
    def level(self) -> float:
        return float(LEVEL * self._weights.sum())

    def mean(self, points: np.ndarray, part: Kernel | None = None) -> np.ndarray:
        """Of the whole model, or of one additive part of its kernel."""
        means = np.empty(points.shape[1])
        for rows in _chunks(len(means), _CHUNK):
            means[rows] = _between(part or self.model.kernel, points[:, rows], self._basis) @ self._weights
        return means if part else means + self.level

    def variance(self, points: np.ndarray, part: Kernel | None = None) -> np.ndarray:
        """Of a new observation with the fitted noise, or of one part."""
        level = 0.0 if part else LEVEL
        variances = prior_variance(part or self.model.whole, points) + level
        for rows in _chunks(len(variances), _CHUNK):
            whitened = self._whitened(part or self.model.kernel, points[:, rows], level)
            variances[rows] -= (whitened**2).sum(0)
            if self._inner is not None:
                variances[rows] += (_solved(self._inner, whitened) ** 2).sum(0)
        return np.maximum(variances, 0.0)

    def noise(self, points: np.ndarray) -> np.ndarray:
        """The part of a new observation's variance that no rows could explain."""
        return prior_variance(self.model.whole, points) - covariance(self.model.kernel, points, points)

    def _whitened(self, kernel: Kernel, points: np.ndarray, level: float) -> np.ndarray:
        return _solved(self._outer, (_between(kernel, points, self._basis) + level).T)
