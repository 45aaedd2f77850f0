"""Plots of a formula against the rows that a result kept."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from udsr_dsl.family.abilities import COVERAGE
from udsr_dsl.family.digits import STATED_DIGITS, as_text, shortest, value_and_error
from udsr_dsl.family.document import Listing, Plot
from udsr_dsl.formulas.results.evidence import Rows
from udsr_dsl.formulas.results.exports.signature import printable
from udsr_dsl.formulas.results.forecasting.points import Points
from udsr_dsl.formulas.results.result import Result
from udsr_dsl.numerics.likelihoods import LIKELIHOODS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SIZE, _SMALL = (4.0, 3.2), (4.0, 2.2)  # inches; two stand side by side on a page
_COLOURS = 10  # in matplotlib's cycle
_MOST_INPUTS, _MOST_CURVES = 6, 30  # with a plot or a curve each, which a reader can still take in
_FEWEST_ON_A_CURVE = 3  # rows, on average, at each setting of the other inputs
_CROWD = 300  # rows, from which on points are small and drawn as pixels
_MOST_NAMED = 12  # outliers, whose numbers would otherwise cover each other
_MOST_LISTED = 30  # outliers in a table
_OUTLIER_REACH = 0.5  # of the span of the other rows
_GRID = 300  # points on a curve
_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


def fit_plots(result: Result) -> Iterator[Plot]:
    """Curves where one input is swept and any others are set, and else the target against the prediction."""
    fit, used = _Fit(result), result.best._recipe.inputs
    rows, share = fit.rows, f"{COVERAGE:.0%}"
    marks = " Bars show one stated standard deviation." * bool(rows.sigma is not None or rows.input_sigmas)
    marks += " Hollow diamonds were held out." * bool(rows.held.any())
    marks += " Crosses are outliers, by row; a triangle is one beyond the scale." * bool(fit.outliers)
    marks += f" The {len(fit.labels):,} groups share {_COLOURS} colours." * (len(fit.labels) > _COLOURS)
    if fit.swept:
        caption = f"The data, and the formula as a line, with a {share} band for the law"
        caption += " and a paler one for a new measurement" * (not fit.has_many_curves)
        yield Plot(f"{caption}.{marks}", partial(fit.curves, fit.swept), _SIZE)
    else:
        caption = f"The data against the prediction, with its {share} interval in grey."
        yield Plot(f"{caption} The line marks agreement.{marks}", fit.parity, _SIZE)
    yield Plot(f"{fit.meaning}.", partial(fit.residuals, fit.swept), _SIZE)
    others = [symbol for symbol in dict.fromkeys([*used, *rows.inputs]) if symbol != fit.swept]
    for symbol in others[:_MOST_INPUTS]:
        caption = f"Residuals against {symbol}" + ", which the formula does not use" * (symbol not in used)
        yield Plot(f"{caption}.", partial(fit.residuals, symbol), _SMALL)


def _outliers(result: Result, rows: Rows) -> dict[int, str]:
    """The number of each one's data row, by its position in `rows`. A sample does not say which it has."""
    shown = [] if rows.outlying is None else np.flatnonzero(rows.outlying).tolist()
    is_whole = len(shown) == len(result.noise.outliers)
    return {i: str(result.noise.outliers[n]) * is_whole for n, i in enumerate(shown)}


def outlier_table(result: Result) -> Iterator[Listing]:
    fit, used = _Fit(result), result.best._recipe.inputs
    columns = [*(fit.rows.inputs[symbol] for symbol in used), fit.rows.observed]
    scatter = result.best.rmse
    table = [
        [
            row,
            *(as_text(shortest(x[i], STATED_DIGITS)) for x in columns),
            value_and_error(fit.predicted[i], scatter)[0],
        ]
        for i, row in list(fit.outliers.items())[:_MOST_LISTED]
        if row and np.isfinite(fit.predicted[i])
    ]
    if table:
        yield Listing(["outlier's row", *used, result.target, "predicted"], table, prose=0)


def _scale(values: np.ndarray) -> Literal["log", "linear"]:
    """Logarithmic where most points would otherwise huddle near 0."""
    values = values[np.isfinite(values)]
    spread = len(values) and 0 < 30 * values.min() < values.max() and np.median(values) < values.max() / 5
    return "log" if spread else "linear"


def _short(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(printable(text), width, max_lines=2, placeholder="…"))


