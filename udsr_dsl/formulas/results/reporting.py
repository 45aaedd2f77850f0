"""A finished formula as the user sees it: in declared units, with errors and units on its numbers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Expr, Number, calls_in, substitute
from udsr_dsl.family.digits import value_and_error
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.row_errors import row_errors
from udsr_dsl.formulas.fitting.token_tables import arguments_of
from udsr_dsl.formulas.results.consistency import units_of_numbers
from udsr_dsl.formulas.results.evidence import legend_of
from udsr_dsl.formulas.results.finishing import Member
from udsr_dsl.formulas.results.keeping import spelling_for
from udsr_dsl.formulas.results.loosening import with_plain_numbers_free
from udsr_dsl.formulas.results.noise import Noise, Scatter, chi2_notes, noise_notes, uneven_notes
from udsr_dsl.formulas.results.quoting import symbolic
from udsr_dsl.formulas.results.result import Check, Constant, Model, Recipe, Snapped
from udsr_dsl.formulas.results.threshold_errors import with_thresholds
from udsr_dsl.formulas.results.uncertainty import AT_LOWER, AT_UPPER, uncertainty, under_requirements
from udsr_dsl.formulas.results.validation import held_out_error, quoted_rows, rmse_of
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec
from udsr_dsl.numerics.likelihoods import Relative
from udsr_dsl.units.system import Conversion

_FREE_ERRORS = " The errors of the constants are those of that fit, with whole and half exponents held."
_LONGEST_PART = 48  # characters of a formula that a note quotes


class Numbers(NamedTuple):
    """What is said of a formula's fitted numbers. `covariance` is that of the `constants`."""

    constants: tuple[Constant, ...]
    covariance: np.ndarray
    freedom: int
    snapped: tuple[Snapped, ...]


def model_of(
    member: Member,
    problem: Problem,
    names: Sequence[str],
    held: Dataset | None,
    numbers: Numbers | None = None,
    noiseless: bool = False,
) -> Model:
    """`names` are those of the space's tokens, and `held` the rows held out. A joint fit gives `numbers`.

    The data are `noiseless` if some formula fits exactly. What the others leave is then no noise.
    """
    spec, likelihood, formula = problem.spec, problem.likelihood, member.fit.formula
    constants, covariance, freedom, snapped = numbers or _constants(member, problem, noiseless)
    groups = {
        param.symbol: {c.group or "": c.value for c in constants if c.name == param.name}
        for param in spec.params
        if param.name in formula.groups
    }
    headers = {column.symbol: column.header for column in spec.inputs}
    recipe = Recipe(member.expr, headers, member.digits, spec.group.header if spec.group else None, groups)
    rows = quoted_rows(problem)
    loss = member.loss if rows is problem.data else type(likelihood)(rows).loss(rows, formula.predict(rows))
    return Model(
        text=to_text(member.expr),
        tokens=tuple(names[token] for token in member.tokens),
        complexity=member.complexity,
        r2=1 - loss,
        rmse=rmse_of(formula, rows, spec),
        bits=member.bits,
        constants=constants,
        covariance=covariance,
        chi2=member.loss / likelihood.loss_per_chi2 if likelihood.absolute else None,
        dof=freedom if likelihood.absolute else None,
        checks=tuple(Check(v.property.text, v.holds, v.method) for v in member.verdicts),
        holes=_holes(formula, spec),
        snapped=snapped,
        _recipe=recipe,
        held_out=held_out_error(formula, problem, held) if held else None,
        _legend=legend_of(spec),
        _symbolic=symbolic(member, constants, problem),
    )


def noise_of(member: Member, problem: Problem) -> Noise:
    spec, equation, weighting = problem.spec, problem.spec.equation, problem.equation.weighting
    scatter = None
    if equation.with_scatter and (found := row_errors(equation, weighting.kept, member.fit.formula).scatter):
        scale = 1.0 if equation.noise == Relative.name else spec.target.unit.scale
        scatter = Scatter(found[0] / scale, found[1] / scale)
    uncertain = [spec.target] * bool(equation.sigma) + [x for x in spec.inputs if x.name in spec.input_sigmas]
    symbols = tuple(column.symbol for column in uncertain)
    return Noise(equation.noise, scatter, weighting.named, equation.chooses_noise, symbols)


def notes_on_noise(noise: Noise, member: Member, problem: Problem) -> Iterator[str]:
    target, likelihood = problem.spec.target, problem.likelihood
    yield from noise_notes(noise, target.unit.text * (target.unit.text != "1"))
    fit = member.free.measured if member.free else member.fit
    if member.loss > likelihood.floor:
        found = uncertainty(fit, problem.final)
        if likelihood.absolute:
            chi2 = member.loss / likelihood.loss_per_chi2
            yield from chi2_notes(noise, chi2, found.freedom, found.widened)
        else:
            uneven = uncertainty(fit, problem.final, may_be_uneven=True)
            yield from uneven_notes(noise, np.diag(found.covariance), np.diag(uneven.covariance))


