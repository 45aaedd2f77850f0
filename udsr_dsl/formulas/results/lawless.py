"""When the data show no law, or are too few to show one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from udsr_dsl.expression.tree import Number, inputs_of
from udsr_dsl.formulas.fitting.admission import keeps_rules
from udsr_dsl.formulas.fitting.description_length import REAL_BITS, residual_bits
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.results.consistency import unit_equations
from udsr_dsl.formulas.results.finishing import Finisher, Member
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import UNBOUNDED, Kind
from udsr_dsl.units.dimensions import Equations

_SPARE_ROWS = 4  # beyond a formula's fitted numbers; on fewer, some formula or other always fits


def constant_member(space: Space, problem: Problem, finisher: Finisher) -> Member | None:
    """The best constant, if the spec allows one. No search looks for it, and every law has to beat it."""
    spec = space.spec
    for position, token in enumerate(() if spec.equation.stated_model else spec.tokens):
        has_one = token.kind is Kind.CONST or Number(1) in token.basis
        if has_one and token.range == UNBOUNDED and space.admits_one((position,)):
            values: dict[str, float] = {}
            level = new_number(values, float(np.mean(problem.data.target)) or 1.0)
            formula = Formula(spec.equation.model, values, {spec.holes[0].name: level})
            if keeps_rules(space, formula) and Equations(unit_equations(formula, spec)).consistent:
                member = finisher.measure((position,), formula)
                return member if member and member.has_shape else None
    return None


def law_notes(best: Member, problem: Problem) -> Iterator[str]:
    """For a formula that was searched for."""
    rows, numbers, final = problem.data.rows, len(best.fit.numbers), problem.final
    is_constant = not problem.data.inputs.keys() & set(inputs_of(best.fit.formula.expr))
    gain = residual_bits(1.0, final) - residual_bits(best.loss, final)
    if rows < max(1, numbers) + _SPARE_ROWS:
        count = "1 row" if rows == 1 else f"{rows} rows"
        yield f"Warning: too few rows. With {count} the data cannot tell one law from another; measure more."
    if is_constant and not best.fit.formula.groups and best.loss > problem.likelihood.floor:
        yield "Warning: no law found. No formula describes the target better than a constant does."
    elif not is_constant and gain < REAL_BITS * (1 + numbers):
        yield "Warning: no law found. The best formula that the spec allows hardly improves on a constant."
