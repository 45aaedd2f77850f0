"""The few columns, out of many, that fit a target best: a beam search with orthogonal least squares."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_INDEPENDENT = 1e-13  # the least share of a column's square that lies outside those already taken
_VARIANTS = 2  # of one set of families that stay in a lane
_SHORTLIST = 8  # times the width


class Columns(NamedTuple):
    """`values` have unit length. Columns of one family differ in an inner number, and exclude each other."""

    values: np.ndarray
    prices: np.ndarray
    families: np.ndarray


class Lane(NamedTuple):
    """A part of the beam that is kept for subsets of the mask `old`, with one more column from `new`."""

    old: np.ndarray
    new: np.ndarray
    width: int


class Subset(NamedTuple):
    """`bits` are those of the residuals, against the target itself, and of the columns.

    `hope` is what they may come to once the last column's inner number leaves its grid.
    """

    bits: float
    hope: float
    taken: tuple[int, ...]


def best_subsets(
    columns: Columns, target: np.ndarray, most: int, lanes: Sequence[Lane], floor: float
) -> Iterator[list[Subset]]:
    """The beam of each size in turn, best first. A misfit below the share `floor` counts as that."""
    values, prices, families = columns
    rows, kinds = len(target), families.tolist()
    bases, residuals = np.empty((1, 0, rows)), target[None] / np.linalg.norm(target)
    outside, spent, taken = np.ones((1, len(prices))), np.zeros(1), np.empty((1, 0), int)
    overlaps, is_pair = np.einsum("rc,rc->c", values[:, 1:], values[:, :-1])[None], np.diff(families) == 0
    for _ in range(most):
        misfits = np.einsum("br,br->b", residuals, residuals)[:, None]
        left = misfits - _gains(residuals @ values, np.maximum(outside, _INDEPENDENT), overlaps, is_pair)
        bits = rows / 2 * np.log2(np.maximum(left, floor) + 1e-10 * misfits) + spent[:, None] + prices
        bits[(outside < _INDEPENDENT) | (families[taken, None] == families).any(axis=1)] = np.inf
        steps = {key: step for lane in lanes for key, step in _steps(lane, bits, taken, kinds).items()}
        if not steps:
            return
        parents, added = np.transpose([*steps.values()])
        bases, new = bases[parents], values.T[added, :, None]
        for _ in range(2):
            new = new - bases.swapaxes(1, 2) @ (bases @ new)
        new = new[..., 0] / np.maximum(np.linalg.norm(new, axis=1), 1e-300)
        residuals = residuals[parents] - new * np.einsum("br,br->b", new, residuals[parents])[:, None]
        along = new @ values
        overlaps = overlaps[parents] - along[:, 1:] * along[:, :-1]
        bases, outside = np.concatenate([bases, new[:, None]], axis=1), outside[parents] - along**2
        spent, taken = spent[parents] + prices[added], np.column_stack([taken[parents], added])
        scores = rows / 2 * np.log2(np.maximum(np.einsum("br,br->b", residuals, residuals), floor)) + spent
        hopes = bits[parents, added].tolist()
        yield sorted(map(Subset, scores.tolist(), hopes, map(tuple, np.sort(taken).tolist())))


def _gains(along: np.ndarray, squares: np.ndarray, overlaps: np.ndarray, is_pair: np.ndarray) -> np.ndarray:
    """What each column would take off the misfit, or a blend of it with the next one of its family."""
    gains, first, second = along**2 / squares, along[:, :-1], along[:, 1:]
    one, other = squares[:, 1:] * first - overlaps * second, squares[:, :-1] * second - overlaps * first
    volumes = squares[:, 1:] * squares[:, :-1] - overlaps**2
    is_blend = (
        is_pair & (one * other > 0) & (volumes > _INDEPENDENT * np.maximum(squares[:, 1:], squares[:, :-1]))
    )
    gains[:, :-1] = np.where(
        is_blend, (one * first + other * second) / np.where(is_blend, volumes, 1), gains[:, :-1]
    )
    return gains


def _steps(
    lane: Lane, bits: np.ndarray, taken: np.ndarray, families: list[int]
) -> dict[frozenset[int], tuple[int, int]]:
    """The lane's best pairs of a parent and a column that make different subsets."""
    parents, added = np.flatnonzero(lane.old[taken].all(axis=1)), np.flatnonzero(lane.new)
    own, subsets = bits[np.ix_(parents, added)].ravel(), taken.tolist()
    count = min(int(np.isfinite(own).sum()), _SHORTLIST * lane.width)
    best = np.argpartition(own, count - 1)[:count] if count else added[:0]
    rows, columns = np.divmod(best[np.argsort(own[best], kind="stable")], len(added) or 1)
    found: dict[frozenset[int], tuple[int, int]] = {}
    variants = Counter[frozenset[int]]()
    for i, j in zip(parents[rows].tolist(), added[columns].tolist(), strict=True):
        subset = frozenset((*subsets[i], j))
        if subset not in found and variants[kinds := frozenset([families[k] for k in subset])] < _VARIANTS:
            found[subset] = i, j
            variants[kinds] += 1
            if len(found) == lane.width:
                break
    return found
