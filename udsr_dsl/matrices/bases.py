"""Choosing the basis of a product's inner dimension: U V is also (U Q)(Q⁻¹ V), but the priors differ."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from udsr_dsl.language.matrix_forms import SUM
from udsr_dsl.matrices.model import TINY, Node, log_mean_square, pooled

_FIXED_POINT_ROUNDS = 25
_LIKELIHOOD_ROUNDS = 20
_RIDGE = 1e-4


def can_mix(node: Node) -> bool:
    """Whether linear combinations of its columns have the same structure as it has."""
    return node.kind == "G" or (node.kind == SUM and not node.is_chain and can_mix(node.parts[1]))


def unexplained(node: Node) -> np.ndarray:
    """The part of each variance that the posterior mean in `value` does not show."""
    shown = pooled((node.value - node.signal()) ** 2, node.log_variance.shape)
    return np.maximum(node.variance - shown, 0)


def mixed(node: Node, basis: np.ndarray) -> Node:
    """`node @ basis`, with a variance for each column."""
    parts = (node.parts[0], mixed(node.parts[1], basis)) if node.parts else ()
    hidden = np.broadcast_to(unexplained(node).mean(axis=0), (1, len(basis))) @ basis**2
    new = Node(node.kind, node.value @ basis, parts=parts)
    return replace(new, log_variance=log_mean_square(new.value - new.signal(), hidden.shape, hidden))


def rebased(left: Node, right: Node, basis: np.ndarray) -> tuple[Node, Node]:
    return mixed(left, basis), mixed(right.transposed, np.linalg.inv(basis).T).transposed


def widened(total: Node, codes: np.ndarray) -> tuple[Node, Node]:
    """The two factors, with more components for what these codes of the rows explain of the sum's noise.

    Such a component can be too weak to show in the spectrum, and yet be plain once rows are pooled.
    """
    (left, right), residuals = total.parts, total.value - total.signal()
    pooled_rows = np.linalg.qr(codes)[0].T @ (residuals / np.sqrt(total.variance))
    _, values, directions = np.linalg.svd(pooled_rows, full_matrices=False)
    directions = directions[values > np.sqrt(pooled_rows.shape).sum()]
    if not len(directions):
        return left, right
    return _appended(left, residuals @ directions.T), _appended(right.transposed, directions.T).transposed


def _appended(node: Node, columns: np.ndarray) -> Node:
    parts, size = node.parts, columns.shape[1]
    if parts:
        parts = (parts[0], _appended(parts[1], np.zeros((len(parts[1].value), size))))
    before = np.broadcast_to(node.log_variance.mean(axis=0), (1, node.value.shape[1]))
    log_variance = np.c_[before, log_mean_square(columns, (1, size))]
    return Node(node.kind, np.c_[node.value, columns], log_variance, parts)


def _whitening(rows: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    return axes / np.sqrt(np.maximum(variances, 0) + _RIDGE * variances.mean() + TINY)


def uncorrelating_basis(innovations: np.ndarray, left: Node, right: Node) -> np.ndarray:
    """Both these innovations of the left factor and the right one's noise are uncorrelated in it."""
    white = _whitening(innovations)
    noise = np.linalg.solve(white, right.value - right.signal())
    return _balanced(white @ np.linalg.eigh(noise @ noise.T)[1][:, ::-1], left, right)


def sparse_basis(left: Node, right: Node) -> np.ndarray:
    """Independent components with heavy tails: FastICA, and then steps that need not keep them white."""
    basis = _whitening(left.value)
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
    return _balanced(basis, left, right)


def _balanced(basis: np.ndarray, left: Node, right: Node) -> np.ndarray:
    """Scaled so that the two factors are of one size, as the priors of their variances assume."""
    own = ((left.value @ basis) ** 2).mean(axis=0) + TINY
    other = (np.linalg.solve(basis, right.value) ** 2).mean(axis=1) + TINY
    return basis * (other / own) ** 0.25
