"""Several targets as a `Family`. The compiled parts are imported on first use, as they are for formulas."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from udsr_dsl.family.protocol import Columns, Drawn, Judgement
from udsr_dsl.family.request import Request
from udsr_dsl.formulas import family as formulas
from udsr_dsl.language.checking.targets import target_names
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.targets.presentation import sections as sections, summary as summary
from udsr_dsl.targets.result import TargetsResult
from udsr_dsl.targets.stored import from_record as from_record, to_record as to_record


def search(spec: CheckedSpec, source: Any, request: Request) -> TargetsResult:
    from udsr_dsl.targets import reading, turns

    return turns.run(reading.read_parts(spec, source), target_names(spec.program), request)


def restate(spec: CheckedSpec, source: Any) -> str:
    from udsr_dsl.targets import inspection, reading

    return "\n\n".join(map(inspection.restate, reading.read_parts(spec, source)))


def sample(spec: CheckedSpec, source: Any, count: int, rng: np.random.Generator) -> Iterator[Drawn]:
    from udsr_dsl.targets import inspection, reading

    return inspection.sample(reading.read_parts(spec, source), count, rng)


def explain(spec: CheckedSpec, source: Any, text: str) -> Judgement:
    from udsr_dsl.targets import inspection, reading

    return inspection.explain(reading.read_parts(spec, source), text)


def tables(result: TargetsResult) -> Mapping[str, Columns]:
    return {}


def predictions(result: TargetsResult, source: Any) -> Columns:
    return {f"prediction_{name}": x for name, x in zip(result.targets, result.predict(source).T, strict=True)}


def intervals(result: TargetsResult, source: Any, coverage: float, say: Callable[[str], None]) -> Columns:
    return {
        f"{heading}_{name}": column
        for name, (own, table) in zip(result.targets, result._views(source), strict=True)
        for heading, column in formulas.intervals(own, table, coverage, say).items()
    }


def suggestions(result: TargetsResult, count: int) -> Columns:
    return result.suggest(count)
