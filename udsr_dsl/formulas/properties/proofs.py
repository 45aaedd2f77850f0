"""Proofs by subdividing the region until interval arithmetic settles every box."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from udsr_dsl.expression.derivatives import ZERO, derivative
from udsr_dsl.expression.tree import Apply, Expr, inputs_of, nodes
from udsr_dsl.formulas.properties.canonical import simplified
from udsr_dsl.formulas.properties.counterexamples import Where
from udsr_dsl.formulas.properties.intervals import Boxes, Interval, box_count, enclose, enclose_at
from udsr_dsl.formulas.properties.region import CHILDREN, Region
from udsr_dsl.formulas.properties.rounding_error import Points, point_at, select, values_and_errors

# A proof that needs more boxes in a round, or more rounds, is given up, and the property is only sampled.
_BOXES, _ROUNDS = 256, 6
_MOST_SLOPES = 3  # inputs for which derivatives are worth their cost in narrowing a box to a face
_OVERHEAD = 128  # a pass over a formula costs as much as this many boxes, however few it has


class Prover:
    """Works on one property. `effort` counts boxes times operators; `counterexample` is any it meets."""

    def __init__(self, region: Region, effort: int) -> None:
        self.region = region
        self.effort = effort
        self.counterexample: Where | None = None

    def defined(self, expr: Expr, continuous: bool = False) -> bool:
        """The formula has a value everywhere but perhaps where a range ends at 0."""
        inner = self.region.open_at_zero
        return self._cover(
            inputs_of(expr), lambda boxes: self._enclose(expr, boxes, inner, continuous).defined
        )

    def vanishes(self, expr: Expr) -> bool:
        return simplified(expr) == ZERO and self.defined(expr)

    def positive(self, expr: Expr, strict: bool = False) -> bool:
        """The formula is defined and not negative. By continuity, that extends to an end at 0."""
        if not self.defined(expr):
            return False
        names = inputs_of(expr)
        # Continuity does not carry a strict sign to an end, so there the ends are part of the proof.
        inner = frozenset() if strict else self.region.open_at_zero

        def signs(form: Expr, boxes: Boxes) -> np.ndarray:
            enclosure = self._enclose(form, boxes, inner)
            return (enclosure.low >= 0) & enclosure.defined & (not strict or enclosure.avoids_zero)

        if signs(expr, self.region.whole(names)).all():
            return True
        simple = simplified(expr)
        forms = [expr] if simple is None else [simple, expr]
        varying = self.region.varying(names)
        slopes = (
            {name: derivative(forms[0], name) for name in varying} if len(varying) <= _MOST_SLOPES else {}
        )

        def settled(boxes: Boxes) -> np.ndarray:
            done = np.zeros(box_count(boxes), bool)
            for form in forms:
                done |= signs(form, boxes)
                if done.all():
                    return done
            if self._refuted(expr, self.region.middles(boxes)) or not slopes:
                return done
            smooth = self._enclose(forms[0], boxes, continuous=True).defined
            return done | (smooth & signs(forms[0], self._lowest_faces(slopes, boxes)))

        return self._cover(names, settled, whole_first=simple is not None and not slopes)

    def differs(self, expr: Expr, pair: Points) -> bool:
        """The formula's value at the first of two points is below that at the second."""
        enclosure = enclose_at(expr, pair)
        return bool(np.all(enclosure.defined) and enclosure.high[0] < enclosure.low[1])

    def _lowest_faces(self, slopes: dict[str, Expr], boxes: Boxes) -> Boxes:
        """Shrink each box to the face that holds the minimum, in every input whose slope has one sign."""
        faces = dict(boxes)
        for name, slope in slopes.items():
            enclosure, (low, high) = self._enclose(slope, boxes), boxes[name]
            rises = enclosure.defined & (enclosure.low >= 0) & np.isfinite(low)
            falls = enclosure.defined & (enclosure.high <= 0) & np.isfinite(high)
            faces[name] = np.where(rises, low, np.where(falls, high, boxes[name]))
        return faces

    def _refuted(self, expr: Expr, points: Points) -> bool:
        values, errors = values_and_errors(expr, points)
        if (negative := values < -errors).any():
            self.counterexample, self.effort = point_at(points, negative.argmax()), 0
        return self.counterexample is not None

    def _enclose(
        self, expr: Expr, boxes: Boxes, inner: frozenset[str] = frozenset(), continuous: bool = False
    ) -> Interval:
        """Once the effort is spent, an interval that settles nothing."""
        count = box_count(boxes)
        if self.effort > 0:
            self.effort -= (count + _OVERHEAD) * sum(isinstance(node, Apply) for node in nodes(expr))
        if self.effort <= 0:
            return Interval(np.full((2, count), np.nan), False, False)
        return enclose(expr, boxes, inner, continuous=continuous)

    def _cover(
        self, names: list[str], settled: Callable[[Boxes], np.ndarray], whole_first: bool = True
    ) -> bool:
        if whole_first and np.all(settled(self.region.whole(names))):
            return True
        boxes = self.region.tiling(names)
        for turn in range(1, _ROUNDS + 1):
            left = np.flatnonzero(~np.broadcast_to(settled(boxes), box_count(boxes)))
            if not len(left):
                return True
            if self.effort <= 0 or len(left) > _BOXES or not self.region.varying(names):
                break
            boxes = self.region.divide(
                select(boxes, np.s_[:, left]), min(max(_BOXES // len(left), 2), CHILDREN), turn
            )
        return False
