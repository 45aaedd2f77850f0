"""Small terms that a form may lack, drawn at random, with their values on a sample.

They are power laws, differences, waves and bumps. Some have their numbers in the data's own units, as in
sin(x) or x - y; others have them at random.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from udsr_dsl.formulas.components.powers.evaluation import FIRST_LOG
from udsr_dsl.formulas.components.powers.form import (
    COS,
    EXP,
    LOG,
    SIN,
    SUM,
    TANH,
    TERM,
    Node,
    Powers,
    factor,
    places,
    term,
)
from udsr_dsl.formulas.components.powers.variables import Variables
from udsr_dsl.numerics.memory import aligned_zeros

_EXPONENTS, _ODDS = np.array([1, -1, 2, -2, 3, -3, 0.5, -0.5]), np.array([36, 26, 14, 10, 3, 3, 5, 3]) / 100
_MOST_RADIANS = 70.0  # across the middle of the data
_MOST_PAIRS = 60


@dataclass(frozen=True, eq=False)
class Family:
    """Row i of `values` belongs to the term `build(i)`.

    `build` must not refer to its `Pieces`: in a cycle, each round's megabytes would wait for the collector.
    """

    values: np.ndarray
    build: Callable[[int], Node]

    def logarithms(self) -> Family:
        """With the logarithm of each value's size. A multiple of that is a power of the piece."""
        return _family(np.log(np.abs(self.values) + 1e-9), self.build)


