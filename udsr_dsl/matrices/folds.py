"""Cross-validation: a structure is fitted to a block, and scored on the rows and columns left out."""

from __future__ import annotations

import copy
import math
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from udsr_dsl.family.request import Workers
from udsr_dsl.language.matrix_forms import Rewrite
from udsr_dsl.matrices.gibbs import Hyperpriors, Sampler, posterior_mean
from udsr_dsl.matrices.model import TINY, FitContext, Node, gaussian
from udsr_dsl.matrices.predictive import NewRows, noise_of_new_rows, predict_rows
from udsr_dsl.matrices.productions import grown
from udsr_dsl.matrices.spectrum import completed

_FOLDS = 5  # more leave a larger block to fit, and cost more fits
_SWEEPS = 30  # few, since each fit starts from its parent's
_MOST_EXTRA = 4  # times as many where cells are empty, since filled cells slow the mixing
_MOST_SIDE, _MOST_CELLS = 800, 120_000  # of a block, so that the cost of the search has a bound
_MOST_HELD_OUT = 120  # rows, and columns, of a fold, for the same reason
_CELLS_FOR_A_THREAD = 30_000  # a smaller fit is mostly Python, in which threads wait for each other
_PARENT_SHARE = 0.01  # of each density, so that no outlier costs more than 4.6 nats against the parent
_MOST_TRIES = 5  # at the noise of held-out rows; each predicts them all again
_FIRST_STEP = 0.1  # at least, in the log of that noise, so that two tries show a slope
_CLOSE_ENOUGH = 0.03  # nats for each row that another try could add; far below a gain that counts

Lineage = tuple[Rewrite, ...]


def _key(lineage: Lineage) -> str:
    return " ".join(f"{step.path}{step.right}" for step in lineage)


class Fold(NamedTuple):
    """Positions in the matrix, ascending."""

    rows: np.ndarray
    columns: np.ndarray
    held_rows: np.ndarray
    held_columns: np.ndarray


