"""Replace fitted numbers by 0, integers, fractions, multiples of pi or roots, where the data allow it.

Params are never snapped, nor under noise is a CONST of the model.
Numbers with stated errors or with units are measurements, so then only exponents,
and numbers that are not needed at all, are snapped, unless the fit is exact. The same goes for any formula
whose description is shorter that way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from operator import itemgetter

import numpy as np

from udsr_dsl.expression.tree import Number, Symbol, call, inputs_of, substitute, walk
from udsr_dsl.formulas.fitting.description_length import (
    REAL_BITS,
    description_length,
    residual_bits,
    sharpness,
)
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.nice_numbers import Nice, nice_numbers
from udsr_dsl.formulas.fitting.orthogonal import unit_scaled
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter
from udsr_dsl.formulas.fitting.structure import as_power, power_bits, terms_of

_REFIT_STEPS, _CHECKING_STEPS = 25, 4  # the other numbers start near their optimum
_DECIMAL_DIGITS = 8  # an exact fit pins about eleven, so three zeros after these are no luck
# Errors by which a snap may move a number at most, whatever it saves. Few laws have an exponent near 3/2.
_MOST_ERRORS, _MOST_EXPONENT_ERRORS = 3.0, 5.0
_LOOKED_AT = 12.0  # errors; on a few rows the likelihood falls off far more slowly than a Gaussian
_SPARE_BITS = 6.0  # by which one snap may lengthen the description, since the last one wins more back
_MOST_NICE = 7  # numbers; a formula with more is a series, and nothing in it is nice

Fixing = Callable[[Fit, str, Nice], Fit | None]


def snap(
    fit: Fit,
    refitter: Refitter,
    measured: bool,
    acceptable: Callable[[Formula], bool],
    in_time: Callable[[], bool],
) -> Fit:
    """The shortest description that comes of snapping one number at a time, and refitting the others."""

    def refitted(fit: Fit, name: str, nice: Nice) -> Fit | None:
        if not in_time():
            return None
        trial = refitter.refit(fit.formula.with_number_fixed(name, nice.expr), _REFIT_STEPS)
        return trial if acceptable(trial.formula) else None

    starts = [start for start in _gauges(fit, refitter) if start is fit or acceptable(start.formula)]
    return min((_shortest(start, refitter, measured, refitted) for start in starts), key=itemgetter(0))[1]


def snapped_length(fit: Fit, refitter: Refitter) -> float:
    """About the description length that `snap` would reach. The curvature alone picks the snaps."""
    if len(fit.numbers) > _MOST_NICE or fit.formula.groups:
        return description_length(fit, refitter)
    measured = refitter.likelihood.absolute
    found = (_shortest(start, refitter, measured, _foreseen) for start in _gauges(fit, refitter))
    bits, snapped = min(found, key=itemgetter(0))
    if len(snapped.numbers) == len(fit.numbers):
        return bits
    # Along a curved valley the curvature promises too much.
    checked = refitter.refit(snapped.formula, _CHECKING_STEPS)
    return min(description_length(one, refitter) for one in (checked, fit))


def _foreseen(fit: Fit, name: str, nice: Nice) -> Fit:
    k, inverse, numbers = fit.names.index(name), _inverse(fit.curvature), fit.numbers
    shift = nice.value - numbers[k]
    formula = fit.with_numbers(numbers + shift * inverse[k] / inverse[k, k]).with_number_fixed(
        name, nice.expr
    )
    kept = [fit.names.index(other) for other in formula.values]
    return Fit(formula, fit.loss + shift**2 / inverse[k, k], fit.curvature[np.ix_(kept, kept)])


def _gauges(fit: Fit, refitter: Refitter) -> Iterator[Fit]:
    """The fit, and the same with a factor taken out of a sum, where it is the ratios that may be nice."""
    yield fit
    formula = fit.formula
    for hole, body in () if formula.ranges else formula.bodies.items():
        terms = terms_of(body)
        if len(terms) > 1 and all(len(term.fitted) == 1 for term in terms):
            names, values = [term.fitted[0] for term in terms], dict(formula.values)
            slack = dict(zip(fit.names, np.sqrt(np.diag(_inverse(fit.curvature))), strict=True))
            lead = max(names, key=lambda name: abs(values[name]) / slack[name])
            values |= {name: values[name] / (values[lead] or 1.0) for name in names if name != lead}
            factored = call("*", Symbol(lead), substitute(body, {lead: Number(1)}))
            other = replace(formula, values=values, bodies={**formula.bodies, hole: factored})
            if (found := refitter.refit(other, steps=0)).loss <= max(
                refitter.likelihood.floor, fit.loss * 1.001
            ):
                yield found


def _shortest(fit: Fit, refitter: Refitter, measured: bool, fixing: Fixing) -> tuple[float, Fit]:
    """Either every number that can be is snapped, or only exponents, zeros and perhaps ones."""
    exact = fit.loss <= refitter.likelihood.floor
    measured |= len(fit.formula.values) > _MOST_NICE
    path = list(_path(fit, refitter, measured and not exact, fixing))
    fits = [path[-1][1] if path else fit]
    if path and not (exact or measured):
        cheap = [fit, *(one for _, one in takewhile(lambda step: not step[0].bits, path))][-1]
        for start in [cheap] * (cheap is not path[-1][1]) + [fit] * (cheap is not fit):
            fits.append([start, *(one for _, one in _path(start, refitter, True, fixing))][-1])
    return min(((description_length(one, refitter), one) for one in fits), key=itemgetter(0))


def _path(fit: Fit, refitter: Refitter, measured: bool, fixing: Fixing) -> Iterator[tuple[Nice, Fit]]:
    """Each fit has one more number snapped, the cheapest."""
    failed: set[tuple[str, Nice]] = set()
    while any(map(is_nameless, fit.formula.values)) and np.isfinite(fit.curvature).all():
        for _, name, nice, allowance in sorted(_proposals(fit, refitter, measured)):
            trial = None if (name, nice) in failed else fixing(fit, name, nice)
            if trial and residual_bits(trial.loss, refitter) - residual_bits(fit.loss, refitter) < allowance:
                yield nice, (fit := trial)
                break
            failed.add((name, nice))
        else:
            return


def shorten(fit: Fit, refitter: Refitter) -> Fit:
    """In an exact fit, 0.5030000000000001 becomes 0.503 if that is exact too."""
    for name in filter(is_nameless, fit.formula.values if fit.loss <= refitter.likelihood.floor else ()):
        value, known = fit.formula.values[name], refitter.unknown(fit.formula, name)
        short = float(f"{value:.{_DECIMAL_DIGITS}g}")
        if abs(short - value) <= 1e-11 * abs(value) and known.lower <= short <= known.upper:
            trial = refitter.refit(replace(fit.formula, values={**fit.formula.values, name: short}), steps=0)
            fit = replace(trial, root=fit.root) if trial.loss <= refitter.likelihood.floor else fit
    return fit


def _inverse(curvature: np.ndarray) -> np.ndarray:
    """The covariance for a unit of loss. A number that another can wholly make up for has almost no limit."""
    overlaps, lengths = unit_scaled(curvature)
    strengths, directions = np.linalg.eigh(overlaps)
    with np.errstate(all="ignore"):
        axes = directions / np.sqrt(np.where(strengths > 1e-14, strengths, 1e-40)) / lengths[:, None]
        return axes @ axes.T


def _proposals(fit: Fit, refitter: Refitter, measured: bool) -> Iterator[tuple[float, str, Nice, float]]:
    """Snaps that the curvature says are affordable, with their costs and the bits that they may lose."""
    exponents = {power[1] for node in walk(fit.formula.expr) if (power := as_power(node))}
    exact, of_the_model = fit.loss <= refitter.likelihood.floor, inputs_of(fit.formula.skeleton)
    now, slacks = residual_bits(fit.loss, refitter), np.sqrt(np.diag(_inverse(fit.curvature)))
    scatter = sharpness(fit, refitter) ** -0.5
    for name, value, slack in zip(fit.names, fit.numbers.tolist(), slacks.tolist(), strict=True):
        known, is_exponent = refitter.unknown(fit.formula, name), Symbol(name) in exponents
        if not (is_nameless(name) and 0 < slack < math.inf) or (
            value in (known.lower, known.upper) and value
        ):
            continue  # a bound that is active is reported
        error = slack * scatter
        digits, needed = math.log2(max(1, abs(value) / error)), slack < 1e8 * abs(value)
        if needed and not exact and name in of_the_model:
            continue
        only_zero = measured and needed and not is_exponent
        budget = digits + REAL_BITS + _SPARE_BITS
        near = nice_numbers(value, error, _LOOKED_AT, is_exponent, budget * (1 + exact))
        for nice in [Nice(0.0, 0.0)] if only_zero else near:
            if not known.lower <= nice.value <= known.upper:
                continue
            errors = _MOST_EXPONENT_ERRORS if is_exponent and nice.bottom <= 2 else _MOST_ERRORS
            price = power_bits(nice.value) if is_exponent and nice.value else nice.bits / (1 + exact)
            allowance = min(budget - price, errors**2 / math.log(4))
            shift = min(1e100, abs(nice.value - value) / slack)
            if (harm := residual_bits(fit.loss + shift**2, refitter) - now) < allowance:
                yield round(nice.bits + harm + (nice.value != 0), 3), name, nice, allowance
