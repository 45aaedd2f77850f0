"""Consts, features and defs: checked, and written out to operators and inputs."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.analysis import dimension_of
from udsr_dsl.expression.tree import (
    PI,
    Apply,
    Definition,
    Expr,
    Number,
    Symbol,
    evaluate,
    substitute,
    walk,
    write_out,
)
from udsr_dsl.language.bound import Range
from udsr_dsl.language.checking.measures import Measures
from udsr_dsl.language.checking.scope import RESERVED, Role, Scope
from udsr_dsl.language.faults import AlreadyReported, each
from udsr_dsl.language.limits import MAX_ARITY, MAX_DEPTH, MAX_SIZE
from udsr_dsl.language.syntax.nodes import FormulaLine, Interval, Value, named_nodes
from udsr_dsl.language.syntax.parser import too_deep
from udsr_dsl.units.dimensions import DIMENSIONLESS
from udsr_dsl.units.system import Conversion, in_words


class Extent(NamedTuple):
    size: int
    depth: int

    def check(self, span: Span | None) -> None:
        if self.depth > MAX_DEPTH:
            raise too_deep(span)
        if self.size > MAX_SIZE:
            message = f"written out in full, this formula has more than {MAX_SIZE:,} tokens"
            hint = "a def repeats its argument wherever the parameter occurs, so nest fewer of them"
            raise fault("too-large", message, span, hint)


def _shape(definition: Definition) -> tuple[Extent, list[Extent]]:
    """The extent of a written-out body, and for each parameter how often and how deep it occurs."""
    uses = dict.fromkeys(definition.parameters, Extent(0, 0))
    size = deepest = 0
    pending = [(definition.body, 1)]
    while pending:
        node, depth = pending.pop()
        size, deepest = size + 1, max(deepest, depth)
        if isinstance(node, Apply):
            pending += [(arg, depth + 1) for arg in node.args]
        elif isinstance(node, Symbol) and node.name in uses:
            uses[node.name] = Extent(uses[node.name].size + 1, max(uses[node.name].depth, depth))
    return Extent(size, deepest), list(uses.values())


class Definitions:
    """`written` grows as lines are added, each after the ones it uses."""

    def __init__(self, scope: Scope, written: Mapping[str, Definition], measures: Measures) -> None:
        self.written = dict(written)
        self.measures = measures
        self._with_units: set[str] = set()
        self._scope = scope
        self._shapes = {name: _shape(definition) for name, definition in written.items()}

    def extent(self, expr: Expr) -> Extent:
        """Of a formula with checked names once it is written out, found without writing it out."""
        if isinstance(expr, Number):
            return Extent(1, 1)
        args = [self.extent(arg) for arg in expr.args] if isinstance(expr, Apply) else []
        if self._scope.roles.get(expr.name) not in (Role.CONST, Role.FEATURE, Role.DEF):
            return Extent(1 + sum(arg.size for arg in args), 1 + max((arg.depth for arg in args), default=0))
        if expr.name not in self._shapes:
            raise AlreadyReported
        (size, depth), uses = self._shapes[expr.name]
        for use, arg in zip(uses, args, strict=True):
            size, depth = size + use.size * (arg.size - 1), max(depth, use.depth + arg.depth - 1)
        return Extent(size, depth)

    def write_out(self, expr: Expr, span: Span | None) -> Expr:
        self.extent(expr).check(span)
        return write_out(expr, self.written)

    def has_units(self, expr: Expr) -> bool:
        """Whether it uses a const with a declared unit, and so is in working units already."""
        return any(node.name in self._with_units for node in named_nodes(expr))

    def quantity(self, value: Value, unit: Conversion, what: str, in_decimal: bool = False) -> float:
        """A constant in working units. One that uses no const with a unit is taken to be in `unit`.

        `in_decimal` keeps the digits of a number that will be printed. Otherwise it is rounded as a column
        is, so that a row at the end of a range stays inside it.
        """
        number = self.constant(value.expr, what, value.span)
        if self.has_units(value.expr):
            found = dimension_of(
                write_out(value.expr, self.written), lambda _: DIMENSIONLESS, lambda *_: None
            )
            if unit.text and found != unit.dimension:
                message = f"the units clash: {what} is {in_words(found)}, not {in_words(unit.dimension)}"
                raise fault("unit-clash", message, value.span, f"a plain number here is read in {unit.text}")
            return number
        if in_decimal:
            number = float(Decimal(repr(unit.scale)) * Decimal(repr(number)) + Decimal(repr(unit.offset)))
        else:
            number = unit.scale * number + unit.offset
        if not math.isfinite(number):
            message = f"{what} is too large once it is converted from {unit.text}"
            raise fault("bad-number", message, value.span, "numbers end near 1.8e308")
        return number

    def interval(self, interval: Interval, unit: Conversion) -> Range:
        ends = interval.low, interval.high
        low, high = each(lambda end: infinity(end.expr) or self.quantity(end, unit, "this end"), ends)
        if low >= high:
            hint = f"put the lower end first: `{ends[1].span.text}..{ends[0].span.text}`"
            raise fault(
                "bad-number", "this range is empty", interval.span, hint if low > high else "widen it"
            )
        return low, high

    def constant(self, expr: Expr, what: str, span: Span | None) -> float:
        """The value of a formula that must not depend on the data."""
        self._scope.check(expr, leaves=_constant_leaves(expr, self._scope))
        body = self.write_out(expr, span)
        if inputs := _inputs_of(body):
            hint = "use numbers, `pi` and consts; a quantity that varies with the data is a `feature`"
            kind = "param" if self._scope.roles.get(inputs[0]) is Role.PARAM else "input"
            raise fault("not-constant", f"{what} depends on the {kind} `{inputs[0]}`", span, hint)
        value = float(evaluate(body, {}))
        if not math.isfinite(value):
            hint = "look for a division by zero, an overflow, or a root or log of a negative number"
            raise fault("bad-number", f"{what} is not a finite number", span, hint)
        return value

    def add(self, line: FormulaLine) -> None:
        name, span = line.name
        given = [parameter.text for parameter in line.parameters]
        _check_parameters(line)
        if line.keyword == "const":
            self.constant(line.body, f"the const `{name}`", span)
        self._scope.check(line.body, local=given)
        parameters = _renamed(given, self._scope.roles)
        body = substitute(line.body, {old: Symbol(new) for old, new in zip(given, parameters, strict=True)})
        body = self.write_out(body, span)
        if line.unit:
            unit = self.measures.conversion(name)
            number = self.quantity(Value(line.body, span), unit, f"the const `{name}`", in_decimal=True)
            body = Number(number, span, unit.dimension)
        elif line.keyword == "const" and isinstance(body, Number) and body.dimension is None:
            body = replace(body, dimension=DIMENSIONLESS)
        if line.unit or self.has_units(line.body):
            self._with_units.add(name)
        if line.keyword == "feature" and not _inputs_of(body):
            message = f"the feature `{name}` depends on no input"
            raise fault("bad-formula", message, span, f"a fixed number is a const: `const {name} = ...`")
        self.written[name] = Definition(parameters, body)
        self._shapes[name] = _shape(self.written[name])


def infinity(expr: Expr) -> float | None:
    """The value of `inf` or `-inf`."""
    return {Symbol("inf"): math.inf, Apply("neg", (Symbol("inf"),)): -math.inf}.get(expr)


def _constant_leaves(expr: Expr, scope: Scope) -> tuple[Role, ...]:
    """Inputs pass the check of names only if the formula has some, so that no hint proposes one."""
    varying = (Role.INPUT, Role.FEATURE)
    varies = any(isinstance(node, Symbol) and scope.roles.get(node.name) in varying for node in walk(expr))
    return (Role.CONST, Role.PI, *(varying if varies else ()))


def _inputs_of(written: Expr) -> list[str]:
    return [node.name for node in walk(written) if isinstance(node, Symbol) and node != PI]


def _check_parameters(line: FormulaLine) -> None:
    if len(line.parameters) > MAX_ARITY:
        message = f"a def takes at most {MAX_ARITY} parameters"
        hint = "its body can name inputs, features and consts directly"
        raise fault("too-large", message, line.parameters[MAX_ARITY].span, hint)
    used = {node.name for node in named_nodes(line.body)}
    seen = set()
    for name, span in line.parameters:
        if name in RESERVED:
            message = f"`{name}` is reserved: it is {RESERVED[name].value}"
            raise fault("reserved-name", message, span, "choose another name")
        if name in seen:
            raise fault("duplicate", f"the parameter `{name}` is named twice", span, "rename one of them")
        if name not in used:
            hint = "use it in the body or remove it; a formula of the inputs alone is a `feature`"
            raise fault(
                "unused-parameter", f"`{line.name.text}` never uses its parameter `{name}`", span, hint
            )
        seen.add(name)


def _renamed(parameters: list[str], taken: Collection[str]) -> tuple[str, ...]:
    """Names that cannot capture an input which a feature or another def brings into the body."""
    names: list[str] = []
    for parameter in parameters:
        name = parameter
        while name in taken or name in names or (name != parameter and name in parameters):
            name += "_"
        names.append(name)
    return tuple(names)
