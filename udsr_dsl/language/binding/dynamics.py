"""A spec of differential equations, joined to the columns of a table. Formulas are in working units."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from udsr_dsl.errors import DataError, Diagnostic, Span, fault
from udsr_dsl.expression.tree import Expr, evaluate, inputs_of
from udsr_dsl.language.binding.columns import automatic_inputs, check_table
from udsr_dsl.language.binding.headers import find_header
from udsr_dsl.language.bound import BoundSpec, Column, Equation
from udsr_dsl.language.checking import resolution
from udsr_dsl.language.checking.columns import assume_inputs, declared_columns, names_in
from udsr_dsl.language.checking.dynamics import PRIME, START_TIME, Lowering, start_name
from udsr_dsl.language.checking.measures import resolve_measures
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.syntax.nodes import (
    ColumnLine,
    EquationLine,
    InitialLine,
    NoiseLine,
    Program,
    Statement,
    UnitLine,
    Word,
    named_nodes,
)
from udsr_dsl.numerics.likelihoods import AUTO
from udsr_dsl.units.system import Conversion

_DAY = 86_400.0  # seconds


@dataclass(frozen=True)
class Conserved:
    expr: Expr
    text: str
    span: Span


@dataclass(frozen=True)
class BoundDynamics:
    """`spec.equations` are the `rates` of the `states`, then the `targets`, the given starts and the guesses.

    `slopes` are the first derivatives of second-order states, by the state's name. `measured` are the states
    and targets that have a column. `starts` are the given ones, by a state's or a slope's name. `day` is one
    day on the clock. `guesses` maps each guessed system to the formulas that it gives, by rate or target.
    """

    spec: BoundSpec
    time: Column
    day: float
    states: tuple[Column, ...]
    slopes: Mapping[str, Column]
    inputs: tuple[Column, ...]
    group: Column | None
    measured: tuple[Column, ...]
    sigmas: Mapping[str, Column]
    rates: tuple[Equation, ...]
    targets: tuple[Equation, ...]
    starts: Mapping[str, Expr]
    start_time: float | None
    conserved: tuple[Conserved, ...]
    guesses: Mapping[str, Mapping[str, Expr]]
    names_time: bool
    is_plain: bool  # whether it is fitted by the plain sum of squares
    chooses_noise: bool

    def view(self, equation: Equation) -> BoundSpec:
        """For code that handles one equation."""
        return replace(self.spec, equations=(equation,))


def check(program: Program, faults: Faults) -> None:
    _resolve(program, _assumed_states(program), faults)


def bind_dynamics(program: Program, table: Mapping[str, bool] | None) -> BoundDynamics:
    if table is None:
        return _resolve(program, _assumed_states(program), Faults())
    lowering = Lowering(program, _assumed_states(program), Faults())
    absent = [line for line in program.column_lines("target") if line not in lowering.targets]
    absent += program.column_lines("hidden")
    # For the table's checks, which want a target, the clock stands in for one.
    lines = [line for line in program.statements if line not in absent]
    present = replace(program, inherited=(), own=(*lines, lowering.time._replace(role="target")))
    check_table(present, table)
    claimed = {find_header(line.header, table) for line in present.columns}
    hidden = {line.name.text for line in absent if line.role == "hidden"}
    spare = {header: numeric for header, numeric in table.items() if header not in hidden}
    found: list[ColumnLine] = []
    if not program.column_lines("state") and any(spare[one] for one in spare.keys() - claimed):
        found = [_state(one.name, one.header, program.start) for one in automatic_inputs(present, spare)]
    if not (found or program.column_lines("state") or (hidden and lowering.targets)):
        hint = "a state is a numeric column besides the time; name one with `state` to see why it is not"
        raise DataError(Diagnostic("no-state", "no column is left to be a state", lowering.time.span, hint))
    return _resolve(program, found, Faults())


def _state(name: str, header: str, span: Span) -> ColumnLine:
    return ColumnLine("state", Word(name, span), header, span)


def _assumed_states(program: Program) -> list[ColumnLine]:
    """Without a `state` line or a table: the names that only a column could explain."""
    if program.column_lines("state"):
        return []
    lefts = [node.name for line in program.each(EquationLine) for node in named_nodes(line.left)]
    names = [name.rstrip(PRIME) for name in lefts if name.endswith(PRIME)]
    names += [word.text.rstrip(PRIME) for line in program.each(InitialLine) for word in line.names]
    names += [column.name for column in assume_inputs(program, [] if names else ["x1", "x2"])]
    taken = names_in(program)
    return [_state(name, name, program.start) for name in dict.fromkeys(names) if name not in taken]


def _resolve(program: Program, found: list[ColumnLine], faults: Faults) -> BoundDynamics:
    lowering = Lowering(program, found, faults)
    lowered = lowering.program()
    spec = _with_primed_symbols(resolution.resolve(lowered, declared_columns(lowered, "input"), faults))
    equations = {one.target.name: one for one in spec.equations if one.target}
    columns = {one.name: one for one in (*spec.inputs, *(each.target for each in spec.equations)) if one}
    time, day = _clock(lowering, columns[lowering.time.name.text], program)
    states = [*lowering.rates, *lowering.slopes]
    starts = {name: equations[start_name(name)].model for name in states if start_name(name) in equations}
    conserved = [Conserved(spec.definitions[one.text].body, one.text, one.span) for one in lowering.conserved]
    for one in conserved:
        if not (used := set(inputs_of(one.expr)).intersection(columns)) or not used.issubset(states):
            hint = "it may hold states, their slopes, consts and params"
            raise fault("bad-property", "what is conserved must be a formula of the states", one.span, hint)
    for name, start in starts.items():
        if not set(inputs_of(start)).isdisjoint([*states, time.name]):
            span, hint = equations[start_name(name)].model_span, "use numbers, consts, params and inputs"
            raise fault("misused-name", "a start cannot depend on a state or on the time", span, hint)
    if spec.equations[0].with_scatter and len(program.column_lines("sigma")) != 1:
        hint = "without stated errors each column's noise is fitted anyway; with several, leave it out"
        span = program.each(NoiseLine)[-1].name.span
        raise fault("bad-noise", "here `with scatter` needs exactly one `sigma` column", span, hint)
    guesses: dict[str, dict[str, Expr]] = {}
    for guess in lowering.guesses:
        guesses.setdefault(guess.system, {})[guess.subject] = equations[guess.target].model
    sigmas = {**spec.input_sigmas, **{name: one.sigma for name, one in equations.items() if one.sigma}}
    noise = [line.name.text for line in program.each(NoiseLine)[-1:]]
    return BoundDynamics(
        spec=spec,
        time=time,
        day=day,
        states=tuple(columns[name] for name in lowering.rates),
        slopes={name[:-1]: columns[name] for name in lowering.slopes},
        inputs=tuple(columns[line.name.text] for line in program.column_lines("input")),
        group=next(iter(declared_columns(program, "group")), None),
        measured=tuple(columns[line.name.text] for line in lowering.measured),
        sigmas=sigmas,
        rates=tuple(equations[rate] for rate in lowering.rates.values()),
        targets=tuple(equations[line.name.text] for line in lowering.targets),
        starts=starts,
        start_time=float(evaluate(at.body, {})) if (at := spec.definitions.get(START_TIME)) else None,
        conserved=tuple(conserved),
        guesses=guesses,
        names_time=lowering.names_time,
        is_plain=not (noise or sigmas or spec.holes),
        chooses_noise=(noise == [AUTO] or bool(spec.holes and not noise)) and not sigmas,
    )


def _with_primed_symbols(spec: BoundSpec) -> BoundSpec:
    """A derivative prints as its state does, with primes."""
    symbols = {column.name: column.symbol for column in spec.inputs}

    def primed(column: Column) -> Column:
        state = column.name.rstrip(PRIME)
        return (
            replace(column, symbol=symbols[state] + column.name[len(state) :]) if state in symbols else column
        )

    equations = (replace(one, target=one.target and primed(one.target)) for one in spec.equations)
    return replace(spec, inputs=tuple(map(primed, spec.inputs)), equations=tuple(equations))


def _clock(lowering: Lowering, time: Column, program: Program) -> tuple[Column, float]:
    """Its column, and the length of a day on it. Without a unit, a clock of dates counts days."""
    if not (unit := lowering.time.unit):
        return time, 1.0
    alone: tuple[Statement, ...] = (*program.each(UnitLine), lowering.time._replace(role="input"))
    seconds = (
        resolve_measures(replace(program, inherited=(), own=alone), Faults()).conversion(time.name).scale
    )
    time = replace(time, unit=Conversion(unit.text)) if lowering.time_is_a_label else time
    return time, _DAY / seconds * time.unit.scale
