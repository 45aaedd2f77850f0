"""Formulas as a `Family`. The compiled parts are imported on first use, so that opening a result is quick."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from udsr_dsl.data.table import read_table
from udsr_dsl.family.protocol import Columns, Drawn, Judgement
from udsr_dsl.family.request import Request
from udsr_dsl.formulas.results.forecasting.new_rows import bands_for
from udsr_dsl.formulas.results.result import Result
from udsr_dsl.formulas.results.sections import sections as sections
from udsr_dsl.formulas.results.standings import Comparison
from udsr_dsl.formulas.results.stored import from_record as from_record, to_record as to_record
from udsr_dsl.formulas.results.summary import summary as summary
from udsr_dsl.language.binding.formulas import read_formula
from udsr_dsl.language.spec import CheckedSpec

if TYPE_CHECKING:
    from udsr_dsl.formulas.space.space import Space

_SAMPLES_AT_A_TIME = 10_000  # so that the first are printed at once, and memory stays small


def search(spec: CheckedSpec, source: Any, request: Request) -> Result:
    from udsr_dsl.formulas.engine import run
    from udsr_dsl.formulas.first_run import prepare_with_kernels

    space, data = prepare_with_kernels(spec, source, request.jobs)
    assert data is not None
    return run(space, data, request, spec.program)


def compare(spec: CheckedSpec, source: Any, request: Request, searches: bool) -> Comparison:
    from udsr_dsl.formulas import ranking

    return ranking.compare(spec, source, request, searches)


def restate(spec: CheckedSpec, source: Any) -> str:
    from udsr_dsl.formulas import restate
    from udsr_dsl.formulas.preparation import prepare

    return restate.restate(*prepare(spec, source))


def sample(spec: CheckedSpec, source: Any, count: int, rng: np.random.Generator) -> Iterator[Drawn]:
    from udsr_dsl.formulas.preparation import searchable

    return draws(searchable(spec, source), count, rng)


def draws(space: Space, count: int, rng: np.random.Generator) -> Iterator[Drawn]:
    from udsr_dsl.formulas.restate import sketch

    while count:
        drawn = space.sample_exactly(min(count, _SAMPLES_AT_A_TIME), rng)
        count -= drawn.size
        for tokens in map(drawn.expression, range(drawn.size)):
            yield Drawn([space.names[token] for token in tokens], sketch(space, tokens))


def explain(spec: CheckedSpec, source: Any, text: str) -> Judgement:
    from udsr_dsl.formulas.judging import judge
    from udsr_dsl.formulas.preparation import prepare

    space, data = prepare(spec, source)
    return judge(space, data, read_formula(text, space.spec))


def tables(result: Result) -> Mapping[str, Columns]:
    return {}


def predictions(result: Result, source: Any) -> Columns:
    return {"prediction": result.predict(source)}


def intervals(result: Result, source: Any, coverage: float, say: Callable[[str], None]) -> Columns:
    columns = predictions(result, source)
    bands = bands_for(result._forecast, read_table(source), coverage, say)
    return {**columns, **vars(bands), "extrapolated": bands.extrapolated.astype(int)}


def suggestions(result: Result, count: int) -> Columns:
    return result.suggest(count)
