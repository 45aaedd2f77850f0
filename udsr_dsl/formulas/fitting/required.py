"""The `require` block of a spec, applied to fitted formulas."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, substitute, walk
from udsr_dsl.formulas.fitting.branches import models_in
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.properties.checker import Requirements, Verdict
from udsr_dsl.formulas.properties.conditions import Equality, Inequality, conditions_of
from udsr_dsl.formulas.properties.doubts import Doubts
from udsr_dsl.formulas.properties.region import Region
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.language.properties import Property
from udsr_dsl.language.syntax.nodes import is_hole

_REMEMBERED = 2_048  # checks; one formula is asked about again as it is mended and listed


class Shape:
    """`starts` gives a value to any param that a property names and a formula does not use.

    `free_optima` has the best fit of each stated formula whose best fit breaks a property.
    """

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
        undeclared = [column.name for column in spec.inputs if not column.range]
        self._doubts = {
            each: Doubts(each.properties, each.region, undeclared)
            for each in (self.requirements, self._of_whole)
            if each
        }
        self._target, self._starts = spec.equation.target.name if spec.equation.target else "", starts
        self.free_optima: dict[Expr, Formula] = {}
        self._checked: dict[tuple[object, ...], list[Verdict]] = {}

    @property
    def region(self) -> Region:
        assert self.requirements
        return self.requirements.region

    def holds(self, formula: Formula) -> bool:
        """The dense check, for the groups with the most extreme values."""
        requirements = self._applying(formula)
        return not requirements or all(
            requirements.hold(partial(self._fill, formula, self._numbers(formula, group)))
            for group in _extreme_groups(formula)
        )

    def broken(self, formula: Formula, prove: bool) -> list[Verdict]:
        """The verdicts that fail: those of `verdicts` if it is to `prove`, or else those of `holds`."""
        quick = (v for group in _extreme_groups(formula) for v in self._verify(formula, group, False))
        found = self.verdicts(formula) if prove else quick
        return list({verdict.property: verdict for verdict in found if not verdict.holds}.values())

    def verdicts(self, formula: Formula) -> list[Verdict]:
        """For each property, its weakest verdict over all groups."""
        groups = range(len(next(iter(formula.groups.values()), (0,))))
        by_property = zip(*(self._verify(formula, group, True) for group in groups), strict=True)
        return [min(found, key=lambda v: (v.holds, v.method == "proved")) for found in by_property]

    def doubt(self, formula: Formula) -> float:
        """Bits that are added to a formula's description, by its first group."""
        if not (requirements := self._applying(formula)):
            return 0.0
        return self._doubts[requirements].bits(partial(self._fill, formula, self._numbers(formula, 0)))

    def conditions(self, formula: Formula, prop: Property) -> list[Inequality | Equality]:
        """What a property asks of the formula's numbers."""
        own = {**formula.values, **{name: x[0] for name, x in formula.groups.items()}}
        unused = {name: Number(value) for name, value in self._starts.items() if name not in own}
        return conditions_of(prop, partial(self._fill, formula, unused), self.region, own)

    def _applying(self, formula: Formula) -> Requirements | None:
        return self.requirements if formula.bodies else self._of_whole

    def _numbers(self, formula: Formula, group: int) -> dict[str, Expr]:
        values = {**self._starts, **formula.values, **{name: x[group] for name, x in formula.groups.items()}}
        return {name: Number(value) for name, value in values.items()}

    def _verify(self, formula: Formula, group: int, prove: bool) -> list[Verdict]:
        if not (requirements := self._applying(formula)):
            return []
        numbers = self._numbers(formula, group)
        key = (prove, formula.skeleton, *formula.bodies.items(), *numbers.items())
        if (verdicts := self._checked.get(key)) is None:
            if len(self._checked) >= _REMEMBERED:
                self._checked.clear()
            verdicts = self._checked[key] = requirements.verify(partial(self._fill, formula, numbers), prove)
        return verdicts

    def _fill(self, formula: Formula, numbers: Mapping[str, Expr], expr: Expr) -> Expr:
        return substitute(
            formula.with_holes_filled(substitute(expr, models_in(formula.skeleton, self._target))), numbers
        )


def _extreme_groups(formula: Formula) -> set[int]:
    return {int(pick(values)) for values in formula.groups.values() for pick in (np.argmin, np.argmax)} or {0}


def _names_a_hole(prop: Property) -> bool:
    parts = [part for part in vars(prop).values() if isinstance(part, Apply | Symbol)]
    return any(isinstance(node, Apply) and is_hole(node.name) for part in parts for node in walk(part))
