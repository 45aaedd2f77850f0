"""Differential equations as a `Family`. The compiled parts are imported on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from udsr_dsl.data.table import read_table
from udsr_dsl.dynamics import restate as restating
from udsr_dsl.dynamics.presentation import sections as sections, summary as summary
from udsr_dsl.dynamics.result import DynamicsResult
from udsr_dsl.dynamics.stored import from_record as from_record, to_record as to_record
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.family.protocol import Columns, Drawn, Judgement
from udsr_dsl.family.request import Request
from udsr_dsl.formulas.family import draws
from udsr_dsl.language.binding.dynamics import bind_dynamics
from udsr_dsl.language.spec import CheckedSpec


def search(spec: CheckedSpec, source: Any, request: Request) -> DynamicsResult:
    from udsr_dsl.dynamics.engine import run

    table = read_table(source)
    return run(bind_dynamics(spec.program, table.columns), table, request)


def restate(spec: CheckedSpec, source: Any) -> str:
    if source is None:
        return restating.restate(bind_dynamics(spec.program, None), None, ())
    from udsr_dsl.dynamics.preparation import prepared

    table = read_table(source)
    ready = prepared(bind_dynamics(spec.program, table.columns), table, seed=0)
    return restating.restate(ready.problem.bound, ready.problem.courses, ready.notes)


def sample(spec: CheckedSpec, source: Any, count: int, rng: np.random.Generator) -> Iterator[Drawn]:
    from udsr_dsl.formulas.space.space import compile_space

    bound = bind_dynamics(spec.program, None if source is None else read_table(source).columns)
    if not bound.spec.holes:
        message, hint = "every rate has a model without holes, so there is nothing to draw", "add a hole"
        raise SpecError(Diagnostic("no-holes", message, bound.rates[0].model_span, hint))
    yield from draws(compile_space(bound.view(bound.rates[0])), count, rng)


def explain(spec: CheckedSpec, source: Any, text: str) -> Judgement:
    hint = "write it as a `guess`, which a run fits and lists with the properties that it fails"
    raise SpecError(Diagnostic("not-applicable", "`udsr explain` does not apply to dynamics", hint=hint))


def tables(result: DynamicsResult) -> Mapping[str, Columns]:
    return {}


def started(result: DynamicsResult, settings: Sequence[str]) -> DynamicsResult:
    starts = {}
    for setting in (one for each in settings for one in each.split(",")):
        name, _, value = setting.partition("=")
        try:
            starts[name.strip()] = float(value)
        except ValueError:
            message, hint = f"{setting!r:.40} is not a start", "write `--initial x=1.5`, once for each state"
            raise SpecError(Diagnostic("bad-option", message, hint=hint)) from None
    return replace(result, _starts=starts)


def predictions(result: DynamicsResult, source: Any) -> Columns:
    values = result.predict(source)
    return {f"prediction_{name}": column for name, column in zip(result.columns, values.T, strict=True)}


def intervals(result: DynamicsResult, source: Any, coverage: float, say: Callable[[str], None]) -> Columns:
    if result.near_ties:
        say("The bands are those of the chosen system alone, although the data support others as well.")
    bands = result.bands(source, coverage)._asdict()
    return {f"{kind}_{name}": x[:, i] for i, name in enumerate(result.columns) for kind, x in bands.items()}
