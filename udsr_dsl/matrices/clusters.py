"""M, one-hot rows: their Gibbs draw, and finding the clusters that `G -> MG+G` starts from."""

from __future__ import annotations

import math

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.special import gammaln

from udsr_dsl.matrices.gaussians import likelihood_of_left
from udsr_dsl.matrices.model import TINY, FitContext, Node
from udsr_dsl.matrices.spectrum import spectrum_of
from udsr_dsl.numerics.jit import kernel
from udsr_dsl.numerics.random import uniform

_MOST_CLUSTERS = 40  # each further count costs a run of k-means
_MOST_MERGED = 1000  # rows in Ward's tree, whose cost is quadratic
_SPARE_DIRECTIONS = 6  # beyond the rank, since a weak cluster may not show in the spectrum
_PATIENCE = 4  # counts without more evidence; it does not rise steadily
_LLOYD_ROUNDS = 8  # few, since Ward's cut is close and Gibbs sweeps follow


def draw(total: Node, rng: np.random.Generator, stream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The left factor, and its probabilities. The clusters' shares have a uniform prior."""
    members, (pulls, gram, weights) = total.parts[0].value, likelihood_of_left(total)
    shares = rng.standard_gamma(1 + members.sum(axis=0))
    values, odds = np.zeros(members.shape), np.log(shares) + weights[:, None] * (pulls - gram.diagonal() / 2)
    _draw_rows(values, odds, stream)
    return values, odds


@kernel
def _draw_rows(values: np.ndarray, log_odds: np.ndarray, stream: np.ndarray) -> None:
    """Sets a one in each row of `values`. The probabilities are left in `log_odds`."""
    rows, size = values.shape
    for i in range(rows):
        top, total = -math.inf, 0.0
        for j in range(size):
            top = max(top, log_odds[i, j])
        for j in range(size):
            log_odds[i, j] = math.exp(log_odds[i, j] - top)
            total += log_odds[i, j]
        left, chosen = uniform(stream), 0
        for j in range(size):
            log_odds[i, j] /= total
            if left >= 0:
                chosen = j
            left -= log_odds[i, j]
        values[i, chosen] = 1.0


def find(rows: np.ndarray, round_: bool, context: FitContext) -> np.ndarray:
    """One-hot rows. Unless the clusters are `round_`, they share a covariance of any shape.

    Ward's tree of the rows in their signal subspace is cut into more and more clusters, each cut is
    refined by k-means, and the one with the most evidence is kept.
    """
    count, least_noise = len(rows), context.least_noise
    if count < 3:
        return np.eye(count)
    spectrum = spectrum_of(rows, least_noise)
    round_ = round_ or 2 * rows.shape[1] > count
    points = spectrum.coordinates(spectrum.rank + _SPARE_DIRECTIONS) if round_ else rows
    merged = points[context.rng.permutation(count)[:_MOST_MERGED]]
    tree = ward(merged)
    best, most, since = np.ones((count, 1)), -np.inf, 0
    for size in range(2, min(_MOST_CLUSTERS, max(2, count // 2)) + 1):
        members = _k_means(points, _centres(_one_hot(fcluster(tree, size, "maxclust")), merged))
        evidence = _evidence(rows, members, round_, least_noise)
        best, most, since = (members, evidence, 0) if evidence > most else (best, most, since + 1)
        if (since >= _PATIENCE and size > spectrum.rank) or context.hurried():
            break
    return best


def _one_hot(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.flatnonzero(np.bincount(labels))).astype(float)


def _centres(members: np.ndarray, points: np.ndarray) -> np.ndarray:
    return members.T @ points / members.sum(axis=0)[:, None]


def _k_means(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    before = None
    for _ in range(_LLOYD_ROUNDS):
        labels = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        if before is not None and (labels == before).all():
            break
        members, before = _one_hot(labels), labels
        centres = _centres(members, points)
    return members


def _evidence(rows: np.ndarray, members: np.ndarray, round_: bool, least_noise: float) -> float:
    """The log marginal likelihood with the centres and weights integrated out, up to a constant."""
    (count, size), sizes, centres = members.shape, members.sum(axis=0), _centres(members, rows)
    if round_:
        between = np.full(1, (centres**2).mean())
        within = np.full(1, (np.vdot(rows, rows) - sizes @ (centres**2).sum(axis=1)) / rows.shape[1])
    else:
        within, axes = np.linalg.eigh(rows.T @ rows - (centres.T * sizes) @ centres)
        between = ((centres @ axes) ** 2).mean(axis=0)
    noise = np.maximum(within / (count - size), max(least_noise, TINY))
    of_centres = np.log(noise + np.outer(sizes, between)).sum(axis=0)
    each = (count - size) * np.log(noise) + within / noise + of_centres
    return float(gammaln(sizes).sum() - rows.shape[1] * (each.mean() + size) / 2)
