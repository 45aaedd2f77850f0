"""A program and its inputs to a bound spec. Checking a spec and binding it both come through here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from udsr_dsl.expression.tree import Apply, Symbol, walk
from udsr_dsl.language.bound import WHOLE, BoundSpec, Column, Equation, Guess, Hole, Param
from udsr_dsl.language.checking.columns import check_columns, declared_columns, symbols_for
from udsr_dsl.language.checking.consistency import Analysis
from udsr_dsl.language.checking.declarations import Declared, resolve_declarations
from udsr_dsl.language.checking.holdout import resolve_holdout
from udsr_dsl.language.checking.holes import check_hole_names, check_shared_blocks, model_holes, whole_formula
from udsr_dsl.language.checking.mentions import assume_inputs
from udsr_dsl.language.checking.model import Model, model_line, resolve_guess, resolve_model
from udsr_dsl.language.checking.observations import measured_columns, resolve_noise
from udsr_dsl.language.checking.params import idle_notes, resolve_params
from udsr_dsl.language.checking.pipeline import merge_pipeline
from udsr_dsl.language.checking.reach import check_reach
from udsr_dsl.language.checking.requirements import check_parities, merge_properties, range_of_target
from udsr_dsl.language.checking.scope import Role
from udsr_dsl.language.checking.stop import merge_stop
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.rules.block import merge_rules
from udsr_dsl.language.rules.kinds import ConstantsCarryUnits
from udsr_dsl.language.syntax.nodes import EquationLine, Program, is_hole, is_standing_linear
from udsr_dsl.units.dimensions import unknown
from udsr_dsl.units.system import Conversion, Units

_SINGLE_ROLES = ("target", "sigma", "weight", "group")


# No spec can write this name, so a trial against it proves nothing about a real column.
_STAND_IN = "those of the data"


def check(program: Program, faults: Faults) -> None:
    """Without declared inputs, the spec is tried on the fewest that any table for it must have."""
    resolve(program, declared_columns(program, "input") or assume_inputs(program, [_STAND_IN]), faults)


def resolve(program: Program, inputs: Sequence[Column], faults: Faults) -> BoundSpec:
    """Raises with the faults found here and any that `faults` already holds."""
    check_columns(program, faults)
    declared = resolve_declarations(program, [column.name for column in inputs], faults)
    measured = measured_columns(program, declared.definitions, faults)
    single = {line.role: measured.get(line.name.text) for line in program.columns}
    target = single.get("target")
    noise, noise_notes = resolve_noise(program, target, faults)
    params = resolve_params(program, declared, faults)
    model, holes, analysis = _form(program, declared, faults)
    properties = merge_properties(program, declared, model.calls if model else {}, analysis, faults)
    guesses = _guesses(program, declared, analysis, faults)
    pipeline = merge_pipeline(program, faults)
    stop = merge_stop(program, faults)
    columns = [measured.get(column.name, column) for column in inputs]
    by_name = {column.name: column for column in (*columns, target) if column}
    holdout = resolve_holdout(program, by_name, declared.definitions, faults)
    faults.raise_any()

    holes, units = _with_dimensions(holes, model, analysis, faults)
    others = {role: column for role in _SINGLE_ROLES if (column := single.get(role))}
    symbols = symbols_for([named.name for named in (*columns, *others.values())] + [p.name for p in params])
    others = {role: replace(column, symbol=symbols[column.name]) for role, column in others.items()}
    equation = Equation(
        target=others.get("target"),
        model=model.value if model else WHOLE,
        stated_model=model.line.right if model else None,
        stated_left=model.line.left if model else None,
        model_span=model.line.span if model else None,
        sigma=others.get("sigma"),
        weight=others.get("weight"),
        noise=noise,
    )
    spec = BoundSpec(
        equations=(equation,),
        inputs=tuple(replace(column, symbol=symbols[column.name]) for column in columns),
        holes=tuple(holes),
        definitions=declared.definitions.written,
        pipeline=pipeline,
        stop=stop,
        params=tuple(_settled(param, symbols[param.name], analysis) for param in params),
        group=others.get("group"),
        model_carries_units=analysis.carries_units,
        units=units,
        properties=tuple(dict.fromkeys([*range_of_target(program, target), *properties])),
        guesses=tuple(guesses),
        holdout=holdout,
        notes=tuple(dict.fromkeys([*analysis.notes, *noise_notes])),
    )
    check_parities(spec)
    return replace(spec, notes=(*spec.notes, *idle_notes(spec))) if model and params else spec


def _form(program: Program, declared: Declared, faults: Faults) -> tuple[Model | None, list[Hole], Analysis]:
    """The model, the trees to search for, and what they imply about dimensions."""
    measures = declared.definitions.measures
    rules = merge_rules(program.blocks("constraints"), declared.scope, faults)
    analysis = Analysis(
        measures, declared.scope, any(isinstance(rule, ConstantsCarryUnits) for rule in rules)
    )
    line = model_line(program, faults)
    if line is None:
        check_hole_names(program, (), faults)
        if measures.span:
            target = (
                Symbol(declared.scope.named(Role.TARGET)[0]) if declared.scope.named(Role.TARGET) else WHOLE
            )
            analysis.equal(target, WHOLE, measures.span, ("the target", "the formula"))
        return None, [whole_formula(program, declared, faults)], analysis
    called = {node.name: None for node in walk(line.right) if isinstance(node, Symbol | Apply)}
    check_hole_names(program, [n for n in called if is_hole(n) and not is_standing_linear(n)], faults)
    check_shared_blocks(program, declared, faults)
    with faults.gathering():
        model = resolve_model(line, declared, analysis)
        return model, model_holes(model, program, declared, rules, faults), analysis
    declared.scope.excused.update(filter(is_hole, called))
    return None, [], analysis


def _with_dimensions(
    holes: list[Hole], model: Model | None, analysis: Analysis, faults: Faults
) -> tuple[list[Hole], Units | None]:
    measures = analysis.measures
    if measures.span is None:
        return holes, None
    holes = [replace(hole, arguments=analysis.arguments(hole.name)) for hole in holes]
    spans = [(model and model.calls[hole.name].span) or measures.span for hole in holes]
    check_reach(holes, spans, analysis, faults)
    faults.raise_any()
    return holes, Units(analysis.relations, measures.system.chosen, measures.span, measures.coherent)


def _guesses(program: Program, declared: Declared, analysis: Analysis, faults: Faults) -> list[Guess]:
    guesses = []
    for line in (line for line in program.each(EquationLine) if line.keyword == "guess"):
        with faults.gathering():
            own = analysis.fork()
            guesses.append(resolve_guess(line, declared, own))
            analysis.notes += own.notes
    return guesses


def _settled(param: Param, symbol: str, analysis: Analysis) -> Param:
    unit = Conversion(dimension=analysis.resolve(unknown(param.name))) if param.infer_unit else param.unit
    return replace(param, symbol=symbol, unit=unit)
