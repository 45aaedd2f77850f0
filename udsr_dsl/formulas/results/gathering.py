"""Gathering what a report needs, while the spec and the data are at hand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.errors import Span
from udsr_dsl.formulas.components.aif.subspec import obstacle
from udsr_dsl.formulas.results.evidence import Conditions, Evidence, Prior, Rows, Step, legend_of
from udsr_dsl.formulas.results.noise import Noise
from udsr_dsl.formulas.results.result import Model
from udsr_dsl.formulas.results.summary import METHODS
from udsr_dsl.formulas.search.registry import kinds_asked_for
from udsr_dsl.formulas.space.printed import demands_of
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec, Column, Hole, Range
from udsr_dsl.language.rules.kinds import ENFORCED
from udsr_dsl.language.syntax.nodes import is_standing_linear
from udsr_dsl.numerics.likelihoods import LIKELIHOODS
from udsr_dsl.units.system import Conversion

_MOST_ROWS = 2_000  # that a result keeps: enough for plots and bands, and small on disk
_IN_PRINT = "enforced on the tokens of every candidate, and checked on each formula as printed"
_BOUNDED = "enforced as a bound of the fit"


def evidence_of(
    spec: BoundSpec, data: Dataset, held: np.ndarray, best: Model, course: Sequence[Step], noise: Noise
) -> Evidence:
    priors = (*_form(spec), *_properties(spec, best), *_params(spec, best))
    priors += tuple(prior for hole in spec.holes for prior in _of_a_hole(spec, hole))
    holdout = spec.holdout.text if spec.holdout else None
    rows, conditions = _rows(spec, data, held, noise), _conditions(spec, data, held)
    scatter = noise.scatter.value if noise.scatter else 0.0
    return Evidence(rows, legend_of(spec), noise.kind, holdout, priors, tuple(course), conditions, scatter)


def _rows(spec: BoundSpec, data: Dataset, held: np.ndarray, noise: Noise) -> Rows:
    shown = np.sort(np.random.default_rng(0).choice(data.rows, min(data.rows, _MOST_ROWS), replace=False))

    def declared(column: Column, values: np.ndarray) -> np.ndarray:
        return column.unit.declared(values[shown])

    return Rows(
        count=data.rows,
        inputs={column.symbol: declared(column, data.inputs[column.name]) for column in spec.inputs},
        observed=declared(spec.target, data.target),
        held=held[shown],
        sigma=1 / (data.weights[shown] * spec.target.unit.scale)
        if spec.equation.sigma and data.weights is not None
        else None,
        groups=None if data.groups is None else data.groups[shown],
        labels=data.labels,
        weights=weights[shown] if (weights := _stated_weights(spec, data)) is not None else None,
        outlying=np.isin(data.places[shown], noise.outliers) if noise.outliers else None,
        input_sigmas={
            x.symbol: data.input_errors[x.name][shown] / x.unit.scale
            for x in spec.inputs
            if x.name in data.input_errors
        },
    )


def _conditions(spec: BoundSpec, data: Dataset, held: np.ndarray) -> Conditions:
    equation = spec.equation

    def ends(column: Column, values: Sequence[float] | np.ndarray) -> list[float]:
        return [float(column.unit.declared(end(values))) for end in (np.min, np.max)]

    uncertain = {spec.target: equation.sigma} | {x: spec.input_sigmas.get(x.name) for x in spec.inputs}
    return Conditions(
        ranges={x.symbol: ends(x, x.range) for x in spec.inputs if x.range},
        extents={x.symbol: ends(x, data.inputs[x.name][~held]) for x in spec.inputs},
        sigmas={x.symbol: (s.header, s.unit.scale / x.unit.scale) for x, s in uncertain.items() if s},
        weight_header=equation.weight.header if equation.weight else None,
        zero=spec.target.unit.declared(0.0),
    )


def _stated_weights(spec: BoundSpec, data: Dataset) -> np.ndarray | None:
    """The `weight` column, out of the weights of the fit."""
    if spec.equation.weight is None or data.weights is None:
        return None
    errors = LIKELIHOODS[spec.equation.noise].row_errors(data.target)
    return (data.weights * (1.0 if errors is None else errors)) ** 2


def _prior(text: str, span: Span | None, verified: str) -> Prior:
    return Prior(text, f"{Path(span.file).name}:{span.line}" if span else "", verified)


def _range(ends: Range, unit: Conversion) -> str:
    return "..".join(f"{unit.declared(end):.12g}" for end in ends)


def _form(spec: BoundSpec) -> Iterator[Prior]:
    if spec.equation.model_span:
        how = "every candidate is this form, with its holes filled" if spec.holes else "only its numbers vary"
        yield _prior(spec.equation.model_span.text, spec.equation.model_span, f"by construction: {how}")
    if spec.units:
        how = "enforced on every candidate" if spec.holes else "checked when the spec was read"
        yield _prior("dimensional consistency", spec.units.span, how)


def _properties(spec: BoundSpec, best: Model) -> Iterator[Prior]:
    for stated, check in zip(spec.properties, best.checks, strict=True):
        yield _prior(check.property, stated.span, METHODS[check.method])
    for column in spec.inputs if spec.properties else ():
        if column.range:
            text = f"{column.name} in {_range(column.range, column.unit)}"
            yield _prior(text, column.span, "the range over which required properties are checked")


def _params(spec: BoundSpec, best: Model) -> Iterator[Prior]:
    for param in spec.params:
        flags = [constant.flag for constant in best.constants if constant.name == param.name]
        unused = "" if flags else f"the chosen formula has no {param.name}"
        if param.range != UNBOUNDED:
            reached = "".join(f"; {param.name} is {flag}" for flag in dict.fromkeys(flags) if flag)
            text = f"{param.name} in {_range(param.range, param.unit)}"
            yield _prior(text, param.span, unused or _BOUNDED + reached)
        if param.prior is not None and param.start is not None:
            start, width = param.unit.declared(param.start), param.prior / param.unit.scale
            how = "soft: the fit pays for the distance from this value"
            yield _prior(f"{param.name} = {start:.15g} ± {width:g}", param.span, unused or how)


def _of_a_hole(spec: BoundSpec, hole: Hole) -> Iterator[Prior]:
    of = f" in {hole.name}" * (spec.equation.stated_model is not None)
    names = " ".join(dict.fromkeys(token.name for token in hole.tokens))
    is_stated = names == "LINEAR" and is_standing_linear(hole.name)
    if not is_stated:
        yield _prior(f"tokens{of}: {names}", hole.library_span, "by construction: candidates have no others")
    for token in hole.tokens:
        if token.range != UNBOUNDED:
            text = f"{token.name}(range = {_range(token.range, Conversion())}){of}"
            yield _prior(text, token.span or hole.library_span, _BOUNDED)
        if token.max_terms is not None:
            text = f"{token.name}(terms = {token.max_terms}){of}"
            yield _prior(text, token.span or hole.library_span, "enforced whenever its terms are chosen")
    if hole.grammar:
        yield _prior(f"the grammar{of}", hole.grammar.span, _IN_PRINT)
    in_parts = ", or of each part of one that aif put together" * bool(
        "aif" in kinds_asked_for(spec.pipeline) and not obstacle(spec)
    )
    for rule in () if is_stated else hole.rules:
        if any(demands_of(rule)):
            yield _prior(rule.text + of, rule.span, _IN_PRINT)
        elif rule.effect:
            yield _prior(
                rule.text + of,
                rule.span,
                rule.effect + in_parts * (rule.effect is ENFORCED and rule.binds_parts),
            )
