"""A Gaussian process through the rows, with draws from its posterior to say how far it can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.budget import check_clock


def keeps_sign(values: np.ndarray) -> bool:
    return bool(values.min() > 0 or values.max() < 0)


class _Coordinates:
    """Inputs and target, standardised after any logarithms. `noise` is a relative variance.

    The errors are those that the weights of the rows imply, or else `relative` to the target.
    """

    def __init__(self, data: Dataset, log_inputs: bool, log_target: bool, relative: bool = False) -> None:
        x, y = np.column_stack([*data.inputs.values()]), data.target
        self.choices = log_inputs, log_target, relative
        self.logged = (x.min(axis=0) > 0) & log_inputs
        self.sign = float(np.sign(y[0])) * log_target
        self._centre, self.spread = self._warp(x).mean(axis=0), self._warp(x).std(axis=0)
        self.spread[self.spread == 0] = 1
        self.x = self.inputs(x)
        target, stretch = (np.log(np.abs(y)), np.abs(y)) if log_target else (y, np.ones(len(y)))
        self.weights = (
            1 / np.abs(y) if relative else np.ones(len(y)) if data.weights is None else data.weights
        )
        weights = stretch * self.weights
        weights = np.clip(weights / np.median(weights), 1 / tuning.WIDEST_WEIGHTS, tuning.WIDEST_WEIGHTS)
        self.noise = weights**-2
        trust = np.minimum(weights, 1) ** 2
        self._level = np.average(target, weights=trust)
        self._size = math.sqrt(np.average((target - self._level) ** 2, weights=trust)) or 1.0
        self.y = (target - self._level) / self._size
        self.log_stretch = np.log(stretch) + math.log(self._size)

    def _warp(self, x: np.ndarray) -> np.ndarray:
        return np.log(x, out=x.copy(), where=self.logged)

    def inputs(self, x: np.ndarray) -> np.ndarray:
        return (self._warp(x) - self._centre) / self.spread

    def target(self, y: np.ndarray) -> np.ndarray:
        y = self._level + self._size * y
        return self.sign * np.exp(y) if self.sign else y

    def slopes(self, x: np.ndarray, y: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        outer = self._size * (self.target(y)[..., None] if self.sign else 1)
        return outer * slopes / (self.spread * np.where(self.logged, x, 1))


def _kernel(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    exponent = one @ other.T
    exponent -= (one * one).sum(axis=1)[:, None] / 2
    exponent -= (other * other).sum(axis=1) / 2
    return np.exp(np.maximum(exponent, -60, out=exponent), out=exponent)


@dataclass(frozen=True)
class _Solution:
    """`cost` is minus the log likelihood, at the best variance of the signal."""

    factor: np.ndarray
    alpha: np.ndarray
    variance: float
    cost: float


def _solve(kernel: np.ndarray, noise: np.ndarray, y: np.ndarray) -> _Solution | None:
    matrix = kernel.copy()
    matrix.flat[:: len(y) + 1] += noise
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        return None
    alpha = lapack.dpotrs(factor, y, lower=True)[0]
    variance = max(float(y @ alpha) / len(y), 1e-30)
    return _Solution(
        factor, alpha, variance, len(y) * math.log(variance) / 2 + np.log(factor.diagonal()).sum()
    )


def _tune(frame: _Coordinates, start: np.ndarray, effort: tuple[int, int, int]) -> tuple[float, np.ndarray]:
    """The cost, and the logarithms of each length scale and of the nugget, on the first rows."""
    rows, steps = min(effort[0] * frame.x.shape[1], effort[1]), effort[2]
    x, y, noise = frame.x[:rows], frame.y[:rows], frame.noise[:rows]

    def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
        z, nugget = x / np.exp(logs[:-1]), math.exp(logs[-1]) * noise + 1e-12
        if not (found := _solve(kernel := _kernel(z, z), nugget, y)):
            return 1e3, np.zeros(len(logs))
        lower = lapack.dpotri(found.factor, lower=True)[0]
        pull = lower + np.tril(lower, -1).T - np.outer(found.alpha, found.alpha / found.variance)
        by_nugget = pull.diagonal() @ nugget / 2
        pull *= kernel
        by_lengths = pull.sum(axis=1) @ (z * z) - (z * (pull @ z)).sum(axis=0)
        return found.cost / len(y), np.append(by_lengths, by_nugget) / len(y)

    bounds = [tuning.LENGTHS] * x.shape[1] + [tuning.NUGGETS]
    options = {"maxfun": steps, "maxiter": steps, "ftol": 1e-4, "maxls": 5}
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return best.fun + frame.log_stretch[:rows].mean(), best.x


def _choose(data: Dataset, deadline: float) -> tuple[_Coordinates, np.ndarray]:
    positive = any(x.min() > 0 for x in data.inputs.values())
    one_sign = keeps_sign(data.target)
    start = np.append(np.full(len(data.inputs), math.log(2.5)), math.log(1e-4))
    choices = [(x, y, False) for x in (False, True)[: 1 + positive] for y in (False, True)[: 1 + one_sign]]
    options = []
    for choice in choices + [(positive, True, True)] * one_sign:
        check_clock(deadline)
        frame = _Coordinates(data, *choice)
        options.append((*_tune(frame, start, tuning.CHOOSING), frame))
    _, logs, frame = min(options, key=lambda option: option[0])
    check_clock(deadline)
    # An input that few rows made look idle gets another chance, since its gradient vanishes out there.
    logs[:-1] = np.minimum(logs[:-1], math.log(100))
    return frame, _tune(frame, logs, tuning.TUNING)[1]


class Process:
    """The posterior mean. The rows should be in random order.

    It is tuned afresh, or else takes the logarithms and length scales of one that is `like` it.
    """

    def __init__(self, data: Dataset, deadline: float = math.inf, like: Process | None = None) -> None:
        frame, logs = (
            (_Coordinates(data, *like._frame.choices), like._logs) if like else _choose(data, deadline)
        )
        self._frame: _Coordinates = frame
        self._logs: np.ndarray = logs
        self._lengths = np.exp(logs[:-1])
        self._z = frame.x / self._lengths
        check_clock(deadline)
        kernel, self._noise = _kernel(self._z, self._z), math.exp(logs[-1]) * frame.noise + 1e-12
        while not (solution := _solve(kernel, self._noise, frame.y)):
            self._noise *= 30
        check_clock(deadline)
        self._solution, first = solution, self._z[:, 0]
        by_first = kernel @ (solution.alpha * first) - first * (kernel @ solution.alpha)
        self._by_first = by_first / (self._lengths[0] * frame.spread[0])

    def _whitened(self, columns: np.ndarray) -> np.ndarray:
        return lapack.dtrtrs(self._solution.factor, columns, lower=True)[0] / math.sqrt(
            self._solution.variance
        )

    @property
    def target(self) -> np.ndarray:
        """In coordinates in which the process and the noise together are independent and of variance 1."""
        return self._whitened(self._frame.y)

    def effects(self, shifts: np.ndarray) -> np.ndarray:
        """What each column, added to the first input, adds to the fit, in the coordinates of `target`."""
        return self._whitened(shifts * self._by_first[:, None])

    def left_out(self, residuals: np.ndarray, taken: np.ndarray) -> np.ndarray:
        """Each row's prediction from all the others, also of a regression with these `residuals`.

        That regression's hat matrix, in the coordinates of `target`, is `taken` times its transpose.
        """
        inverse = lapack.dtrtri(self._solution.factor, lower=True)[0]
        precision = np.einsum("ij,ij->j", inverse, inverse) - ((taken.T @ inverse) ** 2).sum(axis=0)
        misses = residuals @ inverse * math.sqrt(self._solution.variance) / precision
        return self._frame.target(self._frame.y - misses)


class Surrogate(Process):
    """`held_out` is each row's prediction from all the others, and `weights` make its errors alike.

    Values and slopes have a leading axis: the posterior mean, and then draws from the posterior.
    """

    def __init__(self, data: Dataset, rng: np.random.Generator, deadline: float = math.inf) -> None:
        super().__init__(data, deadline)
        frame, solution, noise = self._frame, self._solution, self._noise
        # Each draw is a random function from the prior, corrected by the regression of its own errors.
        self._waves = rng.normal(size=(len(self._lengths), tuning.WAVES))
        self._phases = rng.uniform(0, 2 * math.pi, tuning.WAVES)
        self._heights = rng.normal(size=(tuning.WAVES, 1 + tuning.DRAWS)) * math.sqrt(
            2 * solution.variance / tuning.WAVES
        )
        errors = rng.normal(size=(data.rows, 1 + tuning.DRAWS)) * np.sqrt(solution.variance * noise)[:, None]
        self._heights[:, 0] = errors[:, 0] = 0
        prior = np.cos(self._z @ self._waves + self._phases) @ self._heights
        self._alphas = lapack.dpotrs(solution.factor, frame.y[:, None] - prior - errors, lower=True)[0]
        self.weights = frame.weights
        self.held_out = self.left_out(self.target, np.empty((data.rows, 0)))

    def _terms(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        z = self._frame.inputs(x) / self._lengths
        return z, _kernel(z, self._z), z @ self._waves + self._phases

    def values(self, x: np.ndarray) -> np.ndarray:
        """[draw, point]"""
        _, kernel, angles = self._terms(x)
        return self._frame.target((kernel @ self._alphas + np.cos(angles) @ self._heights).T)

    def slopes(self, x: np.ndarray) -> np.ndarray:
        """[draw, point, input]"""
        z, kernel, angles = self._terms(x)
        fitted, sines = kernel @ self._alphas, np.sin(angles)
        slopes = [
            kernel @ (self._alphas * centres[:, None])
            - at[:, None] * fitted
            - (sines * waves) @ self._heights
            for at, centres, waves in zip(z.T, self._z.T, self._waves, strict=True)
        ]
        values = (fitted + np.cos(angles) @ self._heights).T
        return self._frame.slopes(x, values, np.array(slopes).T / self._lengths)
