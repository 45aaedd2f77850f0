"""Checking the units of a spec's formulas, and inferring those of holes and `?` params."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

from udsr_dsl.errors import Span, SpecError, fault
from udsr_dsl.expression.analysis import dimension_of
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Definition, Expr, Number, Symbol, is_call, walk
from udsr_dsl.language.checking.measures import Measures
from udsr_dsl.language.checking.scope import Role, Scope
from udsr_dsl.language.syntax.nodes import is_hole, named_nodes
from udsr_dsl.language.syntax.notation import text_of
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, Equations, unknown
from udsr_dsl.units.system import working_unit
from udsr_dsl.units.unit import KELVIN

_WAY_OUT = "a `const` with a unit, or a `param k : ?` whose unit is then inferred"


def _rank(name: str) -> int:
    """CONSTs are solved for first and then holes, so that a param's dimension names only params."""
    return 2 if name.startswith("#") else 1 if is_hole(name) else 0


class Analysis:
    """The equations of one model and its requirements. Where dimensions are not checked, all pass."""

    def __init__(self, measures: Measures, scope: Scope, constants_carry_units: bool = False) -> None:
        self.measures = measures
        self.notes = list(measures.notes)
        self._scope = scope
        self.carries_units = constants_carry_units
        self._equations = Equations(rank=_rank)
        self._arguments: dict[str, tuple[Dimension, ...]] = {}
        self._fresh = count()
        self._local: tuple[str, ...] = ()
        self._line: Span | None = None

    def fork(self) -> Analysis:
        """One that knows what this one knows, and whose findings stay its own."""
        other = Analysis(self.measures, self._scope, self.carries_units)
        other._equations = Equations(self.relations, _rank)
        return other

    @property
    def relations(self) -> tuple[Dimension, ...]:
        solved = self._equations.solved
        return tuple(unknown(name) - form for name, form in solved.items() if not name.startswith("#"))

    def resolve(self, form: Dimension) -> Dimension:
        return self._equations.resolve(form)

    def arguments(self, hole: str) -> tuple[Dimension, ...]:
        return tuple(map(self.resolve, self._arguments.get(hole, ())))

    def dimension(self, written: Expr, line: Span) -> Dimension:
        self._line = line
        if not self.measures.span:
            return DIMENSIONLESS
        return self.resolve(dimension_of(written, self._named, self._equate))

    def definition(self, definition: Definition, line: Span) -> None:
        """Refuse a const, feature or def that no units of its parameters would make consistent."""
        self._local = definition.parameters
        self.dimension(definition.body, line)

    def equal(self, left: Expr, right: Expr, line: Span, sides: tuple[str, str]) -> tuple[Expr, Expr]:
        """Require one dimension of both. They come back with the bases of fitted powers made pure numbers."""
        if not self.measures.span:
            return left, right
        if any(self._is_fitted_power(node) for side in (left, right) for node in walk(side)):
            # What the rest of the line implies decides which bases have a dimension.
            trial = self.fork()
            trial._same(self._without_bases(left), self._without_bases(right), line, sides)
            left, right = (self._with_pure_bases(side, trial, line) for side in (left, right))
        self._same(left, right, line, sides)
        return left, right

    def _same(self, left: Expr, right: Expr, line: Span, sides: tuple[str, str]) -> None:
        one, other = self.dimension(left, line), self.dimension(right, line)
        if not self._equations.require(one - other):
            first, second = (self.measures.spoken(self.resolve(form)) for form in (one, other))
            message = f"the units clash: {sides[0]} is {first}, but {sides[1]} is {second}"
            missing = working_unit(self.resolve(one - other), self.measures.system.coherent)
            hint = f"check the declared units, or supply a factor in {missing} with {_WAY_OUT}"
            raise fault("unit-clash", message, line, hint)

    def _named(self, node: Symbol | Apply) -> Dimension:
        if isinstance(node, Apply):
            given = tuple(dimension_of(arg, self._named, self._equate) for arg in node.args)
            for first, later in zip(self._arguments.setdefault(node.name, given), given, strict=True):
                self._equate(node, first, later)
            return unknown(node.name)
        if node.name == "CONST":
            return unknown(f"#{next(self._fresh)}") if self.carries_units else DIMENSIONLESS
        return unknown(node.name) if node.name in self._local else self.measures.dimension(node.name)

    def _equate(self, node: Apply, one: Dimension, other: Dimension) -> None:
        if not self._equations.require(one - other):
            raise self._clash(node, *(self.measures.spoken(self.resolve(form)) for form in (one, other)))

    def _clash(self, node: Apply, one: str, other: str) -> SpecError:
        if is_hole(node.name):
            message = f"an argument of `{node.name}` is {one} in its first call, but {other} here"
            hint = "a repeated name is one function; give this hole a name of its own"
        elif OPERATORS[node.name].alike:
            message = f"`{node.name}` has {one} on its left, but {other} on its right"
            hint = f"a number or a param without a unit is a pure number. Use {_WAY_OUT}"
        else:
            message = f"`{node.name}` needs a pure number, but is given {one}"
            hint = f"divide by a quantity in the same unit: {_WAY_OUT}"
        span, line = node.span or self._line, self._line
        elsewhere = line and span and (line.file, line.line) != (span.file, span.line)
        related = [("as used here", line)] if line and elsewhere else []
        return fault("unit-clash", f"the units clash: {message}", span, hint, *related)

    def _is_fitted_power(self, node: Expr) -> bool:
        return is_call(node, "^") and any(map(self._is_fitted, named_nodes(node.args[1])))

    def _is_fitted(self, node: Symbol | Apply) -> bool:
        return node.name == "CONST" or is_hole(node.name) or self._scope.roles.get(node.name) is Role.PARAM

    def _without_bases(self, expr: Expr) -> Expr:
        if not isinstance(expr, Apply):
            return expr
        args = tuple(map(self._without_bases, expr.args))
        if self._is_fitted_power(expr):
            args = (Apply("^", (args[0], Number(0))), args[1])
        return replace(expr, args=args)

    def _with_pure_bases(self, expr: Expr, trial: Analysis, line: Span) -> Expr:
        if not isinstance(expr, Apply):
            return expr
        args = tuple(self._with_pure_bases(arg, trial, line) for arg in expr.args)
        if self._is_fitted_power(expr):
            dimension = trial.dimension(self._without_bases(expr.args[0]), line)
            if dimension and not dimension.unknowns:
                args = (Apply("/", (args[0], self._unit_number(expr.args[0], dimension))), args[1])
        return replace(expr, args=args)

    def _unit_number(self, base: Expr, dimension: Dimension) -> Number:
        unit = self.measures.unit_of(base)
        unit = KELVIN if unit.zero else unit
        size, text = 1.0, working_unit(dimension, self.measures.system.coherent)
        if unit.dimension == dimension:
            size, text = self.measures.system.scale(unit), unit.text
        shown = text_of(base)
        self.notes.append(f"`{shown}` is divided by its unit, {text}, before it is raised to a fitted power.")
        return Number(size, dimension=dimension)