def split(shape: tuple[int, ...], rng: np.random.Generator) -> list[Fold]:
    """A large matrix is thinned."""
    count, short = min(_FOLDS, *shape), min(*shape, int(np.sqrt(_MOST_CELLS)))
    kept, held = [], []
    for side in shape:
        limit = short if side == min(shape) else min(_MOST_SIDE, _MOST_CELLS * 5 // (4 * short))
        order = rng.permutation(side)
        outs = [order[fold::count] for fold in range(count)]
        kept.append([np.sort(rng.permutation(np.setdiff1d(order, out))[:limit]) for out in outs])
        held.append([np.sort(out[:_MOST_HELD_OUT]) for out in outs])
    return list(map(Fold, *kept, *held))


def whole(shape: tuple[int, ...]) -> Fold:
    return Fold(np.arange(shape[0]), np.arange(shape[1]), np.arange(0), np.arange(0))


class BlockFitter:
    """Each fit starts from its parent's and has random numbers of its own, so the order does not matter."""

    def __init__(
        self,
        matrix: np.ndarray,
        fold: Fold,
        least_noise: float,
        seeds: tuple[int, ...],
        hurried: Callable[[], bool],
        centred: bool = False,
    ) -> None:
        """`centred` columns are centred again on the rows of the fold, and a held-out one has a free mean.

        Otherwise a structure could gain by finding that the entries of each column add up to zero.
        """
        self.fold, self._least_noise, self._seeds, self.hurried = fold, least_noise, seeds, hurried
        rows, columns, held_rows, held_columns = fold
        block = matrix[np.ix_(rows, columns)]
        centres = np.nansum(block, axis=0) / np.maximum((~np.isnan(block)).sum(axis=0), 1) * centred
        self.block, self._empty = block - centres, np.flatnonzero(np.isnan(block))
        self._rows = NewRows(matrix[np.ix_(held_rows, columns)] - centres, held_rows, rows)
        self._columns = NewRows(matrix[np.ix_(rows, held_columns)].T, held_columns, columns, centred)
        self._models: dict[Lineage, Node] = {}

    def _rng(self, lineage: Lineage, purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self._seeds, purpose, zlib.crc32(_key(lineage).encode())])

    def model(self, lineage: Lineage, sweeps: int = _SWEEPS) -> Node:
        if lineage in self._models:
            return self._models[lineage]
        rng, block, empty, least_noise = self._rng(lineage, 0), self.block, self._empty, self._least_noise
        if lineage:
            context = FitContext(self.fold.rows, self.fold.columns, least_noise, rng, self.hurried)
            start = grown(self.model(lineage[:-1]), lineage[-1], context)
            sweeps = int(sweeps / max(1 / _MOST_EXTRA, 1 - len(empty) / block.size))
            sampler = Sampler(Hyperpriors(least_noise=least_noise), rng)
            model = posterior_mean(start, empty, sweeps, sampler, self.hurried)
        else:
            mean_square = np.nansum(block**2) / max(1, block.size - len(empty))
            model = gaussian(completed(block, least_noise, rng, self.hurried), (1, 1))
            model.log_variance[...] = np.log(max(mean_square, least_noise))
        return self._models.setdefault(lineage, model)

    def densities(self, lineage: Lineage, parent: np.ndarray | None) -> np.ndarray:
        """The log density of each held-out row, and then of each held-out column, given its parent's."""
        model, rng = self.model(lineage), self._rng(lineage, 1)
        of_rows, of_columns = (None, None) if parent is None else np.split(parent, [len(self.fold.held_rows)])
        rows = held_out_densities(model, self._rows, of_rows, rng)
        return np.r_[rows, held_out_densities(model.transposed, self._columns, of_columns, rng)]

    def portable(self, lineage: Lineage) -> BlockFitter:
        """For a worker that is to fit this structure: with its parent's fit alone, and with no clock."""
        fitter, needed = copy.copy(self), (lineage, lineage[:-1])
        fitter._models, fitter.hurried = (
            {one: self._models[one] for one in needed if one in self._models},
            bool,
        )
        return fitter

    def adopt(self, lineage: Lineage, model: Node) -> None:
        self._models[lineage] = model

    def keep_only(self, lineages: list[Lineage]) -> None:
        """And their ancestors."""
        kept = {lineage[:length] for lineage in lineages for length in range(len(lineage) + 1)}
        self._models = {lineage: model for lineage, model in self._models.items() if lineage in kept}


def _scored_elsewhere(
    fitter: BlockFitter, lineage: Lineage, parent: np.ndarray, seconds: float
) -> tuple[np.ndarray, Node] | None:
    """On a worker of a cluster. None if the time ran out."""
    ends = time.perf_counter() + seconds
    fitter.hurried = lambda: time.perf_counter() >= ends
    found = fitter.densities(lineage, parent)
    return None if fitter.hurried() else (found, fitter.model(lineage))


