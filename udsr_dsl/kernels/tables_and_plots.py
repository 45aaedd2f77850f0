"""A result as the terminal, the report and a saved run's tables show it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from udsr_dsl.data.dates import date_texts
from udsr_dsl.family.document import Block, Listing, Paragraph, Plot, Section
from udsr_dsl.family.protocol import Columns
from udsr_dsl.kernels.base_kernels import SMOOTH
from udsr_dsl.kernels.description import describe_change, figures, measure
from udsr_dsl.kernels.kernel import NO_COLUMN, Kernel, text_of
from udsr_dsl.kernels.observations import Axis
from udsr_dsl.kernels.result import KernelResult
from udsr_dsl.language.checking.columns import distinct_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CURVE = 1_200  # points, enough to draw a hundred cycles
_BEYOND = 0.1  # of the range is forecast
_DOTS: dict[str, Any] = {"s": 7, "linewidths": 0, "rasterized": True}
_REASONS = {
    "settled": "a kernel that fresh starts could not improve on",
    "time": "the time limit",
    "evaluations": "the limit on evaluations",
    "interrupted": "an interruption",
}


def front(result: KernelResult) -> Listing:
    rows, held, chosen = [], result._data.held is not None, result._model
    for member in result._front:
        model, error = member.model, "-" if member.held_out is None else f"{member.held_out:.3g}"
        scores = [f"{model.r2:.4f}", *[error] * held, f"{model.bic - chosen.bic:+.1f}"]
        text = text_of(model.kernel, result._data.names)
        rows.append([">" * (model is chosen), str(model.kernel.size), *scores, text])
    return Listing(["", "size", "R²", *["held out"] * held, "BIC", "kernel"], rows, [len(rows) - 1])


def components(result: KernelResult) -> Listing:
    rows = [[str(number), figures(c.size), c.sentence] for number, c in enumerate(result.components, 1)]
    return Listing(["", "sd", "component"], rows)


def findings(result: KernelResult) -> Iterator[str]:
    yield from (describe_change(change, result._data) for change in result._changes)
    target = result._data.target
    yield f"The components add to a level of {measure(target, target.standard(result.level))}."
    if (noise := result._noise) is None:
        yield f'The noise of each row is that of the column "{result._data.sigma_header}".'
    elif result.structure != "WN":
        size = f"{figures(noise)} {target.unit}".strip()
        yield f"The remaining noise has a standard deviation of {size}."


def remarks(result: KernelResult) -> Iterator[str]:
    effort = f"{result.evaluations:,} evaluation{'s' * (result.evaluations != 1)} in {result.seconds:.1f} s"
    yield f"{effort} with seed {result.seed}; stopped at {_REASONS[result.stopped]}."
    for name, header in result.variables.items():
        if name != header:
            yield f'{name} is the column "{header}".'
    yield from result.notes
    yield "R² is that of predicting each row from the others."
    if result._data.held:
        yield f"`held out` is the RMSE on {len(result._data.held.y):,} rows that the search never saw."


def summary(result: KernelResult) -> list[Block]:
    closing = map(Paragraph, [*findings(result), *remarks(result), "Chosen by BIC:"])
    return [front(result), components(result), *closing, Paragraph(str(result), strong=True)]


def tables(result: KernelResult) -> Mapping[str, Columns]:
    """The decomposition on the rows that the search saw."""
    data = result._data
    rows = data.rows.take(np.arange(data.searched))
    if data.searched < data.sample.rows:
        rows = rows.take(np.argsort(rows.x[0], kind="stable"))
    parts, level = result._decompose(data.points(rows.x)), np.full(len(rows.y), result.level)
    own = {"prediction": level + parts.sum(0), "level": level}
    own |= {f"component_{number}": part for number, part in enumerate(parts, 1)}
    axes = [*data.inputs, data.target]
    headers = distinct_names([axis.header for axis in axes], str, own, ())
    given = [date_texts(x) if axis.is_date else x for axis, x in zip(axes, [*rows.x, rows.y], strict=True)]
    return {"components": dict(zip(headers, given, strict=True)) | own}


def sections(result: KernelResult) -> list[Section]:
    if len(result._data.inputs) == 1:
        fit = Plot("The data, the prediction and its 95% interval.", partial(_series, result))
    else:
        fit = Plot("The prediction against the data.", partial(_agreement, result), (4.0, 3.0))
    found = map(Paragraph, findings(result))
    parts: list[Block] = []
    for number, component in enumerate(result.components, 1):
        caption = f"Component {number}: {component.structure}"
        plot = Plot(caption, partial(_part, result, component._term), (7.0, 2.2))
        parts += [Paragraph(f"{number}. {component.sentence}"), plot]
    return [
        Section("Result", [Paragraph(str(result), strong=True), components(result), *found, fit]),
        Section("Components", parts),
        Section("Kernels by size", [front(result), *map(Paragraph, remarks(result))]),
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
    searched = data.rows.take(np.arange(data.searched))
    for rows, label, colour in ((searched, "data", "0.2"), (data.held, "held out", "C1")):
        if rows:
            predicted = data.target.raw(result._posterior.mean(data.points(rows.x)))
            axes.scatter(rows.y, predicted, color=colour, label=label, **_DOTS)
    axes.axline((data.rows.y.min(),) * 2, (data.rows.y.max(),) * 2, color="C0", linewidth=1)
    axes.set(xlabel=_label(data.target), ylabel="prediction")
    axes.legend()


def _part(result: KernelResult, term: Kernel, figure: Figure) -> None:
    """A curve with two standard deviations or, for several inputs, the rows along each of the first three."""
    data, posterior = result._data, result._posterior
    nodes = sorted(term.walk(), key=lambda one: one.values[1] if one.kind in SMOOTH else 0.0)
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
