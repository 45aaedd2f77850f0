"""The state of a decomposition: a tree of matrices, each Gaussian given those beneath it, or discrete."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from udsr_dsl.language.matrix_forms import SCALED, SUM

TINY = 1e-8  # the least variance of anything, where the data have variance 1

T = TypeVar("T")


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
    def is_walk(self) -> bool:
        """Whether this is a running sum down the rows, plus noise."""
        return self.kind == SUM and self.parts[0].kind == "C"

    @property
    def leftmost(self) -> Node:
        """The innermost left factor, or the first walk on the way to it."""
        return self.parts[0].leftmost if self.kind == SUM and not self.is_walk else self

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
        return np.full(self.value.shape, np.exp(-self.log_variance))

    def residuals(self) -> np.ndarray:
        return self.value - self.signal()

    def unexplained(self) -> np.ndarray:
        """The part of each variance that the posterior mean in `value` does not show."""
        return np.maximum(self.variance - pooled(self.residuals() ** 2, self.log_variance.shape), 0)

    def axes_of_part(self, position: int, rows: T, columns: T, latent: T) -> tuple[T, T]:
        """What a part runs along, if this runs along `rows` and `columns`."""
        if self.kind != SUM or self.parts[1 - position].kind == "C":
            return rows, columns
        return (latent, columns) if position else (rows, latent)


@dataclass(frozen=True)
class FitContext:
    """What an initialiser knows besides the matrix that it decomposes. Once `hurried`, any start will do.

    `rows` and `columns` are the matrix's places in the whole table, or None along a latent dimension.
    """

    rows: np.ndarray | None
    columns: np.ndarray | None
    least_noise: float
    rng: np.random.Generator
    hurried: Callable[[], bool]


def pooled(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The means of the entries that share a variance of this shape."""
    axes = tuple(axis for axis in (0, 1) if shape[axis] == 1)
    return values.sum(axis=axes, keepdims=True) * (shape[0] * shape[1] / values.size)


def log_mean_square(values: np.ndarray, shape: tuple[int, ...], extra: np.ndarray | float = 0) -> np.ndarray:
    return np.log(pooled(values**2, shape) + extra + TINY)


def gaussian(value: np.ndarray, shape: tuple[int, ...]) -> Node:
    """A G with variances of this shape, which suit its value."""
    return Node("G", value, log_mean_square(value, shape))


def product(leaf: Node, left: Node, right: Node) -> Node:
    """The leaf as these two factors, plus the noise that they leave."""
    residuals = leaf.value - left.value @ right.value
    log_variance = log_mean_square(residuals, leaf.log_variance.shape, leaf.unexplained())
    return Node(SUM, leaf.value, log_variance, (left, right))
