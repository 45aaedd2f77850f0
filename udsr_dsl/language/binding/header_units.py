"""The unit that a header states, as a laboratory means it."""

from __future__ import annotations

import re
from typing import NamedTuple

from udsr_dsl.errors import SpecError
from udsr_dsl.language.binding.headers import look
from udsr_dsl.units.lab import DOUBTS, MEANT, is_lab_name, lost_stars
from udsr_dsl.units.names import RUN_TOGETHER, full_name, named_unit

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
_TEMPERATURE = re.compile(
    r"(?i:.*(?:temp|(?:dew|melting|boiling)\W?point).*|[tθϑ](?:mean|room|wall|surf|water)?(?:[\W\d_].*)?)"
    r"|T[a-zA-Z]{1,3}(?:[\W\d_].*)?"
)
_MOTION = re.compile(r"(?i).*(?:speed|veloc|wind|accel|grav).*|[uvwcag](?:[xyz]|max|min|mean|[\W\d_].*)?")
# The quantities for which C is the coulomb and F the farad.
_ELECTRIC = {
    "C": re.compile(r"(?i).*charge.*|q(?:[\W\d_].*)?"),
    "F": re.compile(r"(?i:.*(?:capacit|permitt).*)|C(?:[\W\d_].*)?"),
}
# Units that these quantities cannot have: minutes, months, ångströms, standard gravity, absorbance units.
_MISFITS = {
    unit: re.compile(quantity)
    for units, quantity in {
        "m M S H": r"(?i).*(?:time|duration|period|\bage\b).*",
        "A": r"(?i).*(?:length|spacing|radius|distance|thick|lambda).*|[λdrabc](?:[\W\d_].*)?",
        "g G": r"(?i:.*acc.*)|a[xyz]?(?:[\W\d_].*)?",
        "AU": r"(?i:.*(?:abs|intens|signal|fluor).*)|(?:OD|[AI])(?:[\W\d_].*)?",
        "rad mrad": r"(?i).*dose.*",
    }.items()
    for unit in units.split()
}
_PER_KELVIN = re.compile(r"(?:(?<=W/)|(?<=W/\()|(?<=J/)|(?<=J/\())(c?m(?:\^?[23])?|k?g|mol)K\b")  # W/mK
_DEGREES = {"C": "degC", "F": "degF"}
# A rise of 5 °C is 5 K, not 278.15 K.
_DIFFERENCE = re.compile(
    r"(?:[Δ∆δd]|(?i:delta))[\s_]?(?i:[tθϑ](?:max|min|[\W\d_].*)?|temp.*)|(?i:temp.*[\W_](?:diff(?:erence)?|rise|change)\.?)"
)
_STEPS = {"degC": "K", "degF": "degR"}


class Heading(NamedTuple):
    """`quantity` is a header without its unit. A `question` says why a unit that it states was not taken."""

    quantity: str
    unit: str | None = None
    question: str | None = None


def split_header(header: str, below: str = "") -> Heading:
    """The unit is as a spec writes it. `below` is from a row of units."""
    text = look(header).replace("º", "°")
    matches = (
        pattern.fullmatch(text) for pattern in _STATED if len(text) < 200 and not _FUNCTION.fullmatch(text)
    )
    stated = [(match[1], match[2]) for match in matches if match]
    for quantity, written in [(text, below), *stated]:
        if unit := stated_unit(written):
            unit = _as_meant(quantity, unit)
            question = _question(quantity, unit)
            return Heading(quantity, None if question else unit, question)
    return Heading(text)


def stated_unit(written: str) -> str | None:
    """A unit such as `m s⁻¹` or `[J/mol K]` in the notation of specs, if each of its names may be one."""
    text = written.strip()
    if match := re.fullmatch(r"\[(.*)\]|\(([^()]*)\)", text):
        text = (match[1] or match[2] or "").strip()
    if text in _PURE:
        return "1"
    text = re.sub(r"(?i)(?:°|\bdeg\.?) ?([CF])\b", lambda degrees: f"deg{degrees[1].upper()}", text)
    text = re.sub(r"[·⋅×]|\.(?=\w)", "*", text.replace("**", "^").translate(_SUPERSCRIPTS))
    text = re.sub(_NAME, lambda name: RUN_TOGETHER.get(name[0], name[0]), _PER_KELVIN.sub(r"\1*K", text))
    if text in _NO_UNITS or len(text) > _LONGEST_UNIT or not (unit := _product(text)):
        return None
    try:
        for name in {*re.findall(_NAME, unit)} - {*MEANT, *DOUBTS}:
            named_unit(name, None)
    except SpecError:
        return None
    # All that follows a slash divides: J/mol K.
    return re.sub(r"/([^/()]*\*[^/()]*)$", r"/(\1)", unit)


def _as_meant(quantity: str, unit: str) -> str:
    """Where the name of the quantity settles it."""
    is_step = _DIFFERENCE.fullmatch(quantity)
    if is_step or _TEMPERATURE.fullmatch(quantity):
        unit = _DEGREES.get(unit, unit)
    if _MOTION.fullmatch(quantity):
        unit = re.sub(r"^ms(?=\^-[12]$)", "m*s", unit)
    meant = re.sub(_NAME, lambda name: MEANT.get(name[0], name[0]), unit)
    return _STEPS.get(unit, unit) if is_step and unit in _STEPS else meant[1:-1] if unit in MEANT else meant


def _question(quantity: str, unit: str) -> str | None:
    for name in re.findall(_NAME, unit):
        is_doubted = name in DOUBTS and not is_lab_name(name)
        if name in _ELECTRIC:
            is_doubted = not _ELECTRIC[name].fullmatch(quantity)
        if is_doubted or name in lost_stars(unit):
            return f"`{name}` may be {DOUBTS[name]}"
        is_misfit = unit in _MISFITS and _MISFITS[unit].fullmatch(quantity)
        if is_misfit or not is_lab_name(name):
            return f"a spec reads `{name}` as {full_name(name)}, which may not be meant"
    return None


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
