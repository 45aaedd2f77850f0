"""The state of a decomposition: a tree of matrices, each Gaussian given those beneath it, or discrete."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from udsr_dsl.language.matrix_forms import SCALED, SUM

TINY = 1e-8  # the least variance of anything, where the data have variance 1


@dataclass
class Node:
    """`kind` is G, M, B, C, `SUM` or `SCALED`. An M, B or C is transposed if it is a right factor.

    `log_variance` is that of a G, of a sum's noise, or of a scaled matrix where its part is zero. It is one
    number, a row or a column. The `value` of a C is the root of the time that each of its steps spans.
    `mean` is the conditional mean that `value` was last drawn around.
    """

    kind: str
    value: np.ndarray
    log_variance: np.ndarray = field(default_factory=lambda: np.zeros((1, 1)))
    parts: tuple[Node, ...] = ()
    mean: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))

    def __post_init__(self) -> None:
        if not self.mean.size:
            self.mean = self.value

    @property
    def transposed(self) -> Node:
        """A view: it shares every array."""
        parts = tuple(part.transposed for part in reversed(self.parts))
        return Node(self.kind, self.value.T, self.log_variance.T, parts, self.mean.T)

    @property
    def variance(self) -> np.ndarray:
        return np.exp(self.log_variance)

    @property
    def is_chain(self) -> bool:
        """Whether this is a running sum down the rows, plus noise."""
        return self.kind == SUM and self.parts[0].kind == "C"

    @property
    def leftmost(self) -> Node:
        """The innermost left factor, or the first chain on the way to it."""
        return self.parts[0].leftmost if self.kind == SUM and not self.is_chain else self

    def copy(self) -> Node:
        parts = tuple(part.copy() for part in self.parts)
        return Node(self.kind, self.value.copy(), self.log_variance.copy(), parts, self.value.copy())

    def nodes(self) -> Iterator[Node]:
        yield self
        for part in self.parts:
            yield from part.nodes()

    def signal(self) -> np.ndarray:
        """The mean of `value` given the parts."""
        if self.kind != SUM:
            return np.zeros(self.value.shape)
        left, right = self.parts
        if "C" in (left.kind, right.kind):
            return np.cumsum(left.value * right.value, axis=0 if left.kind == "C" else 1)
        return left.value @ right.value

    def precision(self) -> np.ndarray:
        """That of each entry of `value` given the parts."""
        if self.kind == SCALED:
            return np.exp(-self.log_variance - self.parts[0].value)
        return spread_over(np.exp(-self.log_variance), self.value.shape)


def spread_over(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    spread = np.empty(shape)
    spread[...] = values
    return spread


def pooled(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The means of the entries that share a variance of this shape."""
    axes = tuple(axis for axis in (0, 1) if shape[axis] == 1)
    return values.sum(axis=axes, keepdims=True) * (shape[0] * shape[1] / values.size)


def log_mean_square(values: np.ndarray, shape: tuple[int, ...], extra: np.ndarray | float = 0) -> np.ndarray:
    return np.log(pooled(values**2, shape) + extra + TINY)


def gaussian(value: np.ndarray, shape: tuple[int, ...]) -> Node:
    """A G with variances of this shape, which suit its value."""
    return Node("G", value, log_mean_square(value, shape))
