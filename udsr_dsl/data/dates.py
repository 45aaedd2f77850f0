"""Dates and times as days since 1970-01-01, and back."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime, time
from functools import lru_cache

import numpy as np

from udsr_dsl.data.cells import ABSENT, MONTH, Flaw, flaw_of

_SECONDS = 86_400
_STAMP = re.compile(
    r"(?i)(?P<day>.{1,30}?)(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
# By shape: Y is a year of four digits, n a shorter number, and b the name of a month.
_FORMATS = {
    "Y n n": "%Y %m %d",
    "Y n": "%Y %m",
    "Y b n": "%Y %b %d",
    "Y b": "%Y %b",
    "n b Y": "%d %b %Y",
    "b n Y": "%b %d %Y",
    "b Y": "%b %Y",
}
_YEAR_LAST = "n n Y"
_SHORT_YEARS = ("n n n", "n b n", "b n n", "b n")


def _shape(day: str) -> tuple[str, str]:
    """The shape of a date, and its parts as `strptime` takes them."""
    parts = re.sub(r"[-/.,\s]+", " ", re.sub(rf"(?i)\b{MONTH}", r"\1", day))
    shape = parts
    for pattern, letter in ((r"\b\d{4}\b", "Y"), (r"\b\d\d?\b", "n"), (rf"(?i)\b{MONTH}", "b")):
        shape = re.sub(pattern, letter, shape)
    return shape if re.search(r"\d", parts) else "", parts


def looks_like_date(text: str) -> bool:
    match = _STAMP.fullmatch(text)
    return match is not None and _shape(match["day"])[0] in (*_FORMATS, _YEAR_LAST, *_SHORT_YEARS)


@lru_cache(maxsize=1_024)
def _day(text: str, day_first: bool) -> datetime | Flaw:
    shape, parts = _shape(text)
    if shape in _SHORT_YEARS:
        return Flaw.CENTURY
    formats = _FORMATS | {_YEAR_LAST: "%d %m %Y" if day_first or "." in text else "%m %d %Y"}
    try:
        return datetime.strptime(parts, formats[shape])
    except (KeyError, ValueError):
        return Flaw.NO_DATE


def _moment(text: str, day_first: bool) -> datetime | Flaw:
    match = _STAMP.fullmatch(text)
    day = _day(match["day"], day_first) if match else Flaw.NO_DATE
    if isinstance(day, Flaw):
        return flaw if (flaw := flaw_of(text)) in ABSENT else day
    if not match or not match["hour"]:
        return day
    hour, zone = int(match["hour"]), match["zone"] or ""
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    try:
        clock = time.fromisoformat(f"{hour:02}{match['rest']}{'Z' if zone.isalpha() else zone}")
    except ValueError:
        return Flaw.NO_DATE
    return datetime.combine(day, clock)


def read_days(texts: Sequence[str]) -> tuple[np.ndarray, dict[int, Flaw]]:
    """The days of each text, or NaN, and by position the flaws of those that are not merely missing.

    Day and month are in the order that makes more of the texts dates. Times without a zone count as UTC.
    """
    moments, others = ([_moment(text, day_first) for text in texts] for day_first in (True, False))
    misses = moments.count(Flaw.NO_DATE) - others.count(Flaw.NO_DATE)
    if misses > 0:
        moments = others
    elif misses == 0:
        moments = [a if a == b else Flaw.DAY_OR_MONTH for a, b in zip(moments, others, strict=True)]
    zoned = any(isinstance(moment, datetime) and moment.tzinfo for moment in moments)
    days, flaws = np.full(len(texts), np.nan), {}
    for position, moment in enumerate(moments):
        if isinstance(moment, datetime) and (moment.tzinfo or not zoned):
            days[position] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _SECONDS
        elif moment not in ABSENT:
            flaws[position] = moment if isinstance(moment, Flaw) else Flaw.ZONE
    return days, flaws


def days_of(years: np.ndarray) -> np.ndarray:
    """From decimal calendar years: 2024.0 is the start of 1 January 2024."""
    whole = np.floor(np.nan_to_num(years)).astype(np.int64)
    new_years = (np.array([whole, whole + 1]) - 1970).astype("datetime64[Y]")
    start, end = new_years.astype("datetime64[D]").astype(np.float64)
    return start + (years - whole) * (end - start)


def date_texts(days: np.ndarray) -> list[str]:
    """ISO 8601, with a time of day only if some value has one. NaN gives an empty text."""
    known = np.isfinite(days)
    milliseconds = np.round(np.where(known, days, 0) * _SECONDS * 1_000).astype(np.int64)
    unit = "ms" if (milliseconds % 1_000).any() else "s" if (milliseconds % (_SECONDS * 1_000)).any() else "D"
    texts = milliseconds.astype("datetime64[ms]").astype(f"datetime64[{unit}]").astype(str)
    return np.where(known, texts, "").tolist()
