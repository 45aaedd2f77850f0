"""The marginal likelihood of a kernel and its exact derivatives, on the processor."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from udsr_dsl.kernels import cholesky, machine
from udsr_dsl.kernels.covariance import LEVEL
from udsr_dsl.kernels.kernel import PARAMETERS, Kernel, node
from udsr_dsl.kernels.sample import Sample
from udsr_dsl.language.checking.kernel_grammar import MAX_TOKENS
from udsr_dsl.numerics.lanes import LANES

_NODES = MAX_TOKENS + 2  # with the noise


@dataclass(frozen=True)
class Contraction:
    """Some symmetric matrices D, seen from a covariance K with alpha = K⁻¹y.

    Each has its entry tr(K⁻¹D) in `traces`, its row D alpha in `products`, and K⁻¹D alpha in `solved`.
    """

    traces: np.ndarray
    products: np.ndarray
    solved: np.ndarray


@dataclass(frozen=True)
class Solution:
    """Alpha, the diagonal of K⁻¹, and the contraction of K's derivatives by the free values."""

    alpha: np.ndarray
    precisions: np.ndarray
    slopes: Contraction


class Likelihood(Protocol):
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


def _aligned(rows: int, width: int) -> np.ndarray:
    memory = np.zeros(rows * width + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + rows * width].reshape(rows, width)


def _program(kernel: Kernel) -> np.ndarray:
    steps: list[list[int]] = []
    taken = 0

    def emit(one: Kernel) -> None:
        nonlocal taken
        kind, first_value = machine.KINDS.index(one.kind), taken
        taken += len(one.values)
        if not one.children:
            steps.append([kind, one.column + 1, 0, first_value, 0, 0])
        first_child = None
        # The SE and RQ factors of a product are neighbours, since its factors are sorted.
        shares = [one.kind == "*" and child.kind in ("SE", "RQ") for child in one.children]
        for position, child in enumerate(one.children):
            emit(child)
            if shares[position]:
                steps[-1][machine.FOLLOWS] = position > 0 and shares[position - 1]
                steps[-1][machine.LEADS] = any(shares[position + 1 : position + 2])
                if steps[-1][machine.LEADS]:
                    continue
            if first_child is not None:
                steps.append([kind, one.column + 1, first_child, first_value, 0, 0])
            first_child = len(steps) - 1

    emit(kernel)
    return np.array(steps)


class CompiledLikelihood(threading.local):
    """Each thread that uses it gets its own buffers."""

    def __init__(self, sample: Sample) -> None:
        self.sample, rows = sample, sample.rows
        width = -(-rows // LANES) * LANES + 8  # never a power of two, whose rows would share cache lines
        self._points = _aligned(1 + len(sample.points), width)
        self._points[0] = -1
        self._points[:, :rows] = np.vstack([np.arange(rows), sample.points])
        self._matrix, self._alpha = _aligned(rows, width), _aligned(1, width)
        self._features = _aligned(machine.FEATURES * _NODES, width)
        self._tiles = _aligned(_NODES + 1, 3 * machine.TILE)
        self._products = _aligned(3 * _NODES, width)
        self._held = cholesky.arguments(rows, width)
        self.load(node("WN"), [True])

    def load(self, kernel: Kernel, free: Sequence[bool]) -> None:
        self._program, self._free = _program(kernel), sum(free)
        numbers = np.where(free, np.cumsum(free) - 1, -1).tolist()
        counts = [len(PARAMETERS[kind]) for kind in machine.KINDS]
        self._slots = np.array(
            [
                (numbers[at : at + counts[kind]] + [-1] * 3)[:3]
                for kind, _, _, at, *_ in self._program.tolist()
            ]
        )

    def value(self, values: np.ndarray) -> float:
        sample, self._values = self.sample, values
        self._sweep(machine.FILL, self._program, values, self._matrix, self._alpha, 0)
        self._alpha[0, : sample.rows] = sample.target
        value = cholesky.factorise(self._matrix, LEVEL, sample.known_noise, self._alpha, self._held)
        return value + sample.normalisation if math.isfinite(value) else math.inf

    def solve(self) -> Solution:
        cholesky.invert(self._matrix, self._held)
        task, rows = machine.DIFFERENTIATE, self.sample.rows
        traces = self._sweep(task, self._program, self._values, self._matrix, self._alpha, self._free)
        slopes = self._contraction(traces, self._matrix)
        return Solution(self._alpha[0, :rows].copy(), self._matrix.diagonal().copy(), slopes)

    def inverse(self) -> Any:
        return self._matrix.copy(), self._alpha.copy()

    def contract(self, kernel: Kernel, inverse: Any) -> Contraction:
        matrix, alpha = inverse
        traces = self._sweep(machine.CONTRACT, _program(kernel), np.array(kernel.vector()), matrix, alpha, 1)
        return self._contraction(traces, matrix)

    def _sweep(
        self,
        task: int,
        program: np.ndarray,
        values: np.ndarray,
        matrix: np.ndarray,
        alpha: np.ndarray,
        count: int,
    ) -> np.ndarray:
        traces, self._products[:count] = np.zeros(count), 0.0
        machine.sweep(
            task, program, values[None], self._slots, self._points, self.sample.rows,
            self._features, self._tiles, matrix, alpha, self._products, traces,
        )  # fmt: skip
        return traces

    def _contraction(self, traces: np.ndarray, matrix: np.ndarray) -> Contraction:
        products, rows = self._products[: len(traces)].copy(), self.sample.rows
        solved = np.zeros_like(products)
        cholesky.multiply(matrix, products, solved, self._held)
        return Contraction(traces, products[:, :rows], solved[:, :rows])
