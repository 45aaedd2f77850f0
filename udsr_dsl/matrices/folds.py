"""Fitting a structure to a block of the matrix, and scoring it on the rows and columns that were left out."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from udsr_dsl.language.matrix_forms import Step
from udsr_dsl.matrices.gibbs import Priors, Sampler, posterior_mean
from udsr_dsl.matrices.held_out import HeldOut
from udsr_dsl.matrices.model import Node, gaussian
from udsr_dsl.matrices.setting import Setting
from udsr_dsl.matrices.spectrum import completed
from udsr_dsl.matrices.starts import grown

FOLDS = 5
SWEEPS = 30
_MOST_SIDE, _MOST_CELLS = 800, 120_000  # of a block that is fitted during the search
_MOST_HELD_OUT = 120  # rows, and columns, of a fold

Lineage = tuple[Step, ...]


def key_of(lineage: Lineage) -> str:
    return " ".join(f"{step.path}{step.right}" for step in lineage)


@dataclass(frozen=True)
class Fold:
    """Positions in the matrix, ascending."""

    rows: np.ndarray
    columns: np.ndarray
    held_rows: np.ndarray
    held_columns: np.ndarray


def split(shape: tuple[int, ...], rng: np.random.Generator) -> list[Fold]:
    """A large matrix is thinned, so that the cost of the search has a bound."""
    count = min(FOLDS, *shape)
    short = min(min(shape), int(np.sqrt(_MOST_CELLS)))
    limits = [
        short if side == min(shape) else min(_MOST_SIDE, _MOST_CELLS * 5 // (4 * short)) for side in shape
    ]
    sides = []
    for side, limit in zip(shape, limits, strict=True):
        order = rng.permutation(side)
        held = [order[fold::count] for fold in range(count)]
        kept = [np.sort(rng.permutation(np.setdiff1d(order, out))[:limit]) for out in held]
        sides.append((kept, [np.sort(out[:_MOST_HELD_OUT]) for out in held]))
    (rows, held_rows), (columns, held_columns) = sides
    return list(map(Fold, rows, columns, held_rows, held_columns))


def whole(shape: tuple[int, ...]) -> Fold:
    return Fold(np.arange(shape[0]), np.arange(shape[1]), np.arange(0), np.arange(0))


class Fitter:
    """Each fit starts from its parent's and has random numbers of its own, so the order does not matter."""

    def __init__(
        self,
        matrix: np.ndarray,
        fold: Fold,
        least_noise: float,
        seeds: tuple[int, ...],
        centred: bool = False,
    ) -> None:
        """`centred` columns are centred again on the rows of the fold, and a held-out one has a free mean.

        Otherwise a structure could gain by finding that the entries of each column add up to zero.
        """
        self._fold, self._least_noise, self._seeds, self._centred = fold, least_noise, seeds, centred
        block = matrix[np.ix_(fold.rows, fold.columns)]
        centres = np.nansum(block, axis=0) / np.maximum((~np.isnan(block)).sum(axis=0), 1) * centred
        block = block - centres
        self._held_rows = matrix[np.ix_(fold.held_rows, fold.columns)] - centres
        self._held_columns = matrix[np.ix_(fold.rows, fold.held_columns)].T
        self._block, self._empty = block, np.flatnonzero(np.isnan(block))
        self._models: dict[Lineage, Node] = {}
        self.cells, self.held_rows = block.size, len(fold.held_rows)

    def _rng(self, lineage: Lineage, purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self._seeds, purpose, zlib.crc32(key_of(lineage).encode())])

    def model(self, lineage: Lineage, hurried: Callable[[], bool], sweeps: int = SWEEPS) -> Node:
        if lineage not in self._models:
            self._models[lineage] = self._fitted(lineage, hurried, sweeps)
        return self._models[lineage]

    def _fitted(self, lineage: Lineage, hurried: Callable[[], bool], sweeps: int) -> Node:
        rng = self._rng(lineage, 0)
        if not lineage:
            mean_square = np.nansum(self._block**2) / max(1, self.cells - len(self._empty))
            root = gaussian(completed(self._block, self._least_noise, rng, hurried), (1, 1))
            root.log_variance[...] = np.log(max(mean_square, self._least_noise))
            return root
        setting = Setting(self._fold.rows, self._fold.columns, self._least_noise, rng, hurried)
        start = grown(self.model(lineage[:-1], hurried), lineage[-1], setting)
        sweeps = int(sweeps / max(0.25, 1 - len(self._empty) / self.cells))  # filled cells slow the mixing
        sampler = Sampler(Priors(least_noise=self._least_noise), rng)
        return posterior_mean(start, self._empty, sweeps, sampler, hurried)

    def densities(
        self, lineage: Lineage, parent: np.ndarray | None, hurried: Callable[[], bool]
    ) -> np.ndarray:
        """The log density of each held-out row, and then of each held-out column, given its parent's."""
        model, fold, rng = self.model(lineage, hurried), self._fold, self._rng(lineage, 1)
        of_rows, of_columns = (None, None) if parent is None else np.split(parent, [self.held_rows])
        rows = HeldOut(self._held_rows, fold.held_rows, fold.rows, shifted=False)
        columns = HeldOut(self._held_columns, fold.held_columns, fold.columns, self._centred)
        return np.r_[
            rows.densities(model, of_rows, rng), columns.densities(model.transposed, of_columns, rng)
        ]

    def keep_only(self, lineages: list[Lineage]) -> None:
        """And their ancestors."""
        kept = {lineage[:length] for lineage in lineages for length in range(len(lineage) + 1)}
        self._models = {lineage: model for lineage, model in self._models.items() if lineage in kept}
