"""The model y = F(u, the other inputs), with u a polynomial in a group of inputs and F a Gaussian process.

A free surrogate is vague about its slopes, so under noise a symmetry or an additivity that is slightly wrong
passes for right. This model has the structure built in. It has to predict left-out rows as well as the free
one, and to gain nothing significant from the terms of u that would break the structure.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev
from scipy.linalg import eigh
from scipy.special import chdtrc

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.aif.structure import Inputs, Structure
from udsr_dsl.formulas.components.aif.surrogate import Process

_RESHAPING = 5  # powers of u, which F could take up as well as u
_FIXED = 1e8  # the precision that holds the scale of u


class Nested:
    """If it is `additive`, each term of u has one input. The coefficients have a prior of size 1."""

    def __init__(self, structure: Structure, group: Inputs, additive: bool) -> None:
        self.group, self._structure, self._additive = group, structure, additive
        self._x = 2 * (structure.x - structure.x.min(axis=0)) / np.ptp(structure.x, axis=0) - 1
        degree = tuning.SUMMAND_DEGREE if additive else tuning.INNER_DEGREES[len(group)]
        powers = self._powers_up_to(degree)
        self._powers = powers[powers.max(axis=1) == powers.sum(axis=1)] if additive else powers
        self._basis = self._terms(self._powers)
        self._basis -= self._basis.mean(axis=0)
        self._coefficients = self._aligned()

    @classmethod
    def find(cls, structure: Structure, additive: bool) -> Nested | None:
        """The first group that the surrogate suggests, and the model bears out. A precise one is believed."""
        groups = structure.additive() if additive else structure.symmetric()
        models = (cls(structure, group, additive) for group in itertools.islice(groups, tuning.MOST_MODELS))
        return next((model for model in models if structure.precise or model.holds()), None)

    def summands(self) -> dict[Inputs, np.ndarray]:
        found = (self._basis @ (self._coefficients * (powers > 0)) for powers in self._powers.T)
        return {(i,): 2 * (values - values.min()) for i, values in zip(self.group, found, strict=True)}

    def _powers_up_to(self, degree: int) -> np.ndarray:
        every = itertools.product(range(degree + 1), repeat=len(self.group))
        return np.array([powers for powers in every if 0 < sum(powers) <= degree])

    def _terms(self, powers: np.ndarray, slope_in: int | None = None) -> np.ndarray:
        """Products of Chebyshev polynomials, or their slopes, each at the size that the prior expects."""
        terms, series = tuning.DECAY ** (powers.sum(axis=1) - 1.0), np.eye(powers.max() + 1)
        for k, i in enumerate(self.group):
            factors = chebyshev.chebval(self._x[:, i], chebyshev.chebder(series, int(k == slope_in)))
            terms = terms * factors[powers[:, k]].T
        return terms

    def _aligned(self) -> np.ndarray:
        """The u of standard deviation 1/2 whose gradient is most nearly parallel to the surrogate's."""
        x, members = self._structure.x, range(len(self.group))
        slopes = self._structure.surrogate.slopes(x)[..., self.group] * np.ptp(x[:, self.group], axis=0)
        errors = np.sqrt(np.mean((slopes[1:] - slopes[0]) ** 2, axis=(0, 2)))
        errors += tuning.TOLERANCE * np.abs(slopes[0]).mean()
        wanted = (slopes[0] / errors[:, None]).T[..., None]
        own = [self._terms(self._powers, k) for k in members]
        along = np.sum(own * wanted, axis=0)
        across = np.vstack(
            [own[i] * wanted[j] - own[j] * wanted[i] for i, j in itertools.combinations(members, 2)]
        )
        ridge = tuning.ALIGNING_RIDGE * np.eye(len(self._powers))
        best = eigh(along.T @ along, across.T @ across + ridge)[1][:, -1]
        return best / (2 * (self._basis @ best).std())

    def _table(self) -> Dataset:
        data, names = self._structure.data, list(self._structure.data.inputs)
        others = {names[i]: data.inputs[names[i]] for i in self._structure.others(self.group)}
        return replace(data, inputs={names[self.group[0]]: self._basis @ self._coefficients, **others})

    def _fit(self) -> Process:
        """Gauss-Newton steps in u, with F integrated out. F is tuned again when u has nearly settled."""
        deadline = self._structure.deadline
        outer = Process(self._table(), deadline)
        for step in range(tuning.INNER_STEPS):
            effects, scale = outer.effects(self._basis), self._basis.T @ (self._basis @ self._coefficients)
            curvature = (
                effects.T @ effects + np.eye(len(scale)) + _FIXED * np.outer(scale, scale) / (scale @ scale)
            )
            self._coefficients += np.linalg.solve(curvature, effects.T @ outer.target - self._coefficients)
            outer = Process(self._table(), deadline, None if step == tuning.INNER_STEPS // 2 else outer)
        return outer

    def holds(self) -> bool:
        """With other inputs, the structure saves a dimension, and has to predict better than the free one."""
        outer = self._fit()
        inner, others = self._basis @ self._coefficients, self._x[:, self._structure.others(self.group)].T
        effects = outer.effects(self._basis)
        target = outer.target + effects @ self._coefficients  # of a regression on the coefficients
        taken = _hat_root(effects)
        gain = self._structure.gain(outer.left_out(target - taken @ (taken.T @ target), taken))

        reshaping = np.column_stack([inner**power * x for power in range(_RESHAPING) for x in (1, *others)])
        taken = _hat_root(np.hstack([effects, outer.effects(reshaping)]))
        quadratic = self._terms(self._powers_up_to(2))
        departures = [np.hstack([quadratic * x[:, None] for x in others])] if len(others) else []
        if self._additive:
            powers = self._powers_up_to(4)
            departures.append(self._terms(powers[powers.all(axis=1)]) / tuning.DECAY)
        chances = [_chance(outer.effects(terms), target, taken) for terms in departures]
        return gain > (0 if len(others) else -tuning.LEAD) and min(chances) > tuning.LEVEL


def _hat_root(effects: np.ndarray) -> np.ndarray:
    """A square root of the hat matrix of a regression whose coefficients have a prior of size 1."""
    return np.linalg.qr(np.vstack([effects, np.eye(effects.shape[1])]))[0][: len(effects)]


def _chance(effects: np.ndarray, target: np.ndarray, taken: np.ndarray) -> float:
    """The p-value of a score test for these terms, beside a regression that has `taken` its share.

    Each independent direction counts as far as the rows could show a departure along it. The weighted sum of
    squares is taken for the chi-square that has its mean and variance.
    """
    free = effects - taken @ (taken.T @ effects)
    information, directions = np.linalg.eigh(effects.T @ free)
    slight, sought = (1 + information * size**2 for size in tuning.DEPARTURES)
    squares = (target @ free @ directions) ** 2 / (slight * sought)
    weights = information / sought
    scale = weights @ weights / weights.sum()
    return float(chdtrc(weights.sum() / scale, squares.sum() / scale))
