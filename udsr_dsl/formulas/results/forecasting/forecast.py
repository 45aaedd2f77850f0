"""Bands from all the formulas that are still in the running, each weighted by its description length."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use

from udsr_dsl.expression.tree import Expr
from udsr_dsl.formulas.results.evidence import Evidence
from udsr_dsl.formulas.results.forecasting.linearised import Contender, Linearised
from udsr_dsl.formulas.results.forecasting.new_noise import RowNoise
from udsr_dsl.formulas.results.forecasting.points import Points
from udsr_dsl.formulas.results.forecasting.posterior import Posterior
from udsr_dsl.numerics.bisection import bisected

# The prices of nodes are only a rough prior, so it takes this many bits to halve a formula's weight.
_HALVING_BITS = 3.0
_RUNNING_BITS = 20.0  # behind the chosen formula, from which on another has no weight to speak of
_NUMBER_BITS = 6.0  # about what a fitted number costs that the data do not need
_JUMP_SHARE = 0.1  # of a formula's weight, for each side of a threshold
_HALVINGS = 40  # of the bracket around a quantile
_ROWS_AT_A_TIME = 5_000  # each takes memory for every number of every formula
_SLACK = 1e-9  # of an input's size; converting a unit there and back does not leave the data's range
_MOST_COUNTS = 1e9  # events behind a mean count, from which on it is as good as known


@dataclass(frozen=True)
class Bands:
    """`lower` and `upper` are for a new measurement. A row is `extrapolated` if any input is."""

    lower: np.ndarray
    upper: np.ndarray
    law_lower: np.ndarray
    law_upper: np.ndarray
    extrapolated: np.ndarray


class Forecast:
    """The first of the `contenders` is the chosen one, and none weighs more.

    For a formula that was searched for, the bits by which it is behind are divided by `leniency`.
    """

    def __init__(self, contenders: Sequence[Contender], evidence: Evidence, leniency: float = 1.0) -> None:
        self.contenders = contenders
        running: dict[Expr, tuple[Contender, float]] = {}
        for one in contenders:
            behind = _bits_behind(one, contenders[0], evidence.rows.count)
            if (behind := behind / leniency if one.was_searched else behind) < _RUNNING_BITS:
                running.setdefault(one.expr, (one, behind))
        spread = float(np.std(evidence.rows.observed))
        formulas = [Linearised(one, evidence.rows.labels, spread) for one, _ in running.values()]
        self.evidence, self.noise = evidence, RowNoise(evidence, formulas[0])
        self.posteriors = [Posterior(formula, self.noise) for formula in formulas]
        self.weights = [0.5 ** (behind / _HALVING_BITS) for _, behind in running.values()]
        seen = {symbol: (x.min(), x.max()) for symbol, x in self.noise.points.inputs.items()}
        self.extents = {**seen, **evidence.conditions.extents}
        known = {label for one, _ in running.values() for table in one.groups.values() for label in table}
        self.groups = {label: i for i, label in enumerate(evidence.rows.labels) if label in known}

    def bands(self, points: Points, coverage: float) -> Bands:
        """`points` need a column for every input, though it may be NaN. So is a band that is not known."""
        parts = [points.take(slice(i, i + _ROWS_AT_A_TIME)) for i in range(0, len(points), _ROWS_AT_A_TIME)]
        with np.errstate(all="ignore"):
            lower, upper, law_lower, law_upper = np.hstack([self._ends(part, coverage) for part in parts])
        outside = np.zeros(len(points), bool)
        for symbol, (low, high) in self.extents.items():
            x = points.inputs[symbol]
            outside |= (x < low - _SLACK * (high - low)) | (x > high + _SLACK * (high - low))
        return Bands(lower, upper, law_lower, law_upper, outside)

    def _components(self, points: Points) -> Iterator[Sequence[np.ndarray]]:
        """The weight, centre, error, level of noise and degrees of freedom of each."""
        for posterior, weight in zip(self.posteriors, self.weights, strict=True):
            centre, errors = posterior.at(points)
            rest = np.linalg.norm(errors, axis=1), posterior.level, posterior.freedom
            jumps = list(posterior.formula.jumps(points))
            yield np.broadcast_arrays(weight, centre, *rest)
            yield from (np.broadcast_arrays(weight * _JUMP_SHARE, centre + jump, *rest) for jump in jumps)

    def _ends(self, points: Points, coverage: float) -> np.ndarray:
        parts = np.array(list(self._components(points)))
        # A formula that is undefined on a row has no say there.
        known = np.isfinite(parts[:, 1:4]).all(axis=1) & ~np.isnan(parts[:, 4])
        weights, centres, errors, levels, freedom = np.where(known[:, None], parts, parts[0]).swapaxes(0, 1)
        weights = weights * known / (weights * known).sum(axis=0)
        noise = self.noise.errors(points) * levels
        tails, value = ((1 - coverage) / 2, (1 + coverage) / 2), self.posteriors[0].formula.values(points)
        law = [_quantile(p, weights, centres, errors, freedom) for p in tails]
        if self.noise.counts:
            law[0] = np.maximum(law[0], 0)
            new = [_count_quantile(p, weights, centres, np.hypot(errors, noise)) for p in tails]
        else:
            new = [_quantile(p, weights, centres, np.hypot(errors, noise), freedom) for p in tails]
        low, high = np.minimum(law[0], value), np.maximum(law[1], value)
        return np.array([np.minimum(new[0], low), np.maximum(new[1], high), low, high])


def _bits_behind(one: Contender, chosen: Contender, rows: int) -> float:
    """A formula that the user named does not pay for its length, only for its fit and further numbers."""
    behind = one.bits - chosen.bits
    if not one.was_searched and chosen.misfit > 0 and one.misfit > 0:
        further = max(0, len(one.covariance) - len(chosen.covariance))
        behind = min(behind, rows / 2 * math.log2(one.misfit / chosen.misfit) + _NUMBER_BITS * further)
    return max(0.0, behind)


def _quantile(
    share: float, weights: np.ndarray, centres: np.ndarray, scales: np.ndarray, freedom: np.ndarray
) -> np.ndarray:
    """Of a mixture of Student's t distributions. It lies between those of its parts."""
    own = centres + scales * scipy.special.stdtrit(freedom, share)

    def is_below(x: np.ndarray) -> np.ndarray:
        return (
            weights * np.where(scales > 0, scipy.special.stdtr(freedom, (x - centres) / scales), x >= centres)
        ).sum(0) < share

    return bisected(is_below, own.min(axis=0), own.max(axis=0), _HALVINGS)[1] if len(own) > 1 else own[0]


def _count_quantile(share: float, weights: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Of a mixture of negative binomial distributions, which are Poisson's with an uncertain mean."""
    means = np.maximum(means, 1 / _MOST_COUNTS)
    excess = np.maximum(spreads**2 - means, means / _MOST_COUNTS)

    def is_below(x: np.ndarray) -> np.ndarray:
        return (
            weights * scipy.special.betainc(means**2 / excess, np.floor(x) + 1, means / (means + excess))
        ).sum(0) < share

    most = (means + np.sqrt((means + excess) / (1 - share))).max(axis=0)  # by Chebyshev's inequality
    return np.floor(bisected(is_below, np.zeros(len(most)), most + 1, _HALVINGS)[1])
