"""The tests for structure. Each compares the surrogate at some rows and at mixtures of two rows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Symbol
from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.aif.merging import Variable, merged
from udsr_dsl.formulas.components.aif.significance import Significance, compare, has_trend, weigh
from udsr_dsl.formulas.components.aif.surrogate import Surrogate
from udsr_dsl.formulas.components.budget import check_clock

Inputs = tuple[int, ...]


class Structure:
    """The tests on one table, whose inputs are known by position. `operators` are those of the library."""

    def __init__(
        self, data: Dataset, surrogate: Surrogate, operators: Collection[str], deadline: float = math.inf
    ) -> None:
        self.data, self.surrogate, self._operators, self.deadline = data, surrogate, operators, deadline
        self.x = np.column_stack([*data.inputs.values()])
        self._inputs, self._points = range(self.x.shape[1]), min(tuning.POINTS, data.rows)
        self._known: dict[tuple[bool, Inputs], np.ndarray] = {}

    def _at(self, moved: Sequence[int] = (), slopes: bool = False) -> np.ndarray:
        """The surrogate at the first rows, with the `moved` inputs taken from the rows before them."""
        if (key := (slopes, tuple(sorted(moved)))) not in self._known:
            check_clock(self.deadline)
            points = self.x[: self._points].copy()
            points[:, key[1]] = np.roll(points, 1, axis=0)[:, key[1]]
            self._known[key] = self.surrogate.slopes(points) if slopes else self.surrogate.values(points)
        return self._known[key]

    def _size(self, differences: np.ndarray) -> float:
        """The weighted root mean square, of as many rows as there are differences."""
        weights = self.surrogate.weights
        return float(np.sqrt(np.mean((differences * weights[: len(differences)] / weights.max()) ** 2)))

    @cached_property
    def _error(self) -> float:
        return self._size(self.data.target - self.surrogate.held_out)

    @cached_property
    def _spread(self) -> float:
        return self._size(self.data.target - np.median(self.data.target))

    @property
    def testable(self) -> bool:
        return self._error < tuning.WORST_ERROR * self._spread

    @property
    def precise(self) -> bool:
        return self._error < tuning.SLIGHT_ERROR * self._spread

    def gain(self, held_out: np.ndarray) -> float:
        """By how many standard errors these predictions of left-out rows beat the surrogate's, row by row."""
        weights = self.surrogate.weights
        free, rival = ((self.data.target - x) * weights for x in (self.surrogate.held_out, held_out))
        gains = (free**2 - rival**2) / (free @ free)
        return float(gains.mean() / gains.std() * math.sqrt(len(gains)))

    def irrelevant(self) -> Inputs:
        """The inputs whose effect is well inside the surrogate's own error."""
        bar = max(tuning.IDLE * self._error, tuning.IDLE_FLOOR * self._spread)
        return tuple(i for i in self._inputs if self._size(self._at()[0] - self._at([i])[0]) < bar)

    def _corners(self, one: Inputs, other: Inputs) -> np.ndarray:
        """The surrogate with neither group moved, with each, and with both."""
        return np.array([self._at(moved) for moved in ((), one, other, one + other)])

    def _interaction(
        self, one: Inputs, other: Inputs, product: bool, offset: np.ndarray | float = 0.0
    ) -> Significance:
        # An input with few levels often stays where it was, and such a point tests nothing.
        changed = self.x[: self._points] != np.roll(self.x[: self._points], 1, axis=0)
        points = changed[:, one].any(axis=1) & changed[:, other].any(axis=1)
        if points.sum() < tuning.FEWEST_POINTS:
            return Significance(0.0, math.inf)
        base, first, second, both = self._corners(one, other)[..., points] - offset
        effects = min(np.median(np.abs(moved[0] - base[0])) for moved in (first, second))
        if not product:
            return weigh(base + both - first - second, effects)
        level = np.sqrt(base[0] ** 2 + first[0] ** 2 + second[0] ** 2 + both[0] ** 2) / 2
        return weigh((base * both - first * second) / level, effects)

    def separable(self, product: bool, offset: np.ndarray | float = 0.0) -> tuple[float, list[Inputs]] | None:
        """The misfit, and the finest groups of inputs whose functions add up, or multiply, to the target."""
        linked = np.zeros((len(self._inputs),) * 2, bool)
        for i, j in itertools.combinations(self._inputs, 2):
            linked[i, j] = self._interaction((i,), (j,), product, offset).refutes
        count, labels = connected_components(linked, directed=False)
        groups = [tuple(np.flatnonzero(labels == label).tolist()) for label in range(count)]
        found = {
            group: evidence.misfit
            for group in groups
            if count > 1
            and (evidence := self._interaction(group, self.others(group), product, offset)).supports()
        }
        rest = self.others(sum(found, ()))
        return (max(found.values()), sorted([*found, *[rest] * bool(rest)])) if found else None

    def offset(self) -> float | None:
        """A number that leaves a product if it is taken from the target. Each draw has its own."""
        for i, j in itertools.combinations(self._inputs, 2):
            if self._interaction((i,), (j,), product=False).refutes:
                base, first, second, both = self._corners((i,), (j,))
                mixed = (base + both - first - second) / self._spread
                crossed = (base * both - first * second) / self._spread
                offsets = (crossed * mixed).sum(axis=1) / (mixed * mixed).sum(axis=1)
                if self.separable(product=True, offset=offsets[:, None]):
                    return float(offsets[0])
        return None

    def others(self, group: Inputs) -> Inputs:
        return tuple(i for i in self._inputs if i not in group)

    def merges(self, functions: bool) -> list[Variable]:
        """Fewer variables that determine the target, or the inputs themselves. One alone is a composition."""
        slopes = self._at(slopes=True)
        variables = [
            Variable(Symbol(name), (i,), column, slopes[..., i])
            for i, (name, column) in enumerate(self.data.inputs.items())
        ]
        return merged(variables, self._operators, functions)

    def logarithmic(self) -> tuple[np.ndarray, np.ndarray]:
        """The surrogate at the first rows, and its slopes in the logarithms of the inputs."""
        return self._at(), self._at(slopes=True) * self.x[: self._points]

    def _turning(self, i: int, j: int, moved: Inputs) -> Significance:
        """The evidence that the gradient in two inputs keeps its direction as others move."""
        before, after = self._at(slopes=True), self._at(moved, slopes=True)
        return compare(before[..., i] * after[..., j], before[..., j] * after[..., i])

    def symmetric(self) -> Iterator[Inputs]:
        """Groups of inputs, but not all, that act only through one function of them. The smallest first."""
        turns = {
            (i, j): {k for k in self.others((i, j)) if self._turning(i, j, (k,)).refutes}
            for i, j in itertools.combinations(self._inputs, 2)
        }
        for size in range(2, min(tuning.LARGEST_GROUP + 1, len(self._inputs))):
            for group in itertools.combinations(self._inputs, size):
                pairs = list(itertools.combinations(group, 2))
                if all(turns[pair].issubset(group) for pair in pairs) and all(
                    self._turning(*pair, self.others(group)).supports(tuning.SYMMETRY_DOUBT) for pair in pairs
                ):
                    yield group

    def additive(self) -> Iterator[Inputs]:
        """Pairs that act only through g(a) + h(b), which makes the ratio of their slopes a product."""
        pairs = (
            [(0, 1)] if len(self._inputs) == 2 else [group for group in self.symmetric() if len(group) == 2]
        )
        for i, j in pairs:
            base, first, second, both = (self._at(moved, slopes=True) for moved in ((), (i,), (j,), (i, j)))
            one = base[..., i] * both[..., i] * first[..., j] * second[..., j]
            other = base[..., j] * both[..., j] * first[..., i] * second[..., i]
            steps = self.x[: self._points] - np.roll(self.x[: self._points], 1, axis=0)
            if compare(one, other).supports(tuning.ADDITIVITY_DOUBT) and not has_trend(
                one, other, steps[:, i] * steps[:, j]
            ):
                yield i, j
