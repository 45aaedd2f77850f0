"""What the choice of a kernel leaves open, as a forecast's variance beyond that kernel's own."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from udsr_dsl.kernels.kernel import free_values
from udsr_dsl.kernels.model import Model, best_of_each
from udsr_dsl.kernels.posterior import Posterior
from udsr_dsl.kernels.sample import Sample

_RIVALS = 4  # each costs a posterior
_TEMPERATURE = 5.0  # divides BIC, which takes one kernel to be true and so is too sure on real data
_NEGLIGIBLE = 40.0  # of BIC, which leaves a rival 2% of the best one's weight
# Real series change their ways. From `_FAR` ranges beyond the rows, the variance of the signal is this many
# times greater. The first gave the best log score on long forecasts of classic series, the second on short.
_AGEING, _FAR = 15.0, 0.3


def rivals_among(models: Sequence[Model], chosen: Model) -> tuple[Model, ...]:
    """The leading kernels, the chosen one first, that need no other inputs. None if there was no choice."""
    different = (one for one in models if one.kernel.key != chosen.kernel.key)
    others = best_of_each(different, lambda one: one.kernel.key, lambda one: one.bic)
    close = [one for one in others if one.bic < chosen.bic + _NEGLIGIBLE and one.inputs <= chosen.inputs]
    return (chosen, *close[: _RIVALS - 1]) if others else ()


def doubted_variance(rivals: Sequence[Posterior], sample: Sample, points: np.ndarray) -> np.ndarray:
    """Of a new observation about the first rival's mean, and never less than that rival says itself."""
    chosen, means = rivals[0].model, np.array([one.mean(points) for one in rivals])
    squares = np.array([one.variance(points) for one in rivals]) + (means - means[0]) ** 2
    weights = np.exp([(chosen.bic - one.model.bic) / (2 * _TEMPERATURE) for one in rivals])
    variance = np.maximum(squares[0], np.average(squares, axis=0, weights=weights))
    signal = np.maximum(variance - rivals[0].noise(points), 0.0)
    fitted = min(sum(free_values(chosen.kernel)) + 1, sample.rows / 2)  # values that were tuned to the rows
    return (variance + _AGEING * _beyond(chosen, sample, points) * signal) / (1 - fitted / sample.rows)


def _beyond(model: Model, sample: Sample, points: np.ndarray) -> np.ndarray:
    """How far each point lies outside the rows, as a share of what is far."""
    distance = np.zeros(points.shape[1])
    for column in model.inputs:
        x, extent = points[column], sample.extents[column]
        distance = np.maximum(distance, np.maximum(extent.low - x, x - extent.high) / extent.span)
    return np.minimum(distance / _FAR, 1.0)
