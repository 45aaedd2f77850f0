"""Replace fitted numbers by 0, integers, fractions, multiples of pi or roots, where the data allow it.

Params are never snapped. Numbers with stated errors or with units are measurements, so then only exponents,
and numbers that are not needed at all, are snapped, unless the fit is exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, evaluate, walk
from udsr_dsl.formulas.fitting import description_length as prices
from udsr_dsl.formulas.fitting.description_length import number_bits, residual_bits, sharpness
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter

_DENOMINATORS = (1, 2, 3, 4, 6, 12, 32)  # the closest fraction is tried up to each
_SIZES = 1e-4, 1e5  # outside these, a number is no simple fraction
_REFIT_STEPS = 25  # the other numbers start near their optimum
_DECIMAL_DIGITS = 8


def snap(
    fit: Fit,
    refitter: Refitter,
    measured: bool,
    acceptable: Callable[[Formula], bool],
    in_time: Callable[[], bool],
) -> Fit:
    """Snap one number at a time, best saving first, and refit the others after each."""
    failed: set[tuple[str, Expr]] = set()
    while True:
        for name, nice, allowance, _ in _proposals(fit, refitter, measured):
            if not in_time():
                return fit
            if (name, nice) in failed:
                continue
            trial = refitter.refit(fit.formula.with_number_fixed(name, nice), _REFIT_STEPS)
            harm = residual_bits(trial.loss, refitter) - residual_bits(fit.loss, refitter)
            if harm < allowance and acceptable(trial.formula):
                fit = trial
                break
            failed.add((name, nice))
        else:
            return fit


def likely_saving(fit: Fit, refitter: Refitter) -> float:
    """About how many bits snapping would take off a description, by the curvature alone."""
    if len(fit.numbers) > prices.MANY_NUMBERS:
        return 0.0
    savings: dict[str, float] = {}
    for name, _, _, saving in _proposals(fit, refitter, refitter.likelihood.absolute):
        savings[name] = max(savings.get(name, 0.0), saving)
    return min(sum(savings.values()), number_bits(fit, refitter) + prices.IDLE_BITS * len(savings))


def shorten(fit: Fit, refitter: Refitter) -> Fit:
    """In an exact fit, 0.5030000000000001 becomes 0.503 if that is exact too."""
    for name in filter(is_nameless, fit.formula.values if fit.loss <= refitter.likelihood.floor else ()):
        value, known = fit.formula.values[name], refitter.unknown(fit.formula, name)
        short = float(f"{value:.{_DECIMAL_DIGITS}g}")
        if abs(short - value) <= 1e-11 * abs(value) and known.lower <= short <= known.upper:
            trial = refitter.refit(replace(fit.formula, values={**fit.formula.values, name: short}), steps=0)
            fit = trial if trial.loss <= refitter.likelihood.floor else fit
    return fit


def _slack(curvature: np.ndarray) -> np.ndarray:
    """How far each number can move, the others following, for a unit of loss.

    One that another can wholly make up for has no limit.
    """
    lengths = np.sqrt(np.diag(curvature))
    lengths[lengths == 0] = 1.0
    strengths, directions = np.linalg.eigh(curvature / lengths / lengths[:, None])
    return np.sqrt(directions**2 @ (1 / np.where(strengths > 1e-14, strengths, 1e-40))) / lengths


def _proposals(fit: Fit, refitter: Refitter, measured: bool) -> list[tuple[str, Expr, float, float]]:
    """Snaps that the curvature says are affordable, each with the bits that it may cost and should save."""
    if not any(map(is_nameless, fit.formula.values)) or not np.isfinite(fit.curvature).all():
        return []
    measured = measured and fit.loss > refitter.likelihood.floor
    exponents = {
        node.args[1] for node in walk(fit.formula.expr) if isinstance(node, Apply) and node.name == "^"
    }
    now, reach, ranked = residual_bits(fit.loss, refitter), _reach(fit, refitter), []
    for name, value, slack in zip(
        fit.names, fit.numbers.tolist(), _slack(fit.curvature).tolist(), strict=True
    ):
        digits = math.log2(max(1, abs(value) / slack * math.sqrt(sharpness(fit, refitter))))
        known = refitter.unknown(fit.formula, name)
        if not is_nameless(name) or (value in (known.lower, known.upper) and value != 0):
            continue  # a bound that is active is reported
        needed = measured and Symbol(name) not in exponents and slack < 1e8 * abs(value)
        for nice, price in dict(_nice_numbers(value, reach * slack)).items():
            wanted = float(evaluate(nice, {}))
            if (needed and wanted != 0) or not known.lower <= wanted <= known.upper:
                continue
            shift = min(1e100, abs(wanted - value) / slack)
            harm = residual_bits(fit.loss + shift**2, refitter) - now
            allowance = prices.snap_allowance(digits, price)
            if harm < allowance:
                saving = digits + prices.IDLE_BITS + prices.NODE_BITS - price - harm
                ranked.append((price + harm, name, nice, allowance, saving))
    return [proposal[1:] for proposal in sorted(ranked, key=lambda proposal: round(proposal[0], 3))]


def _reach(fit: Fit, refitter: Refitter) -> float:
    """A shift, in units of a number's slack, that is already more than any snap may cost."""
    limit, shift = residual_bits(fit.loss, refitter) + prices.MOST_SNAP_BITS, 1e-12
    while shift < 1e100 and residual_bits(fit.loss + shift**2, refitter) < limit:
        shift *= 4
    return shift


def _nice_numbers(value: float, within: float) -> Iterator[tuple[Expr, float]]:
    """0, the sign, and the simple numbers `within` a distance of `value`, each with its price in bits."""
    sign = math.copysign(1, value)
    yield Number(0), 0.0
    yield Number(sign), prices.SIGN_BITS
    if not _SIZES[0] < abs(value) < _SIZES[1]:
        return
    for power, root in prices.SNAP_FAMILIES:
        scale = math.pi**power
        for top, bottom in _closest_fractions(abs(value) ** root / scale):
            if not top or abs((top / bottom * scale) ** (1 / root) - abs(value)) > within + 1e-10:
                continue
            fraction = Fraction(top, bottom)
            price = prices.fraction_bits(fraction.numerator, fraction.denominator, (power, root))
            nice = _times_pi(fraction, power)
            nice = call("sqrt", nice) if root == 2 else nice
            if sign < 0:
                nice = Number(-nice.value) if isinstance(nice, Number) else call("neg", nice)
            yield nice, price


def _closest_fractions(value: float) -> list[tuple[int, int]]:
    """For each of the largest denominators, the closest numerator and denominator."""
    found, best, least = [], (0, 1), math.inf
    for bottom in range(1, _DENOMINATORS[-1] + 1):
        top = round(value * bottom)
        if (error := abs(top / bottom - value)) < least:
            best, least = (top, bottom), error
        if bottom in _DENOMINATORS and best not in found:
            found.append(best)
    return found


def _times_pi(fraction: Fraction, power: int) -> Expr:
    def part(whole: int, has_pi: bool) -> Expr:
        pi = PI if abs(power) == 1 else call("^", PI, Number(2))
        return Number(whole) if not has_pi else pi if whole == 1 else call("*", Number(whole), pi)

    top, bottom = part(fraction.numerator, power > 0), part(fraction.denominator, power < 0)
    return top if bottom == Number(1) else call("/", top, bottom)
