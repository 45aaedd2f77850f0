"""The report of a result: the fit, and a plot of each component."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from udsr_dsl.family.document import Block, Paragraph, Plot, Section
from udsr_dsl.kernels import summary
from udsr_dsl.kernels.kernel import NO_COLUMN, Kernel
from udsr_dsl.kernels.observations import Axis
from udsr_dsl.kernels.result import KernelResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CURVE = 1_200  # points
_BEYOND = 0.1  # of the range is forecast
_DOTS: dict[str, Any] = {"s": 7, "linewidths": 0, "rasterized": True}


def sections(result: KernelResult) -> list[Section]:
    if len(result._data.inputs) == 1:
        fit = Plot("The data, the prediction and its 95% interval.", partial(_series, result))
    else:
        fit = Plot("The prediction against the data.", partial(_agreement, result), (4.0, 3.0))
    findings = map(Paragraph, summary.findings(result))
    parts: list[Block] = []
    for number, component in enumerate(result.components, 1):
        caption = f"Component {number}: {component.structure}"
        parts += [
            Paragraph(f"{number}. {component.sentence}"),
            Plot(caption, partial(_part, result, component._term), (7.0, 2.2)),
        ]
    return [
        Section("Result", [Paragraph(str(result), strong=True), summary.components(result), *findings, fit]),
        Section("Components", parts),
        Section("Kernels by size", [summary.front(result), *map(Paragraph, summary.remarks(result))]),
    ]


def _label(axis: Axis) -> str:
    return axis.header + f" ({axis.unit})" * bool(axis.unit)


def _shown(axis: Axis, values: np.ndarray) -> Any:
    return (values * 86_400_000).astype(np.int64).astype("datetime64[ms]") if axis.is_date else values


def _along(result: KernelResult, column: int) -> np.ndarray:
    """Points along one input, over all the rows and a little beyond."""
    data = result._data
    x = np.concatenate([rows.x[column] for rows in (data.rows, data.held) if rows])
    points = np.zeros((len(data.inputs), _CURVE))
    points[column] = data.inputs[column].standard(np.linspace(x.min(), x.max() + _BEYOND * np.ptp(x), _CURVE))
    return points


def _series(result: KernelResult, figure: Figure) -> None:
    data, axes, points = result._data, figure.subplots(), _along(result, 0)
    axis, forecast = data.inputs[0], result._forecast_at(points, data.usual_error)
    x = _shown(axis, axis.raw(points[0]))
    axes.fill_between(x, forecast["lower"], forecast["upper"], color="C0", alpha=0.25, linewidth=0)
    axes.scatter(_shown(axis, data.rows.x[0]), data.rows.y, color="0.2", label="data", **_DOTS)
    if data.held:
        axes.scatter(_shown(axis, data.held.x[0]), data.held.y, color="C1", label="held out", **_DOTS)
    axes.plot(x, forecast["prediction"], color="C0", linewidth=1, label="prediction")
    axes.set(xlabel=_label(axis), ylabel=_label(data.target))
    axes.legend()


def _agreement(result: KernelResult, figure: Figure) -> None:
    data, axes = result._data, figure.subplots()
    for rows, label, colour in (
        (data.rows.take(np.arange(data.searched)), "data", "0.2"),
        (data.held, "held out", "C1"),
    ):
        if rows:
            predicted = data.target.raw(result._posterior.mean(data.points(rows.x)))
            axes.scatter(rows.y, predicted, color=colour, label=label, **_DOTS)
    axes.axline((data.rows.y.min(),) * 2, (data.rows.y.max(),) * 2, color="C0", linewidth=1)
    axes.set(xlabel=_label(data.target), ylabel="prediction")
    axes.legend()


def _part(result: KernelResult, term: Kernel, figure: Figure) -> None:
    """A curve with two standard deviations or, for several inputs, the rows along each of the first three."""
    data, posterior = result._data, result._posterior
    nodes = sorted(term.walk(), key=lambda one: one.values[1] if one.kind in ("SE", "RQ") else 0.0)
    columns = list(dict.fromkeys(one.column for one in nodes if one.column != NO_COLUMN)) or [0]
    points = _along(result, columns[0]) if len(columns) == 1 else data.search_sample.points
    mean = posterior.mean(points, term) * data.target.spread
    reach = 2 * np.sqrt(posterior.variance(points, term)) * data.target.spread
    panels = figure.subplots(1, min(3, len(columns)), sharey=True, squeeze=False)[0]
    for column, axes in zip(columns, panels, strict=False):
        x = _shown(data.inputs[column], data.inputs[column].raw(points[column]))
        if len(columns) == 1:
            axes.fill_between(x, mean - reach, mean + reach, color="C0", alpha=0.25, linewidth=0)
            axes.plot(x, mean, color="C0", linewidth=1)
        else:
            axes.scatter(x, mean if mean.any() else reach / 2, color="C0", **_DOTS)
        axes.set_xlabel(_label(data.inputs[column]))
    panels[0].set_ylabel(_label(data.target))
