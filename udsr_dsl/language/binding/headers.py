"""What a header says: which column a spec means by it, and the unit that it states."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection

from udsr_dsl.errors import SpecError
from udsr_dsl.units.names import named_unit

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺−–", "0123456789-+--")
_NAME = r"°?[^\W\d]+|[%°]"
_FACTOR = re.compile(
    rf"(?:(?P<name>{_NAME})|(?P<close>\)))(?:\^?(?:(?P<power>-?[1-4])|[({{](?P<held>-?[1-4])[)}}]))?"
)
_JOINT = re.compile(r"\s*([*/])\s*|\s+")
_PURE = ("1", "-", "dimensionless", "unitless")
# Pint knows these, but in a header they are variables, arbitrary units, or millibars rather than millibarns.
_NO_UNITS = ("b", "c", "e", "k", "P", "R", "pi", "au", "mb")
_LONGEST_UNIT = 40
_STATED = [
    re.compile(pattern)
    for pattern in (
        r"(.*?\S)\s*\[(.+)\]",
        r"(.*?\S)\s+/\s*(.+)",
        r"(.*\S)\s*\(((?:[^()]|\([^()]*\))+)\)",
        r"(.*\S)(?:,| in) (.+)",
        r"([^/]*[^/\s])/(°[CF]|K|s|ms|min|[cmnµμk]?m|k?g|k?Pa|k?Hz|m?V|mA|k?J|eV)",
    )
]
# `v(t)` and `log(T)` are functions of columns, although t is a tonne and T a tesla.
_FUNCTION = re.compile(r".*\S\([tTabcdekruR]\)|(?i:(?:log\d*|ln|lg|exp|sin|cos|tan|sqrt)(?:\b|_).*)")
_TEMPERATURE = re.compile(r"(?i).*temp.*|[tθϑ](?:[\W\d_].*)?")
_DEGREES = {"C": "degC", "F": "degF"}
# A rise of 5 °C is 5 K, not 278.15 K.
_DIFFERENCE = re.compile(
    r"(?:[Δ∆δd]|(?i:delta))[\s_]?(?i:[tθϑ](?:[\W\d_].*)?|temp.*)|(?i:temp.*[\W_](?:diff(?:erence)?|rise|change)\.?)"
)
_STEPS = {"degC": "K", "degF": "degR"}


def find_header(wanted: str, headers: Collection[str]) -> str | None:
    """The header as it is written, or else the only one that looks the same."""
    if wanted in headers:
        return wanted
    look = _folded(wanted)
    alike = [header for header in headers if _folded(header) == look]
    return alike[0] if len(alike) == 1 else None


def case_remark(wanted: str, guess: str) -> str:
    return " (case matters in symbols and units)" if wanted.lower() == guess.lower() else ""


def _folded(header: str) -> str:
    """Case tells `T` from `t` and `mbar` from `Mbar`, but not `Mass` from `mass`."""
    name, *unit = re.split(r"([(\[/,])", _look(header), maxsplit=1)
    return re.sub(r"[^\W\d_]{4,}", lambda word: word[0].casefold(), name) + "".join(unit)


def _look(header: str) -> str:
    """Without line breaks, the # of a header that is a comment, or other codes for the same letters."""
    # NFKC would also make x² into x2.
    letters = (c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in header)
    return " ".join(unicodedata.normalize("NFC", "".join(letters)).lstrip("#").split())


def split_header(header: str, below: str = "") -> tuple[str, str | None]:
    """The quantity that a header names, and its unit as a spec writes it. `below` is from a row of units."""
    text = _look(header).replace("º", "°")
    matches = (
        pattern.fullmatch(text) for pattern in _STATED if len(text) < 200 and not _FUNCTION.fullmatch(text)
    )
    stated = [(match[1], match[2]) for match in matches if match]
    for name, written in [(text, below), *stated]:
        if unit := spec_unit(written):
            if _TEMPERATURE.fullmatch(name) or _DIFFERENCE.fullmatch(name):
                unit = _DEGREES.get(unit, unit)
            return name, _STEPS.get(unit, unit) if _DIFFERENCE.fullmatch(name) else unit
    return text, None


def spec_unit(written: str) -> str | None:
    """A unit such as `m s⁻¹` or `[J/mol K]` in the notation of specs, if each of its names is known."""
    text = written.strip()
    if match := re.fullmatch(r"\[(.*)\]|\(([^()]*)\)", text):
        text = (match[1] or match[2] or "").strip()
    if text in _PURE:
        return "1"
    text = re.sub(r"(?i)(?:°|\bdeg\.?) ?([CF])\b", lambda degrees: f"deg{degrees[1].upper()}", text)
    text = re.sub(r"[·⋅×]|\.(?=\w)", "*", text.replace("**", "^").translate(_SUPERSCRIPTS))
    if text in _NO_UNITS or len(text) > _LONGEST_UNIT or not (unit := _product(text)):
        return None
    try:
        for name in re.findall(_NAME, unit):
            named_unit(name, None)
    except SpecError:
        return None
    # All that follows a slash divides: J/mol K.
    return re.sub(r"/([^/()]*\*[^/()]*)$", r"/(\1)", unit)


def _product(text: str) -> str | None:
    unit, position, depth = ("1/", 2, 0) if text.startswith("1/") else ("", 0, 0)
    while True:
        while text.startswith("(", position):
            unit, position, depth = unit + "(", position + 1, depth + 1
        start = position
        while (factor := _FACTOR.match(text, position)) and bool(factor["name"]) == (position == start):
            power = factor["power"] or factor["held"]
            unit += (factor["name"] or ")") + (f"^{power}" if power else "")
            position, depth = factor.end(), depth - bool(factor["close"])
        if position == start or depth < 0:
            return None
        if not (joint := _JOINT.match(text, position)):
            return unit if position == len(text) and not depth else None
        unit, position = unit + (joint[1] or "*"), joint.end()
