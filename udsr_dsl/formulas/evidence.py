"""Gathering what a report needs, while the spec and the data are at hand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.errors import Span
from udsr_dsl.formulas.summary import METHODS
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec, Column
from udsr_dsl.language.rules import SOFT_RULES, ConstantsCarryUnits
from udsr_dsl.results.evidence import Evidence, Prior, Rows, Step
from udsr_dsl.results.result import Model

_MOST_ROWS = 2_000
_MASKED = "masked out while sampling, and checked on every proposed expression"


def evidence_of(
    spec: BoundSpec, data: Dataset, held: np.ndarray, best: Model, course: Sequence[Step]
) -> Evidence:
    assert spec.target is not None
    units = {column.symbol: column.unit.text for column in (spec.target, *spec.inputs) if column.unit.text}
    return Evidence(
        _rows(spec, data, held), spec.target.header, units, tuple(_priors(spec, best)), tuple(course)
    )


def _rows(spec: BoundSpec, data: Dataset, held: np.ndarray) -> Rows:
    assert spec.target is not None
    shown = np.sort(np.random.default_rng(0).choice(data.rows, min(data.rows, _MOST_ROWS), replace=False))

    def declared(column: Column, values: np.ndarray) -> np.ndarray:
        return (values[shown] - column.unit.offset) / column.unit.scale

    return Rows(
        count=data.rows,
        inputs={column.symbol: declared(column, data.inputs[column.name]) for column in spec.inputs},
        observed=declared(spec.target, data.target),
        held=held[shown],
        sigma=1 / (data.weights[shown] * spec.target.unit.scale)
        if spec.sigma and data.weights is not None
        else None,
        groups=None if data.groups is None else data.groups[shown],
        labels=data.labels,
    )


def _place(span: Span) -> str:
    return f"{Path(span.file).name}:{span.line}"


def _priors(spec: BoundSpec, best: Model) -> Iterator[Prior]:
    if spec.model_span:
        how = (
            "every candidate is this form with its holes filled"
            if spec.holes
            else "only its numbers were fitted"
        )
        yield Prior(spec.model_span.text, _place(spec.model_span), how)
    if spec.units:
        yield Prior(
            "dimensional consistency",
            _place(spec.units.span),
            _MASKED if spec.holes else "checked in the spec",
        )
    for stated, check in zip(spec.properties, best.checks, strict=True):
        yield Prior(check.property, _place(stated.span), METHODS[check.method])
    for param in (param for param in spec.params if param.span):
        assert param.span is not None
        if param.range != UNBOUNDED:
            ends = "..".join(f"{(end - param.unit.offset) / param.unit.scale:g}" for end in param.range)
            yield Prior(f"{param.name} in {ends}", _place(param.span), "a bound on every step of every fit")
        if param.prior is not None and param.start is not None:
            start, width = (
                (param.start - param.unit.offset) / param.unit.scale,
                param.prior / param.unit.scale,
            )
            yield Prior(
                f"{param.name} = {start:g} ± {width:g}", _place(param.span), "soft: a term of the likelihood"
            )
    for hole in spec.holes:
        of = f" in {hole.name}" * (spec.stated_model is not None)
        names = " ".join(dict.fromkeys(token.name for token in hole.tokens))
        yield Prior(
            f"tokens{of}: {names}", _place(hole.library_span), "expressions are built from these alone"
        )
        if hole.grammar:
            yield Prior(f"the grammar{of}", _place(hole.grammar.span), _MASKED)
        for rule in (rule for rule in hole.rules if not isinstance(rule, ConstantsCarryUnits)):
            how = (
                "soft: it shifts probabilities, and forbids nothing"
                if isinstance(rule, SOFT_RULES)
                else _MASKED
            )
            yield Prior(rule.text + of, _place(rule.span), how)
