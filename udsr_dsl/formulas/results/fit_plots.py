"""Plots of a formula against the rows that a result kept."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from udsr_dsl.expression.tree import evaluate
from udsr_dsl.family.document import Plot
from udsr_dsl.formulas.results.evidence import Evidence
from udsr_dsl.formulas.results.exports.signature import printable
from udsr_dsl.formulas.results.result import Model
from udsr_dsl.numerics.likelihoods import LIKELIHOODS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SIZE, _SMALL = (4.0, 3.2), (4.0, 2.2)
_COLOURS = 10  # in matplotlib's cycle
_MOST_INPUTS, _MOST_CURVES = 6, 30
_CROWD = 300  # rows, from which on points are small and drawn as pixels


def fit_plots(model: Model, evidence: Evidence) -> Iterator[Plot]:
    """A curve for a formula of one input, and otherwise the target against the prediction."""
    fit, rows = _Fit(model, evidence), evidence.rows
    used = model._recipe.inputs
    marks = " Bars show one standard deviation." * (rows.sigma is not None)
    marks += " Hollow diamonds were held out." * bool(rows.held.any())
    marks += f" The {len(rows.labels):,} groups share {_COLOURS} colours." * (len(rows.labels) > _COLOURS)
    others = [*used, *(symbol for symbol in rows.inputs if symbol not in used)]
    if len(used) <= 1 and others:
        yield Plot(f"The data, and the formula as a line.{marks}", partial(fit.curve, others[0]), _SIZE)
        yield Plot(f"{fit.meaning}.", partial(fit.residuals, others.pop(0)), _SIZE)
    else:
        yield Plot(f"The data against the prediction. The line marks agreement.{marks}", fit.parity, _SIZE)
        yield Plot(f"{fit.meaning}.", partial(fit.residuals, None), _SIZE)
    for symbol in others[:_MOST_INPUTS]:
        caption = f"Residuals against {symbol}" + ", which the formula does not use" * (symbol not in used)
        yield Plot(f"{caption}.", partial(fit.residuals, symbol), _SMALL)


def _scale(values: np.ndarray) -> Literal["log", "linear"]:
    """Logarithmic where most points would otherwise huddle near 0."""
    values = values[np.isfinite(values)]
    spread = len(values) and 0 < 30 * values.min() < values.max() and np.median(values) < values.max() / 5
    return "log" if spread else "linear"


def _short(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(printable(text), width, max_lines=2, placeholder="…"))


class _Fit:
    def __init__(self, model: Model, evidence: Evidence) -> None:
        self._recipe, self._rows, self._legend = model._recipe, evidence.rows, evidence.legend
        rows, legend = self._rows, self._legend
        self._groups = np.zeros(len(rows.observed), int) if rows.groups is None else rows.groups
        self._predicted = self._predict(rows.inputs, self._groups)
        self._target = self._titled(legend.target, legend.header)
        kind = LIKELIHOODS[evidence.noise]
        self.meaning, self._residual = (
            kind.residual_meaning,
            kind.residual_axis or self._titled(legend.target, "residual"),
        )
        with np.errstate(all="ignore"):
            self._residuals = kind.plotted_residuals(rows.observed, self._predicted)
        if rows.sigma is not None:
            self._residuals, self._residual = self._residuals / rows.sigma, "residual / σ"
            self.meaning += ", in standard deviations"

    def _predict(self, inputs: Mapping[str, np.ndarray], groups: np.ndarray) -> np.ndarray:
        """A group that was held out whole has no params."""
        params = {
            symbol: np.array([values.get(label, np.nan) for label in self._rows.labels])[groups]
            for symbol, values in self._recipe.groups.items()
        }
        values = np.broadcast_to(evaluate(self._recipe.expr, {**inputs, **params}), len(groups))
        return np.where(np.isfinite(values), values, np.nan)

    def _titled(self, symbol: str, header: str) -> str:
        unit = self._legend.units.get(symbol, "1")
        is_said = unit == "1" or header.endswith((f"({unit})", f"[{unit}]"))
        return header if is_said else f"{header} ({unit})"

    def _input_axis(self, axes: Axes, symbol: str) -> np.ndarray:
        values = self._rows.inputs[symbol]
        axes.set(xlabel=_short(self._titled(symbol, self._recipe.headers[symbol]), 40), xscale=_scale(values))
        return values

    def _points(self, axes: Axes, x: np.ndarray, y: np.ndarray, bars: np.ndarray | None = None) -> None:
        crowded, colours = len(x) > _CROWD, self._groups % _COLOURS
        for colour in np.unique(colours):
            for held in (False, True):
                if (rows := (colours == colour) & (self._rows.held == held)).any():
                    axes.errorbar(
                        x[rows],
                        y[rows],
                        None if bars is None else bars[rows],
                        fmt="D" if held else "o",
                        color="C1" if held and self._rows.groups is None else f"C{colour}",
                        fillstyle="none" if held else "full",
                        markersize=2 if crowded else 4,
                        elinewidth=0.4 if crowded else 0.8,
                        alpha=0.5 if crowded else 0.9,
                        rasterized=crowded,
                    )

    def _data(self, axes: Axes, x: np.ndarray) -> None:
        rows = self._rows
        axes.set(ylabel=_short(self._target, 30), yscale=_scale(rows.observed))
        self._points(axes, x, rows.observed, rows.sigma)
        if 0 < len(rows.labels) <= _COLOURS:
            keys = [axes.plot([], [], f"C{i}o")[0] for i in range(len(rows.labels))]
            # A legend may leave out a label that starts with an underscore.
            labels = [f"\N{ZERO WIDTH SPACE}{_short(label, 16)}" for label in rows.labels]
            title, columns = _short(self._recipe.group_header or "", 16), 1 + (len(keys) > 5)
            axes.legend(keys, labels, title=title, ncols=columns, handletextpad=0, columnspacing=0.5)

    def curve(self, symbol: str, figure: Figure) -> None:
        axes = figure.subplots()
        self._data(axes, x := self._input_axis(axes, symbol))
        axes.set_ylim(axes.get_ylim())  # a pole must not flatten the data
        grid = (np.geomspace if axes.get_xscale() == "log" else np.linspace)(x.min(), x.max(), 400)
        for group in np.unique(self._groups)[:_MOST_CURVES] if self._recipe.groups else [0]:
            colour = f"C{group % _COLOURS}" if self._recipe.groups else "0.2"
            values = self._predict({symbol: grid}, np.full(len(grid), group))
            axes.plot(grid, values, color=colour, linewidth=1.2, zorder=3 if len(x) > _CROWD else 1.5)

    def parity(self, figure: Figure) -> None:
        axes, observed = figure.subplots(), self._rows.observed
        axes.set(xlabel=_short(f"predicted {self._target}", 40), xscale=_scale(observed))
        self._data(axes, self._predicted)
        ends = [observed.min(), observed.max()]
        axes.plot(ends, ends, color="0.2", linewidth=1, zorder=1.5)

    def residuals(self, symbol: str | None, figure: Figure) -> None:
        axes = figure.subplots()
        if symbol is None:
            axes.set(xlabel=_short(f"predicted {self._target}", 40), xscale=_scale(self._predicted))
        axes.set_ylabel(_short(self._residual, 24))
        self._points(
            axes, self._predicted if symbol is None else self._input_axis(axes, symbol), self._residuals
        )
        axes.axhline(0, color="0.2", linewidth=1, zorder=1.5)