class Pieces:
    def __init__(
        self, variables: Variables, sample: np.ndarray, kinds: Collection[int], rng: np.random.Generator
    ) -> None:
        self._variables, self._rng, count = variables, rng, variables.count
        self._logs, self._negative = sample[FIRST_LOG : FIRST_LOG + count], sample[FIRST_LOG + count :] < 0
        self._none = (0.0,) * count
        with np.errstate(all="ignore"):
            self.laws = self._power_laws()
            self.shapes = [self._differences(), *[self._logarithms()] * (LOG in kinds)]
            self.shapes += [self._bumps(), self._ramps(EXP)] if EXP in kinds else []
            self.shapes += [self._ramps(TANH)] if TANH in kinds and variables.signed.any() else []
            waves = [kind for kind in (SIN, COS) if kind in kinds]
            self.waves = [self._plain_waves(waves), self._scanned_waves(waves)] if waves else []
            self.multipliers = [family.logarithms() for family in (self.shapes[0], *self.waves[:1])]

    def _values(self, powers: np.ndarray) -> np.ndarray:
        odd = np.einsum("ij,jk->ik", powers % 2 == 1, self._negative, dtype=np.int8) % 2
        return np.exp(np.einsum("ij,jk->ik", powers, self._logs)) * (1 - 2 * odd)

    def _raw(self, powers: np.ndarray) -> np.ndarray:
        """The coefficients that give power laws their size in the data's units."""
        return np.exp(powers @ self._variables.centres)

    def _random_powers(self, count: int, usual: float, odds: np.ndarray) -> np.ndarray:
        """Each variable alone, and distinct draws that hold about `usual` variables."""
        shape = count, self._variables.count
        chance = self._rng.uniform(0.3, 1.7, (count, 1)) * usual / shape[1]
        powers = self._rng.choice(_EXPONENTS, shape, p=odds) * (self._rng.random(shape) < chance)
        powers = np.where(self._variables.signed, np.ceil(np.abs(powers)), powers)
        powers[: count // 8] *= -1
        return np.unique(np.concatenate([np.eye(shape[1]), powers]) + 0.0, axis=0)

    def _power_laws(self) -> Family:
        powers = self._random_powers(600, 2.5, _ODDS)
        plainest = np.concatenate([powers[np.abs(powers).sum(axis=1) <= 1], [self._none]])
        powers = self._rng.permutation(np.concatenate([powers, plainest, plainest]))
        return _family(self._values(powers), lambda i: term(1.0, _listed(powers[i])))

    def familiar(self, forms: Iterable[Node]) -> Family:
        """Round powers of the ratios between the terms of some forms, and of the terms inside functions."""
        found = [(1.0, *self._none[1:])]
        for node in (node for form in forms for _, node in places(form) if node.kind != TERM):
            powers = [part.powers for part in node.children] + [self._none] * (node.kind != SUM)
            found += [tuple(map(operator.sub, a, b)) for a, b in itertools.combinations(powers, 2) if a != b]
        ratios = np.array(found[1:] or found)
        ratios = np.rint(2 * ratios / np.abs(ratios).max(axis=1, keepdims=True)) / 2
        table = np.array(sorted({tuple(row) for k in (1, -1, 2, -2) for row in (k * ratios).tolist()}))
        table = table[~(table[:, self._variables.signed] % 1).any(axis=1)]
        return _family(self._values(table), lambda i: term(1.0, _listed(table[i])))

    def _logarithms(self) -> Family:
        powers = self._random_powers(40, 1.5, np.array([1, 1, 0, 0, 0, 0, 0, 0]) / 2)
        powers = powers[powers.any(axis=1) & ~powers[:, self._variables.signed].any(axis=1)]
        sizes = np.concatenate([self._raw(powers), np.exp(self._rng.normal(0, 3, len(powers)))])
        powers = np.concatenate([powers, powers])
        values = np.log(sizes[:, None] * self._values(powers))
        return _family(
            values,
            lambda i: term(1.0, _listed(0 * powers[i]), factor(LOG, 1.0, term(sizes[i], _listed(powers[i])))),
        )

    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Two variables, or a variable and the number 1."""
        powers = np.concatenate([np.eye(self._variables.count), [self._none]])
        pairs = self._rng.permutation(np.transpose(np.triu_indices(len(powers), 1)))[:_MOST_PAIRS]
        return powers[pairs[:, 0]], powers[pairs[:, 1]]

    def _differences(self) -> Family:
        first, second = (np.concatenate([part] * 4) for part in self._pairs())
        quarter = np.arange(len(first)) * 4 // len(first)
        one, other = self._values(first), self._values(second)
        crossing = (one / other)[np.arange(len(one)), self._rng.integers(one.shape[1], size=len(one))]
        ratios, exponents = np.where(quarter < 2, self._raw(second - first), crossing), 1.0 + quarter % 2
        values = (one - ratios[:, None] * other) ** exponents[:, None]
        return _family(values, lambda i: _difference(first[i], second[i], ratios[i], exponents[i]))

    def _bumps(self) -> Family:
        first = np.eye(self._variables.count)[self._rng.integers(self._variables.count, size=120)]
        values, none = self._values(first), self._none
        centres = values[np.arange(len(values)), self._rng.integers(values.shape[1], size=len(values))]
        rates = -np.exp(self._rng.uniform(-1, 4, len(values))) / values.var(axis=1)

        def build(i: int) -> Node:
            square = _difference(first[i], np.array(none), centres[i], 2.0)._replace(number=rates[i])
            return term(1.0, none, factor(EXP, 1.0, square))

        return _family(np.exp(rates[:, None] * (values - centres[:, None]) ** 2), build)

    def _ramps(self, kind: int) -> Family:
        """An exponential or a step, along one variable."""
        powers = np.eye(self._variables.count)[self._rng.integers(self._variables.count, size=80)]
        values = self._values(powers)
        centres = values[np.arange(len(values)), self._rng.integers(values.shape[1], size=len(values))]
        rates = np.exp(self._rng.uniform(-1, 1.8, len(values))) * self._rng.choice([-1, 1], len(values))
        rates, none = rates / values.std(axis=1), self._none

        def build(i: int) -> Node:
            shift = [term(-rates[i] * centres[i], none)] * (kind == TANH)
            return term(1.0, none, factor(kind, 1.0, term(rates[i], _listed(powers[i])), *shift))

        arguments = rates[:, None] * (values - centres[:, None] * (kind == TANH))
        return _family((np.tanh if kind == TANH else np.exp)(arguments), build)

    def _waves(self, kinds: list[int], *parts: tuple[np.ndarray, np.ndarray]) -> Family:
        """Each kind of wave of each sum of parts. A part is a list of coefficients and one of powers."""
        angles = sum(sizes[:, None] * self._values(powers) for sizes, powers in parts)
        assert isinstance(angles, np.ndarray)
        spans = np.ptp(np.sort(angles, axis=1)[:, angles.shape[1] // 8 : -angles.shape[1] // 8], axis=1)
        kept = np.flatnonzero((spans > 0.05) & (spans < _MOST_RADIANS))
        angles, none = angles[kept].astype(np.float32), self._none

        def build(i: int) -> Node:
            k = kept[i % len(kept)]
            inside = [term(sizes[k], _listed(powers[k])) for sizes, powers in parts if sizes[k]]
            return term(1.0, none, factor(kinds[i // len(kept)], 1.0, *inside))

        return _family(np.concatenate([(np.sin if kind == SIN else np.cos)(angles) for kind in kinds]), build)

    def _plain_waves(self, kinds: list[int]) -> Family:
        """Of a variable, a product, a sum or a difference, in the data's units."""
        single, (first, second) = np.eye(self._variables.count), self._pairs()
        first, second = first[second.any(axis=1)], second[second.any(axis=1)]
        blocks: list[tuple[Any, ...]] = [(size, single, 0, single) for size in (0.5, 1, 2, 3)]
        blocks += [(size, first + second, 0, second) for size in (0.5, 1)]
        blocks += [(1, first, sign, second) for sign in (1, -1)]
        parts = [
            (
                np.concatenate([block[k] * self._raw(block[k + 1]) for block in blocks]),
                np.concatenate([block[k + 1] for block in blocks]),
            )
            for k in (0, 2)
        ]
        return self._waves(kinds, *parts)

    def _scanned_waves(self, kinds: list[int]) -> Family:
        """Of a power law, at any frequency."""
        powers = self._random_powers(60, 2.0, np.array([60, 34, 4, 2, 0, 0, 0, 0]) / 100)
        powers = powers[powers.any(axis=1)]
        low, high = np.quantile(self._values(powers), [0.15, 0.85], axis=1)
        odds = 1 / np.abs(powers).sum(axis=1)
        drawn = self._rng.choice(len(powers), 400, p=odds / odds.sum())
        radians = 0.5 + 0.8 * _MOST_RADIANS * self._rng.random(len(drawn)) ** 2
        return self._waves(kinds, (radians / (high - low)[drawn], powers[drawn]))


def _difference(first: np.ndarray, second: np.ndarray, ratio: float, exponent: float) -> Node:
    """(first - ratio * second) ^ exponent, as a term."""
    inside = term(1.0, (0.0,) * len(first)), term(-ratio, _listed(second - first))
    return term(1.0, _listed(exponent * first), factor(SUM, exponent, *inside))


def _listed(powers: np.ndarray) -> Powers:
    return tuple((powers + 0.0).tolist())


def _family(values: np.ndarray, build: Callable[[int], Node]) -> Family:
    aligned = aligned_zeros(values.shape)
    aligned[:] = values
    return Family(aligned, build)
