"""Applying a production to a fit: a leaf is replaced by a decomposition of its present value."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from udsr_dsl.language.matrix_forms import SCALED, SUM, Form, Rewrite
from udsr_dsl.matrices import bases, binary_features, clusters, gaussians, scale_mixtures, walks
from udsr_dsl.matrices.model import FitContext, Node, gaussian, log_mean_square, product

# What a G can become, by its left factor. A discrete one is only found, and its weights are then fitted.
_INITIALISERS = {"G": gaussians.initialise, "C": walks.initialise, SCALED: scale_mixtures.initialise}
_CODES = {"M": clusters.find, "B": binary_features.find}
_BASES = {"C": walks.basis, SCALED: scale_mixtures.sparse_basis}

_LOOSENED = 0.01  # the variance that a discrete matrix is first given: small, so that the fit is kept
_REGROUPED = 1e-3  # of its mean square is the first noise of a regrouped product, for the same reason
_RIDGE = 1e-3  # keeps repeated or empty features solvable


def grown(node: Node, step: Rewrite, context: FitContext) -> Node:
    """The tree after one production. A rule for columns is the rule for rows on the transpose.

    A step that replaces a whole product of three only moves its brackets.
    """
    path, form = step
    if not path and node.parts:
        return _regrouped(node)
    in_product = len(path) == 1 and node.kind == SUM
    if (len(path) < 2 and "'" in str(form)) or (in_product and path[0] == 1 and form == form.transposed):
        mirrored = Rewrite((1 - path[0],) if in_product else path, form.transposed)
        swapped = replace(context, rows=context.columns, columns=context.rows)
        return grown(node.transposed, mirrored, swapped).transposed
    kind = form.parts[0].kind if form.kind == SUM else form.kind
    if not path:
        return _decomposed(node, kind, context) if node.kind == "G" else _loosened(node, form)
    position, parts = path[0], list(node.parts)
    rows, columns = node.axes_of_part(position, context.rows, context.columns, None)
    inner = replace(context, rows=rows, columns=columns, least_noise=0.0)
    if in_product and position == 0 and parts[0].kind == "G" and parts[1].kind != "C":
        return replace(node, parts=_with_left_decomposed(node, kind, inner))
    parts[position] = grown(parts[position], Rewrite(path[1:], form), inner)
    return replace(node, parts=tuple(parts))


def _with_left_decomposed(total: Node, kind: str, context: FitContext) -> tuple[Node, Node]:
    """Where the right factor can make up for it, the basis is chosen to suit the new structure."""
    left, right = total.parts
    free = bases.can_mix(right.transposed)
    if kind not in _CODES:
        if free and kind in _BASES:
            left, right = bases.rebased(left, right, _BASES[kind](left, right))
        return _decomposed(left, kind, context), right
    strengths, axes = np.linalg.eigh(gaussians.likelihood_of_left(total)[1])
    rows = left.value @ axes * np.sqrt(np.maximum(strengths, 0))  # their uncertainty is round
    codes = _CODES[kind](rows, left.log_variance.shape[1] == 1, context)
    if not free:
        return _coded(left, kind, codes), right
    left, right = bases.widened(total, codes)
    left = _coded(left, kind, codes)
    return bases.rebased(left, right, bases.uncorrelating_basis(left.residuals(), left, right))


def _decomposed(leaf: Node, kind: str, context: FitContext) -> Node:
    if kind in _CODES:
        return _coded(leaf, kind, _CODES[kind](leaf.value, leaf.log_variance.shape[1] == 1, context))
    return _INITIALISERS[kind](leaf, context)


def _coded(leaf: Node, kind: str, codes: np.ndarray) -> Node:
    size, columns = codes.shape[1], leaf.log_variance.shape[1]
    weights = np.linalg.solve(codes.T @ codes + _RIDGE * np.eye(size), codes.T @ leaf.value)
    shape = (size, 1) if kind == "B" and columns == 1 else (1, columns)
    return product(leaf, Node(kind, codes), gaussian(weights, shape))


def _regrouped(total: Node) -> Node:
    """(XY + G)Z + G as X(YZ + G) + G, or the other way. The inner noise starts afresh."""
    if not total.parts[0].parts:
        return _regrouped(total.transposed).transposed
    (first, middle), last = total.parts[0].parts, total.parts[1]
    value = Node(SUM, total.value, parts=(middle, last)).signal()
    inner = Node(SUM, value, log_mean_square(value, (len(value), 1)) + np.log(_REGROUPED), (middle, last))
    return replace(total, parts=(first, inner))


def _loosened(leaf: Node, form: Form) -> Node:
    """One-hot rows are also bits, and any matrix is itself times the identity, plus a little noise."""
    if not form.parts:
        return Node(form.kind, leaf.value)
    size = leaf.value.shape[1]
    parts = (leaf, gaussian(np.eye(size), (1, size)))
    return Node(SUM, leaf.value, np.full((1, size), np.log(_LOOSENED)), parts)
