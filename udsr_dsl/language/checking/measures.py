"""The units that a spec declares, and the working units that follow from them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import Apply, Expr, Number, Symbol, evaluate, is_numeric, number_name, walk
from udsr_dsl.language.checking.scope import in_order_of_use
from udsr_dsl.language.checking.unit_words import doubtful_names
from udsr_dsl.language.faults import AlreadyReported, Faults, each
from udsr_dsl.language.limits import MAX_DECLARATIONS, MAX_LOG_SIZE, MAX_POWER
from udsr_dsl.language.syntax.nodes import (
    ColumnLine,
    FormulaLine,
    ParamLine,
    Program,
    UnitLine,
    UnitText,
    Word,
)
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension, as_exponent, unknown
from udsr_dsl.units.names import named_unit
from udsr_dsl.units.system import Conversion, System, in_words, working_unit
from udsr_dsl.units.turns import are_cycles, counted, turn_notes
from udsr_dsl.units.unit import PLAIN, Atom, Unit, logarithm


@dataclass(frozen=True)
class Measures:
    """`units` are by the name that has them, and `inferred` are the `?` params.

    `span` is the target's unit. It is None if the target has none or some unit had a fault, and then
    dimensions are not checked. `faulty` holds the names whose units had a fault.
    """

    system: System = field(default_factory=System)
    units: Mapping[str, Unit] = field(default_factory=dict)
    inferred: frozenset[str] = frozenset()
    span: Span | None = None
    faulty: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()

    def conversion(self, name: str) -> Conversion:
        if name in self.faulty:
            raise AlreadyReported
        return self.system.conversion(self.units[name]) if name in self.units else Conversion()

    def dimension(self, name: str) -> Dimension:
        return unknown(name) if name in self.inferred else self.units.get(name, PLAIN).dimension

    def spoken(self, dimension: Dimension) -> str:
        """For a diagnostic, such as `km/h (length/time)`."""
        if not dimension:
            return "a pure number"
        text = working_unit(dimension, self.system.coherent)
        return text if dimension.unknowns else f"{text} ({in_words(dimension)})"

    def unit_of(self, written: Expr) -> Unit:
        """The declared units of a formula's parts, multiplied out. A sum has the first one of its terms'."""
        if isinstance(written, Symbol):
            return self.units.get(written.name, PLAIN)
        if isinstance(written, Number):  # one that stands for a const has the span of the const's name
            return self.units.get(written.span.text, PLAIN) if written.span else PLAIN
        if written.name not in OPERATORS:
            return PLAIN
        args = [self.unit_of(arg) for arg in written.args]
        if OPERATORS[written.name].alike:
            return (args[0] if args[0].factors else args[1]) ** 1  # which has no offset
        powers = OPERATORS[written.name].unit_powers or ()
        if written.name == "^" and is_numeric(written.args[1]):
            powers = (as_exponent(float(evaluate(written.args[1], {}))) or 0,)
        product = PLAIN
        for unit, power in zip(args, powers, strict=False):
            product *= unit**power
        return product if _is_moderate(product) else PLAIN


def resolve_measures(program: Program, faults: Faults) -> Measures:
    own = _own_units(program, faults)
    units: dict[str, Unit] = {}
    wished: list[str] = []
    inferred: set[str] = set()
    faulty: set[str] = set()
    for role, name, text in _declared(program):
        if text.expr is None:
            inferred.add(name.text)
            continue
        faulty.add(name.text)
        with faults.gathering():
            units[name.text] = replace(_unit(text.expr, own, text.span), written=text.text)
            faulty.remove(name.text)
            if role not in ("sigma", "weight"):
                wished.append(name.text)
    span = next((line.unit.span for line in program.column_lines("target") if line.unit), None)
    targets = [units[line.name.text] for line in program.column_lines("target") if line.name.text in units]
    as_cycles = are_cycles([*units.values()], targets)
    notes = (*doubtful_names(program), *turn_notes([*units.values()], as_cycles))
    units = {name: counted(unit) if as_cycles else unit for name, unit in units.items()}
    system = System([units[name] for name in wished if span])
    if span and not _inputs_have_units(program, span, faults):
        span = None
    for _, name, text in _declared(program):
        if name.text in units and not 1e-300 < system.scale(units[name.text]) < 1e300:
            message = "this unit is too far in size from the others"
            faults.add(fault("bad-unit", message, text.span, "choose units nearer to the sizes in the data"))
            faulty.add(name.text)
    return Measures(system, units, frozenset(inferred), None if faulty else span, frozenset(faulty), notes)


def _declared(program: Program) -> Iterator[tuple[str, Word, UnitText]]:
    """In the order in which they may become working units."""
    for role in ("target", "input", "const", "param", "sigma", "weight"):
        for line in program.statements:
            if isinstance(line, ColumnLine | FormulaLine | ParamLine) and line.unit and line.keyword == role:
                yield role, line.name, line.unit


def _inputs_have_units(program: Program, target: Span, faults: Faults) -> bool:
    lines = program.column_lines("input")
    if not lines and "input" not in program.unread:
        hint = "list the inputs with their units, as in `input x : m`; a pure number has the unit `1`"
        faults.add(fault("no-unit", "the target has a unit, so every input needs one", target, hint))
    for name, span in (line.name for line in lines if not line.unit):
        hint = f"write it after a colon, as in `input {name} : m`, or `input {name} : 1` for a pure number"
        message = f"the input `{name}` has no unit"
        faults.add(fault("no-unit", message, span, hint, ("the target has one", target)))
    return bool(lines) and all(line.unit for line in lines) and "input" not in program.unread


def _own_units(program: Program, faults: Faults) -> dict[str, Unit | None]:
    """The spec's `unit` lines. One that had a fault is None."""
    lines: dict[str, UnitLine] = {}
    for line in program.each(UnitLine):
        name, span = line.name
        if len(lines) == MAX_DECLARATIONS:
            message = f"a spec may define {MAX_DECLARATIONS} units"
            faults.add(fault("too-large", message, span, "remove the ones that it does not use"))
            faults.raise_any()
        if (first := lines.setdefault(name, line)) is not line:
            message, related = f"the unit `{name}` is defined twice", ("first defined here", first.name.span)
            faults.add(fault("duplicate", message, span, "keep one of them", related))
    own: dict[str, Unit | None] = dict.fromkeys(
        [*lines, *(program.unread if "unit" in program.unread else ())]
    )
    for line in in_order_of_use(
        lines, lambda one: [n.name for n in walk(one.body) if isinstance(n, Symbol)], faults
    ):
        with faults.gathering():
            name, unit = line.name.text, _unit(line.body, own, line.name.span)
            own[name] = unit if unit.zero else Unit.of(Atom(name, unit.dimension, unit.log_size))
    return own