def held_out_densities(
    model: Node, rows: NewRows, parent: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Each is mixed with a little of the `parent`'s, and they share the best noise at or above the fit's.

    In real data a fit of high rank leaves much less over than it will of a new row. Every structure gets
    this one free number, G included, so its price drops out of their differences.
    """
    noise, cells = noise_of_new_rows(model), max(1, int(np.count_nonzero(~np.isnan(rows.values))))
    tried: list[tuple[float, np.ndarray, float]] = []
    rise = 0.0
    while len(tried) < _MOST_TRIES:
        raised = noise * np.exp(rise)
        own, signals = predict_rows(model, raised, rows, rng)
        misfit = np.nansum((rows.values - signals) ** 2 / raised) + TINY
        tried.append((rise, own, misfit))
        if len(tried) == 1:
            rise = max(_FIRST_STEP, np.log(misfit / cells))
            continue
        # The slope of the log density is half the misfit less the degrees of freedom, which two tries reveal.
        before, own_before, misfit_before = tried[-2]
        between = (misfit_before + 4 * np.sqrt(misfit_before * misfit) + misfit) / 6
        freedom = np.clip(between - 2 * (own - own_before).sum() / (rise - before), cells / 20, cells)
        rise = max(0.0, rise + np.log(misfit / freedom))
        if min(freedom * (rise - other) ** 2 / 4 for other, *_ in tried) < _CLOSE_ENOUGH * len(own):
            break
    options = [own for _, own, _ in tried]
    if parent is not None:
        least = parent + np.log(_PARENT_SHARE)
        options = [np.logaddexp(own + np.log1p(-_PARENT_SHARE), least) for own in options]
    return max(options, key=np.sum)


class CrossValidation:
    """The held-out `densities` of the structures tried so far are all that a checkpoint needs."""

    def __init__(
        self, fitters: Sequence[BlockFitter], saved: Mapping[str, np.ndarray], workers: Workers | None = None
    ) -> None:
        self.fitters, self.densities, self._workers = fitters, dict(saved), workers

    def add(
        self,
        lineages: Sequence[Lineage],
        fold: int,
        jobs: int,
        report: Callable[[], None],
        ends: float = math.inf,
    ) -> list[Lineage]:
        """Scores them on one fold, and gives those that are done. A fit that was cut short is not kept."""
        fitter, done = self.fitters[fold], []
        if self._workers:
            self._add_remotely(self._workers, lineages, fold, report, ends)

        def densities(lineage: Lineage) -> np.ndarray | None:
            if (known := self.densities.get(_name(lineage, fold))) is not None:
                return known
            if lineage and fitter.hurried():
                return None
            found = fitter.densities(lineage, self.densities[_name(lineage[:-1], fold)] if lineage else None)
            return None if lineage and fitter.hurried() else found

        with ThreadPoolExecutor(min(jobs, 1 + fitter.block.size // _CELLS_FOR_A_THREAD)) as pool:
            for lineage, found in zip(lineages, pool.map(densities, lineages), strict=True):
                if found is not None:
                    self.densities[_name(lineage, fold)] = found
                    done.append(lineage)
                    report()
        return done

    def _add_remotely(
        self,
        workers: Workers,
        lineages: Sequence[Lineage],
        fold: int,
        report: Callable[[], None],
        ends: float,
    ) -> None:
        fitter, seconds = self.fitters[fold], ends - time.perf_counter()
        new = [one for one in lineages if one and _name(one, fold) not in self.densities]
        calls = [(fitter.portable(one), one, self.densities[_name(one[:-1], fold)], seconds) for one in new]
        for at, scored in workers.results(_scored_elsewhere, calls, fitter.hurried):
            if scored:
                self.densities[_name(new[at], fold)], model = scored
                fitter.adopt(new[at], model)
                report()

    def fewest_lines(self, folds: int) -> int:
        """The held-out rows of the first folds, or their columns if those are fewer."""
        first = [fitter.fold for fitter in self.fitters[:folds]]
        return min(sum(len(one.held_rows) for one in first), sum(len(one.held_columns) for one in first))

    def gain(self, lineage: Lineage, over: Lineage, folds: int) -> tuple[float, float]:
        """On the first folds, and its standard error from the paired differences."""
        by_fold = []
        for fold, fitter in enumerate(self.fitters[:folds]):
            differences = self.densities[_name(lineage, fold)] - self.densities[_name(over, fold)]
            by_fold.append(np.split(differences, [len(fitter.fold.held_rows)]))
        sides = [np.concatenate(side) for side in zip(*by_fold, strict=True)]
        variance = sum(side.var(ddof=1) / len(side) if len(side) > 1 else side[0] ** 2 for side in sides)
        return float(sum(side.mean() for side in sides) / 2), float(np.sqrt(variance) / 2)


def _name(lineage: Lineage, fold: int) -> str:
    return f"fold {fold}: {_key(lineage)}"