def params_of(model: Model, spec: BoundSpec) -> dict[str, Any]:
    """Each param that a formula uses, as its value and error, or as a map from group label to those."""
    params: dict[str, Any] = {}
    for param in spec.params:
        for constant in (c for c in model.constants if c.name == param.name):
            entry = {key: getattr(constant, key) for key in ("value", "error", "unit", "flag")}
            if constant.group is None:
                params[param.name] = entry
            else:
                params.setdefault(param.name, {})[constant.group] = entry | {"symbol": param.symbol}
    return params


def snapping_notes(model: Model) -> Iterator[str]:
    def told(number: Snapped) -> str:
        value, error = value_and_error(number.free_value, number.error)
        part = number.part[:_LONGEST_PART] + "..." * (len(number.part) > _LONGEST_PART)
        measured = f"{value} ± {error}" if number.error else value
        if part.lstrip("-") == f"{number.value:.4g}":
            return f"the term {number.value:.4g} is {measured}"
        return f"the {number.role} {number.value:.4g} of `{part}` is {measured}"

    if model.snapped:
        note = f"Some numbers are snapped. Fitted freely, {'; '.join(map(told, model.snapped))}."
        yield note + _FREE_ERRORS * bool(model.constants)


def unit_notes(model: Model, spec: BoundSpec) -> Iterator[str]:
    """Where declared units disagree, numbers given for a `?` param may not be in the unit that was meant."""
    mixed = any(column.unit.scale != 1 for column in spec.inputs if column.unit.dimension)
    units = {constant.name: constant.unit for constant in model.constants}
    for param in (param for param in spec.params if mixed and param.infer_unit and param.name in units):
        if param.start is not None or param.range != UNBOUNDED:
            yield f"The start and range of {param.name} are read in its inferred unit, {units[param.name]}."


def _constants(member: Member, problem: Problem, noiseless: bool) -> Numbers:
    """The shared params as they were declared, then the nameless numbers, then each per-group param."""
    fit, spec = member.fit, problem.spec
    params, units = {param.name: param for param in spec.params}, units_of_numbers(fit.formula, spec)
    names, numbers, final = fit.names, fit.numbers.tolist(), problem.final
    is_chosen = spec.equation.chooses_noise and not noiseless
    if member.free:
        found = under_requirements(fit, member.free.measured, final, is_chosen)
    else:
        found = uncertainty(fit, final, is_chosen)
    loosens = member.tokens and not noiseless
    found, snapped = with_plain_numbers_free(fit, found, problem) if loosens else (found, ())
    found = with_thresholds(found, fit, final)
    places = {name: (2 * param.per_group, i) for i, (name, param) in enumerate(params.items())}
    order = sorted(range(len(names)), key=lambda k: places.get(names[k], (1, k)))
    taken = {*params, *(column.symbol for column in spec.inputs)}
    fresh = (f"c{n}" for n in itertools.count(1) if f"c{n}" not in taken)
    constants, scales = [], []
    for k in order:
        name = names[k]
        unit = params[name].unit if name in params else Conversion()
        error = math.sqrt(found.covariance[k, k]) / unit.scale
        group = problem.data.labels[k // len(fit.formula.groups)] if name in fit.formula.groups else None
        value, shown = unit.declared(numbers[k]), next(fresh) if is_nameless(name) else name
        if found.flags[k] in (AT_LOWER, AT_UPPER) and (unit.offset or unit.scale != 1):
            value = float(f"{value:.12g}")  # the bound as declared, without the error of two conversions
        finite = error if math.isfinite(error) else None
        constants.append(Constant(shown, value, finite, units[name], found.flags[k] or None, group))
        scales.append(unit.scale)
    covariance = found.covariance[np.ix_(order, order)] / np.outer(scales, scales)
    return Numbers(tuple(constants), covariance, found.freedom, snapped)


def _holes(formula: Formula, spec: BoundSpec) -> dict[str, str]:
    if spec.equation.stated_model is None:
        return {}
    numbers: dict[str, Expr] = {name: Number(x) for name, x in formula.values.items() if is_nameless(name)}
    spelling = spelling_for(spec, formula)
    stated, holes = spec.equation.stated_model, {}
    for name, body in formula.bodies.items():
        for called in itertools.islice(calls_in(stated, name), 1):
            own = substitute(body, {**numbers, **arguments_of(called)})
            holes[name[1:]] = to_text(spelling.of(own, formula.values.values()))
    return holes
