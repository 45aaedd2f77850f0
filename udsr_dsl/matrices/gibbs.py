"""Gibbs sweeps over a whole decomposition."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from udsr_dsl.language.matrix_forms import SCALED, SUM
from udsr_dsl.matrices import binary_features, clusters, gaussians, scale_mixtures, walks
from udsr_dsl.matrices.model import Node, pooled
from udsr_dsl.numerics.random import new_stream

_DRAWS = {"M": clusters.draw, "B": binary_features.draw} | dict.fromkeys(("G", SUM, SCALED), gaussians.draw)


@dataclass(frozen=True)
class Hyperpriors:
    """A precision is Gamma(`shape`, `rate`), which is vague. The data's noise is at least `least_noise`."""

    shape: float = 0.5
    rate: float = 1e-4
    level_variance: float = scale_mixtures.LEVEL_VARIANCE
    least_noise: float = 0.0


class Sampler:
    """Every draw is made in place, so that it holds for the transposed views of a node too."""

    def __init__(self, priors: Hyperpriors, rng: np.random.Generator) -> None:
        self._priors, self._rng, self._stream = priors, rng, new_stream(rng)

    def sweep(self, root: Node, empty: np.ndarray) -> None:
        """`empty` holds the flat positions of the cells that were not observed."""
        self._beneath(root)
        signal = root.signal()
        self._draw_variance(root, signal)
        if root.variance.item() < self._priors.least_noise:
            root.log_variance[...] = np.log(self._priors.least_noise)
        if len(empty):
            root.mean.flat[empty] = means = signal.flat[empty]
            root.value.flat[empty] = self._rng.normal(means, np.sqrt(root.variance.item()))

    def _beneath(self, node: Node) -> None:
        if node.kind == SCALED:
            scale_mixtures.draw_scales(node, self._priors.level_variance, self._rng, self._stream)
        for total in (node, node.transposed) if node.kind == SUM else ():
            left, right = total.parts
            if left.kind == "C":
                walks.draw_steps(total, self._rng)
            elif right.kind != "C":
                left.value[...], left.mean[...] = _DRAWS[left.kind](total, self._rng, self._stream)
        for part in node.parts:
            self._beneath(part)
            if part.kind in ("G", SUM):
                self._draw_variance(part, part.signal())

    def _draw_variance(self, node: Node, signal: np.ndarray) -> None:
        shape, count = node.log_variance.shape, node.value.size / node.log_variance.size
        rate = self._priors.rate + count * pooled((node.value - signal) ** 2, shape) / 2
        gammas = self._rng.standard_gamma(self._priors.shape + count / 2, shape)
        node.log_variance[...] = np.log(rate / gammas)


def posterior_mean(
    start: Node, empty: np.ndarray, sweeps: int, sampler: Sampler, hurried: Callable[[], bool]
) -> Node:
    """The average state over the last two thirds of the sweeps, which end early once `hurried`."""
    state, total, kept = start.copy(), start.copy(), 0
    pairs = list(zip(state.nodes(), total.nodes(), strict=True))
    for sweep in range(sweeps):
        sampler.sweep(state, empty)
        if (ending := hurried()) or sweep >= sweeps // 3:
            kept += 1
            for now, average in pairs:
                if now is not state or len(empty):
                    average.value += (now.mean - average.value) / kept
                average.log_variance += (now.log_variance - average.log_variance) / kept
        if ending:
            break
    for node in total.nodes():
        node.mean = node.value
    return total
