"""Resolving the lines of `require` to properties in working units."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, evaluate, is_numeric, walk
from udsr_dsl.language import properties as p
from udsr_dsl.language.bound import BoundSpec, Column
from udsr_dsl.language.checking.consistency import Analysis
from udsr_dsl.language.checking.declarations import Declared
from udsr_dsl.language.checking.definitions import infinity
from udsr_dsl.language.checking.model import check_arguments
from udsr_dsl.language.checking.scope import LEAVES, Role
from udsr_dsl.language.faults import each, listing
from udsr_dsl.language.syntax.nodes import Program, PropertyLine, Value, is_hole, items_of, named_nodes

_SHAPES: dict[str, tuple[Callable[..., p.Property], int]] = {
    "increasing": (p.Monotone, 1),
    "decreasing": (p.Monotone, -1),
    "convex": (p.Curved, 1),
    "concave": (p.Curved, -1),
    "even": (p.Parity, 1),
    "odd": (p.Parity, -1),
}
_FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def range_of_target(program: Program, target: Column) -> list[p.Property]:
    line = next(line for line in program.column_lines("target") if line.name.text == target.name)
    if not (target.range and line.range):
        return []
    low, high = (
        None if math.isinf(end) else Number(end, None, target.unit.dimension) for end in target.range
    )
    text = f"{target.name} in {line.range.span.text}"
    return [p.Within(Symbol(target.name), low, high, span=line.range.span, text=text)]


def merge_properties(declared: Declared, calls: Mapping[str, Apply], analysis: Analysis) -> list[p.Property]:
    present: dict[p.Property, None] = {}
    for block, line in items_of(declared.program.blocks("require")):
        with declared.faults.gathering():
            for found in _Resolver(line, declared, calls, analysis).properties():
                if block.change != "-=":
                    present[found] = None
                elif found in present:
                    del present[found]
                elif not declared.scope.unread:
                    hint = f"required so far: {listing(dict.fromkeys(one.text for one in present), '; ')}"
                    raise fault(
                        "not-there", f"cannot remove `{line.text}`: it is not required", line.span, hint
                    )
    return list(present)


class _Resolver:
    def __init__(
        self, line: PropertyLine, declared: Declared, calls: Mapping[str, Apply], analysis: Analysis
    ) -> None:
        self._scope = declared.scope
        self._definitions = declared.definitions
        self._measures = analysis.measures
        self._calls = calls
        self._analysis = analysis
        if line.kind in _FLIPPED and self._interest(line.values[0].expr) > self._interest(line.subject.expr):
            line = line._replace(kind=_FLIPPED[line.kind], subject=line.values[0], values=(line.subject,))
        self._line = line
        self._subject = self._written(line.subject)
        if not self._interest(self._subject) and self._scope.target:
            message = "this says nothing about the formula"
            hint = "name the target, a hole or a param. An input's range belongs in `data`: `input x in 0..5`"
            raise fault("bad-property", message, line.subject.span, hint)
        self._subject, _ = analysis.equal(self._subject, self._subject, line.subject.span, ("", ""))

    def _interest(self, expr: Expr) -> int:
        """2 for a formula of the target or a hole, 1 for one of params, and otherwise 0."""
        names = [node.name for node in named_nodes(expr)]
        roles = [self._scope.roles.get(name) for name in names]
        return 2 if Role.TARGET in roles or any(map(is_hole, names)) else int(Role.PARAM in roles)

    def properties(self) -> list[p.Property]:
        line, subject = self._line, self._subject
        place: dict[str, Any] = {"span": line.span, "text": line.text}
        if line.kind in _SHAPES:
            kind, sign = _SHAPES[line.kind]
            return [kind(subject, name, sign, **place) for name in self._inputs()]
        if line.kind == "symmetric":
            return [p.Symmetric(subject, self._interchangeable(), **place)]
        if line.kind == "depends":
            return [p.Depends(subject, self._inputs(), **place)]
        if line.kind == "value_at":
            return [p.ValueAt(subject, self._finite(line.values[0]), self._point(), **place)]
        if line.kind == "tends":
            ((name, to),) = self._point()
            any_value = line.values[0].expr == Symbol("finite") and "finite" not in self._scope.roles
            return [p.Limit(subject, None if any_value else self._beside(line.values[0]), name, to, **place)]
        return [p.Within(subject, *self._bounds(), line.kind in ("<", ">"), **place)]

    def _written(self, value: Value) -> Expr:
        expr = self._with_calls(value.expr)
        holes = {name: len(call.args) for name, call in self._calls.items()}
        self._scope.check(expr, leaves=(*LEAVES, Role.TARGET), holes=holes)
        each(check_arguments, (n for n in walk(expr) if isinstance(n, Apply) and is_hole(n.name)))
        return self._definitions.write_out(expr, value.span)

    def _with_calls(self, expr: Expr) -> Expr:
        """A bare `?f` is its first call in the model."""
        if isinstance(expr, Symbol) and expr.name in self._calls:
            return replace(self._calls[expr.name], span=expr.span)
        return (
            replace(expr, args=tuple(map(self._with_calls, expr.args))) if isinstance(expr, Apply) else expr
        )

    def _beside(self, value: Value) -> Expr:
        """What the subject is compared with. A plain number is in the subject's declared unit."""
        if (endless := infinity(value.expr)) is not None:
            return Number(endless)
        written = self._written(value)
        if not is_numeric(written) or self._definitions.has_units(value.expr):
            sides = (f"`{self._line.subject.span.text}`", f"`{value.span.text}`")
            return self._analysis.equal(self._subject, written, self._line.span, sides)[1]
        unit = self._measures.system.conversion(self._measures.unit_of(self._subject))
        dimension = self._analysis.dimension(self._subject, self._line.span)
        number = self._definitions.quantity(value, unit, "this number")
        return Number(number, value.span, None if dimension.unknowns else dimension)

    def _finite(self, value: Value) -> Expr:
        if infinity(value.expr) is not None:
            hint = "state it as a limit, as in `y -> inf as x -> 0`"
            raise fault("bad-property", "a value at a point must be finite", value.span, hint)
        return self._beside(value)

    def _bounds(self) -> tuple[Expr | None, Expr | None]:
        ends = each(self._beside, self._line.values)
        if self._line.kind != "within":
            ends = [ends[0], Number(math.inf)] if ">" in self._line.kind else [Number(-math.inf), ends[0]]
        low, high = (float(evaluate(end, {})) if is_numeric(end) else math.nan for end in ends)
        if low >= high or low == math.inf or high == -math.inf:
            hint = "put the lower end first, and `inf` only where there is no bound"
            raise fault("bad-number", "this range is empty", self._line.span, hint)
        return None if math.isinf(low) else ends[0], None if math.isinf(high) else ends[1]

    def _inputs(self) -> tuple[str, ...]:
        inputs = self._scope.named(Role.INPUT)
        if not self._line.names and len(inputs) > 1:
            hint = f"say which, as in `{self._line.text} in {inputs[0]}`"
            raise fault("bad-property", "there are several inputs", self._line.span, hint)
        names = [] if self._line.names else inputs
        for word in self._line.names:
            self._require_input(word.text, word.span, Role.SET)
            if not (found := [name for name in self._scope.tokens([word]) if name in inputs]):
                raise fault("bad-property", f"`{word.text}` holds no input", word.span, "name the inputs")
            names += found
        return tuple(dict.fromkeys(names))

    def _require_input(self, name: str, span: Span, *others: Role) -> None:
        role = self._scope.roles.get(name)
        if role and role not in (Role.INPUT, *others):
            hint = f"the inputs are: {listing(self._scope.named(Role.INPUT))}"
            raise fault("misused-name", f"`{name}` is {role.value}, not an input", span, hint)
        self._scope.require(name, span, (Role.INPUT, *others), "an input")

    def _interchangeable(self) -> tuple[str, ...]:
        names, line = self._inputs(), self._line
        if len(names) < 2 and all(word.text in names for word in line.names):
            hint = "list the inputs that can be swapped; for `x` and `-x` write `even in x`"
            raise fault("bad-property", "`symmetric` needs two or more inputs", line.span, hint)
        first = self._measures.dimension(names[0])
        for name in names if self._measures.span else ():
            if (other := self._measures.dimension(name)) != first:
                one, two = map(self._measures.spoken, (first, other))
                message = f"the units clash: `{names[0]}` is {one}, but `{name}` is {two}"
                raise fault("unit-clash", message, line.span, "only like quantities can be swapped")
        return names

    def _point(self) -> tuple[tuple[str, float], ...]:
        point: dict[str, float] = {}
        for (name, span), value in zip(self._line.names, self._line.values[1:], strict=True):
            self._require_input(name, span)
            if name in point:
                raise fault("duplicate", f"`{name}` is set twice", span, "keep one of the two")
            endless = infinity(value.expr)
            if endless is not None and self._line.kind != "tends":
                hint = f"state it as a limit, as in `y -> 0 as {name} -> inf`"
                raise fault("bad-property", "a point must be finite", value.span, hint)
            unit = self._measures.conversion(name)
            point[name] = endless or self._definitions.quantity(value, unit, f"the value of `{name}`")
        return tuple(point.items())


def check_parities(spec: BoundSpec) -> None:
    """A mirror image about 0 degC is not one about 0 K, and either could be meant."""
    columns = (*spec.inputs, *(equation.target for equation in spec.equations))
    offset = {column.name: column.unit.text for column in columns if column and column.unit.offset}
    for prop in (prop for prop in spec.properties if isinstance(prop, p.Parity)):
        values = [node.name for node in named_nodes(prop.subject)] * (prop.sign < 0)
        if name := next((name for name in (prop.input, *values) if name in offset), None):
            message = (
                f"`{name}` is in {offset[name]}, whose zero is not that of the quantity, so this is ambiguous"
            )
            raise fault("offset-unit", message, prop.span, "for a temperature difference, declare it in K")
