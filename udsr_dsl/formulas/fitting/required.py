"""The `require` block of a spec, applied to fitted formulas."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, substitute, walk
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.properties.checker import Requirements, Verdict
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.language.properties import Property


class Shape:
    """`starts` gives a value to any param that a property names and a formula does not use."""

    def __init__(self, spec: BoundSpec, data: Dataset, starts: Mapping[str, float]) -> None:
        columns = {column.name: data.inputs[column.name] for column in spec.inputs}
        ranges = {
            c.name: c.range or (float(columns[c.name].min()), float(columns[c.name].max()))
            for c in spec.inputs
        }
        self.requirements = Requirements(spec.properties, ranges, columns) if spec.properties else None
        # A guess has no holes, so only the properties of the whole apply to it.
        of_whole = [prop for prop in spec.properties if not _names_a_hole(prop)]
        self._of_whole = Requirements(of_whole, ranges, columns) if of_whole else None
        self._target, self._starts = spec.equation.target.name if spec.equation.target else "", starts

    def holds(self, formula: Formula) -> bool:
        """The dense check, for the groups with the most extreme values."""
        groups = {int(pick(values)) for values in formula.groups.values() for pick in (np.argmin, np.argmax)}
        return all(
            verdict.holds for group in groups or {0} for verdict in self._verify(formula, group, False)
        )

    def verdicts(self, formula: Formula) -> list[Verdict]:
        """For each property, its weakest verdict over all groups."""
        groups = range(len(next(iter(formula.groups.values()), (0,))))
        by_property = zip(*(self._verify(formula, group, True) for group in groups), strict=True)
        return [min(found, key=lambda v: (v.holds, v.method == "proved")) for found in by_property]

    def _verify(self, formula: Formula, group: int, prove: bool) -> list[Verdict]:
        requirements = self.requirements if formula.bodies else self._of_whole
        if not requirements:
            return []
        values = {**self._starts, **formula.values, **{name: x[group] for name, x in formula.groups.items()}}
        numbers = {name: Number(value) for name, value in values.items()}
        return requirements.verify(partial(self._fill, formula, numbers), prove)

    def _fill(self, formula: Formula, numbers: Mapping[str, Expr], expr: Expr) -> Expr:
        return substitute(
            formula.with_holes_filled(substitute(expr, {self._target: formula.skeleton})), numbers
        )


def _names_a_hole(prop: Property) -> bool:
    parts = [part for part in vars(prop).values() if isinstance(part, Apply | Symbol)]
    return any(isinstance(node, Apply) and node.name.startswith("?") for part in parts for node in walk(part))
