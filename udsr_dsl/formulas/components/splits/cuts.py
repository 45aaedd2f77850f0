"""Where the rows are best cut in two, as judged by a polynomial on either side."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Expr

_MOST_ROWS, _MOST_TERMS = 400, 21  # each cut takes two solves
_DEGREES, _SPARE_ROWS = range(4), 2  # the latter on each side, beyond the terms
_RIDGE, _EXACT = 1e-11, 1e-9  # shares of the sums of squares, below which these are rounding
_SAME_CUT = 0.05  # of the rows


class Cut(NamedTuple):
    """`share` of the rows have an `axis` below `place`."""

    bits: float
    axis: Expr
    place: float
    share: float


def best_cuts(data: Dataset, axes: Mapping[Expr, np.ndarray]) -> list[Cut]:
    """The best for each axis and kind of polynomial, if it is not much like a better one. Best first."""
    rows = np.unique(np.linspace(0, data.rows - 1, _MOST_ROWS).astype(int))
    found: list[Cut] = []
    for design, target in _designs(data.take(rows)):
        found += filter(None, (_best_cut(design, target, axis, x[rows]) for axis, x in axes.items()))
    cuts: list[Cut] = []
    for cut in sorted(found, key=lambda cut: cut.bits):
        if not any(cut.axis == other.axis and abs(cut.share - other.share) < _SAME_CUT for other in cuts):
            cuts.append(cut)
    return cuts


def _designs(data: Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Weighted terms and targets: plain, and in logarithms with weights that make residuals comparable."""
    weights = np.ones(data.rows) if data.weights is None else data.weights
    columns = [x for x in data.inputs.values() if np.ptp(x)]
    views = [(columns, data.target, weights)]
    if data.target.min() > 0:
        logs = [np.log(x) if x.min() > 0 else x for x in columns]
        views.append((logs, np.log(data.target), weights * data.target))
    for (inputs, target, weight), degree in itertools.product(views, _DEGREES):
        if math.comb(len(inputs) + degree, degree) <= _MOST_TERMS:
            scaled = [np.ones(data.rows), *((x - x.mean()) / np.ptp(x) for x in inputs)]
            terms = [
                math.prod(x, start=weight) for x in itertools.combinations_with_replacement(scaled, degree)
            ]
            yield (
                np.transpose(terms) / weight.max(),
                (target - np.average(target, weights=weight**2)) * weight,
            )


def _best_cut(design: np.ndarray, target: np.ndarray, axis: Expr, values: np.ndarray) -> Cut | None:
    (count, terms), order = design.shape, np.argsort(values)
    design, target, values = design[order], target[order], values[order]
    squares = _misfits(design, target)[:-1] + _misfits(design[::-1], target[::-1])[-2::-1]
    below = np.arange(1, count)
    squares[(np.minimum(below, count - below) < terms + _SPARE_ROWS) | (np.diff(values) == 0)] = np.inf
    if not squares.min(initial=np.inf) < np.inf:
        return None
    i = int(squares.argmin())
    bits = count / 2 * np.log2(max(squares[i], _EXACT * (target @ target))) + terms * math.log2(count)
    return Cut(float(bits), axis, float(values[i] + values[i + 1]) / 2, (i + 1) / count)


def _misfits(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The least sum of squares over the first row, the first two, and so on."""
    normal = np.cumsum(design[:, :, None] * design[:, None, :], axis=0)
    moments = np.cumsum(design * target[:, None], axis=0)
    ridge = (_RIDGE * normal[:, :1, :1] + 1e-300) * np.eye(design.shape[1])
    explained = (moments * np.linalg.solve(normal + ridge, moments[:, :, None])[:, :, 0]).sum(axis=1)
    return np.cumsum(target**2) - explained
