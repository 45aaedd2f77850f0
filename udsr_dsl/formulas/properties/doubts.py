"""How much less likely a formula is for keeping the letter of a property, and not what made someone state it.

Whoever says that y rises with x knows that x matters. And a sign or a trend that is known without the law is
seldom a matter of where the data happen to end.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np

from udsr_dsl.expression.tree import Expr
from udsr_dsl.formulas.properties.region import Region, join
from udsr_dsl.formulas.properties.rounding_error import values_at
from udsr_dsl.formulas.properties.verdicts import margins_of
from udsr_dsl.language.properties import Monotone, Property, Within

_FLAT_BITS = 20.0  # about what it costs to bring an input into a formula with a round coefficient
_LOCAL_BITS = 8.0  # two nodes; some laws do hold only in a regime, so the data must be able to overrule it
_MOST_LOCAL = 3  # lines that are charged for, since one pole breaks them all
_FAR = 1e3  # times beyond the data, for an input of one sign that has no declared range
_INSIDE, _OUTSIDE = 8, 192  # points
_NUDGE, _ROUNDING = 0.01, 1e-10  # shares of an input, and of a value


class Doubts:
    """The `undeclared` inputs have only the range of the data."""

    def __init__(self, properties: Sequence[Property], region: Region, undeclared: Collection[str]) -> None:
        self._bounds = [prop for prop in properties if isinstance(prop, Within)]
        self._trends = [p for p in properties if isinstance(p, Monotone) and region.varying([p.input])]
        ends = {
            name: (region.axes[name].low, region.axes[name].high) for name in region.varying([*undeclared])
        }
        wide = {name: (low / _FAR, high * _FAR) for name, (low, high) in ends.items() if low > 0}
        wide |= {name: (low * _FAR, high / _FAR) for name, (low, high) in ends.items() if high < 0}
        points = join([region.typical(_INSIDE), region.narrowed(wide).typical(_OUTSIDE)])
        moved = [points | {p.input: points[p.input] + _NUDGE * abs(points[p.input])} for p in self._trends]
        self._points, self._widened = join([points, *moved]), bool(wide)

    def bits(self, fill: Callable[[Expr], Expr]) -> float:
        """A point at which the formula has no value is no evidence."""
        with np.errstate(all="ignore"):
            subjects = {prop.subject for prop in self._trends}
            values = {s: values_at(fill(s), self._points).reshape(-1, _INSIDE + _OUTSIDE) for s in subjects}
            flat = local = 0
            for i, prop in enumerate(self._trends, 1):
                before, after = values[prop.subject][[0, i]]
                gains, rounding = prop.sign * (after - before), _ROUNDING * abs(before)
                flat += bool((abs(gains) <= rounding)[:_INSIDE].all())
                local += bool((gains < -rounding).any())
            for bound in self._bounds:
                local += any(
                    (values_at(margin, self._points) < 0).any() for margin in margins_of(bound, fill)
                )
        return _FLAT_BITS * flat + _LOCAL_BITS * min(local, _MOST_LOCAL) * self._widened
