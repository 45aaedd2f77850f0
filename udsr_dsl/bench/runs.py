"""Running every entrant on every problem, seed and noise level."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product, starmap
from typing import NamedTuple

import numpy as np

from udsr_dsl.bench.entrants import Entrant
from udsr_dsl.bench.problem import TARGET, Columns, Problem
from udsr_dsl.bench.records import Key, Record
from udsr_dsl.bench.recovery import in_headers, is_recovered, r_squared
from udsr_dsl.bench.rounding import is_proved
from udsr_dsl.errors import DataError, SearchError, SpecError
from udsr_dsl.expression.symbolic import to_sympy
from udsr_dsl.formulas.results.result import Result
from udsr_dsl.runs.cluster import Cluster
from udsr_dsl.runs.cluster_tasks import spread
from udsr_dsl.runs.launch import request_for, start

_OUTLYING = 2, 10  # the factors by which an outlier is too large or too small


class Conditions(NamedTuple):
    """Of the training rows. `noise` is a share of their targets' RMS, or if `relative` of each target."""

    noise: float
    rows: int | None
    relative: bool
    outliers: float

    def spoil(self, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        size = np.abs(target) if self.relative else np.sqrt(np.mean(target**2))
        spoilt = target + self.noise * size * rng.standard_normal(len(target))
        if count := round(self.outliers * len(target)):
            factors = rng.uniform(*_OUTLYING, count) ** rng.choice([-1, 1], count)
            spoilt[rng.choice(len(target), count, replace=False)] *= factors
        return spoilt


@dataclass(frozen=True)
class Run:
    entrant: Entrant
    problem: Problem
    seed: int
    conditions: Conditions

    @property
    def key(self) -> Key:
        return self.entrant.digest, self.problem.name, self.problem.digest, self.seed, *self.conditions


def plan(
    entrants: Sequence[Entrant], problems: Sequence[Problem], seeds: int, conditions: Sequence[Conditions]
) -> list[Run]:
    """Seed by seed and problem by problem, so that the entrants are level wherever it is interrupted."""
    return [
        Run(entrant, problem, seed, one)
        for seed, problem, one, entrant in product(
            range(seeds), problems, dict.fromkeys(conditions), entrants
        )
    ]


def perform(runs: Sequence[Run], cluster: Cluster | None = None) -> Iterator[Record]:
    """On a cluster each run is one worker's, so that its figures mean what they do on one machine."""
    return spread(cluster, _attempt, _drawn(runs)) if cluster else starmap(_attempt, _drawn(runs))


def _drawn(runs: Sequence[Run]) -> Iterator[tuple[Run, Columns, Columns, np.random.Generator]]:
    """Every entrant gets the same rows, and the same noise."""
    for problem, of_problem in groupby(runs, lambda run: run.problem):
        split = problem.load()
        for run in of_problem:
            rng = np.random.default_rng([run.seed, zlib.crc32(problem.name.encode(errors="replace"))])
            train, test = split(rng, run.conditions.rows)
            yield run, train | {TARGET: run.conditions.spoil(train[TARGET], rng)}, test, rng


def _attempt(run: Run, train: Columns, test: Columns, rng: np.random.Generator) -> Record:
    entrant, problem, began = run.entrant, run.problem, time.perf_counter()
    record = Record(
        entrant.name, entrant.components, problem.name, run.seed, **run.conditions._asdict(),
        recovered=False if problem.truth else None, r2=None, size=None, seconds=0, evaluations=None,
        expression=None, spec_digest=entrant.digest, problem_digest=problem.digest,
        proved=False if problem.truth and problem.rounding else None,
    )  # fmt: skip
    try:
        request = request_for(entrant.spec, entrant.stop, run.seed, entrant.jobs)
        result = start(entrant.spec, train, request)
        if request.interrupt.is_set():
            raise KeyboardInterrupt
    except SearchError:
        return replace(record, seconds=time.perf_counter() - began)
    except (SpecError, DataError) as error:
        about = f"{entrant.name} on {problem.name}"
        raise type(error)(*(replace(d, message=f"{about}: {d.message}") for d in error.diagnostics)) from None
    assert isinstance(result, Result)  # entrants are specs for formulas
    r2 = r_squared(test[TARGET], result.predict(test))
    if problem.truth and is_recovered(result, problem, test, rng, noisy=run.conditions.noise > 0):
        proved = is_proved(in_headers(result), to_sympy(problem.truth)) if problem.rounding else None
        record = replace(record, recovered=True, proved=proved)
    return replace(
        record,
        r2=r2 if math.isfinite(r2) else None,
        size=result.best.complexity,
        seconds=result.seconds,
        evaluations=result.evaluations,
        expression=result.best.text,
    )
