"""A `require` block as the search and the results use it: a soft penalty, and a strict verdict."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from udsr_dsl.expression.tree import Expr, evaluate
from udsr_dsl.formulas.properties.penalties import Probe, expressions_of, probe_for
from udsr_dsl.formulas.properties.region import Region, join
from udsr_dsl.formulas.properties.rounding_error import values_at
from udsr_dsl.formulas.properties.verdicts import Verifier, Violation
from udsr_dsl.language.properties import Property

# Probe points for a property. Every candidate is evaluated at all of them, so more would slow the search.
_POINTS_EACH, _LEAST_POINTS, _POINTS_IN_ALL = 20, 4, 256


@dataclass(frozen=True)
class Verdict:
    """`where` holds input values at which the property fails; it is empty if no single point shows that."""

    property: Property
    holds: bool
    method: Literal["proved", "sampled"]
    where: dict[str, float] = field(default_factory=dict)


class Requirements:
    """`ranges` has every input's range. `data` has their columns, which give scales and further points.

    Steering needs the value of each of `expressions` at each of `points`.
    """

    def __init__(
        self,
        properties: Sequence[Property],
        ranges: Mapping[str, tuple[float, float]],
        data: Mapping[str, np.ndarray],
    ) -> None:
        self.properties = tuple(properties)
        self.expressions = tuple(dict.fromkeys(e for prop in self.properties for e in expressions_of(prop)))
        self._rows = {expr: row for row, expr in enumerate(self.expressions)}
        self.region = Region.of(ranges, data)
        count = max(min(_POINTS_EACH, _POINTS_IN_ALL // max(len(self.properties), 1)), _LEAST_POINTS)
        with np.errstate(all="ignore"):
            self._probes = [probe_for(prop, self.region, count) for prop in self.properties]
        self.points = join(
            [{name: np.empty(0) for name in ranges}, *(probe.points for probe in self._probes)]
        )
        stops = np.cumsum([len(next(iter(probe.points.values()))) for probe in self._probes]).tolist()
        self._spans = [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]

    def violations(self, values: np.ndarray) -> np.ndarray:
        """From `values[candidate, expression, point]`, a number in [0, 1] for each candidate.

        It is 0 if nothing is seen to be violated, and so for every formula that `verify` passes.
        """
        total = np.zeros(len(values))
        if not len(values):
            return total

        def read(span: slice, expr: Expr) -> Any:
            if expr not in self._rows:
                return evaluate(expr, {})
            return np.ascontiguousarray(values[:, self._rows[expr], span].T, float)

        with np.errstate(all="ignore"):
            for probe, span in zip(self._probes, self._spans, strict=True):
                total += probe.measure(partial(read, span))
        return total / max(len(self._probes), 1)

    def verify(self, fill: Callable[[Expr], Expr], prove: bool = True) -> list[Verdict]:
        """A verdict on each property. `fill` writes a subject or a bound out in inputs, numbers and `pi`."""
        verifier = Verifier(self.region, fill, prove)
        with np.errstate(all="ignore"):
            return [_verdict(verifier, *pair) for pair in zip(self.properties, self._probes, strict=True)]

    def hold(self, fill: Callable[[Expr], Expr]) -> bool:
        """Whether `verify` without proofs passes all. It stops at the first failure."""
        verifier = Verifier(self.region, fill, prove=False)
        with np.errstate(all="ignore"):
            values = {expr: values_at(verifier.fill(expr), self.points) for expr in self.expressions}
            if self.violations(np.array([[*values.values()]]))[0] > 0:
                return False
            try:
                for prop in self.properties:
                    verifier.proves(prop)
            except Violation:
                return False
        return True


def _verdict(verifier: Verifier, prop: Property, probe: Probe) -> Verdict:
    try:
        proved = verifier.proves(prop)
    except Violation as violation:
        return Verdict(prop, False, "sampled", violation.where)
    # The probe points are part of the check, so that steering never penalises a formula that passes.
    if probe.measure(lambda expr: values_at(verifier.fill(expr), probe.points)[:, None])[0] > 0:
        return Verdict(prop, False, "sampled")
    return Verdict(prop, True, "proved" if proved else "sampled")
