"""The marginal likelihood of a kernel and its exact derivatives, on the processor."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from udsr_dsl.kernels import cholesky, sweep
from udsr_dsl.kernels.kernel import Kernel
from udsr_dsl.kernels.sample import LEVEL, Sample
from udsr_dsl.language.checking.kernel_grammar import MAX_TOKENS
from udsr_dsl.numerics.lanes import LANES
from udsr_dsl.numerics.memory import aligned_zeros

_NODES = MAX_TOKENS + 2  # with the noise


@dataclass(frozen=True)
class Contraction:
    """Some symmetric matrices D, seen from a covariance K with alpha = K⁻¹y.

    Each has its entry tr(K⁻¹D) in `traces`, its row D alpha in `products`, and K⁻¹D alpha in `solved`.
    """

    traces: np.ndarray
    products: np.ndarray
    solved: np.ndarray


class Solution:
    """Alpha, the diagonal of K⁻¹, and the contraction of K's derivatives by the free values.

    The average of the observed and the expected information, ½ (∂ᵢK α)ᵀ K⁻¹ (∂ⱼK α), costs little beyond the
    gradient and is never indefinite (Gilmour, Thompson and Cullis, 1995).
    """

    def __init__(self, alpha: np.ndarray, precisions: np.ndarray, slopes: Contraction) -> None:
        self.alpha, self.precisions, self.slopes = alpha, precisions, slopes
        self.gradient = (slopes.traces - slopes.products @ alpha) / 2
        self.information = slopes.products @ slopes.solved.T / 2


class MarginalLikelihood(Protocol):
    """Each thread works on one kernel at a time, which includes its noise."""

    sample: Sample

    def load(self, kernel: Kernel, free: Sequence[bool]) -> None: ...

    def value(self, values: np.ndarray) -> float:
        """The negative log likelihood. It is not finite if the covariance cannot be factorised."""

    def solve(self) -> Solution:
        """At the values last given. To be called once."""

    def inverse(self) -> Any:
        """K⁻¹ and alpha of the last solution, in a form that any thread can pass to `contract`."""

    def contract(self, kernel: Kernel, inverse: Any) -> Contraction: ...


class CompiledLikelihood(threading.local):
    """Each thread that uses it gets its own buffers."""

    def __init__(self, sample: Sample) -> None:
        self.sample, rows = sample, sample.rows
        width = -(-rows // LANES) * LANES + 8  # never a power of two, whose rows would share cache lines
        self._points = aligned_zeros((1 + len(sample.points), width))
        self._points[0] = -1
        self._points[:, :rows] = np.vstack([np.arange(rows), sample.points])
        self._matrix, self._alpha = aligned_zeros((rows, width)), aligned_zeros((1, width))
        self._features = aligned_zeros((sweep.FEATURES * _NODES, width))
        self._tiles = aligned_zeros((_NODES + 1, 3 * sweep.TILE))
        self._products = aligned_zeros((3 * _NODES, width))
        self._held = cholesky.arguments(rows, width)

    def load(self, kernel: Kernel, free: Sequence[bool]) -> None:
        self._program, self._free = sweep.encoded(kernel, free), sum(free)

    def value(self, values: np.ndarray) -> float:
        sample, self._values = self.sample, values
        self._sweep(sweep.FILL, self._program, values, (self._matrix, self._alpha), 0)
        self._alpha[0, : sample.rows] = sample.target
        value = cholesky.factorise(self._matrix, LEVEL, sample.known_noise, self._alpha, self._held)
        return value + sample.normalisation if math.isfinite(value) else math.inf

    def solve(self) -> Solution:
        cholesky.invert(self._matrix, self._held)
        inverse = self._matrix, self._alpha
        traces = self._sweep(sweep.DIFFERENTIATE, self._program, self._values, inverse, self._free)
        slopes = self._contraction(traces, self._matrix)
        return Solution(self._alpha[0, : self.sample.rows].copy(), self._matrix.diagonal().copy(), slopes)

    def inverse(self) -> Any:
        return self._matrix.copy(), self._alpha.copy()

    def contract(self, kernel: Kernel, inverse: Any) -> Contraction:
        traces = self._sweep(sweep.CONTRACT, sweep.encoded(kernel), np.array(kernel.vector()), inverse, 1)
        return self._contraction(traces, inverse[0])

    def _sweep(self, task: int, program: np.ndarray, values: Any, inverse: Any, count: int) -> np.ndarray:
        (matrix, alpha), traces, self._products[:count] = inverse, np.zeros(count), 0.0
        sweep.sweep(
            task, program, values[None], self._points, self.sample.rows,
            self._features, self._tiles, matrix, alpha, self._products, traces,
        )  # fmt: skip
        return traces

    def _contraction(self, traces: np.ndarray, matrix: np.ndarray) -> Contraction:
        products, rows = self._products[: len(traces)].copy(), self.sample.rows
        solved = np.zeros_like(products)
        cholesky.multiply(matrix, products, solved, self._held)
        return Contraction(traces, products[:, :rows], solved[:, :rows])
