"""The digits that an error calls for: two of the error, and the value's down to the same place."""

from __future__ import annotations

import math
from decimal import Decimal

ALL_DIGITS = 17
STATED_DIGITS = 10  # a number with no more, such as 9.80665, was given and not fitted
_ERROR_DIGITS = 2
_UNSURE_DIGITS = 8  # of a value that has no error
_SURE_DIGITS = 15  # of any float, whatever rounding did to its last places
_ROUNDING = 32  # units in the last place; a smaller error is that of the arithmetic, not of the data


def shortest(value: float, digits: int = ALL_DIGITS) -> Decimal:
    """The rounded number, without trailing zeros."""
    return Decimal(repr(float(f"{value:.{digits}g}") + 0.0)).normalize()


def padded(value: float, digits: int) -> Decimal:
    """The rounded number, with exactly so many digits."""
    return Decimal(f"{value:.{digits - 1}e}") if value else Decimal(0)


def quoted(value: float, error: float | None) -> tuple[Decimal, Decimal | None]:
    """A large value without an error keeps two decimals, since its neighbours may differ only there."""
    if error is None or not math.isfinite(error):
        whole = Decimal(value).adjusted() + 1  # digits before the point
        return shortest(value, max(_UNSURE_DIGITS, whole + 2 if whole < _SURE_DIGITS else 0)), None
    spread = padded(error, _ERROR_DIGITS)
    if error < _ROUNDING * math.ulp(value) or not error:
        is_whole = abs(value - float(sure := shortest(value, _SURE_DIGITS))) <= 3 * error
        return sure if is_whole else shortest(value), spread
    return Decimal(value).quantize(spread) + 0 * spread, spread


def digits_for(value: float, error: float) -> int:
    """The significant digits of the value as it is quoted."""
    return len(quoted(value, error)[0].as_tuple().digits)


def power_of_ten(number: Decimal) -> int:
    """The one to write it with. It is 0 where plain digits need few zeros to hold their place."""
    exponent = number.adjusted()
    is_plain = -4 <= exponent < 6 or (exponent > 0 and int(number.as_tuple().exponent) < 0)
    return 0 if is_plain else exponent


def as_text(number: Decimal) -> str:
    """As Python would read it."""
    power = power_of_ten(number) if number else 0
    return f"{number.scaleb(-power):f}" + f"e{power:+03d}" * bool(power)


def range_text(low: float, high: float) -> str:
    """Its ends differ in three digits or so, however far they lie from 0."""
    digits = max(digits_for(end, (high - low) / 100 or abs(end) / 1000) for end in (low, high))
    return f"{as_text(shortest(low, digits))} to {as_text(shortest(high, digits))}"


def value_and_error(value: float, error: float | None) -> tuple[str, str]:
    """Two cells of a table."""
    middle, spread = quoted(value, error)
    return as_text(middle), "-" if spread is None else as_text(spread)
