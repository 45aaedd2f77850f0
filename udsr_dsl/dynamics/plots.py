"""The report's figures: time courses with the fit, residuals, and a phase portrait."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from udsr_dsl.dynamics.courses import Courses
from udsr_dsl.dynamics.law import Law, Setting
from udsr_dsl.dynamics.prediction import simulated
from udsr_dsl.expression.tree import evaluate
from udsr_dsl.family.document import Plot
from udsr_dsl.language.bound import Column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTS, _MOST_DOTS = 600, 3_000  # of the curves, and of the measurements in one panel
_MOST_PANELS, _MOST_GROUPS, _PANEL_HEIGHT = 12, 20, 2.2
_LONGEST_LABEL = 28


def plots(law: Law, setting: Setting) -> Iterator[Plot]:
    drawing = _Drawing(law, setting)
    more = len(setting.courses.labels) > _MOST_GROUPS
    groups = f" Each colour is a group{f'; the first {_MOST_GROUPS} are shown' * more}." * bool(
        setting.reading.group
    )
    for caption, columns, draw in (
        ("The simulation, and the measurements as dots.", setting.predicted, drawing.course),
        ("Measurement minus simulation. Noise alone leaves no pattern.", setting.measured, drawing.residuals),
    ):
        size = (7.0, 0.6 + _PANEL_HEIGHT * math.ceil(min(len(columns), _MOST_PANELS) / 2))
        yield Plot(caption + groups, partial(drawing.panels, list(columns[:_MOST_PANELS]), draw), size)
    caption = (
        "The first two states against each other" if len(setting.states) > 1 else "The rate against the state"
    )
    yield Plot(f"{caption}, along the simulation.", drawing.portrait, (5.0, 4.0))


class _Drawing:
    def __init__(self, law: Law, setting: Setting) -> None:
        self._law, self._setting, self._courses = law, setting, setting.courses
        self._between = -(-_POINTS * len(self._courses.labels) // len(self._courses.times))
        self._fine: Courses = self._courses.refined(np.arange(1, self._between) / self._between)
        self._columns = [*setting.states, *setting.targets]
        groups = np.arange(len(self._courses.labels))
        values = simulated(setting, law.formula, self._fine, groups, self._columns)[..., 0]
        self._curves = {one.name: x for one, x in zip(self._columns, values.T, strict=True)}
        self._measured = dict(zip(setting.system.outputs, self._courses.measured.T, strict=True))

    def _draw(
        self, axes: Any, columns: tuple[Column, Column], x: np.ndarray, y: np.ndarray, as_line: bool
    ) -> None:
        courses = self._fine if as_line else self._courses
        for i, span in enumerate(courses.spans[:_MOST_GROUPS]):
            every = 1 + len(x) // _MOST_DOTS
            points = (one.unit.declared(z[span][::every]) for one, z in zip(columns, (x, y), strict=True))
            axes.plot(*points, "-" if as_line else "o", color=f"C{i % 10}", linewidth=1.2, markersize=2.5)
        for label, column in zip((axes.set_xlabel, axes.set_ylabel), columns, strict=True):
            text = column.symbol[:_LONGEST_LABEL] + f" ({column.unit.text})" * bool(column.unit.text)
            label(text, parse_math=False)

    def panels(self, columns: list[Column], draw: Any, figure: Figure) -> None:
        for i, column in enumerate(columns, start=1):
            draw(figure.add_subplot(math.ceil(len(columns) / 2), min(2, len(columns)), i), column)

    def course(self, axes: Any, column: Column) -> None:
        pair = self._setting.reading.time, column
        self._draw(axes, pair, self._fine.times, self._curves[column.name], as_line=True)
        if column.name in self._measured:
            self._draw(axes, pair, self._courses.times, self._measured[column.name], as_line=False)

    def residuals(self, axes: Any, column: Column) -> None:
        gaps = self._measured[column.name] - self._curves[column.name][self._between - 1 :: self._between]
        axes.axhline(0, color="grey", linewidth=0.8)
        pair = self._setting.reading.time, column
        self._draw(axes, pair, self._courses.times, gaps + column.unit.offset, as_line=False)

    def portrait(self, figure: Figure) -> None:
        axes, (one, *others), setting = figure.add_subplot(), self._setting.states, self._setting
        if others:
            other = next((column for column in others if column.name == f"{one.name}'"), others[0])
            self._draw(axes, (one, other), self._curves[one.name], self._curves[other.name], as_line=True)
            if {one.name, other.name} <= self._measured.keys():
                self._draw(
                    axes, (one, other), self._measured[one.name], self._measured[other.name], as_line=False
                )
            return
        formula, fine = self._law.formula, self._fine
        known = {setting.system.time: fine.times, **fine.inputs, **self._curves, **formula.values}
        known |= {name: np.array(values)[fine.groups] for name, values in formula.groups.items()}
        rate = evaluate(setting.system.parts(formula.expr).rates[0], known) + 0 * fine.times
        slope = Column("", "", f"{one.symbol}'")
        scale = setting.reading.time.unit.scale / one.unit.scale
        self._draw(axes, (one, slope), self._curves[one.name], rate * scale, as_line=True)
