"""Small terms that a form may lack, drawn at random, with their values on a sample.

`shapes.py` lists them. Some have their numbers in the data's own units, as in sin(x) or x - y; others have
them at random.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from udsr_dsl.formulas.components.powers import tuning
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


@dataclass(frozen=True, eq=False)
class PieceSet:
    """Row i of `values` belongs to the term `build(i)`.

    `build` must not refer to its `Pieces`: in a cycle, each round's megabytes would wait for the collector.
    """

    values: np.ndarray
    build: Callable[[int], Node]

    def logarithms(self) -> PieceSet:
        """With the logarithm of each value's size. A multiple of that is a power of the piece."""
        return _aligned(np.log(np.abs(self.values) + 1e-9), self.build)


class Pieces:
    def __init__(
        self, variables: Variables, sample: np.ndarray, kinds: Collection[int], rng: np.random.Generator
    ) -> None:
        self._variables, self._rng, count = variables, rng, variables.count
        self._logs, self._negative = sample[FIRST_LOG : FIRST_LOG + count], sample[FIRST_LOG + count :] < 0
        self._none, self._waves = (0.0,) * count, [kind for kind in (SIN, COS) if kind in kinds]

    def _values(self, powers: np.ndarray) -> np.ndarray:
        odd = np.einsum("ij,jk->ik", powers % 2 == 1, self._negative, dtype=np.int8) % 2
        return np.exp(np.einsum("ij,jk->ik", powers, self._logs)) * (1 - 2 * odd)

    def _raw(self, powers: np.ndarray) -> np.ndarray:
        """The coefficients that give power laws their size in the data's units."""
        return np.exp(powers @ self._variables.centres)

    def plain_size(self, law: Node, peak: float) -> float:
        """The coefficient that is 1 in the data's units, or 0 if that makes a power law huge or tiny."""
        size = float(self._raw(np.array(law.powers)))
        return size if tuning.PLAIN_PEAKS[0] < size * peak < tuning.PLAIN_PEAKS[1] else 0.0

    def _random_powers(self, count: int, usual: float, odds: tuple[int, ...]) -> np.ndarray:
        """Each variable alone, and distinct draws that hold about `usual` variables."""
        shape = count, self._variables.count
        chance = self._rng.uniform(*tuning.DENSITY_RANGE, size=(count, 1)) * usual / shape[1]
        powers = self._rng.choice(tuning.EXPONENTS, shape, p=np.array(odds) / 100)
        powers *= self._rng.random(shape) < chance
        powers = np.where(self._variables.signed, np.ceil(np.abs(powers)), powers)
        powers[: count // 8] *= -1
        return np.unique(np.concatenate([np.eye(shape[1]), powers]) + 0.0, axis=0)

    def power_laws(self) -> PieceSet:
        powers = self._random_powers(*tuning.LAW_DRAWS)
        plainest = np.concatenate([powers[np.abs(powers).sum(axis=1) <= 1], [self._none]])
        powers = self._rng.permutation(np.concatenate([powers, plainest, plainest]))
        return _aligned(self._values(powers), lambda i: term(1.0, _listed(powers[i])))

    def familiar(self, forms: Iterable[Node]) -> PieceSet:
        """Round powers of the ratios between the terms of some forms, and of the terms inside functions."""
        found = [(1.0, *self._none[1:])]
        for node in (node for form in forms for _, node in places(form) if node.kind != TERM):
            powers = [part.powers for part in node.children] + [self._none] * (node.kind != SUM)
            found += [tuple(map(operator.sub, a, b)) for a, b in itertools.combinations(powers, 2) if a != b]
        given = np.array(found[1:] or found)
        scaled = given / np.abs(given).max(axis=1, keepdims=True)
        is_spoilt = (scaled % 0.5).any(axis=1) & ~(given % 1).any(axis=1)  # as x y³ would be
        ratios = np.where(is_spoilt[:, None], given, np.rint(2 * scaled) / 2)
        table = np.array(sorted({tuple(row) for k in (1, -1, 2, -2) for row in (k * ratios).tolist()}))
        table = table[~(table[:, self._variables.signed] % 1).any(axis=1)]
        return _aligned(self._values(table), lambda i: term(1.0, _listed(table[i])))

    def logarithms(self) -> PieceSet:
        powers = self._random_powers(*tuning.LOG_DRAWS)
        powers = powers[powers.any(axis=1) & ~powers[:, self._variables.signed].any(axis=1)]
        sizes = np.concatenate(
            [self._raw(powers), np.exp(self._rng.normal(0, tuning.LOG_SPREAD, len(powers)))]
        )
        powers, none = np.concatenate([powers, powers]), self._none
        values = np.log(sizes[:, None] * self._values(powers))
        return _aligned(
            values, lambda i: term(1.0, none, factor(LOG, 1.0, term(sizes[i], _listed(powers[i]))))
        )

    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Two variables, or a variable and the number 1."""
        powers = np.concatenate([np.eye(self._variables.count), [self._none]])
        pairs = self._rng.permutation(np.transpose(np.triu_indices(len(powers), 1)))[: tuning.MOST_PAIRS]
        return powers[pairs[:, 0]], powers[pairs[:, 1]]

    def differences(self) -> PieceSet:
        first, second = (np.concatenate([part] * 4) for part in self._pairs())
        quarter = np.arange(len(first)) * 4 // len(first)
        one, other = self._values(first), self._values(second)
        crossing = (one / other)[np.arange(len(one)), self._rng.integers(one.shape[1], size=len(one))]
        ratios, exponents = np.where(quarter < 2, self._raw(second - first), crossing), 1.0 + quarter % 2
        values = (one - ratios[:, None] * other) ** exponents[:, None]
        return _aligned(values, lambda i: _difference(first[i], second[i], ratios[i], exponents[i]))

    def _located(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Single variables as powers, their values, and one of those for each."""
        powers = np.eye(self._variables.count)[self._rng.integers(self._variables.count, size=count)]
        values = self._values(powers)
        return powers, values, values[np.arange(count), self._rng.integers(values.shape[1], size=count)]

    def bumps(self) -> PieceSet:
        (first, values, centres), none = self._located(tuning.BUMPS), self._none
        rates = -np.exp(self._rng.uniform(*tuning.BUMP_RANGE, size=len(values))) / values.var(axis=1)

        def build(i: int) -> Node:
            square = _difference(first[i], np.array(none), centres[i], 2.0)._replace(number=rates[i])
            return term(1.0, none, factor(EXP, 1.0, square))

        return _aligned(np.exp(rates[:, None] * (values - centres[:, None]) ** 2), build)

    def ramps(self, kind: int) -> PieceSet | None:
        """An exponential or a step, along one variable."""
        if kind == TANH and not self._variables.signed.any():
            return None
        powers, values, centres = self._located(tuning.RAMPS)
        rates = np.exp(self._rng.uniform(*tuning.RAMP_RANGE, size=len(values)))
        rates *= self._rng.choice([-1, 1], len(values))
        rates, none = rates / values.std(axis=1), self._none

        def build(i: int) -> Node:
            shift = [term(-rates[i] * centres[i], none)] * (kind == TANH)
            return term(1.0, none, factor(kind, 1.0, term(rates[i], _listed(powers[i])), *shift))

        arguments = rates[:, None] * (values - centres[:, None] * (kind == TANH))
        return _aligned((np.tanh if kind == TANH else np.exp)(arguments), build)

    def _of_angles(self, *parts: tuple[np.ndarray, np.ndarray]) -> PieceSet:
        """Each kind of wave of each sum of parts. A part is a list of coefficients and one of powers."""
        angles = sum(sizes[:, None] * self._values(powers) for sizes, powers in parts)
        assert isinstance(angles, np.ndarray)
        spans = np.ptp(np.sort(angles, axis=1)[:, angles.shape[1] // 8 : -angles.shape[1] // 8], axis=1)
        kept = np.flatnonzero((np.ptp(angles, axis=1) > tuning.RADIANS[0]) & (spans < tuning.RADIANS[1]))
        angles, none, kinds = angles[kept].astype(np.float32), self._none, self._waves

        def build(i: int) -> Node:
            k = kept[i % len(kept)]
            inside = [term(sizes[k], _listed(powers[k])) for sizes, powers in parts if sizes[k]]
            return term(1.0, none, factor(kinds[i // len(kept)], 1.0, *inside))

        return _aligned(
            np.concatenate([(np.sin if kind == SIN else np.cos)(angles) for kind in kinds]), build
        )

    def plain_waves(self) -> PieceSet:
        """Of a variable, a product, a sum or a difference, in the data's units."""
        single, (first, second) = np.eye(self._variables.count), self._pairs()
        first, second = first[second.any(axis=1)], second[second.any(axis=1)]
        blocks: list[tuple[Any, ...]] = [(size, single, 0, single) for size in (0.5, 1, 2, 3)]
        blocks += [(size, first + second, 0, second) for size in (0.5, 1)]
        blocks += [(1, first, sign, second) for sign in (1, -1)]

        def part(k: int) -> tuple[np.ndarray, np.ndarray]:
            sizes = [block[k] * self._raw(block[k + 1]) for block in blocks]
            return np.concatenate(sizes), np.concatenate([block[k + 1] for block in blocks])

        return self._of_angles(part(0), part(2))

    def scanned_waves(self) -> PieceSet:
        """Of a power law, at any frequency."""
        powers = self._random_powers(*tuning.ANGLE_DRAWS)
        powers = powers[powers.any(axis=1)]
        low, high = np.quantile(self._values(powers), tuning.MIDDLE, axis=1)
        odds = 1 / np.abs(powers).sum(axis=1)
        drawn = self._rng.choice(len(powers), tuning.SCANNED_WAVES, p=odds / odds.sum())
        radians = tuning.SCANNED_RADIANS[0] + tuning.SCANNED_RADIANS[1] * self._rng.random(len(drawn)) ** 2
        return self._of_angles((radians / (high - low)[drawn], powers[drawn]))


def _difference(first: np.ndarray, second: np.ndarray, ratio: float, exponent: float) -> Node:
    """(first - ratio * second) ^ exponent, as a term."""
    inside = term(1.0, (0.0,) * len(first)), term(-ratio, _listed(second - first))
    return term(1.0, _listed(exponent * first), factor(SUM, exponent, *inside))


def _listed(powers: np.ndarray) -> Powers:
    return tuple((powers + 0.0).tolist())


def _aligned(values: np.ndarray, build: Callable[[int], Node]) -> PieceSet:
    aligned = aligned_zeros(values.shape)
    aligned[:] = values
    return PieceSet(aligned, build)
