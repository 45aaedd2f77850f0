"""`exp(G).*G`, a Gaussian scale mixture: the Gibbs draw of its log variances, and its initialiser."""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.language.matrix_forms import SCALED
from udsr_dsl.matrices.bases import balanced, whitening
from udsr_dsl.matrices.model import TINY, FitContext, Node, pooled
from udsr_dsl.numerics.jit import helper, kernel
from udsr_dsl.numerics.random import new_stream, uniform

LEVEL_VARIANCE = 100.0  # of the prior on the shared part of a log variance: vague
_SLICE_WIDTH = 5.0  # standard deviations; a wider bracket mixes faster, and takes more shrinking
_MOST_SHRINKS = 200  # only so that the loop ends whatever the numbers
_LEAST_SPREAD = 0.1  # of the first log variances, since the moments of light tails give a negative one
_FIRST_SWEEPS = 4  # settle the log variances before the factors move
_FIXED_POINT_ROUNDS, _LIKELIHOOD_ROUNDS = 25, 20  # of ICA; a fixed cost, since Gibbs sweeps follow


def draw_scales(scaled: Node, level_variance: float, rng: np.random.Generator, stream: np.ndarray) -> None:
    """The levels are drawn with each entry's whole log variance held, which makes them Gaussian."""
    (scales,), shape = scaled.parts, scaled.log_variance.shape
    means, precisions = scales.signal(), scales.precision()
    whole = np.ascontiguousarray(scales.value + scaled.log_variance)
    squares, centres = map(np.ascontiguousarray, (scaled.value**2, means + scaled.log_variance))
    _slice_sample(whole, squares, centres, np.ascontiguousarray(precisions), stream)
    count = whole.size / scaled.log_variance.size
    precision = count * pooled(precisions, shape) + 1 / level_variance
    centre = count * pooled(precisions * (whole - means), shape) / precision
    scaled.log_variance[...] = rng.normal(centre, precision**-0.5)
    scales.value[...] = scales.mean[...] = whole - scaled.log_variance


@helper
def _log_density(scale: float, square: float, mean: float, precision: float) -> float:
    return -0.5 * (scale + square * math.exp(-scale) + precision * (scale - mean) ** 2)


@kernel
def _slice_sample(
    scales: np.ndarray, squares: np.ndarray, means: np.ndarray, precisions: np.ndarray, stream: np.ndarray
) -> None:
    """Slice-samples each log variance, given the square of one draw with that variance and a normal prior.

    The bracket has a fixed width, since the conditional is never much wider than the likelihood's peak.
    """
    rows, size = scales.shape
    for i in range(rows):
        for j in range(size):
            old, square, mean, precision = scales[i, j], squares[i, j], means[i, j], precisions[i, j]
            height = _log_density(old, square, mean, precision) + math.log(1 - uniform(stream))
            width = _SLICE_WIDTH / math.sqrt(precision + 0.25)
            low = old - width * uniform(stream)
            high = low + width
            for _ in range(_MOST_SHRINKS):
                new = low + (high - low) * uniform(stream)
                if _log_density(new, square, mean, precision) >= height:
                    scales[i, j] = new
                    break
                if new < old:
                    low = new
                else:
                    high = new


def sparse_basis(left: Node, right: Node) -> np.ndarray:
    """Independent components with heavy tails: FastICA, and then steps that need not keep them white."""
    basis = whitening(left.value)
    white, turn = left.value @ basis, np.eye(len(basis))
    for _ in range(_FIXED_POINT_ROUNDS):
        slopes = np.tanh(white @ turn)
        outer, _, inner = np.linalg.svd(turn * (1 - slopes**2).sum(axis=0) - white.T @ slopes)
        turn = outer @ inner
    basis = basis @ turn
    for _ in range(_LIKELIHOOD_ROUNDS):
        sources = left.value @ basis
        squares = sources**2
        weights = 1 / (squares + np.abs(sources).mean(axis=0) ** 2 + TINY)
        leaks = sources.T @ (weights * sources) / (squares.T @ weights + TINY)
        np.fill_diagonal(leaks, 0)
        basis = basis - basis @ leaks / max(2, 2 * np.linalg.norm(leaks))
    return balanced(basis, left, right)


def initialise(leaf: Node, context: FitContext) -> Node:
    """The ratio of the first two absolute moments tells how much the log variance varies."""
    rng = context.rng
    squares = leaf.value**2 + leaf.unexplained() * rng.standard_normal(leaf.value.shape) ** 2 + TINY
    first, second = (pooled(power, leaf.log_variance.shape) for power in (np.sqrt(squares), squares))
    spread = max(_LEAST_SPREAD, -4 * np.log(np.pi / 2 * first**2 / second).mean())
    level = np.log(np.pi / 2 * first**2) - spread / 4
    scales = Node("G", np.log((1 + squares / np.exp(level)) / 2), np.full((1, 1), np.log(spread)))
    scaled, stream = Node(SCALED, np.sqrt(squares), level, (scales,)), new_stream(rng)
    for _ in range(_FIRST_SWEEPS):
        draw_scales(scaled, LEVEL_VARIANCE, rng, stream)
    return Node(SCALED, leaf.value, scaled.log_variance, scaled.parts)
