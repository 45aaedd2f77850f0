"""One parsed line to the statements or items that it holds. The tables at the end say who reads what."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

from udsr_dsl.errors import closest, fault
from udsr_dsl.expression.tree import Apply, Expr, Symbol, number_name
from udsr_dsl.language.faults import each, listing, suggest
from udsr_dsl.language.settings import COMPONENTS
from udsr_dsl.language.syntax import constraints, notation
from udsr_dsl.language.syntax.nodes import (
    STANDING_LINEAR,
    Alternative,
    BasisLine,
    ColumnLine,
    ComponentLine,
    Entry,
    EquationLine,
    FormulaLine,
    HoldoutLine,
    InitialLine,
    LimitLine,
    Linear,
    NoiseLine,
    ParamLine,
    PropertyLine,
    SetLine,
    Statement,
    UnitLine,
    UnitText,
    Use,
    Word,
)
from udsr_dsl.language.syntax.parser import Node
from udsr_dsl.language.syntax.scanner import NAME, NUMBER, SIGN, STRING, touching
from udsr_dsl.numerics.likelihoods import NOISES

_CLAUSES = {"start": "a start", "unit": "a unit", "interval": "a range", "per_group": "`per group`"}
_SIGNS = {"≤": "<=", "≥": ">="}
NOISE_EXTRAS = ("scatter", "outliers")
LIMIT_EXAMPLES = {"time": "`time 30 s`", "evaluations": "`evaluations 100000`"}
SECONDS = {"s": 1, "min": 60, "h": 3600}
_SPELLINGS = {"sec": "s", "seconds": "s", "min": "min", "minutes": "min", "hr": "h", "hours": "h"}
_MAX_SECONDS = 10**9
_MAX_EVALUATIONS = 10**15


def _use(node: Node) -> list[Use]:
    (source,) = node.children
    is_file = source.kind != NAME
    return [Use(notation.unquoted(source) if is_file else source.text, is_file, source.span)]


def _stated_unit(node: Node) -> tuple[UnitText, Expr]:
    unit = notation.unit(node)
    if unit.expr is None:
        hint = "state the unit; `1` is a pure number"
        raise fault("bad-unit", "only a param can have the unit `?`", unit.span, hint)
    return unit, unit.expr


def _unit_definition(node: Node) -> list[UnitLine]:
    name, *factors, unit = node.children
    _, body = _stated_unit(unit)
    for factor in factors:
        body = Apply("*", (notation.formula(factor), body))
    return [UnitLine(notation.word(name), body)]


def _definition(node: Node) -> list[FormulaLine]:
    name, *parameters, body = (child for child in node.children if child.kind != "unit")
    formula, last = notation.formula(body), node.children[-1]
    unit = _stated_unit(last)[0] if last.kind == "unit" else None
    return [FormulaLine(node.kind, notation.word(name), tuple(map(notation.word, parameters)), formula, unit)]


def _set(node: Node) -> list[SetLine]:
    name, members = node.children
    return [SetLine(notation.word(name), tuple(map(notation.word, members.children)))]


def _basis(node: Node) -> list[BasisLine]:
    name, basis = node.children
    return [BasisLine(notation.word(name), notation.basis(basis))]


def _params(node: Node) -> list[ParamLine]:
    """A name that stands alone shares the unit, range and `per group` of the next one that has clauses."""
    lines: list[ParamLine] = []
    for entry in reversed(node.children):
        line = _param(entry)
        if lines and len(entry.children) == 1:
            line = lines[-1]._replace(name=line.name, start=None, prior=None)
        lines.append(line)
    return lines[::-1]


def _param(entry: Node) -> ParamLine:
    name, *given = entry.children
    clauses: dict[str, Node] = {}
    for clause in given:
        if clauses.setdefault(clause.kind, clause) is not clause:
            message = f"`{name.text}` is given {_CLAUSES[clause.kind]} twice"
            raise fault("duplicate", message, clause.span, "keep one of the two")
    numbers = [notation.value(child) for child in clauses["start"].children] if "start" in clauses else []
    start, prior = [*numbers, None, None][:2]
    unit = notation.unit(clauses["unit"]) if "unit" in clauses else None
    interval = notation.interval(clauses["interval"]) if "interval" in clauses else None
    per_group = clauses["per_group"].span if "per_group" in clauses else None
    return ParamLine(notation.word(name), start, prior, unit, interval, per_group)


def _equation(node: Node) -> list[EquationLine]:
    linears: dict[str, Linear] = {}

    def fitted(part: Node) -> Expr:
        item = notation.entry(part)
        if isinstance(item, Linear) and node.kind == "model":
            name = f"{STANDING_LINEAR}{len(linears) + 1}"
            linears[name] = item
            return Apply(name, (), part.span)
        if isinstance(item, Linear):
            hint = "write the terms out, each with a `CONST` or a param"
            raise fault("bad-model", "LINEAR cannot stand in a guess", part.span, hint)
        if part.kind == "call":
            hint = "declare a param, as in `param k in 0..1`, and use that"
            raise fault("bad-model", f"CONST takes no settings in a {node.kind}", part.span, hint)
        return Symbol("CONST", part.span)

    *names, left, right = node.children
    for name in (name for name in names if name.kind != NAME):
        raise fault("syntax", "a guess's name is one word", name.span, "write `guess name: y = ...`")
    sides = notation.formula(left), notation.formula(right, fitted)
    return [EquationLine(node.kind, *sides, linears, left.span, node.span, *map(notation.word, names))]


def _holdout(node: Node) -> list[HoldoutLine]:
    line = HoldoutLine(notation.written(node), node.span)
    if node.kind == "holdout_range":
        name, interval = node.children
        return [line._replace(column=notation.word(name), range=notation.interval(interval))]
    if node.kind == "holdout_labels":
        return [line._replace(by_group=True, labels=tuple(map(notation.unquoted, node.children)))]
    percent = notation.number(node.children[0])
    if not 0 <= percent < 100:
        hint = "write `holdout 20%`, or `holdout 0%` to undo an inherited one"
        raise fault("bad-number", "the share must be at least 0% and below 100%", node.children[0].span, hint)
    return [line._replace(share=percent / 100, by_group=node.children[-1].kind == "by_group")]


def _initial(node: Node) -> list[InitialLine]:
    names, values = zip(*(child.children for child in node.children if child.kind == "point"), strict=True)
    at = None if node.children[-1].kind == "point" else notation.value(node.children[-1])
    return [InitialLine(tuple(map(notation.word, names)), tuple(map(notation.value, values)), at)]


def _tokens(line: Node) -> list[Entry]:
    nodes: list[Node] = []
    for node in line.children:
        if node.kind == NUMBER and nodes and nodes[-1].text == "-" and touching(nodes[-1].span, node.span):
            nodes[-1] = Node("number", notation.through(nodes[-1], node), children=(nodes[-1], node))
        else:
            nodes.append(node)
    for left, right in pairwise(nodes):
        if touching(left.span, right.span):
            hint = "put a space between them; a number such as 1/2 is written `0.5` or declared as a `const`"
            raise fault(
                "syntax", "library tokens are separated by spaces", notation.through(left, right), hint
            )
    return each(notation.entry, nodes)


def _production(line: Node) -> list[Alternative]:
    name, *sides = line.children
    return each(lambda side: _alternative(notation.word(name), side), sides)


def _alternative(left: Word, side: Node) -> Alternative:
    items: dict[str, Entry] = {}

    def fitted(node: Node) -> Expr:
        name = node.text or f"{node.children[0].text} at {node.span}"
        items[name] = notation.entry(node)
        return Symbol(name, node.span)

    return Alternative(left, notation.formula(side, fitted), items, side.span)


def _property(line: Node) -> list[PropertyLine]:
    """A chain of comparisons gives a line for each link, whose `kind` is the sign."""
    text = notation.written(line)
    if line.kind == "comparison":
        values = [notation.value(node) for node in line.children if node.kind != SIGN]
        signs = [_SIGNS.get(node.text, node.text) for node in line.children if node.kind == SIGN]
        links = zip(signs, pairwise(values), strict=True)
        return [PropertyLine(sign, left, (right,), (), text, line.span) for sign, (left, right) in links]
    subject, *rest = line.children
    names = [name for node in rest if node.kind == "names" for name in node.children]
    names += [node.children[0] for node in rest if node.kind == "point"]
    numbers = [node.children[1] if node.kind == "point" else node for node in rest if node.kind != "names"]
    numbers = list(rest[0].children) if line.kind == "within" else numbers
    formulas, words = tuple(map(notation.value, numbers)), tuple(map(notation.word, names))
    return [PropertyLine(line.kind, notation.value(subject), formulas, words, text, line.span)]


def _limit(line: Node) -> list[LimitLine]:
    name, *rest = line.children
    if name.text not in LIMIT_EXAMPLES:
        hint = suggest(name.text, LIMIT_EXAMPLES, f"write {listing(LIMIT_EXAMPLES.values(), ' or ')}")
        raise fault("unknown-name", f"unknown limit `{name.text}`", name.span, hint)
    value = None
    if rest and name.text == "time":
        value = _seconds(*rest)
    elif len(rest) > 1:
        raise fault("syntax", "a count has no unit", rest[1].span, f"write {LIMIT_EXAMPLES[name.text]}")
    elif rest:
        value = notation.whole_number(rest[0], "the number of evaluations", 1, _MAX_EVALUATIONS)
    return [LimitLine(notation.word(name), value)]


def _seconds(amount: Node, unit: Node | None = None) -> float:
    units = f"the units of time are: {listing(SECONDS)}"
    if unit is None:
        raise fault("syntax", "this time has no unit", amount.span, f"write `{amount.span.text} s`; {units}")
    if unit.text not in SECONDS:
        match = closest(unit.text, _SPELLINGS)
        hint = suggest(_SPELLINGS[match], SECONDS, units) if match else units
        raise fault("unknown-name", f"unknown unit of time `{unit.text}`", unit.span, hint)
    seconds = notation.number(amount) * SECONDS[unit.text]
    if not 0 < seconds <= _MAX_SECONDS:
        message = f"the time must be above 0 and at most {_MAX_SECONDS:,} s"
        raise fault("bad-number", message, amount.span, f"write {LIMIT_EXAMPLES['time']}")
    return seconds


def _columns(node: Node) -> list[ColumnLine]:
    """A name that stands alone shares the unit and range of the next one on the line."""
    role = node.kind.removesuffix("_column")
    lines: list[ColumnLine] = []
    of = None
    for column in reversed(node.children):
        if column.kind == "of":
            of = notation.word(column.children[0])
            continue
        name, *rest = column.children
        given = {child.kind: child for child in rest}
        header = notation.unquoted(given["STRING"]) if "STRING" in given else name.text
        unit = notation.unit(given["unit"]) if "unit" in given else None
        interval = notation.interval(given["interval"]) if "interval" in given else None
        if (clause := unit or interval) and role in ("group", "ignore"):
            message = f"a column in `{role}` takes no unit or range"
            raise fault("syntax", message, clause.span, "leave it out")
        if unit and unit.expr is None:
            hint = "state the column's unit; `1` is a pure number"
            raise fault("bad-unit", "only a param can have the unit `?`", unit.span, hint)
        if lines and not clause and not (of or lines[-1].of):
            unit, interval = lines[-1].unit, lines[-1].range
        span = notation.through(name, given.get("STRING", name))
        lines.append(ColumnLine(role, notation.word(name), header, span, unit, interval, of))
        of = None
    return lines[::-1]


def _noise(node: Node) -> list[NoiseLine]:
    name, *extras = map(notation.word, node.children)
    for word, known in (name, NOISES), *((extra, NOISE_EXTRAS) for extra in extras):
        if word.text not in known:
            hint = suggest(word.text, known, f"the choices are: {listing(known)}")
            raise fault("unknown-name", f"unknown noise `{word.text}`", word.span, hint)
    return [NoiseLine(name, tuple(extras))]


def _component(line: Node) -> list[ComponentLine]:
    node = line.children[0]
    name = notation.word(node.children[0] if node.kind == "call" else node)
    if name.text not in COMPONENTS:
        hint = suggest(name.text, COMPONENTS, f"the components are: {listing(COMPONENTS)}")
        raise fault("unknown-name", f"unknown component `{name.text}`", name.span, hint)
    if node.kind != "call":
        return [ComponentLine(name, ())]
    known = {field.name: field for field in fields(COMPONENTS[name.text])}
    plain, settings = notation.arguments(node, known)
    if plain:
        hint = f"write `name = value`, with one of: {listing(known)}"
        raise fault("bad-setting", "this setting has no name", plain[0].span, hint)
    values = each(lambda key: _setting(known[key], notation.value_of(settings[key])), settings)
    return [ComponentLine(name, tuple(zip(settings, values, strict=True)))]


def _setting(setting: Field[Any], node: Node) -> float | str:
    if choices := setting.metadata.get("choices"):
        choice = notation.unquoted(node) if node.kind == STRING else node.span.text
        if choice not in choices:
            hint = suggest(choice, choices, f"the choices are: {listing(choices)}")
            raise fault("bad-setting", f"`{setting.name}` cannot be `{choice}`", node.span, hint)
        return choice
    if setting.metadata.get("file"):
        if node.kind != STRING or not notation.unquoted(node):
            hint = f'write it in double quotes, as in `{setting.name} = "weights.safetensors"`'
            raise fault("bad-setting", f"`{setting.name}` is the name of a file", node.span, hint)
        return str(Path(node.span.file).parent / notation.unquoted(node))
    low, high = setting.metadata["range"]
    if isinstance(setting.default, int):
        return notation.whole_number(node, f"`{setting.name}`", low, high)
    value = notation.number(node)
    if not low <= value <= high:
        hint = f"give a number from {number_name(low)} to {number_name(high)}"
        raise fault("bad-number", f"`{setting.name}` cannot be {number_name(value)}", node.span, hint)
    return value


# By the grammar's name for a statement that opens no block.
STATEMENTS: dict[str, Callable[[Node], Sequence[Statement]]] = {
    "use": _use,
    **dict.fromkeys(("const", "feature", "def"), _definition),
    "set": _set,
    "basis": _basis,
    "params": _params,
    "unit_definition": _unit_definition,
    "noise": _noise,
    "hidden": _columns,
    "initial": _initial,
    **dict.fromkeys(("holdout_share", "holdout_labels", "holdout_range"), _holdout),
    **dict.fromkeys(("model", "guess"), _equation),
}

# For each block: the grammar's name for its lines, and what turns such a line into items.
BLOCKS: dict[str, tuple[str, Callable[[Node], Sequence[Any]]]] = {
    "data": ("columns", _columns),
    "library": ("tokens", _tokens),
    "constraints": ("rule", constraints.read_line),
    "pipeline": ("component", _component),
    "stop": ("limit", _limit),
    "grammar": ("production", _production),
    "require": ("property", _property),
}
