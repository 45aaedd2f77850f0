"""The held-out densities of the structures tried so far, which are all that a checkpoint needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from udsr_dsl.matrices.folds import Fitter, Lineage, key_of

_CELLS_FOR_A_THREAD = 30_000  # a smaller fit is mostly Python, in which threads wait for each other


class Scores:
    def __init__(self, fitters: Sequence[Fitter], saved: Mapping[str, np.ndarray]) -> None:
        self.fitters, self.densities = fitters, dict(saved)

    def add(
        self,
        lineages: Sequence[Lineage],
        fold: int,
        jobs: int,
        hurried: Callable[[], bool],
        after_each: Callable[[], None],
    ) -> list[Lineage]:
        """Scores them on one fold, and gives those that are done. A fit that was cut short is not kept."""

        def score(lineage: Lineage) -> np.ndarray | None:
            if (known := self.densities.get(_key(lineage, fold))) is not None:
                return known
            if lineage and hurried():
                return None
            parent = self._of(lineage[:-1], fold) if lineage else None
            densities = self.fitters[fold].densities(lineage, parent, hurried)
            return None if lineage and hurried() else densities

        done = []
        with ThreadPoolExecutor(min(jobs, 1 + self.fitters[fold].cells // _CELLS_FOR_A_THREAD)) as pool:
            for lineage, densities in zip(lineages, pool.map(score, lineages), strict=True):
                if densities is not None:
                    self.densities[_key(lineage, fold)] = densities
                    done.append(lineage)
                    after_each()
        return done

    def _of(self, lineage: Lineage, fold: int) -> np.ndarray:
        return self.densities[_key(lineage, fold)]

    def fewest_lines(self, folds: int) -> int:
        """The held-out rows of the first folds, or their columns if those are fewer."""
        rows = sum(fitter.held_rows for fitter in self.fitters[:folds])
        return min(rows, sum(len(self._of((), fold)) for fold in range(folds)) - rows)

    def gain(self, lineage: Lineage, over: Lineage, folds: int) -> tuple[float, float]:
        """On the first folds, and its standard error from the paired differences."""
        by_fold = [
            np.split(self._of(lineage, fold) - self._of(over, fold), [self.fitters[fold].held_rows])
            for fold in range(folds)
        ]
        sides = [np.concatenate(side) for side in zip(*by_fold, strict=True)]
        variance = sum(side.var(ddof=1) / len(side) if len(side) > 1 else side[0] ** 2 for side in sides)
        return float(sum(side.mean() for side in sides) / 2), float(np.sqrt(variance) / 2)


def _key(lineage: Lineage, fold: int) -> str:
    return f"fold {fold}: {key_of(lineage)}"
