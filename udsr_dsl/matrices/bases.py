"""Choosing the basis of a product's inner dimension: U V is also (U Q)(Q⁻¹ V), but the priors differ."""

from __future__ import annotations

import numpy as np

from udsr_dsl.language.matrix_forms import SUM
from udsr_dsl.matrices.model import TINY, Node, log_mean_square

_RIDGE = 1e-4  # of the mean variance, so that whitening does not magnify an unused direction


def can_mix(node: Node) -> bool:
    """Whether linear combinations of its columns have the same structure as it has."""
    return node.kind == "G" or (node.kind == SUM and not node.is_walk and can_mix(node.parts[1]))


def _mixed(node: Node, basis: np.ndarray) -> Node:
    """`node @ basis`, with a variance for each column."""
    parts = (node.parts[0], _mixed(node.parts[1], basis)) if node.parts else ()
    hidden = np.broadcast_to(node.unexplained().mean(axis=0), (1, len(basis))) @ basis**2
    new = Node(node.kind, node.value @ basis, parts=parts)
    return Node(node.kind, new.value, log_mean_square(new.residuals(), hidden.shape, hidden), parts)


def rebased(left: Node, right: Node, basis: np.ndarray) -> tuple[Node, Node]:
    return _mixed(left, basis), _mixed(right.transposed, np.linalg.inv(basis).T).transposed


def widened(total: Node, codes: np.ndarray) -> tuple[Node, Node]:
    """The two factors, with more components for what these codes of the rows explain of the sum's noise.

    Such a component can be too weak to show in the spectrum, and yet be plain once rows are pooled.
    """
    (left, right), residuals = total.parts, total.residuals()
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


def whitening(rows: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    return axes / np.sqrt(np.maximum(variances, 0) + _RIDGE * variances.mean() + TINY)


def uncorrelating_basis(innovations: np.ndarray, left: Node, right: Node) -> np.ndarray:
    """Both these innovations of the left factor and the right one's noise are uncorrelated in it."""
    white = whitening(innovations)
    noise = np.linalg.solve(white, right.residuals())
    return balanced(white @ np.linalg.eigh(noise @ noise.T)[1][:, ::-1], left, right)


def balanced(basis: np.ndarray, left: Node, right: Node) -> np.ndarray:
    """Scaled so that the two factors are of one size, as the priors of their variances assume."""
    own = ((left.value @ basis) ** 2).mean(axis=0) + TINY
    other = (np.linalg.solve(basis, right.value) ** 2).mean(axis=1) + TINY
    return basis * (other / own) ** 0.25
