"""The names of units that mean in a laboratory what they mean to Pint, and what to make of the others.

Pint puts any prefix on any unit, so nearly every short word is one to it: `ppt` is a picopint.
"""

from __future__ import annotations

import re

from udsr_dsl.units.names import full_name, usual_names

_SMALL, _LARGE = "fpnuµμm", "kMG"
_PREFIXES = {
    "m": _SMALL + "cdk",
    **dict.fromkeys(("L", "l"), _SMALL + "cd"),
    **dict.fromkeys(("g", "mol", "A", "S", "bar", "cal", "Torr", "torr", "kat"), _SMALL + "k"),
    **dict.fromkeys(("s", "sec", "M", "K", "T", "H", "F", "C", "Wb", "rad", "Gy", "Sv", "Ci", "Ah"), _SMALL),
    **dict.fromkeys(("V", "N", "Pa", "ohm", "Ω", "Bq", "G", "gauss", "Oe", "Jy"), _SMALL + _LARGE),
    **dict.fromkeys(("W", "J", "Hz", "eV", "Wh"), _SMALL + _LARGE + "T"),
    **dict.fromkeys(("Da", "pc", "yr", "VA", "B", "bit", "psi", "rpm"), _LARGE),
}
_OTHERS = """
    hr d t u ha cc amu au ly Å in ft yd mi nmi lb lbs lbf oz kgf dyn erg hp Btu BTU atm hPa ksi mmHg inHg
    cmH2O mmH2O cP cSt St lm lx cd sr mas arcsec arcmin mph kph kn rps rev cps ppm ‰ mcg U px degR degK °C °F
    °K °R Ma Ga ka hrs mins secs yrs thou tonne tonnes feet inches micron microns
"""
_KNOWN = {
    *usual_names(),
    *_OTHERS.split(),
    *(prefix + stem for stem, prefixes in _PREFIXES.items() for prefix in ("", *prefixes)),
} - {"B", "pH"}
_SHORTEST_WORD = 4  # letters of a name that is spelt out, such as `inch`

# What these stand for wherever a header has them, in the notation of specs.
MEANT = {"cfm": "(ft^3/min)", "cfs": "(ft^3/s)", "lpm": "(L/min)", "dpi": "(1/in)", "kmh": "(km/h)"}

# Common in headers, with no one meaning.
DOUBTS = {
    "ppt": "parts per thousand (`1e-3`) or per trillion (`1e-12`)",
    "mil": "a thousandth of an inch (`thou`), an angle, or `mL`",
    "RH": "relative humidity in `%`, or as a fraction (`1`)",
    "me": "the electron's mass (`m_e`), or milliequivalents",
    "slm": "`L/min` at standard conditions, or an amount of gas such as `mol/min`",
    "C": "degrees Celsius (`degC`), or the coulomb (`C`)",
    "F": "degrees Fahrenheit (`degF`), or the farad (`F`)",
    "mK": "metres times kelvins (`m*K`), or the millikelvin (`mK`)",
    "ms": "metres and seconds (`m/s`, `m*s`), or the millisecond (`ms`)",
}
DOUBTS["slpm"] = DOUBTS["slm"]

# A product such as W/mK or ms-1 may have lost its `*`.
_LOST_STAR = {
    "mK": re.compile(r"W.*/.*\bmK\b|\bmK\^-|\bmK/k?W"),
    "ms": re.compile(r"\bms\^-|g/\(?ms\b|\bms\^2"),
}


def is_lab_name(name: str) -> bool:
    if name in _KNOWN:
        return True
    word = name.lower().removesuffix("s").replace("tre", "ter")
    is_spelt_out = len(name) >= _SHORTEST_WORD and word in (full_name(name) or word).lower()
    return is_spelt_out or "_" in name


def lost_stars(unit: str) -> list[str]:
    """The names in a unit, written in the notation of specs, that may well be two."""
    return [name for name, pattern in _LOST_STAR.items() if pattern.search(unit)]
