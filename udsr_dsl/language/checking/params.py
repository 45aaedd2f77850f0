"""Params, with their numbers in working units."""

from __future__ import annotations

from udsr_dsl.errors import Span, fault
from udsr_dsl.expression.tree import Expr, Symbol, inputs_of
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec, Param
from udsr_dsl.language.checking.declarations import Declared
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.syntax.nodes import HoldoutLine, ParamLine, Program


def resolve_params(declared: Declared) -> list[Param]:
    lines = [line for line in declared.lines.values() if isinstance(line, ParamLine)]
    _check_groups(declared.program, [line.per_group for line in lines if line.per_group], declared.faults)
    return declared.faults.each(lambda line: _param(line, declared), lines)


def idle_notes(spec: BoundSpec) -> list[str]:
    """A param is no leaf of a hole, which is easily overlooked."""
    formulas = [*(one.model for one in spec.equations), *(guess.expr for guess in spec.guesses)]
    formulas += [value for one in spec.properties for value in vars(one).values() if isinstance(value, Expr)]
    formulas += [definition.body for definition in spec.definitions.values()]
    formulas += [term for token in spec.tokens for term in (Symbol(token.name), *token.basis)]
    used = {name for formula in formulas for name in inputs_of(formula)}
    advice = "is not used: it stands nowhere in the model, and a hole sees only its arguments."
    return [f"The param `{param.name}` {advice}" for param in spec.params if param.name not in used]


def _check_groups(program: Program, uses: list[Span], faults: Faults) -> None:
    if "group" in program.unread:
        return
    groups = program.column_lines("group")
    for span in () if groups else dict.fromkeys(uses):
        hint = "name the column of labels in `data`, as in `group run`"
        faults.add(fault("no-group", "no column says which group a row belongs to", span, hint))
    split_by_group = any(line.by_group for line in program.each(HoldoutLine))
    if groups and not uses and not split_by_group and program.unread.isdisjoint({"param", "holdout"}):
        name, span = groups[0].name
        hint = f"add one, as in `param A per group`, or leave the column out with `ignore {name}`"
        faults.add(fault("no-group", f"no param has a value for each `{name}`", span, hint))


def _param(line: ParamLine, declared: Declared) -> Param:
    name, span = line.name
    definitions = declared.definitions
    unit = declared.measures.conversion(name)
    bounds = definitions.interval(line.range, unit) if line.range else UNBOUNDED
    start = prior = None
    if line.start:
        start = definitions.quantity(line.start, unit, f"the start of `{name}`")
        if line.range and not bounds[0] <= start <= bounds[1]:
            message = f"`{name}` starts outside its range, {line.range.span.text}"
            raise fault("bad-number", message, line.start.span, "move the start, or widen the range")
    if line.prior:
        prior = definitions.quantity(line.prior, unit.without_offset(), f"the prior of `{name}`")
        if prior <= 0:
            hint = f"a number that is known exactly is a const: `const {name} = ...`"
            raise fault("bad-number", "the width of a prior must be above 0", line.prior.span, hint)
    inferred = name in declared.measures.inferred and declared.measures.span is not None
    return Param(name, name, start, prior, bounds, line.per_group is not None, unit, inferred, span)
