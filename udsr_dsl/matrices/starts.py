"""The initialisers: each replaces a leaf by a decomposition of its present value."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.fft import dct

from udsr_dsl.language.matrix_forms import SCALED, SUM, Form, Step
from udsr_dsl.matrices import bases
from udsr_dsl.matrices.clusters import find_clusters
from udsr_dsl.matrices.features import find_features
from udsr_dsl.matrices.gibbs import Priors, Sampler, likelihood_of_left
from udsr_dsl.matrices.model import TINY, Node, gaussian, log_mean_square, pooled
from udsr_dsl.matrices.setting import Setting
from udsr_dsl.matrices.spectrum import spectrum_of

_STEP_RATIOS = np.geomspace(1e-5, 30, 40)  # of a step's variance to the noise's
_LOOSENED = 0.01  # the variance that a discrete matrix is first given
_REGROUPED = 1e-3  # of its mean square is the noise that a regrouped product is first given
_SCALE_SWEEPS = 4
_DOUBTFUL = 0.99  # of the edge of the noise; the sweeps shrink a component beyond it if it is useless


def grown(node: Node, step: Step, setting: Setting) -> Node:
    """The tree after one production. A rule for columns is the rule for rows on the transpose.

    A step that replaces a whole product of three only moves its brackets.
    """
    path, form = step
    if not path and node.parts:
        return _regrouped(node)
    if len(path) > 1:
        part = grown(node.parts[path[0]], Step(path[1:], form), setting.of_part(node, path[0]))
        return _with_part(node, path[0], part)
    in_product = bool(path) and node.kind == SUM
    if "'" in str(form) or (in_product and path[0] == 1 and form == form.transposed):
        mirrored = Step((1 - path[0],) if in_product else path, form.transposed)
        return grown(node.transposed, mirrored, setting.transposed).transposed
    if not path:
        return _decomposed(node, form, setting)
    inner, leaf = setting.of_part(node, path[0]), node.parts[path[0]]
    if leaf.kind != "G":
        return _with_part(node, 0, _loosened(leaf, form))
    if in_product and path[0] == 0 and node.parts[1].kind != "C":
        return _with_left_decomposed(node, form, inner)
    return _with_part(node, path[0], _decomposed(leaf, form, inner))


def _with_part(node: Node, position: int, part: Node) -> Node:
    return replace(node, parts=(*node.parts[:position], part, *node.parts[position + 1 :]))


def _with_left_decomposed(total: Node, form: Form, setting: Setting) -> Node:
    """Where the right factor can make up for it, the basis is chosen to suit the new structure."""
    left, right = total.parts
    free, letter = bases.can_mix(right.transposed), form.parts[0].kind
    if letter in "MB":
        strengths, axes = np.linalg.eigh(likelihood_of_left(total)[1])
        codes = _codes(letter, left.value @ axes * np.sqrt(np.maximum(strengths, 0)), left, setting)
        if not free:
            return _with_part(total, 0, _coded(left, codes))
        left, right = bases.widened(total, codes.value)
        left = _coded(left, codes)
        basis = bases.uncorrelating_basis(left.value - left.signal(), left, right)
        return replace(total, parts=bases.rebased(left, right, basis))
    if free and form.kind == SCALED:
        left, right = bases.rebased(left, right, bases.sparse_basis(left, right))
    elif free and letter == "C":
        steps = np.diff(left.value, axis=0, prepend=0)
        left, right = bases.rebased(left, right, bases.uncorrelating_basis(steps, left, right))
    return replace(total, parts=(_decomposed(left, form, setting), right))


def _decomposed(leaf: Node, form: Form, setting: Setting) -> Node:
    if form.kind == SCALED:
        return _scale_mixture(leaf, setting.rng)
    if (letter := form.parts[0].kind) == "C":
        return _chain(leaf, setting.rows)
    if letter == "G":
        return _sum(leaf, *_low_rank(leaf.value, setting.least_noise))
    return _coded(leaf, _codes(letter, leaf.value, leaf, setting))


def _codes(letter: str, rows: np.ndarray, leaf: Node, setting: Setting) -> Node:
    """`rows` are those of the leaf, if possible in coordinates in which their uncertainty is round."""
    find = find_clusters if letter == "M" else find_features
    return Node(letter, find(rows, leaf.log_variance.shape[1] == 1, setting))


def _coded(leaf: Node, codes: Node) -> Node:
    size, columns = codes.value.shape[1], leaf.log_variance.shape[1]
    weights = np.linalg.solve(codes.value.T @ codes.value + 1e-3 * np.eye(size), codes.value.T @ leaf.value)
    return _sum(
        leaf, codes, gaussian(weights, (size, 1) if codes.kind == "B" and columns == 1 else (1, columns))
    )


def _sum(leaf: Node, left: Node, right: Node) -> Node:
    residuals = leaf.value - left.value @ right.value
    log_variance = log_mean_square(residuals, leaf.log_variance.shape, bases.unexplained(leaf))
    return Node(SUM, leaf.value, log_variance, (left, right))


def _low_rank(matrix: np.ndarray, least_noise: float) -> tuple[Node, Node]:
    spectrum = spectrum_of(matrix, least_noise)
    doubtful = spectrum.values[spectrum.rank : max(1, spectrum.beyond(_DOUBTFUL))]
    values = np.r_[spectrum.shrunk, doubtful / 3]
    rank, aspect = len(values), (matrix.shape[0] / matrix.shape[1]) ** 0.25
    left = spectrum.left[:, :rank] * np.sqrt(values) * aspect
    right = spectrum.right[:, :rank] * np.sqrt(values) / aspect
    return gaussian(left, (1, rank)), gaussian(right.T, (rank, 1))


def _chain(leaf: Node, times: np.ndarray | None) -> Node:
    """Cosines are the eigenvectors of an evenly spaced walk, so its likelihood is cheap to maximise."""
    count, shape = len(leaf.value), (1, leaf.log_variance.shape[1])
    gaps = np.diff(np.arange(count) if times is None else times, prepend=-1).astype(float)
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


def _scale_mixture(leaf: Node, rng: np.random.Generator) -> Node:
    """The ratio of the first two absolute moments tells how much the log variance varies."""
    squares = leaf.value**2 + bases.unexplained(leaf) * rng.standard_normal(leaf.value.shape) ** 2 + TINY
    first, second = (pooled(power, leaf.log_variance.shape) for power in (np.sqrt(squares), squares))
    spread = max(0.1, -4 * np.log(np.pi / 2 * first**2 / second).mean())
    level = np.log(np.pi / 2 * first**2) - spread / 4
    scales = Node("G", np.log((1 + squares / np.exp(level)) / 2), np.full((1, 1), np.log(spread)))
    scaled, sampler = Node(SCALED, np.sqrt(squares), level, (scales,)), Sampler(Priors(), rng)
    for _ in range(_SCALE_SWEEPS):
        sampler.draw_scales(scaled)
    return Node(SCALED, leaf.value, scaled.log_variance, scaled.parts)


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
