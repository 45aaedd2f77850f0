"""Finding the clusters of a matrix's rows, and how many there are."""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.special import gammaln

from udsr_dsl.matrices.model import TINY
from udsr_dsl.matrices.setting import Setting
from udsr_dsl.matrices.spectrum import spectrum_of

MOST_CLUSTERS = 40
_MOST_MERGED = 1000  # rows
_SPARE_DIRECTIONS = 6
_PATIENCE = 4
_LLOYD_ROUNDS = 8


def find_clusters(rows: np.ndarray, round_: bool, setting: Setting) -> np.ndarray:
    """One-hot rows. Unless the clusters are `round_`, they share a covariance of any shape.

    Ward's tree of the rows in their signal subspace is cut into more and more clusters, each cut is
    refined by k-means, and the one with the most evidence is kept.
    """
    count, least_noise = len(rows), setting.least_noise
    if count < 3:
        return np.eye(count)
    spectrum = spectrum_of(rows, least_noise)
    round_ = round_ or 2 * rows.shape[1] > count
    points = spectrum.coordinates(spectrum.rank + _SPARE_DIRECTIONS) if round_ else rows
    merged = points[setting.rng.permutation(count)[:_MOST_MERGED]]
    tree = ward(merged)
    best, most, since = np.ones((count, 1)), -np.inf, 0
    for size in range(2, min(MOST_CLUSTERS, max(2, count // 2)) + 1):
        members = _k_means(points, _centres(_one_hot(fcluster(tree, size, "maxclust")), merged))
        evidence = _evidence(rows, members, round_, least_noise)
        best, most, since = (members, evidence, 0) if evidence > most else (best, most, since + 1)
        if (since >= _PATIENCE and size > spectrum.rank) or setting.hurried():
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
    each = (
        (count - size) * np.log(noise) + within / noise + np.log(noise + np.outer(sizes, between)).sum(axis=0)
    )
    return float(gammaln(sizes).sum() - rows.shape[1] * (each.mean() + size) / 2)
