"""G, a Gaussian factor: its Gibbs draw, and the initialiser of `G -> GG+G`."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.matrices.model import FitContext, Node, gaussian, product
from udsr_dsl.matrices.spectrum import spectrum_of
from udsr_dsl.numerics.jit import inlined, kernel

_DOUBTFUL = 0.99  # of the edge of the noise; the sweeps shrink a component beyond it if it is useless


def likelihood_of_left(total: Node) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a sum says about its left factor, whose rows are then independent: `pulls`, `gram` and `weights`.

    Row `i` has the log likelihood `weights[i] * (u @ pulls[i] - u @ gram @ u / 2)`. The compiled draws
    keep `slopes`, which is `pulls - values @ gram`.
    """
    right, precision = total.parts[1].value, np.exp(-total.log_variance)
    by_row = precision.shape[0] > 1
    weighted = right if by_row else right * precision
    weights = precision[:, 0] if by_row else np.ones(len(total.value))
    return total.value @ weighted.T, right @ weighted.T, weights


@inlined
def set_entry(values: np.ndarray, slopes: np.ndarray, gram: np.ndarray, i: int, j: int, new: float) -> None:
    change, values[i, j] = new - values[i, j], new
    for other in range(len(gram)):
        slopes[i, other] -= change * gram[j, other]


def draw(total: Node, rng: np.random.Generator, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A left factor that is Gaussian given its own parts, and its conditional mean."""
    left, (pulls, gram, weights) = total.parts[0], likelihood_of_left(total)
    means, precisions = map(np.ascontiguousarray, (left.signal(), left.precision()))
    values, normals = left.value.copy(), rng.standard_normal(left.value.shape)
    _draw_entries(values, pulls - values @ gram, gram, weights, means, precisions, normals)
    return values, means


@kernel
def _draw_entries(
    values: np.ndarray,
    slopes: np.ndarray,
    gram: np.ndarray,
    weights: np.ndarray,
    prior_means: np.ndarray,
    prior_precisions: np.ndarray,
    normals: np.ndarray,
) -> None:
    """An entry at a time. Each conditional mean is left in `prior_means`."""
    rows, size = values.shape
    for i in range(rows):
        for j in range(size):
            old = values[i, j]
            precision = prior_precisions[i, j] + weights[i] * gram[j, j]
            pull = prior_precisions[i, j] * prior_means[i, j] + weights[i] * (slopes[i, j] + gram[j, j] * old)
            prior_means[i, j] = pull / precision
            set_entry(values, slopes, gram, i, j, prior_means[i, j] + normals[i, j] / math.sqrt(precision))


def initialise(leaf: Node, context: FitContext) -> Node:
    """The singular vectors above the noise, shrunk, and those at its edge, shrunk more."""
    spectrum = spectrum_of(leaf.value, context.least_noise)
    doubtful = spectrum.values[spectrum.rank : max(1, spectrum.beyond(_DOUBTFUL))]
    values = np.r_[spectrum.shrunk, doubtful / 3]
    rank, aspect = len(values), (leaf.value.shape[0] / leaf.value.shape[1]) ** 0.25
    left = spectrum.left[:, :rank] * np.sqrt(values) * aspect
    right = spectrum.right[:, :rank] * np.sqrt(values) / aspect
    return product(leaf, gaussian(left, (1, rank)), gaussian(right.T, (rank, 1)))
