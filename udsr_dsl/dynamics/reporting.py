"""A finished system as the user sees it: in declared units, with errors on its numbers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from udsr_dsl.dynamics.courses import Courses
from udsr_dsl.dynamics.finishing import Member, squared_errors, unexplained
from udsr_dsl.dynamics.fitting import slots_of
from udsr_dsl.dynamics.law import Law, Setting
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.result import GIVEN, SystemModel
from udsr_dsl.dynamics.terms import read_leaf
from udsr_dsl.dynamics.uncertainty import Uncertainty
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.spellings import Spelling
from udsr_dsl.expression.tree import Apply, Expr, Number, evaluate, inputs_of, size, substitute, walk
from udsr_dsl.formulas.fitting.admission import spellings_of
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.token_tables import arguments_of
from udsr_dsl.formulas.results.conversion import as_declared
from udsr_dsl.formulas.results.result import Check, Constant, HeldOut
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.checking.dynamics import PRIME, start_name
from udsr_dsl.units.system import Conversion, describe


def model_of(
    member: Member, errors: Uncertainty, setting: Setting, held_out: HeldOut | None, name: str | None = None
) -> SystemModel:
    problem, trial, noise = member.problem, member.trial, member.problem.noise
    spelling = next(spellings_of(Space(problem.bound.spec), trial.formula), Spelling())
    formula = _gathered(problem, trial.formula)
    nameless: dict[str, Expr] = {name: Number(x) for name, x in formula.values.items() if is_nameless(name)}
    params = (one for one in problem.bound.spec.params if one.name in formula.values)
    declared: dict[str, Expr] = {
        one.symbol: Number(one.unit.declared(formula.values[one.name])) for one in params
    }
    printed, named = (_equations(problem, formula, nameless, each, spelling) for each in (declared, {}))
    squares, constants = squared_errors(problem, trial.predicted), list(_constants(member, errors))
    typical = [
        np.median(cells[~np.isnan(cells)])
        for cells in (problem.courses.errors + 0 * problem.courses.measured).T
    ]
    spread = np.hypot(np.sqrt(errors.levels) * typical, noise.scatter.value if noise.scatter else 0)
    whole = Formula(trial.formula.expr, trial.formula.values, groups=trial.formula.groups)
    order = [k for k, _, _ in constants]
    sizes = [scale if constant.error is not None else math.nan for _, scale, constant in constants]
    is_stated = bool(noise.stated.all())
    return SystemModel(
        complexity=sum(map(size, printed.values())),
        bits=member.bits,
        sse=float(squares.sum()),
        r2=1 - unexplained(problem, trial.predicted),
        rmse=math.sqrt(squares.mean()),
        chi2=noise.chi2(trial.predicted) if is_stated else None,
        dof=errors.freedom if is_stated else None,
        constants=tuple(constant for _, _, constant in constants),
        initial=tuple(_starts(member, errors, setting)),
        covariance=errors.covariance[np.ix_(order, order)] / np.outer(sizes, sizes),
        checks=tuple(Check(one.property.text, one.holds, one.method) for one in member.verdicts),
        holes=_holes(problem, formula, nameless, spelling),
        held_out=held_out,
        name=name,
        _law=Law(whole, errors.covariance, spread, errors.freedom, printed, named),
        _setting=setting,
    )


def _gathered(problem: Problem, formula: Formula) -> Formula:
    """What was solved for is multiplied out, where that is shorter, so that its terms can cancel."""
    bodies = dict(formula.bodies)
    for name in (called.name for called in problem.solved if isinstance(called, Apply)):
        from udsr_dsl.expression.symbolic import from_sympy, to_sympy

        expanded = to_sympy(bodies[name]).expand(power_exp=False, log=False)
        found = from_sympy(expanded, read_leaf)
        bodies[name] = min(found, bodies[name], key=size)
    return replace(formula, bodies=bodies)


def _equations(
    problem: Problem,
    formula: Formula,
    numbers: Mapping[str, Expr],
    params: Mapping[str, Expr],
    spelling: Spelling,
) -> dict[str, Expr]:
    """The `params` go in after the conversion, so that they show as they were declared."""
    bound, rights, found = problem.bound, problem.equations(formula), {}
    for one in (*bound.rates, *bound.targets):
        assert one.target is not None
        right = as_declared(substitute(rights[one.target.name], numbers), bound.view(one))
        found[one.target.symbol] = spelling.of(substitute(right, params), set(formula.values.values()))
    return found


def _holes(
    problem: Problem, formula: Formula, numbers: Mapping[str, Expr], spelling: Spelling
) -> dict[str, str]:
    stated = (one.stated_model for one in problem.bound.spec.equations if one.stated_model)
    calls = [node for model in stated for node in walk(model) if isinstance(node, Apply)]
    firsts = {node.name: node for node in reversed(calls) if not node.name.endswith(PRIME)}
    return {
        name[1:]: to_text(
            spelling.of(substitute(body, {**numbers, **arguments_of(firsts[name])}), formula.values.values())
        )
        for name, body in formula.bodies.items()
        if name in firsts
    }


def _constant(
    name: str, k: int, unit: Conversion, group: str | None, member: Member, errors: Uncertainty
) -> Constant:
    error = math.sqrt(errors.covariance[k, k]) / unit.scale
    value, has_error = (
        unit.declared(float(member.trial.numbers[k])),
        errors.freedom > 0 and not errors.flags[k],
    )
    return Constant(name, value, error if has_error else None, unit.text or None, errors.flags[k], group)


def _slots(member: Member) -> dict[str, list[int]]:
    formula = member.trial.formula
    slots = slots_of(formula, len(member.problem.courses.labels)).T.tolist()
    return dict(zip([*formula.groups, *formula.values], slots, strict=True))


def _constants(member: Member, errors: Uncertainty) -> Iterator[tuple[int, float, Constant]]:
    """With its position and its unit's scale: each param as declared, and then the nameless numbers."""
    spec, slots, labels = member.problem.bound.spec, _slots(member), member.problem.courses.labels
    for param in (param for param in spec.params if param.name in slots):
        unit = param.unit
        if param.infer_unit and not unit.dimension.unknowns:
            unit = replace(unit, text=describe(unit.dimension, spec.units))
        for k, label in zip(slots[param.name], labels if param.per_group else [None], strict=False):
            yield k, unit.scale, _constant(param.name, k, unit, label, member, errors)
    taken = {*(param.name for param in spec.params), *(column.symbol for column in spec.inputs)}
    fresh = (f"c{n}" for n in itertools.count(1) if f"c{n}" not in taken)
    for k, *_ in (slots[name] for name in slots if is_nameless(name)):
        yield k, 1.0, _constant(next(fresh), k, Conversion(), None, member, errors)


def _starts(member: Member, errors: Uncertainty, setting: Setting) -> Iterator[Constant]:
    formula, slots, courses = member.trial.formula, _slots(member), member.problem.courses
    known = {name: x[courses.firsts] for name, x in courses.inputs.items()}
    known |= {name: member.trial.numbers[each] for name, each in slots.items()}
    for column, start in zip(setting.states, setting.system.parts(formula.expr).starts, strict=True):
        values, unit = evaluate(start, known) + np.zeros(len(courses.labels)), column.unit
        for i, label in enumerate(courses.labels):
            group = label if setting.reading.group else None
            if inputs_of(start) == [start_name(column.name)]:
                yield _constant(column.name, slots[start_name(column.name)][i], unit, group, member, errors)
            else:
                yield Constant(
                    column.name, unit.declared(float(values[i])), None, unit.text or None, GIVEN, group
                )


def rows_of(courses: Courses, cells: np.ndarray) -> tuple[int, ...]:
    """The positions in the table of the rows that have a cell in this mask."""
    return tuple(np.unique(courses.places[courses.cells[0][cells]]).tolist())
