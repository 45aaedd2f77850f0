"""The values of inner functions that have no formula yet, read off the surrogate."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev

from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.aif.structure import Inputs, Structure


def central_rows(structure: Structure, count: int) -> np.ndarray:
    """The rows nearest to the middle of the table, where the surrogate is best."""
    ranks = structure.x.argsort(axis=0).argsort(axis=0) / len(structure.x)
    return np.argsort(((ranks - 0.5) ** 2).sum(axis=1), kind="stable")[:count]


def section(structure: Structure, group: Inputs, anchor: int, rows: int | None = None) -> np.ndarray:
    """The surrogate on each row, with the inputs outside the group held at those of the anchor row."""
    points = np.tile(structure.x[anchor], (len(structure.x[:rows]), 1))
    points[:, group] = structure.x[:rows, group]
    return structure.surrogate.values(points)[0]


def inner_function(structure: Structure, group: Inputs) -> np.ndarray:
    """Some function of what a symmetric group acts through: the section that varies most."""
    anchors = central_rows(structure, tuning.INNER_ANCHORS)
    return section(
        structure, group, max(anchors, key=lambda i: section(structure, group, i, tuning.ANCHOR_POINTS).std())
    )


def summands(structure: Structure, pair: Inputs) -> list[np.ndarray]:
    """g(a) and h(b), as the polynomials whose sum has a gradient most nearly parallel to the surrogate's."""
    slopes = structure.surrogate.slopes(structure.x)[..., pair] * np.ptp(structure.x[:, pair], axis=0)
    weights = 1 / np.sqrt(np.mean((slopes[1:] - slopes[0]) ** 2, axis=(0, 2)))
    unit = [2 * (x - x.min()) / np.ptp(x) - 1 for x in structure.x[:, pair].T]
    first, second = (
        chebyshev.chebvander(u, tuning.SUMMAND_DEGREE) * (weights * other)[:, None]
        for u, other in zip(unit, slopes[0].T[::-1], strict=True)
    )
    # The first pair of canonical variates makes g' times the slope in b most like h' times that in a.
    (q, r), (p, s) = np.linalg.qr(first), np.linalg.qr(second)
    left, _, right = np.linalg.svd(q.T @ p)
    series = np.linalg.lstsq(r, left[:, 0])[0], np.linalg.lstsq(s, right[0])[0]
    found = [chebyshev.chebval(u, chebyshev.chebint(c)) for u, c in zip(unit, series, strict=True)]
    scale = np.std(found[0] + found[1])
    return [(values - values.min()) / scale for values in found]
