"""The values of inner functions that have no formula yet, read off the surrogate."""

from __future__ import annotations

import numpy as np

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
