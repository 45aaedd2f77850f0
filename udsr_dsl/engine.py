"""A whole run, from a compiled space and its data to a result."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.errors import Diagnostic, SearchError
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Expr, Symbol, substitute
from udsr_dsl.fitting.formula import Refitter
from udsr_dsl.fitting.scorer import Scorer
from udsr_dsl.language.bound import BoundSpec
from udsr_dsl.language.settings import Stop
from udsr_dsl.results.front import Finisher, Member
from udsr_dsl.results.result import Model, Result
from udsr_dsl.search.loop import Budget, Search
from udsr_dsl.space.space import Space

_TRIAL_ROWS = 10_000
_TIDY_SHARE, _TIDY_SECONDS = 0.2, 1.0  # the end of a time limit that is kept for tidying: the lesser of these


@dataclass(frozen=True)
class Progress:
    """`formula` is the most accurate so far, not yet tidied; empty if there is none."""

    seconds: float
    evaluations: int
    formula: str
    r2: float


def run(
    space: Space,
    data: Dataset,
    stop: Stop,
    seed: int,
    jobs: int,
    watch: Callable[[Progress], None] | None = None,
) -> Result:
    rng = np.random.default_rng(seed)
    with closing(Scorer(space, data, rng, jobs)) as scorer:
        final = Refitter(data, scorer.yardstick)
        trial = (
            Refitter(data.subset(_TRIAL_ROWS, rng), scorer.yardstick) if data.rows > _TRIAL_ROWS else final
        )
        search = Search(scorer, trial, rng)
        search.load_kernels()
        start, seconds = time.perf_counter(), stop.seconds or math.inf
        deadline = start + seconds - min(_TIDY_SHARE * seconds, _TIDY_SECONDS)
        stopped = search.run(
            Budget(deadline, stop.evaluations or math.inf),
            (lambda: watch(_progress(search, space.spec, time.perf_counter() - start))) if watch else None,
        )
    members = Finisher(space.nesting, trial, final, start + seconds).front(search.archive.front)
    if not members:
        message = f"none of the {search.evaluations:,} formulas tried is defined on every row"
        hint = (
            "operators are not protected: allow a longer search, or check the rules against the data's range"
        )
        raise SearchError(Diagnostic("no-formula", message, hint=hint))
    front = tuple(_model(member, space, scorer.yardstick.spread) for member in members)
    best = front[min(range(len(members)), key=lambda i: members[i].bits)]
    assert space.spec.target is not None
    variables = {column.symbol: column.header for column in space.spec.inputs}
    elapsed = time.perf_counter() - start
    return Result(
        best, front, space.spec.target.symbol, variables, search.evaluations, elapsed, seed, stopped
    )


def _in_symbols(expr: Expr, spec: BoundSpec) -> Expr:
    return substitute(expr, {column.name: Symbol(column.symbol) for column in spec.inputs})


def _progress(search: Search, spec: BoundSpec, seconds: float) -> Progress:
    if not search.archive.front:
        return Progress(seconds, search.evaluations, "", math.nan)
    best = search.archive.front[-1]
    return Progress(
        seconds, search.evaluations, to_text(_in_symbols(best.formula.filled(), spec), 4), 1 - best.loss
    )


def _model(member: Member, space: Space, spread: float) -> Model:
    expr = _in_symbols(member.expr, space.spec)
    tokens = tuple(space.names[token] for token in member.tokens)
    headers = {column.symbol: column.header for column in space.spec.inputs}
    rmse = math.sqrt(member.loss) * spread
    return Model(
        to_text(expr), tokens, member.complexity, 1 - member.loss, rmse, expr, headers, member.digits
    )
