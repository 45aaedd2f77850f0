"""The compiled conditional draws of the Gibbs sampler.

The rows of a left factor are independent given the rest. Row `i` has the log likelihood
`weights[i] * (u @ b - u @ gram @ u / 2)`, and `slopes[i]` holds `b - u @ gram` at its present value `u`.
"""

from __future__ import annotations

import math

import numpy as np

from udsr_dsl.numerics.jit import helper, inlined, kernel
from udsr_dsl.numerics.random import uniform

_SLICE_WIDTH = 5.0  # standard deviations
_MOST_SHRINKS = 200
_SURE = 30.0  # log odds


@kernel
def draw_gaussians(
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
            values[i, j] = prior_means[i, j] + normals[i, j] / math.sqrt(precision)
            change = values[i, j] - old
            for other in range(size):
                slopes[i, other] -= change * gram[j, other]


@inlined
def _set_bit(values: np.ndarray, slopes: np.ndarray, gram: np.ndarray, i: int, j: int, new: float) -> None:
    change, values[i, j] = new - values[i, j], new
    for other in range(len(gram)):
        slopes[i, other] -= change * gram[j, other]


@inlined
def _chance(log_odds: float) -> float:
    return 0.0 if log_odds < -_SURE else 1.0 if log_odds > _SURE else 1 / (1 + math.exp(-log_odds))


@kernel
def draw_bits(
    values: np.ndarray,
    slopes: np.ndarray,
    gram: np.ndarray,
    weights: np.ndarray,
    log_odds: np.ndarray,
    stream: np.ndarray,
    soft: bool,
) -> None:
    """Each bit alone and then each pair, since one feature can often stand in for another.

    With `soft`, each bit only becomes its probability, which is a step of mean-field inference.
    """
    rows, size = values.shape
    for i in range(rows):
        for j in range(size):
            new = _chance(log_odds[j] + weights[i] * (slopes[i, j] + gram[j, j] * (values[i, j] - 0.5)))
            if not soft:
                new = 1.0 if uniform(stream) < new else 0.0
            if new != values[i, j]:
                _set_bit(values, slopes, gram, i, j, new)
        for j in range(0 if soft else size):
            for k in range(j):
                one, two = 1 - 2 * values[i, j], 1 - 2 * values[i, k]
                cost = (gram[j, j] + gram[k, k]) / 2 + one * two * gram[j, k]
                odds = one * log_odds[j] + two * log_odds[k]
                odds += weights[i] * (one * slopes[i, j] + two * slopes[i, k] - cost)
                # The bound spares most exponentials: a chance is less than 1 / (2 + odds²) for odds below 0.
                luck = uniform(stream)
                if (luck * (2 + odds * odds) < 1 or odds > 0) and luck < _chance(odds):
                    _set_bit(values, slopes, gram, i, j, 1 - values[i, j])
                    _set_bit(values, slopes, gram, i, k, 1 - values[i, k])


@kernel
def draw_classes(values: np.ndarray, log_odds: np.ndarray, stream: np.ndarray) -> None:
    """One-hot rows. The probabilities are left in `log_odds`."""
    rows, size = values.shape
    for i in range(rows):
        top, total = -math.inf, 0.0
        for j in range(size):
            top = max(top, log_odds[i, j])
        for j in range(size):
            log_odds[i, j] = math.exp(log_odds[i, j] - top)
            total += log_odds[i, j]
        left, chosen = uniform(stream), 0
        for j in range(size):
            log_odds[i, j] /= total
            values[i, j] = 0.0
            if left >= 0:
                chosen = j
            left -= log_odds[i, j]
        values[i, chosen] = 1.0


@kernel
def draw_paths(
    paths: np.ndarray,
    seen: np.ndarray,
    seen_precisions: np.ndarray,
    step_means: np.ndarray,
    step_precisions: np.ndarray,
    variances: np.ndarray,
) -> None:
    """Each column of `seen` is a walk from zero plus noise. Filters forwards, then samples backwards.

    `paths` comes in holding standard normal numbers. `seen` and `variances` are overwritten.
    """
    rows, size = paths.shape
    for i in range(rows):
        for j in range(size):
            mean = step_means[i, j] + (seen[i - 1, j] if i else 0.0)
            variance = 1 / step_precisions[i, j] + (variances[i - 1, j] if i else 0.0)
            variances[i, j] = variance / (1 + variance * seen_precisions[i, j])
            seen[i, j] = mean + variances[i, j] * seen_precisions[i, j] * (seen[i, j] - mean)
    for i in range(rows - 1, -1, -1):
        for j in range(size):
            mean, variance = seen[i, j], variances[i, j]
            if i + 1 < rows:
                variance /= 1 + variance * step_precisions[i + 1, j]
                mean += variance * step_precisions[i + 1, j] * (paths[i + 1, j] - step_means[i + 1, j] - mean)
            paths[i, j] = mean + math.sqrt(variance) * paths[i, j]


@helper
def _log_density(scale: float, square: float, mean: float, precision: float) -> float:
    return -0.5 * (scale + square * math.exp(-scale) + precision * (scale - mean) ** 2)


@kernel
def draw_scales(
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
