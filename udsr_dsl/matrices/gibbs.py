"""Gibbs sweeps over a whole decomposition."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from udsr_dsl.language.matrix_forms import SCALED, SUM
from udsr_dsl.matrices import draws
from udsr_dsl.matrices.model import Node, pooled, spread_over
from udsr_dsl.numerics.random import new_stream


@dataclass(frozen=True)
class Priors:
    """A precision is Gamma(`shape`, `rate`), and the log variance of a scaled matrix N(0, `level_variance`).

    The weights of an M and the rates of a B are uniform. The data's noise is never below `least_noise`.
    """

    shape: float = 0.5
    rate: float = 1e-4
    level_variance: float = 100.0
    least_noise: float = 0.0


def likelihood_of_left(total: Node) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a sum says about its left factor: `b`, `gram` and `weights`, as `draws` defines them."""
    right, precision = total.parts[1].value, np.exp(-total.log_variance)
    by_row = precision.shape[0] > 1
    weighted = right if by_row else right * precision
    weights = precision[:, 0] if by_row else np.ones(len(total.value))
    return total.value @ weighted.T, right @ weighted.T, weights


class Sampler:
    """Every draw is made in place, so that it holds for the transposed views of a node too."""

    def __init__(self, priors: Priors, rng: np.random.Generator) -> None:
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
        if node.kind == SUM:
            self._draw_left(node)
            self._draw_left(node.transposed)
        elif node.kind == SCALED:
            self.draw_scales(node)
        for part in node.parts:
            self._beneath(part)
            if part.kind in ("G", SUM):
                self._draw_variance(part, part.signal())

    def _draw_variance(self, node: Node, signal: np.ndarray) -> None:
        shape, count = node.log_variance.shape, node.value.size / node.log_variance.size
        rate = self._priors.rate + count * pooled((node.value - signal) ** 2, shape) / 2
        node.log_variance[...] = np.log(
            rate / self._rng.standard_gamma(self._priors.shape + count / 2, shape)
        )

    def _draw_left(self, total: Node) -> None:
        left, right = total.parts
        if left.kind == "C":
            return
        if right.kind == "C":
            self._draw_steps(total.transposed)
            return
        pulls, gram, weights = likelihood_of_left(total)
        values, counts = left.value.copy(), left.value.sum(axis=0)
        if left.kind == "M":
            shares = self._rng.standard_gamma(1 + counts)
            means = np.log(shares) + weights[:, None] * (pulls - gram.diagonal() / 2)
            draws.draw_classes(values, means, self._stream)
        elif left.kind == "B":
            on, off = self._rng.standard_gamma([1 + counts, 1 + len(values) - counts])
            draws.draw_bits(
                values, pulls - values @ gram, gram, weights, np.log(on / off), self._stream, False
            )
            means = values
        else:
            means, precisions = np.ascontiguousarray(left.signal()), np.ascontiguousarray(left.precision())
            normals = self._rng.standard_normal(values.shape)
            draws.draw_gaussians(values, pulls - values @ gram, gram, weights, means, precisions, normals)
        left.value[...], left.mean[...] = values, means

    def _draw_steps(self, chain: Node) -> None:
        spans, steps = chain.parts[0].value, chain.parts[1]
        paths = self._rng.standard_normal(steps.value.shape)
        means, precisions = map(np.ascontiguousarray, (steps.signal() * spans, steps.precision() / spans**2))
        draws.draw_paths(
            paths, chain.value.copy(), chain.precision(), means, precisions, np.empty_like(paths)
        )
        paths[1:] -= paths[:-1].copy()
        steps.value[...] = steps.mean[...] = paths / spans

    def draw_scales(self, scaled: Node) -> None:
        """The levels are drawn with each entry's whole log variance held, which makes them Gaussian."""
        (scales,), shape = scaled.parts, scaled.log_variance.shape
        means, precisions = scales.signal(), scales.precision()
        whole = np.ascontiguousarray(scales.value + scaled.log_variance)
        squares, centres = map(np.ascontiguousarray, (scaled.value**2, means + scaled.log_variance))
        draws.draw_scales(whole, squares, centres, np.ascontiguousarray(precisions), self._stream)
        count = whole.size / scaled.log_variance.size
        precision = count * pooled(precisions, shape) + 1 / self._priors.level_variance
        centre = count * pooled(precisions * (whole - means), shape) / precision
        scaled.log_variance[...] = self._rng.normal(centre, precision**-0.5)
        scales.value[...] = scales.mean[...] = whole - spread_over(scaled.log_variance, whole.shape)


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
