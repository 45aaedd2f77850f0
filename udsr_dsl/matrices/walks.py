"""C, a random walk: the Gibbs draw of its steps, and the initialiser of `G -> CG+G`."""

from __future__ import annotations

import math

import numpy as np
from scipy.fft import dct

from udsr_dsl.language.matrix_forms import SUM
from udsr_dsl.matrices.bases import uncorrelating_basis
from udsr_dsl.matrices.model import TINY, FitContext, Node, pooled
from udsr_dsl.numerics.jit import kernel

_STEP_RATIOS = np.geomspace(1e-5, 30, 40)  # of a step's variance to the noise's; the sweeps refine the best


def draw_steps(walk: Node, rng: np.random.Generator) -> None:
    spans, steps = walk.parts[0].value, walk.parts[1]
    paths = rng.standard_normal(steps.value.shape)
    means, precisions = map(np.ascontiguousarray, (steps.signal() * spans, steps.precision() / spans**2))
    _draw_paths(paths, walk.value.copy(), walk.precision(), means, precisions, np.empty_like(paths))
    paths[1:] -= paths[:-1].copy()
    steps.value[...] = steps.mean[...] = paths / spans


@kernel
def _draw_paths(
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


def basis(left: Node, right: Node) -> np.ndarray:
    """That in which the left factor's columns are independent walks."""
    return uncorrelating_basis(np.diff(left.value, axis=0, prepend=0), left, right)


def initialise(leaf: Node, context: FitContext) -> Node:
    """Cosines are the eigenvectors of an evenly spaced walk, so its likelihood is cheap to maximise."""
    count, shape = len(leaf.value), (1, leaf.log_variance.shape[1])
    gaps = np.diff(np.arange(count) if context.rows is None else context.rows, prepend=-1).astype(float)
    step = noise = pooled(leaf.value**2, shape) / 2 + TINY
    if count > 2:
        powers = dct(leaf.value, norm="ortho", axis=0)[1:] ** 2
        powers = pooled(powers, (count - 1, shape[1]))
        gains = 1 + np.outer(_STEP_RATIOS, (2 * np.sin(np.pi * np.arange(1, count) / (2 * count))) ** -2)
        noises = (1 / gains) @ powers / (count - 1) + TINY
        best = (np.log(noises) + np.log(gains).mean(axis=1, keepdims=True)).argmin(axis=0)
        noise = noises[best, np.arange(shape[1])][None]
        step = noise * _STEP_RATIOS[best] / gaps[1:].mean()
    gaps[0] = max(1, np.mean(pooled(leaf.value**2, shape) / step))  # the first state may be anywhere
    spans = np.sqrt(gaps)[:, None]
    steps = Node("G", np.diff(leaf.value, axis=0, prepend=0) / spans, np.log(step))
    noise = noise * np.ones((leaf.log_variance.shape[0], 1))
    return Node(SUM, leaf.value, np.log(noise), (Node("C", spans), steps))
