"""Integrating a row of bits, or of a scale mixture, against a Gaussian likelihood.

A Gaussian with the same moments stands in for the prior, which gives a closed form. Sequential Monte Carlo
then puts the true prior back, an entry at a time. The estimate of the integral is unbiased.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_GRID = np.arange(-6.0, 6.0)  # standard deviations of a log variance; each point is a component to weigh

# The log weights, means and variances of an entry's components, as [component, row, particle], and the
# number that a particle remembers of each.
Mixture = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class RowPrior(NamedTuple):
    """`means` and `variances` are those of the stand-in. `mixture` gives the true prior of one entry.

    It may read `memory`, which is [row, particle, entry]: `integrate` resamples that, and overwrites each
    entry with the number of the component drawn.
    """

    means: np.ndarray
    variances: np.ndarray
    mixture: Callable[[int], Mixture]
    memory: np.ndarray


def bits(rates: np.ndarray, shape: tuple[int, ...]) -> RowPrior:
    values = np.arange(2.0)

    def mixture(entry: int) -> Mixture:
        log_weights = np.log([1 - rates[entry], rates[entry]])
        return log_weights[:, None, None], values[:, None, None], np.zeros((1, 1, 1)), values

    return RowPrior(rates, rates * (1 - rates), mixture, np.empty(shape))


def scale_mixture(
    variances: np.ndarray, centres: np.ndarray, covariance: np.ndarray, rng: np.random.Generator
) -> RowPrior:
    """The log variances are Gaussian around `centres`, which become the standard normals behind them."""
    factor = np.linalg.cholesky(covariance)

    def mixture(entry: int) -> Mixture:
        normals = _GRID + rng.random()  # a random shift makes the quadrature unbiased
        grid, weights = normals[:, None, None], factor[entry]
        spreads = np.exp(centres[..., entry] + centres[..., :entry] @ weights[:entry])
        log_weights = -(grid**2 + np.log(2 * np.pi)) / 2
        return log_weights, np.zeros((1, 1, 1)), spreads * np.exp(weights[entry] * grid), normals

    return RowPrior(np.zeros(len(variances)), variances, mixture, centres)


def integrate(
    prior: RowPrior, pulls: np.ndarray, grams: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the log prior mean of `exp(u @ pull - u @ gram @ u / 2)`, and u's posterior mean."""
    (count, particles, size), natural = prior.memory.shape, prior.means / prior.variances
    factors = np.linalg.cholesky(np.linalg.inv(grams + np.diag(1 / prior.variances)))
    whitened = ((pulls + natural)[:, None] @ factors)[:, 0]
    centres, spreads = (factors @ whitened[..., None])[..., 0], factors.diagonal(axis1=1, axis2=2)
    total = (whitened**2 - natural * prior.means - np.log(prior.variances)).sum(axis=1) / 2
    total += np.log(spreads).sum(axis=1)
    normals, log_weights = np.zeros((count, particles, size)), np.zeros((count, particles))
    for entry in range(size):
        spread = spreads[:, entry, None]
        mean = centres[:, entry, None] + (normals[..., :entry] @ factors[:, entry, :entry, None])[..., 0]
        precision = np.maximum(spread**-2 - 1 / prior.variances[entry], 0)
        gains, values = _corrected(prior, entry, mean / spread**2 - natural[entry], precision, rng)
        normals[..., entry] = (values - mean) / spread
        log_weights += gains
        top = log_weights.max(axis=1)
        step = top + np.log(np.exp(log_weights - top[:, None]).mean(axis=1))
        total += step
        log_weights -= step[:, None]
        if len(rows := np.flatnonzero(np.exp(2 * log_weights).mean(axis=1) > 2)):
            parents = _parents(np.exp(log_weights[rows]), rng)
            normals[rows], log_weights[rows] = normals[rows[:, None], parents], 0
            prior.memory[rows] = prior.memory[rows[:, None], parents]
    average = (np.exp(log_weights)[..., None] * normals).mean(axis=1)
    return total, centres + (factors @ average[..., None])[..., 0]


def _corrected(
    prior: RowPrior, entry: int, pull: np.ndarray, precision: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The log gain from swapping one entry's stand-in for its prior, and a draw of the entry."""

    def log_integral(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        widened = 1 + precision * variance
        return ((pull**2 * variance + mean * (2 * pull - precision * mean)) / widened - np.log(widened)) / 2

    log_weights, means, variances, numbers = prior.mixture(entry)
    log_odds = log_weights + log_integral(means, variances)
    top = log_odds.max(axis=0)
    running = np.exp(np.maximum(log_odds - top, -50)).cumsum(axis=0)
    components = (running < running[-1] * rng.random(top.shape)).sum(axis=0)
    prior.memory[..., entry] = numbers[components]
    mean, variance = (
        np.take_along_axis(np.broadcast_to(each, running.shape), components[None], 0)[0]
        for each in (means, variances)
    )
    widened = 1 + precision * variance
    values = (mean + variance * pull) / widened + np.sqrt(variance / widened) * rng.standard_normal(top.shape)
    return top + np.log(running[-1]) - log_integral(prior.means[entry], prior.variances[entry]), values


def _parents(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling of each row, whose weights average 1."""
    count, particles = weights.shape
    edges = np.minimum(np.floor(weights.cumsum(axis=1) + rng.random((count, 1))), particles).astype(int)
    edges[:, -1] = particles
    copies = np.diff(edges, axis=1, prepend=0)
    return np.repeat(np.tile(np.arange(particles), count), copies.ravel()).reshape(count, particles)