class _Fit:
    """A series is a group, or a setting of the inputs that are not `swept`. Each has a colour and a label."""

    def __init__(self, result: Result) -> None:
        with np.errstate(all="ignore"):
            evidence = result._forecast.evidence
        self.rows, self._legend, self._recipe = evidence.rows, evidence.legend, result.best._recipe
        rows, legend, self._forecast = self.rows, self._legend, result._forecast
        groups = np.zeros(len(rows.observed), int) if rows.groups is None else rows.groups
        self._all, self._formula = Points(rows.inputs, groups), self._forecast.posteriors[0].formula
        self.predicted, self.outliers = self._formula.values(self._all), _outliers(result, rows)
        self._series, self.labels, self._heading = groups, rows.labels, self._recipe.group_header or ""
        self.swept = self._sweep()
        self.has_many_curves = bool(self._recipe.groups) or len(self._recipe.inputs) > 1
        self._target = self._titled(legend.target, legend.header)
        kind = LIKELIHOODS[evidence.noise]
        self.meaning = kind.residual_meaning
        self._residual = kind.residual_axis or self._titled(legend.target, "residual")
        with np.errstate(all="ignore"):
            self._residuals = kind.plotted_residuals(rows.observed, self.predicted)
        if rows.sigma is not None:
            stated = replace(self._all, sigmas={legend.target: rows.sigma, **rows.input_sigmas})
            self._residuals /= self._forecast.noise.errors(stated)
            self._residual = "residual / σ"
            self.meaning += ", in standard deviations"
            self.meaning += " that include every source of noise" * bool(
                evidence.scatter or rows.input_sigmas
            )

    def _sweep(self) -> str | None:
        """The input with most values, if the others have so few settings that each can have a curve."""
        inputs, used = self.rows.inputs, self._recipe.inputs
        if len(used) <= 1:
            return next(iter([*used, *inputs]), None)
        swept = max(used, key=lambda symbol: len(np.unique(inputs[symbol])))
        others = [symbol for symbol in used if symbol != swept]
        columns = [self._series, *(inputs[symbol] for symbol in others)]
        settings, series = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
        if len(settings) > min(_COLOURS, len(series) / _FEWEST_ON_A_CURVE):
            return None
        groups = [[label] for label in self.labels] or [[]]
        headers = [self._titled(symbol, self._recipe.headers[symbol]) for symbol in others]
        self._heading = ", ".join([self._heading] * bool(self.labels) + headers)
        self.labels = tuple(", ".join([*groups[int(i)], *(f"{x:.12g}" for x in xs)]) for i, *xs in settings)
        self._series = series.ravel()
        return swept

    def _titled(self, symbol: str, header: str) -> str:
        unit = self._legend.units.get(symbol, "1")
        is_said = unit == "1" or header.endswith((f"({unit})", f"[{unit}]"))
        unit = re.sub(r"(?:\^|\*\*)(-?\d+)(?![\d.])", lambda power: power[1].translate(_RAISED), unit)
        return header if is_said else f"{header} ({unit.replace('*', '·').replace('degC', '°C')})"

    def _input_axis(self, axes: Axes, symbol: str) -> np.ndarray:
        values = self.rows.inputs[symbol]
        axes.set(xlabel=_short(self._titled(symbol, self._recipe.headers[symbol]), 40), xscale=_scale(values))
        return values

    def _points(self, axes: Axes, x: np.ndarray, y: np.ndarray, **bars: np.ndarray | None) -> None:
        """All but the outliers."""
        crowded, colours = len(x) > _CROWD, self._series % _COLOURS
        sound = ~np.isin(np.arange(len(x)), list(self.outliers))
        for colour, held in itertools.product(np.unique(colours), (False, True)):
            if (rows := (colours == colour) & (self.rows.held == held) & sound).any():
                axes.errorbar(
                    x[rows],
                    y[rows],
                    **{name: bar[rows] for name, bar in bars.items() if bar is not None},
                    fmt="D" if held else "o",
                    color="C1" if held and not self.labels else f"C{colour}",
                    fillstyle="none" if held else "full",
                    markersize=2 if crowded else 4,
                    elinewidth=0.4 if crowded else 0.8,
                    alpha=0.5 if crowded else 0.9,
                    rasterized=crowded,
                )

    def _crosses(self, axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
        """An outlier may widen the scale only so far, and beyond that is drawn at its edge."""
        if not (rows := list(self.outliers)):
            return
        scale = axes.yaxis.get_transform()
        low, high = scale.transform(np.array(axes.get_ylim()))
        reach = _OUTLIER_REACH * (high - low)
        shown = np.clip(y[rows], *scale.inverted().transform(np.array([low - reach, high + reach])))
        for marker, chosen in (("x", y[rows] == shown), ("^", y[rows] > shown), ("v", y[rows] < shown)):
            axes.plot(x[rows][chosen], shown[chosen], "k" + marker, markersize=6, fillstyle="none")
        axes.margins(y=0.08)
        for i, height in zip(rows, shown, strict=True) if len(rows) <= _MOST_NAMED else ():
            axes.annotate(self.outliers[i], (x[i], height), (4, 2), textcoords="offset points", size=7)

    def _data(self, axes: Axes, x: np.ndarray, x_errors: np.ndarray | None = None) -> None:
        rows = self.rows
        axes.set(
            ylabel=_short(self._target, 30), yscale=_scale(np.delete(rows.observed, list(self.outliers)))
        )
        self._points(axes, x, rows.observed, yerr=rows.sigma, xerr=x_errors)
        self._crosses(axes, x, rows.observed)
        if 0 < len(self.labels) <= _COLOURS:
            keys = [axes.plot([], [], f"C{i}o")[0] for i in range(len(self.labels))]
            # A legend may leave out a label that starts with an underscore.
            labels = [f"\N{ZERO WIDTH SPACE}{_short(label, 16)}" for label in self.labels]
            title, columns = _short(self._heading, 16), 1 + (len(keys) > 5)
            axes.legend(keys, labels, title=title, ncols=columns, handletextpad=0, columnspacing=0.5)

    def curves(self, symbol: str, figure: Figure) -> None:
        axes = figure.subplots()
        self._data(axes, x := self._input_axis(axes, symbol), self.rows.input_sigmas.get(symbol))
        axes.set_ylim(axes.get_ylim())  # a pole must not flatten the data
        grid = (np.geomspace if axes.get_xscale() == "log" else np.linspace)(x.min(), x.max(), _GRID)
        firsts = np.unique(self._series, return_index=True)[1][: _MOST_CURVES if self.has_many_curves else 1]
        for first in firsts:
            like = self._all.take(np.full(_GRID, first))
            unused = {name: np.full(_GRID, np.nan) for name in like.inputs if name not in self._recipe.inputs}
            points = replace(like, inputs={**like.inputs, **unused, symbol: grid})
            bands = self._forecast.bands(points, COVERAGE)
            colour = f"C{self._series[first] % _COLOURS}" if self.has_many_curves else "0.2"
            shade = partial(axes.fill_between, grid, color=colour, linewidth=0, zorder=1)
            shade(bands.law_lower, bands.law_upper, alpha=0.25)
            if not self.has_many_curves:
                shade(bands.lower, bands.upper, alpha=0.1)
            values = self._formula.values(points)
            axes.plot(grid, values, color=colour, linewidth=1.2, zorder=3 if len(x) > _CROWD else 1.5)

    def parity(self, figure: Figure) -> None:
        axes, observed = figure.subplots(), np.delete(self.rows.observed, list(self.outliers))
        axes.set(xlabel=_short(f"predicted {self._target}", 40), xscale=_scale(observed))
        self._data(axes, self.predicted)
        ends = [observed.min(), observed.max()]
        axes.plot(ends, ends, color="0.2", linewidth=1, zorder=1.5)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        bands, crowded = self._forecast.bands(self._all, COVERAGE), len(observed) > _CROWD
        axes.hlines(
            self.rows.observed,
            bands.law_lower,
            bands.law_upper,
            "0.6",
            linewidth=0.8,
            rasterized=crowded,
            zorder=1,
        )

    def residuals(self, symbol: str | None, figure: Figure) -> None:
        axes = figure.subplots()
        if symbol is None:
            axes.set(xlabel=_short(f"predicted {self._target}", 40), xscale=_scale(self.predicted))
        axes.set_ylabel(_short(self._residual, 24))
        x = self.predicted if symbol is None else self._input_axis(axes, symbol)
        self._points(axes, x, self._residuals)
        axes.axhline(0, color="0.2", linewidth=1, zorder=1.5)
        self._crosses(axes, x, self._residuals)