def _unit(expr: Expr, own: Mapping[str, Unit | None], span: Span) -> Unit:
    if isinstance(expr, Symbol):
        unit = own[expr.name] if expr.name in own else named_unit(expr.name, expr.span)
        if unit is None:
            raise AlreadyReported
    elif isinstance(expr, Number):
        if expr.value <= 0:
            raise fault("bad-unit", "a factor of a unit must be above 0", expr.span, "a pure number is `1`")
        name = number_name(expr.value)
        unit = PLAIN if name == "1" else Unit.of(Atom(name, DIMENSIONLESS, logarithm(Fraction(name))))
    elif expr.name == "^":
        unit = _unit(expr.args[0], own, span) ** _exponent(expr)
    else:
        left, right = each(lambda arg: _unit(arg, own, span), expr.args)
        unit = left * right ** (1 if expr.name == "*" else -1)
    if not _is_moderate(unit):
        hint = f"its size in SI must lie between 1e-150 and 1e150, and its powers within {MAX_POWER}"
        raise fault("too-large", "this unit is out of range", span, hint)
    return unit


def _is_moderate(unit: Unit) -> bool:
    powers = [power for _, power in unit.dimension.items]
    return abs(unit.log_size) <= MAX_LOG_SIZE and all(abs(power) <= MAX_POWER for power in powers)


def _exponent(power: Apply) -> Fraction:
    given = power.args[1]
    exponent = as_exponent(float(evaluate(given, {}))) if is_numeric(given) else None
    if exponent is None:
        hint = "write a whole number or a simple fraction, as in `s^-2` or `Hz^(1/2)`"
        raise fault("bad-unit", "this cannot be the power of a unit", given.span or power.span, hint)
    return exponent
