"""Bands for the rows of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from udsr_dsl.data.table import Table
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.formulas.results.forecasting.forecast import Bands, Forecast
from udsr_dsl.formulas.results.forecasting.points import Points
from udsr_dsl.formulas.results.groups import by_row
from udsr_dsl.language.binding.headers import find_header


def bands_for(
    forecast: Forecast, table: Table, coverage: float, say: Callable[[str], None] = lambda _: None
) -> Bands:
    points = _points(forecast, table)
    bands = forecast.bands(points, coverage)
    for note in _notes(forecast, table, points, bands):
        say(note)
    return bands


def _has(table: Table, header: str | None) -> bool:
    return header is not None and find_header(header, table.columns) is not None


def _points(forecast: Forecast, table: Table) -> Points:
    """Only the columns of the chosen formula have to be there."""
    conditions, chosen = forecast.evidence.conditions, forecast.posteriors[0].formula

    def column(header: str, is_needed: bool = False) -> np.ndarray:
        if is_needed or _has(table, header):
            return table.select([header], missing=True)[0]
        return np.full(table.rows, np.nan)

    def errors(header: str) -> np.ndarray:
        if (bad := (values := column(header)) < 0).any():
            message = f"column {header!r} is negative on {table.place(int(bad.argmax()))} of {table.name}"
            raise DataError(Diagnostic("bad-value", message, hint="leave the cell empty for a usual value"))
        return values

    inputs = {
        symbol: column(header, symbol in chosen.inputs) for symbol, header in chosen.contender.headers.items()
    }
    sigmas = {symbol: errors(header) * scale for symbol, (header, scale) in conditions.sigmas.items()}
    weights = errors(conditions.weight_header) if conditions.weight_header else None
    groups, header = np.full(table.rows, -1), chosen.contender.group_header or ""
    if (places := forecast.groups) and (chosen.contender.groups or _has(table, header)):
        groups = np.nan_to_num(by_row(places, table, header), nan=-1).astype(int)
    return Points(inputs, groups, sigmas, weights)


def _notes(forecast: Forecast, table: Table, points: Points, bands: Bands) -> Iterator[str]:
    chosen = forecast.posteriors[0]
    headers = chosen.formula.contender.headers
    if count := int(bands.extrapolated.sum()):
        first = table.place(int(bands.extrapolated.argmax()))
        rows = f"{first} lies" if count == 1 else f"{count:,} rows, from {first} on, lie"
        yield f"Extrapolated: {rows} outside the range of the data. No band there allows for another law."
    for symbol in dict.fromkeys(x for posterior in forecast.posteriors for x in posterior.formula.inputs):
        if not _has(table, headers[symbol]):
            yield f"Without the column {headers[symbol]!r}, the bands leave out the formulas that need it."
    if any(np.isnan(points.sigmas.get(symbol, np.nan)).any() for symbol in forecast.noise.points.sigmas):
        yield "A row that states no error is given that of the fitted rows with the nearest predictions."
    if forecast.evidence.rows.outlying is not None:
        yield "The fit found outliers. The bands are for measurements that are not."
    if all(np.isnan(posterior.freedom) for posterior in forecast.posteriors):
        yield "There are no bands: the fit has no rows to spare that could tell the size of the noise."
    elif forecast.noise.absolute and np.isfinite(chosen.freedom):
        yield f"The scatter is {chosen.level:.3g} times what the stated noise explains; the bands follow it."
