"""A system as SBML Level 3 Version 2. Each state is a species with a rate rule."""

from __future__ import annotations

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from udsr_dsl.dynamics.exports.sheet import Sheet
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.expression.printing import spelled_out
from udsr_dsl.expression.tree import PI, Apply, Expr, Number, Symbol, call, parsed, substitute
from udsr_dsl.family.symbols import in_ascii
from udsr_dsl.formulas.results.exports.signature import printable
from udsr_dsl.language.checking.columns import distinct_names

_SBML, _MATHML = "http://www.sbml.org/sbml/level3/version2/core", "http://www.w3.org/1998/Math/MathML"
_CLOCK = {"encoding": "text", "definitionURL": "http://www.sbml.org/sbml/symbols/time"}
_TAGS = {"+": "plus", "-": "minus", "neg": "minus", "*": "times", "/": "divide", "^": "power", "log": "ln"}
_TAGS |= {"sqrt": "root", "log10": "log", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_TAGS |= {
    name: name
    for name in ["exp", "sin", "cos", "tan", "cot", "sinh", "cosh", "tanh", "abs", "min", "max", "lt"]
}
# `pieces` takes pairs of a value and its condition, and then the value otherwise.
_SPELLED = {
    "step": "pieces(0, lt(u, 0), 1)",
    "sign": "pieces(-1, lt(u, 0), 1, lt(0, u), 0)",
    "cbrt": "sign(u) * abs(u) ** (1 / 3)",
}
_TIME, _PLACE = Symbol("the time"), "compartment"


def to_sbml(sheet: Sheet) -> str:
    """The model is that of the first group, and its time 0 is that group's start."""
    setting, label, (began, starts) = sheet.setting, sheet.setting.courses.labels[0], sheet.start(0)
    params, clock = {**sheet.params(None), **sheet.params(label)}, setting.reading.time.symbol
    assigned: dict[str, Expr] = {clock: call("+", _TIME, Number(began))} if clock in sheet.used else {}
    for column in sheet.inputs:
        times, values = sheet.record(column, 0)
        conditions = (call("lt", _TIME, Number(time - began)) for time in times[1:])
        pairs = [part for pair in zip(map(Number, values), conditions, strict=False) for part in pair]
        assigned[column.symbol] = call("pieces", *pairs, Number(values[-1])) if pairs else Number(values[0])
    assigned |= sheet.targets
    symbols = [*sheet.rates, *params, *assigned]
    spelt = distinct_names(
        symbols, lambda symbol: in_ascii(symbol).replace("'", "_dot"), {_PLACE, "time"}, ()
    )
    ids = dict(zip(symbols, spelt, strict=True))

    root = Element("sbml", xmlns=_SBML, level="3", version="2")
    model = SubElement(root, "model")
    about = f"Exported by udsr. Time 0 is {clock} = {began!r}" + f" in the group {printable(label)}" * bool(
        label
    )
    SubElement(SubElement(model, "notes"), "p", xmlns="http://www.w3.org/1999/xhtml").text = about + "."
    SubElement(SubElement(model, "listOfCompartments"), "compartment", id=_PLACE, size="1", constant="true")
    species = SubElement(model, "listOfSpecies")
    kind = {"hasOnlySubstanceUnits": "true", "boundaryCondition": "false", "constant": "false"}
    for symbol, value in zip(sheet.rates, starts, strict=True):
        SubElement(
            species,
            "species",
            kind,
            id=ids[symbol],
            name=symbol,
            compartment=_PLACE,
            initialAmount=repr(value),
        )
    listed = SubElement(model, "listOfParameters") if params or assigned else Element("")
    for symbol, value in params.items():
        SubElement(listed, "parameter", id=ids[symbol], name=symbol, value=repr(value), constant="true")
    rules = SubElement(model, "listOfRules")
    for symbol, expr in (*assigned.items(), *sheet.rates.items()):
        if symbol in assigned:
            SubElement(listed, "parameter", id=ids[symbol], name=symbol, constant="false")
        rule = SubElement(rules, "assignmentRule" if symbol in assigned else "rateRule", variable=ids[symbol])
        SubElement(rule, "math", xmlns=_MATHML).append(_element(spelled_out(expr), ids))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _element(expr: Expr, ids: Mapping[str, str]) -> Element:
    match expr:
        case Number(value):
            mantissa, _, exponent = repr(float(value)).partition("e")
            number = _leaf("cn", mantissa, {"type": "e-notation"} if exponent else {})
            if exponent:
                SubElement(number, "sep").tail = str(int(exponent))
            return number
        case Symbol(name):
            return (
                Element("pi")
                if expr == PI
                else _leaf("csymbol", "time", _CLOCK)
                if expr == _TIME
                else _leaf("ci", ids[name], {})
            )
        case Apply(name, args) if name in _SPELLED:
            return _element(substitute(parsed(_SPELLED[name]), {"u": args[0]}), ids)
    parts = [_element(arg, ids) for arg in expr.args]
    if expr.name == "pieces":
        whole = Element("piecewise")
        for i in range(0, len(parts), 2):
            SubElement(whole, "piece" if i + 1 < len(parts) else "otherwise").extend(parts[i : i + 2])
        return whole
    if expr.name not in _TAGS:
        raise SpecError(
            Diagnostic("not-applicable", f"SBML has no `{expr.name}`", hint="export to numpy instead")
        )
    whole = Element("apply")
    whole.extend([Element(_TAGS[expr.name]), *parts])
    return whole


def _leaf(tag: str, text: str, attributes: dict[str, str]) -> Element:
    element = Element(tag, attributes)
    element.text = text
    return element
