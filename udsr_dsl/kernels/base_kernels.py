"""The base kernels and the changes, one class each, on standardised inputs and target.

The formulas are plain array code: `xp` is NumPy or torch. `sweep.py` is their compiled twin.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.random import Generator
from scipy import special

from udsr_dsl.kernels.observations import Axis
from udsr_dsl.kernels.patterns import Patterns, favouring_first
from udsr_dsl.kernels.sample import Extent

_MARGIN = 0.03  # of the range: so close to an end, nothing could be learnt about one side of a change
_IN_TARGET = 0.4  # of new periods come from the target's periodogram, the rest from that of the errors


class Parameter(NamedTuple):
    """`name` is that of saved files, and `label` that of a result, which gives the value in `own_units`.

    BIC `counts` a period or a place twice: it is picked out of many, and pinned down faster by more rows.
    """

    name: str
    limits: Callable[[Extent], tuple[float, float]]
    label: str
    own_units: Callable[[float, Axis], float] = lambda value, _: math.exp(value)
    counts: int = 1


def _logs(low: float, high: float) -> tuple[float, float]:
    return math.log(low), math.log(max(low, high))


def _distance(value: float, axis: Axis) -> float:
    return math.exp(value) * axis.spread


def _inside(x: Extent) -> tuple[float, float]:
    return x.low + _MARGIN * x.span, x.high - _MARGIN * x.span


# Beyond these limits, rows with such gaps and such a span could not tell one value from the next.
VARIANCE = Parameter("log_variance", lambda _: (-25.0, 7.0), "sd", lambda value, _: math.exp(value / 2))
LENGTH = Parameter("log_length", lambda x: _logs(0.7 * x.gap, 100 * x.span), "length", _distance)
ALPHA = Parameter("log_alpha", lambda _: _logs(0.01, 1000), "alpha")
SMOOTHNESS = Parameter("log_smoothness", lambda _: _logs(0.15, 10), "smoothness")
PERIOD = Parameter("log_period", lambda x: _logs(2 * x.gap, x.span / 2), "period", _distance, 2)
ANGLE = Parameter("angle", lambda _: (-math.inf, math.inf), "origin")
STEEPNESS = Parameter(
    "log_steepness", lambda x: _logs(20 / x.span, 8 / x.gap), "width", lambda v, axis: _distance(-v, axis)
)
LOCATION, START, END = (
    Parameter(name, _inside, name, lambda value, axis: axis.raw(value), 2)
    for name in ("location", "start", "end")
)


class NodeKind:
    """What a node of a kernel can be. A sum and a product have no parameters."""

    parameters: tuple[Parameter, ...] = ()
    stationary = True

    def reported(self, values: Sequence[float], axis: Axis) -> dict[str, float]:
        """docs/kernels.md gives the formulas that these numbers go into."""
        return {p.label: p.own_units(value, axis) for p, value in zip(self.parameters, values, strict=True)}


class BaseKernel(NodeKind):
    """A variance, which is the first parameter, times a correlation."""

    parameters: tuple[Parameter, ...] = (VARIANCE,)

    def correlation(self, values: Any, a: Any, b: Any, same: Any, xp: Any) -> Any:
        """Between `a` and `b` on one input. `same` is 1 where the two are one observation."""
        raise NotImplementedError

    def start(self, patterns: Patterns, column: int, gentle: bool, rng: Generator) -> list[float]:
        """Random values but for the variance. With `gentle` ones it is nearly constant."""
        return []


class ConstantKernel(BaseKernel):
    def correlation(self, values: Any, a: Any, b: Any, same: Any, xp: Any) -> Any:
        return 1.0


class WhiteNoise(BaseKernel):
    def correlation(self, values: Any, a: Any, b: Any, same: Any, xp: Any) -> Any:
        return same


class LinearKernel(BaseKernel):
    """An angle stands for the origin, so that one at infinity, which gives a constant, is within reach."""

    parameters, stationary = (VARIANCE, ANGLE), False

    def correlation(self, values: Any, a: Any, b: Any, same: Any, xp: Any) -> Any:
        level, slope = xp.cos(values[1]), xp.sin(values[1])
        return (level + slope * a) * (level + slope * b)

    def start(self, patterns: Patterns, column: int, gentle: bool, rng: Generator) -> list[float]:
        return [rng.uniform(-0.6, 0.6) if gentle else rng.uniform(0.5, math.pi - 0.5)]

    def reported(self, values: Sequence[float], axis: Axis) -> dict[str, float]:
        sd, slope = VARIANCE.own_units(values[0], axis), math.sin(values[1]) or 1e-16
        return {"sd": sd * (abs(slope) / axis.spread), "origin": axis.raw(-math.cos(values[1]) / slope)}


class RationalQuadratic(BaseKernel):
    parameters = (VARIANCE, LENGTH, ALPHA)

    def correlation(self, values: Any, a: Any, b: Any, same: Any, xp: Any) -> Any:
        alpha = xp.exp(values[2])
        return xp.exp(-alpha * xp.log1p((a - b) ** 2 * (xp.exp(-2 * values[1]) / 2) / alpha))

    def start(self, patterns: Patterns, column: int, gentle: bool, rng: Generator) -> list[float]:
        """A length between the spacing of the rows and their range."""
        sample, x = patterns.sample, patterns.sample.extents[column]
        shortest = x.span / (8 if gentle else min(x.levels, sample.rows ** (1 / min(len(sample.points), 2))))
        longest = x.span * (1.5 if gentle else 0.7) + shortest
        return [rng.uniform(*_logs(shortest, longest)), rng.normal(-0.5, 1)]


class SquaredExponential(BaseKernel):
    parameters = (VARIANCE, LENGTH)

    def correlation(self, values: Any, a: Any, b: Any, same: Any, xp: Any) -> Any:
        return xp.exp((a - b) ** 2 * (xp.exp(-2 * values[1]) / -2))

    def start(self, patterns: Patterns, column: int, gentle: bool, rng: Generator) -> list[float]:
        return RationalQuadratic().start(patterns, column, gentle, rng)[:1]


class Periodic(BaseKernel):
    """The textbook kernel less its mean over a period, so that it holds no constant."""

    parameters = (VARIANCE, SMOOTHNESS, PERIOD)

    def correlation(self, values: Any, a: Any, b: Any, same: Any, xp: Any) -> Any:
        sharpness, frequency = xp.exp(-2 * values[1]), 2 * math.pi * xp.exp(-values[2])
        a, b, mean = frequency * a, frequency * b, getattr(xp, "special", special).i0e(sharpness)
        cosine = xp.cos(a) * xp.cos(b) + xp.sin(a) * xp.sin(b)
        return (xp.exp(sharpness * (cosine - 1)) - mean) / (1 - mean)

    def start(self, patterns: Patterns, column: int, gentle: bool, rng: Generator) -> list[float]:
        peaks = patterns.peaks(column, in_target=rng.random() < _IN_TARGET)
        return [rng.normal(0.3, 0.5), math.log(favouring_first(rng, peaks).period)]


class Changepoint(NodeKind):
    """Its children hold before and after its location."""

    parameters: tuple[Parameter, ...] = (STEEPNESS, LOCATION)
    stationary = False

    def share(self, values: Any, x: Any, xp: Any) -> Any:
        """That of the second child at each point."""
        return getattr(xp, "special", special).expit(xp.exp(values[0]) * (x - values[1]))


class ChangeWindow(Changepoint):
    """Its children hold outside and inside its window."""

    parameters = (STEEPNESS, START, END)

    def share(self, values: Any, x: Any, xp: Any) -> Any:
        return super().share(values, x, xp) * super().share((values[0], -values[2]), -x, xp)


BASE_KERNELS: dict[str, BaseKernel] = {
    "C": ConstantKernel(),
    "WN": WhiteNoise(),
    "LIN": LinearKernel(),
    "SE": SquaredExponential(),
    "RQ": RationalQuadratic(),
    "PER": Periodic(),
}
CHANGES = {"CP": Changepoint(), "CW": ChangeWindow()}
KINDS: dict[str, NodeKind] = {"+": NodeKind(), "*": NodeKind(), **BASE_KERNELS, **CHANGES}
SMOOTH = tuple(kind for kind, base in BASE_KERNELS.items() if base.parameters[1:2] == (LENGTH,))
