"""The density of new rows under a fitted decomposition, and the expected values of their empty cells.

Multiplied out, a row is `u @ basis + g @ loadings + noise`. The standard normal `g` gathers every Gaussian
term, and `u` is a fresh row of the leftmost leaf. Both are integrated out; right factors stay at their means.
A saved result predicts with this, so nothing here is compiled.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from udsr_dsl.language.matrix_forms import SCALED, SUM
from udsr_dsl.matrices import particles
from udsr_dsl.matrices.model import TINY, Node

_MOST_NUMBERS = 2_000_000  # in one array; more rows are taken in chunks, to bound the memory
_PARTICLES = (32, 128)  # more make a density less noisy, and slower
_PARTICLE_ENTRIES = 1000  # particles times latent dimensions, within those bounds
_FILLING_ROUNDS = 25  # of EM over a walk; more come nearer to the conditional mean


class NewRows(NamedTuple):
    """`times` and `known` are the places, in the whole table, of these rows and of the fitted ones.

    A `shifted` row also holds a standard normal constant.
    """

    values: np.ndarray
    times: np.ndarray
    known: np.ndarray
    shifted: bool = False


class _Unrolled(NamedTuple):
    """`leaf` is an M, a B, a scaled matrix or a walk, or None where the row is Gaussian."""

    loadings: np.ndarray
    leaf: Node | None
    basis: np.ndarray


class _RowLikelihood(NamedTuple):
    """A row's log density is `base + u @ pull - u @ gram @ u / 2`. Whole rows share one of the `grams`.

    Given `u`, the mean of `g` is `loaded - coupling @ u`.
    """

    base: np.ndarray
    pulls: np.ndarray
    grams: np.ndarray
    loaded: np.ndarray
    couplings: np.ndarray


def _unrolled(node: Node, basis: np.ndarray | None, with_noise: bool = True) -> _Unrolled:
    """Of a row of `node @ basis`, where None is the identity."""

    def through(matrix: np.ndarray) -> np.ndarray:
        return matrix if basis is None else matrix @ basis

    size = node.value.shape[1]
    loadings = np.zeros((0, size if basis is None else basis.shape[1]))
    if with_noise and node.kind in ("G", SUM):
        spreads = np.sqrt(node.variance.mean(axis=0))[:, None]
        loadings = spreads * (np.eye(size) if basis is None else basis)
    if node.kind == "G":
        return _Unrolled(loadings, None, loadings[:0])
    if node.kind != SUM or node.is_walk:
        return _Unrolled(loadings, node, np.eye(size) if basis is None else basis)
    left, right = node.parts
    factor = np.triu(np.ones((size, size))) * right.value.T if right.kind == "C" else right.value
    inner = _unrolled(left, through(factor))
    return _Unrolled(_stacked(loadings, inner.loadings), inner.leaf, inner.basis)


def _stacked(*loadings: np.ndarray) -> np.ndarray:
    stack = np.concatenate(loadings)
    return np.asarray(np.linalg.qr(stack, mode="r")) if len(stack) > stack.shape[1] else stack


def _likelihood(
    rows: np.ndarray, noise: np.ndarray, loadings: np.ndarray, basis: np.ndarray
) -> _RowLikelihood:
    seen, rank = ~np.isnan(rows), len(loadings)
    both = np.concatenate([loadings, basis]) / np.sqrt(noise)
    values = np.where(seen, rows, 0) / np.sqrt(noise)
    grams = (both[None] if seen.all() else both * seen[:, None]) @ both.T
    pulls, precisions, cross = values @ both.T, grams[:, :rank, :rank] + np.eye(rank), grams[:, :rank, rank:]
    couplings = np.linalg.solve(precisions, cross) if len(basis) else cross
    loaded = _solved(precisions, pulls[:, :rank])
    misfit = (values**2).sum(axis=1) - (pulls[:, :rank] * loaded).sum(axis=1)
    base = -(seen @ np.log(2 * np.pi * noise) + np.linalg.slogdet(precisions)[1] + misfit) / 2
    rest = pulls[:, rank:] - _times(loaded, cross)
    return _RowLikelihood(base, rest, grams[:, rank:, rank:] - cross.mT @ couplings, loaded, couplings)


def _solved(matrices: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if len(matrices) == 1:
        return np.linalg.solve(matrices[0], rows.T).T
    return np.linalg.solve(matrices, rows[..., None])[..., 0]


def _times(rows: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return rows @ matrices[0] if len(matrices) == 1 else (rows[:, None] @ matrices)[:, 0]


def noise_of_new_rows(root: Node) -> np.ndarray:
    """For each column. It exceeds that of the fit by the error of the right factor, as in any regression."""
    noise, (count, width) = root.variance.item(), root.value.shape
    if not root.parts or root.is_walk or root.parts[1].kind in "MBC":
        return np.full(width, noise)
    left, right = root.parts
    strengths = (left.value**2).sum(axis=0)[:, None] / noise
    fitted = (strengths / (strengths + right.precision())).sum(axis=0)
    return noise * count / np.maximum(count - fitted, 1)


def predict_rows(
    root: Node, noise: np.ndarray, new: NewRows, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The log density of each row's cells that are not NaN, and the posterior mean of its signal."""
    row, (count, width) = _unrolled(root, None, with_noise=False), new.values.shape
    if new.shifted:
        row = row._replace(loadings=np.vstack([row.loadings, np.ones(width)]))
    basis, walk = row.basis, None
    if row.leaf and row.leaf.is_walk:
        basis, *walk = _walk_between(root, row, noise, new.known, new.times)
    size = len(row.loadings) + len(basis) + 1
    numbers = size * max(_PARTICLES[1], max(size, width) if np.isnan(new.values).any() else 0)
    densities, signals, places = np.empty(count), np.empty((count, width)), new.known.searchsorted(new.times)
    for chunk in np.array_split(np.arange(count), min(count, 1 + count * numbers // _MOST_NUMBERS)):
        likelihood = _likelihood(new.values[chunk], noise, row.loadings, basis)
        if walk:
            gains, means = _gaussian_integral(likelihood, walk[0][chunk], walk[1][chunk])
        else:
            gains, means = _leaf_integral(row.leaf, likelihood, places[chunk], rng)
        gaussians = likelihood.loaded - _times(means, likelihood.couplings.mT)
        densities[chunk], signals[chunk] = likelihood.base + gains, means @ basis + gaussians @ row.loadings
    return densities, signals


def filled_rows(root: Node, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where the model's rows follow each other in time, these are a stretch of time of their own."""
    empty, filled, noise, rounds = np.isnan(rows), rows.copy(), noise_of_new_rows(root), 1
    partial = np.flatnonzero(empty.any(axis=1))
    if root.leftmost.is_walk:  # EM, whose fixed point is the conditional mean
        root, rounds, times = replace(root, value=filled), _FILLING_ROUNDS, np.arange(len(rows))
        for column, gaps in zip(filled.T, empty.T, strict=True):
            column[gaps] = 0 if gaps.all() else np.interp(times[gaps], times[~gaps], column[~gaps])
    for _ in range(rounds if len(partial) else 0):
        new = NewRows(filled[partial], partial, np.arange(len(root.value)))
        filled[empty] = predict_rows(root, noise, new, rng)[1][empty[partial]]
    return filled


def _leaf_integral(
    leaf: Node | None, likelihood: _RowLikelihood, places: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    pulls, grams = likelihood.pulls, likelihood.grams
    if leaf is None:
        return np.zeros(len(pulls)), pulls
    (count, size), totals = leaf.value.shape, leaf.value.sum(axis=0)
    if leaf.kind == "M":
        log_odds = np.log((totals + 1) / (count + size)) + pulls - grams.diagonal(axis1=1, axis2=2) / 2
        gains = logsumexp(log_odds, axis=1)
        return gains, np.exp(log_odds - gains[:, None])
    many = int(np.clip(_PARTICLE_ENTRIES // size, *_PARTICLES))
    if leaf.kind == "B":
        prior = particles.bits((totals + 1) / (count + 2), (len(pulls), many, size))
    else:
        prior = _scales(leaf, places, many, rng)
    return particles.integrate(prior, pulls, grams, rng)


def _scales(leaf: Node, places: np.ndarray, many: int, rng: np.random.Generator) -> particles.RowPrior:
    """What is not Gaussian in the log variances comes from a fitted row: any, or a walk's neighbour."""
    row, (count, size) = _unrolled(leaf.parts[0], None), leaf.value.shape
    centres = np.zeros((len(places), many, size)) + leaf.log_variance.mean(axis=0)
    if row.leaf and row.leaf.is_walk:
        neighbours = np.clip(places[:, None] - np.arange(many) % 2, 0, count - 1)
        centres += (row.leaf.signal() @ row.basis)[neighbours]
    elif row.leaf:
        centres += (row.leaf.value @ row.basis)[rng.integers(count, size=centres.shape[:2])]
    covariance = row.loadings.T @ row.loadings + TINY * np.eye(size)
    return particles.scale_mixture(_mean_squares(leaf), centres, covariance, rng)


def _mean_squares(scaled: Node) -> np.ndarray:
    return np.maximum((scaled.value**2).mean(axis=0), scaled.variance.mean(axis=0))


def _gaussian_integral(
    likelihood: _RowLikelihood, means: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Over independent entries. The basis of a walk makes the Gram matrix of a whole row diagonal."""
    slopes = likelihood.pulls - _times(means, likelihood.grams)
    at_means = ((likelihood.pulls + slopes) * means).sum(axis=1) / 2
    if len(likelihood.grams) < len(means):
        precisions = 1 / variances + likelihood.grams[0].diagonal()
        shifts, log_determinants = slopes / precisions, np.log(precisions).sum(axis=1)
    else:
        precisions = likelihood.grams + np.eye(means.shape[1]) / variances[:, None]
        shifts, log_determinants = _solved(precisions, slopes), np.linalg.slogdet(precisions)[1]
    gains = ((slopes * shifts - np.log(variances)).sum(axis=1) - log_determinants) / 2
    return at_means + gains, means + shifts


def _walk_between(
    root: Node, row: _Unrolled, noise: np.ndarray, known: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A basis in which the states are independent walks, and their means and variances at `times`.

    Those are conditional on the fitted rows at all other times. Steps that are not Gaussian count as
    Gaussian ones of the same second moment.
    """
    assert row.leaf
    spans, steps = row.leaf.parts
    step = _unrolled(steps, row.basis)
    basis = step.loadings
    if step.leaf and step.leaf.kind == SCALED:
        basis = _stacked(basis, np.sqrt(_mean_squares(step.leaf))[:, None] * step.basis)
    elif step.leaf:
        fixed = step.leaf.signal() if step.leaf.is_walk else step.leaf.value
        basis = _stacked(basis, fixed @ step.basis / np.sqrt(len(fixed)))
    likelihood = _likelihood(root.value, noise, row.loadings, basis)
    precisions, axes = np.linalg.eigh(likelihood.grams[0])
    line = np.union1d(known, times)
    observed = np.zeros((2, len(line), len(basis)))
    observed[0, np.searchsorted(line, known)] = np.maximum(precisions, 0)
    observed[1, np.searchsorted(line, known)] = likelihood.pulls @ axes
    gaps = np.diff(line)
    forward = _messages(observed, gaps, 1 / spans.value[0, 0] ** 2)
    backward = _messages(observed[:, ::-1], gaps[::-1], 0.0)[:, ::-1]
    precision, pull = (forward + backward)[:, np.searchsorted(line, times)]
    return axes.T @ basis, pull / precision, 1 / precision


def _messages(observed: np.ndarray, gaps: np.ndarray, first_precision: float) -> np.ndarray:
    """An information filter: the precision and pull on each state from the observations before it."""
    messages = np.zeros(observed.shape)
    messages[0, 0] = first_precision
    for time, gap in enumerate(gaps):
        both = messages[:, time] + observed[:, time]
        messages[:, time + 1] = both / (1 + gap * both[0])
    return messages
