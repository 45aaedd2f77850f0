"""Judge a written formula by everything that a spec states: its space, and then its required properties."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Expr, inputs_of, write_out
from udsr_dsl.family.protocol import Judgement
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.multistart import STARTS, fit_from_many_starts, stated_formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.required import Shape
from udsr_dsl.formulas.properties.checker import Verdict
from udsr_dsl.formulas.space.explain import explain
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import BoundSpec


def judge(space: Space, data: Dataset | None, formula: Expr) -> Judgement:
    spec, verdict = space.spec, explain(space, formula, as_hole=True)
    tokens = tuple(space.names[step.token] for step in verdict.reading)
    if verdict.objections or not spec.properties:
        return Judgement(tokens, verdict.objections)
    bodies = {hole.name: write_out(verdict.filling[hole.name], hole.definitions) for hole in spec.holes}
    verdicts = _shape_verdicts(spec, data, Formula(spec.equation.model, {}, bodies))
    if isinstance(verdicts, str):
        return Judgement(tokens, (), (f"`require` was not checked: {verdicts}.",))
    broken = tuple((failure(spec, v), v.property.span) for v in verdicts if not v.holds)
    return Judgement(
        tokens, broken, tuple(f"`{v.property.text}` holds ({v.method})" for v in verdicts if v.holds)
    )


def failure(spec: BoundSpec, verdict: Verdict) -> str:
    units = {column.name: column.unit for column in spec.inputs}
    point = [f"{name} = {units[name].declared(x):.4g}" for name, x in verdict.where.items()]
    return f"`{verdict.property.text}` fails" + f" at {', '.join(point)}" * bool(point)


def _shape_verdicts(spec: BoundSpec, data: Dataset | None, formula: Formula) -> list[Verdict] | str:
    """The verdicts, or why there are none. Params and CONSTs are first fitted to the data, freely."""
    symbols = inputs_of(formula.expr)
    if "LINEAR" in symbols:
        return "write out the terms of LINEAR"
    if data:
        problem = Problem(replace(spec, properties=()), data, rng := np.random.default_rng(0))
        start = stated_formula(formula, spec, problem.trial)
        optima = fit_from_many_starts(start, problem, rng, STARTS // 4, math.inf)[0]
        return Shape(spec, data, problem.starts).verdicts(optima[0].formula if optima else start)
    if spec.params or "CONST" in symbols:
        return "give a data file, to fit its numbers to"
    if not all(column.range for column in spec.inputs):
        return "give a data file, or a range for each input"
    ends = {
        column.name: np.array([x for x in column.range or () if math.isfinite(x)] or [1.0])
        for column in spec.inputs
    }
    columns = {name: np.resize(values, 2) for name, values in ends.items()}
    return Shape(spec, Dataset(columns, np.zeros(2)), {}).verdicts(formula)
