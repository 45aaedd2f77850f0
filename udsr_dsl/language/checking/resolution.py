"""A program and its inputs to a bound spec. Checking a spec and binding it both come through here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from udsr_dsl.expression.tree import Apply, Symbol
from udsr_dsl.language.bound import WHOLE, BoundSpec, Column, Equation, Hole, Param
from udsr_dsl.language.checking.columns import assume_inputs, check_columns, declared_columns, symbols_for
from udsr_dsl.language.checking.consistency import Analysis
from udsr_dsl.language.checking.constraints import merge_rules
from udsr_dsl.language.checking.declarations import Declared
from udsr_dsl.language.checking.holdout import resolve_holdout
from udsr_dsl.language.checking.holes import check_hole_names, check_shared_blocks, model_holes, whole_formula
from udsr_dsl.language.checking.model import Model, model_lines, resolve_guesses, resolve_model
from udsr_dsl.language.checking.observations import (
    check_subjects,
    leaves_noise_open,
    measured_columns,
    noise_extras,
    resolve_noise,
    sigma_columns,
)
from udsr_dsl.language.checking.params import idle_notes, resolve_params
from udsr_dsl.language.checking.pipeline import merge_pipeline
from udsr_dsl.language.checking.reach import check_reach
from udsr_dsl.language.checking.requirements import check_parities, merge_properties, range_of_target
from udsr_dsl.language.checking.scope import Role
from udsr_dsl.language.checking.stop import merge_stop
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.rules.kinds import ConstantsCarryUnits
from udsr_dsl.language.syntax.nodes import Program, is_hole, is_standing_linear, named_nodes
from udsr_dsl.units.dimensions import unknown
from udsr_dsl.units.system import Conversion, Units

# No spec can write this name, so a trial against it proves nothing about a real column.
_STAND_IN = "those of the data"


def check(program: Program, faults: Faults) -> None:
    """Without declared inputs, the spec is tried on the fewest that any table for it must have."""
    resolve(program, declared_columns(program, "input") or assume_inputs(program, [_STAND_IN]), faults)


def resolve(program: Program, inputs: Sequence[Column], faults: Faults) -> BoundSpec:
    """Raises with the faults found here and any that `faults` already holds."""
    check_columns(program, faults)
    declared = Declared(program, [column.name for column in inputs], faults)
    measured = measured_columns(program, declared.definitions, faults)
    inputs = [measured.get(column.name, column) for column in inputs]
    by_role = {line.role: measured.get(line.name.text) for line in program.columns}
    check_subjects(program, inputs, faults)
    sigmas, extras = sigma_columns(program, measured), noise_extras(program)
    weight, group = by_role.get("weight"), by_role.get("group")
    targets = [measured[name] for name in declared.scope.named(Role.TARGET) if name in measured]
    subjects: list[Column | None] = [*targets] or [None]
    noises = [resolve_noise(program, target, faults) for target in subjects]
    params = resolve_params(declared)
    models, holes, analysis = _form(declared)
    calls = {name: call for model in models.values() for name, call in model.calls.items()}
    properties = merge_properties(declared, calls, analysis)
    guesses = resolve_guesses(declared, analysis)
    pipeline = merge_pipeline(program, faults)
    stop = merge_stop(program, faults)
    by_name = {column.name: column for column in (*inputs, *targets)}
    holdout = resolve_holdout(program, by_name, declared.definitions, faults)
    faults.raise_any()

    holes, units = _with_dimensions(holes, calls, analysis, faults)
    others = [*targets, *(sigmas.get(one.name if one else "") for one in subjects), weight, group]
    names = [column.name for column in (*inputs, *others) if column] + [p.name for p in params]
    symbols = symbols_for(names, declared.scope.named(Role.OPERATOR))

    def printed(column: Column | None) -> Column | None:
        return column and replace(column, symbol=symbols[column.name])

    def equation_of(target: Column | None) -> Equation:
        equation, name = Equation(printed(target)), target.name if target else ""
        if model := models.get(name):
            line = model.line
            equation = Equation(equation.target, model.value, line.right, line.left, line.span)
        return replace(
            equation,
            sigma=printed(sigmas.get(name)),
            weight=printed(weight),
            noise=noises[0][0],
            chooses_noise=leaves_noise_open(program, bool(holes)),
            with_scatter="scatter" in extras,
            with_outliers="outliers" in extras,
        )

    ranges = [found for target in targets for found in range_of_target(program, target)]
    spec = BoundSpec(
        equations=tuple(map(equation_of, subjects)),
        inputs=tuple(replace(column, symbol=symbols[column.name]) for column in inputs),
        holes=tuple(holes),
        definitions=declared.definitions.written,
        pipeline=pipeline,
        stop=stop,
        params=tuple(_settled(param, symbols[param.name], analysis) for param in params),
        group=printed(group),
        model_carries_units=analysis.carries_units,
        units=units,
        properties=tuple(dict.fromkeys([*ranges, *properties])),
        guesses=tuple(guesses),
        holdout=holdout,
        input_sigmas={column.name: sigmas[column.name] for column in inputs if column.name in sigmas},
        notes=tuple(dict.fromkeys([*analysis.notes, *(note for _, notes in noises for note in notes)])),
    )
    check_parities(spec)
    return replace(spec, notes=(*spec.notes, *idle_notes(spec))) if models and params else spec


def _form(declared: Declared) -> tuple[dict[str | None, Model], list[Hole], Analysis]:
    """The model of each target, the trees to search for, and what they imply about dimensions."""
    program, scope, faults = declared.program, declared.scope, declared.faults
    rules = merge_rules(program.blocks("constraints"), scope, faults)
    analysis = Analysis(
        declared.measures, scope, any(isinstance(rule, ConstantsCarryUnits) for rule in rules)
    )
    lines = model_lines(program, scope, faults)
    called = {n.name: None for line in lines.values() for n in named_nodes(line.right) if is_hole(n.name)}
    check_hole_names(program, [name for name in called if not is_standing_linear(name)], faults)
    if not lines:
        if span := declared.measures.span:
            analysis.equal(
                Symbol(scope.target) if scope.target else WHOLE, WHOLE, span, ("the target", "the formula")
            )
        return {}, [whole_formula(declared)], analysis
    check_shared_blocks(declared)
    with faults.gathering():
        models, calls = {}, dict[str, Apply]()
        for target, line in lines.items():
            models[target] = resolve_model(line, declared, analysis, calls)
            calls |= models[target].calls
        return models, model_holes(models.values(), declared, rules), analysis
    scope.excused.update(called)
    return {}, [], analysis


def _with_dimensions(
    holes: list[Hole], calls: Mapping[str, Apply], analysis: Analysis, faults: Faults
) -> tuple[list[Hole], Units | None]:
    measures = analysis.measures
    if measures.span is None:
        return holes, None
    holes = [replace(hole, arguments=analysis.arguments(hole.name)) for hole in holes]
    spans = [(calls and calls[hole.name].span) or measures.span for hole in holes]
    check_reach(holes, spans, analysis, faults)
    faults.raise_any()
    return holes, Units(analysis.relations, measures.system.chosen, measures.span, measures.system.coherent)


def _settled(param: Param, symbol: str, analysis: Analysis) -> Param:
    unit = Conversion(dimension=analysis.resolve(unknown(param.name))) if param.infer_unit else param.unit
    return replace(param, symbol=symbol, unit=unit)
