"""Running every entrant on every problem, seed and noise level."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product, starmap

import numpy as np

from udsr_dsl.bench.entrants import Entrant
from udsr_dsl.bench.problem import TARGET, Columns, Problem
from udsr_dsl.bench.records import Key, Record
from udsr_dsl.bench.recovery import is_recovered, r_squared
from udsr_dsl.errors import DataError, SearchError, SpecError
from udsr_dsl.formulas.results.result import Result
from udsr_dsl.runs.cluster import Cluster
from udsr_dsl.runs.cluster_tasks import spread
from udsr_dsl.runs.launch import request_for, start


@dataclass(frozen=True)
class Run:
    entrant: Entrant
    problem: Problem
    seed: int
    noise: float

    @property
    def key(self) -> Key:
        return self.entrant.digest, self.problem.name, self.problem.digest, self.seed, self.noise


def plan(
    entrants: Sequence[Entrant], problems: Sequence[Problem], seeds: int, noises: Sequence[float]
) -> list[Run]:
    """Seed by seed and problem by problem, so that the entrants are level wherever it is interrupted."""
    return [
        Run(entrant, problem, seed, noise)
        for seed, problem, noise, entrant in product(range(seeds), problems, dict.fromkeys(noises), entrants)
    ]


def perform(runs: Sequence[Run], cluster: Cluster | None = None) -> Iterator[Record]:
    """On a cluster each run is one worker's, so that its figures mean what they do on one machine."""
    return spread(cluster, _attempt, _drawn(runs)) if cluster else starmap(_attempt, _drawn(runs))


def _drawn(runs: Sequence[Run]) -> Iterator[tuple[Run, Columns, Columns, np.random.Generator]]:
    """Every entrant gets the same rows, and the same noise: a share of the training targets' RMS."""
    for problem, of_problem in groupby(runs, lambda run: run.problem):
        split = problem.load()
        for run in of_problem:
            rng = np.random.default_rng([run.seed, zlib.crc32(problem.name.encode(errors="replace"))])
            train, test = split(rng)
            y = train[TARGET]
            noise = run.noise * np.sqrt(np.mean(y**2)) * rng.standard_normal(len(y))
            yield run, train | {TARGET: y + noise}, test, rng


def _attempt(run: Run, train: Columns, test: Columns, rng: np.random.Generator) -> Record:
    entrant, problem, began = run.entrant, run.problem, time.perf_counter()
    miss = Record(
        entrant.name, entrant.components, problem.name, run.seed, run.noise,
        recovered=False if problem.truth else None, r2=None, size=None, seconds=0, evaluations=None,
        expression=None, spec_digest=entrant.digest, problem_digest=problem.digest,
    )  # fmt: skip
    try:
        request = request_for(entrant.spec, entrant.stop, run.seed, entrant.jobs)
        result = start(entrant.spec, train, request)
        if request.interrupt.is_set():
            raise KeyboardInterrupt
    except SearchError:
        return replace(miss, seconds=time.perf_counter() - began)
    except (SpecError, DataError) as error:
        about = f"{entrant.name} on {problem.name}"
        raise type(error)(*(replace(d, message=f"{about}: {d.message}") for d in error.diagnostics)) from None
    assert isinstance(result, Result)  # entrants are specs for formulas
    r2 = r_squared(test[TARGET], result.predict(test))
    return replace(
        miss,
        recovered=is_recovered(result, problem.truth, test, rng) if problem.truth else None,
        r2=r2 if math.isfinite(r2) else None,
        size=result.best.complexity,
        seconds=result.seconds,
        evaluations=result.evaluations,
        expression=result.best.text,
    )
