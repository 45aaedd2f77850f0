"""Data as the encoder sees them: bounded numbers for each cell and each column, whatever the magnitudes.

A small network cannot learn regression, so it is given the outcome of one: several transforms of the target,
each fitted by a sum of elementary functions of single columns. Every array starts with an axis of problems.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

ROWS = 128  # that the regressions use
_SHOWN_ROWS = 32  # that the network sees one by one
_TRANSFORMS, _FUNCTIONS = 6, 8
_TRACED = 3  # the first transforms, whose parts and residuals are features of a cell

CELL_FEATURES = 8 + 2 * _TRACED
COLUMN_FEATURES = _TRANSFORMS * (3 * _FUNCTIONS + 3) + 7
TARGET_FEATURES = 3 * _TRANSFORMS + 8


class Features(NamedTuple):
    cells: np.ndarray  # [problem, column, row, feature]
    columns: np.ndarray  # [problem, column, feature]
    target: np.ndarray  # [problem, feature]


class _Standard(NamedTuple):
    """Values of mean 0 and variance 1, or all 0, and the spread that was divided out."""

    values: np.ndarray
    spread: np.ndarray


def describe(x: np.ndarray, y: np.ndarray) -> Features:
    """`x` is [problem, column, row] and `y` is [problem, row], with the rows in random order."""
    with np.errstate(all="ignore"):
        x = np.where(np.isfinite(x), x, 0.0)
        basis = _standard(
            np.stack([x, _log(x), x * x, 1 / x, np.sqrt(np.abs(x)), np.exp(x), np.sin(x), np.cos(x)], axis=2)
        )
        ranks = y.argsort(axis=-1).argsort(axis=-1)
        targets = _standard(np.stack([y, _log(y), ranks, 1 / y, y * y, np.exp(y)], axis=1))
        parts = _additive_fit(basis.values, targets.values)
        residuals = targets.values - parts.sum(axis=1)
        features = (
            _of_cells(x, y, basis.values, targets.values, parts, residuals),
            np.concatenate([_of_parts(basis, targets, parts, residuals), _extent(x)], axis=-1),
            _of_target(y, targets.values, residuals, x.shape[1]),
        )
    return Features(*(np.nan_to_num(part.astype(np.float32), posinf=0, neginf=0) for part in features))


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.abs(values))


def _mean_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b) / a.shape[-1]


def _standard(values: np.ndarray) -> _Standard:
    values = np.where(np.isfinite(values), values, 0.0)
    largest = np.maximum(np.abs(values).max(axis=-1, keepdims=True), 1e-300)
    values /= largest
    values -= values.mean(axis=-1, keepdims=True)
    spread = np.sqrt(_mean_product(values, values))[..., None]
    values *= np.where(spread > 1e-12, 1 / spread, 0.0)
    return _Standard(values, (spread * largest)[..., 0])


def _additive_fit(basis: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each column's part in a ridge regression of each target, as [problem, column, transform, row]."""
    problems, columns, functions, rows = basis.shape
    terms = columns * functions
    design = basis.reshape(problems, terms, rows)
    ridge = rows * (1e-8 if 2 * terms <= rows else 0.02)
    if terms <= rows:
        factors = np.linalg.solve(design @ design.mT + ridge * np.eye(terms), design @ targets.mT)
    else:
        factors = design @ np.linalg.solve(design.mT @ design + ridge * np.eye(rows), targets.mT)
    return factors.reshape(problems, columns, functions, -1).mT @ basis


def _smallness(variance: np.ndarray) -> np.ndarray:
    """0 at a variance of 1, and about 3 at none, with most of the range for the first few decades."""
    return np.arcsinh(-np.log10(np.clip(variance, 1e-10, 1)))


def _of_cells(
    x: np.ndarray,
    y: np.ndarray,
    basis: np.ndarray,
    targets: np.ndarray,
    parts: np.ndarray,
    residuals: np.ndarray,
) -> np.ndarray:
    shown = np.s_[..., :_SHOWN_ROWS]
    own = [np.tanh(x[:, :, None][shown] / 3), basis[:, :, :2][shown], parts[:, :, :_TRACED][shown]]
    y = y[:, None][shown]
    misses = _standard(residuals[:, :_TRACED]).values[shown]
    shared = np.concatenate([np.sign(y), np.tanh(y / 3), targets[:, :_TRACED][shown], misses], axis=1)
    cells = np.concatenate([*own, np.repeat(shared[:, None], x.shape[1], axis=1)], axis=2)
    return np.clip(cells, -3, 3).mT


def _of_parts(basis: _Standard, targets: _Standard, parts: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """How much each column matters, which function it enters by, and whether it interacts with the others."""
    alone = parts + residuals[:, None]
    variance = _mean_product(alone, alone)
    slopes = alone @ basis.values.mT / alone.shape[-1]
    correlations = slopes / np.sqrt(variance[..., None] + 1e-14)
    factors = slopes * targets.spread[:, None, :, None] / basis.spread[:, :, None]
    unexplained = _mean_product(residuals, residuals)[:, None] + 1e-10
    crossed = parts * (parts.sum(axis=1, keepdims=True) - parts)
    interaction = _mean_product(crossed, residuals[:, None]) / np.sqrt(
        (_mean_product(crossed, crossed) + 1e-20) * unexplained
    )
    features = (
        correlations * 0.5,
        _smallness(1 - correlations**2) * 0.5,
        np.exp(-8 * np.abs(_log(factors))),  # near 1 where the function needs no fitted factor
        np.sqrt(np.minimum(_mean_product(parts, parts), 2)),
        _smallness(unexplained / (variance + 1e-10)),
        2 * interaction,
        np.tanh(factors[:, :, 1, 1] / 2) * 2,  # the exponent of a power law
    )
    return np.concatenate([feature.reshape(*parts.shape[:2], -1) for feature in features], axis=-1)


def _extent(values: np.ndarray) -> np.ndarray:
    """Where the values lie. Magnitudes beyond a few decades all look alike."""
    low, high = values.min(axis=-1), values.max(axis=-1)
    sizes = np.tanh(_log(np.stack([np.abs(values).mean(axis=-1), high - low])) / 4)
    return np.stack([*sizes, np.tanh(low / 2), np.tanh(high / 2), low < 0, high > 0], axis=-1)


def _of_target(y: np.ndarray, targets: np.ndarray, residuals: np.ndarray, columns: int) -> np.ndarray:
    squares = targets * targets
    counts = np.tanh(np.log([columns, ROWS / y.shape[-1]]) / 2)
    features = (
        _smallness(_mean_product(residuals, residuals)),
        np.tanh(_mean_product(squares, targets) / 3),
        np.log1p(_mean_product(squares, squares)) / 2 - 1,
        _extent(y),
        np.tile(counts, (len(y), 1)),
    )
    return np.concatenate(features, axis=-1)
