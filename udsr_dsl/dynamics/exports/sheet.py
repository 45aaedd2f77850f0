"""All that an export says of a system, under printed symbols and in declared units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from udsr_dsl.dynamics.law import Law, Setting
from udsr_dsl.expression.tree import Expr, Symbol, inputs_of
from udsr_dsl.formulas.results.result import Constant
from udsr_dsl.language.bound import Column


@dataclass(frozen=True)
class Sheet:
    law: Law
    setting: Setting
    constants: Sequence[Constant]
    initial: Sequence[Constant]

    @cached_property
    def rates(self) -> dict[str, Expr]:
        """Those of the system of the first order, by the state's symbol, with symbols for the params."""
        symbols = [column.symbol for column in self.setting.states]
        return {one: self.law.named.get(f"{one}'", Symbol(f"{one}'")) for one in symbols}

    @cached_property
    def targets(self) -> dict[str, Expr]:
        return {column.symbol: self.law.named[column.symbol] for column in self.setting.targets}

    @cached_property
    def used(self) -> set[str]:
        return {name for expr in self.law.named.values() for name in inputs_of(expr)}

    @property
    def inputs(self) -> list[Column]:
        return [column for column in self.setting.reading.inputs if column.symbol in self.used]

    def params(self, group: str | None) -> Mapping[str, float]:
        """Those of one group, or the shared ones, by symbol."""
        symbols = self.setting.symbols
        own = (one for one in self.constants if one.group == group and symbols.get(one.name) in self.used)
        return {symbols[one.name]: one.value for one in own}

    def start(self, group: int) -> tuple[float, list[float]]:
        """Its time, and each state's value."""
        courses, count = self.setting.courses, len(self.setting.courses.labels)
        time = self.setting.reading.time.unit.declared(float(courses.times[courses.firsts[group]]))
        return time, [one.value for one in self.initial[group::count]]

    def record(self, column: Column, group: int) -> tuple[list[float], list[float]]:
        """The times at which an input took a new value, and those values."""
        courses = self.setting.courses
        times, values = (x[courses.spans[group]] for x in (courses.times, courses.inputs[column.name]))
        changes = np.diff(values, prepend=np.nan) != 0
        clock = self.setting.reading.time.unit
        return clock.declared(times[changes]).tolist(), column.unit.declared(values[changes]).tolist()
