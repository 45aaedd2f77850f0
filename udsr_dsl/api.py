"""The Python interface. The engine is imported on first use, so reading a spec stays quick."""

from __future__ import annotations

import math
import numbers
import os
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from udsr_dsl.data.dataset import Dataset, read_dataset
from udsr_dsl.data.table import read_table
from udsr_dsl.errors import Diagnostic, SpecError, closest
from udsr_dsl.expression.population import Population
from udsr_dsl.language.binding import bind
from udsr_dsl.language.columns import declared_columns
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import CheckedSpec, load_spec, read_spec
from udsr_dsl.results.result import Result

if TYPE_CHECKING:
    from udsr_dsl.engine import Progress
    from udsr_dsl.space.space import Space

_MOST_JOBS = 256


def compile(text: str) -> Spec:
    """Check a spec given as text. A fault raises `SpecError`."""
    return Spec(read_spec(text))


def load(path: str | os.PathLike[str]) -> Spec:
    """Check the spec in a file. A fault raises `SpecError`."""
    return Spec(load_spec(Path(path)))


class Spec:
    """A checked spec, from `compile` or `load`. Data are a DataFrame, a dict of arrays, or a path."""

    def __init__(self, checked: CheckedSpec) -> None:
        self._checked = checked

    def run(
        self,
        data: Any,
        *,
        time: float | None = None,
        evaluations: int | None = None,
        seed: int | None = None,
        jobs: int | None = None,
    ) -> Result:
        """Search. `time` (in seconds) and `evaluations`, if either is given, replace the spec's `stop`."""
        return search(self._checked, data, Stop(time, evaluations), seed, jobs)

    def space(self, data: Any = None) -> SearchSpace:
        """The compiled search space. Data are needed only if the spec does not name its inputs."""
        with compile_notice():
            return SearchSpace(searchable(self._checked, data))


class SearchSpace:
    """The expressions that a spec allows, each a list of token names in pre-order."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.tokens: tuple[str, ...] = space.names
        self.arities: tuple[int, ...] = tuple(token.arity for token in space.spec.tokens)

    def mask(self, prefixes: Iterable[Sequence[str | int]]) -> np.ndarray:
        """A row for each prefix, true for the `tokens` that may follow it.

        A prefix holds token names or positions in `tokens`. Its row is all false if it is complete, breaks
        a rule, or has run into a dead end.
        """
        with compile_notice():
            return self._space.mask(self._population(prefixes))

    def admits(self, tokens: Sequence[str | int]) -> bool:
        """Whether these tokens are a complete expression that obeys every rule."""
        with compile_notice():
            return bool(self._space.admits(self._population([tokens]))[0])

    def sample(self, count: int, *, seed: int | None = None) -> list[list[str]]:
        """Draw expressions from the spec's priors."""
        _require_whole("count", count, 0)
        drawn = self._space.sample_exactly(count, np.random.default_rng(_seed(seed)))
        return [[self.tokens[token] for token in drawn.expression(i)] for i in range(drawn.size)]

    def _population(self, expressions: Iterable[Sequence[str | int]]) -> Population:
        rows = [list(self._positions(expression)) for expression in expressions]
        return Population.of(rows, max(map(len, rows), default=0))

    def _positions(self, expression: Sequence[str | int]) -> Iterator[int]:
        """A name that several holes share means the token of the hole that is being filled."""
        holes, hole, owed = iter(self._space.holes), range(0), 0
        for token in expression:
            if not owed:
                hole, owed = next(holes, hole), 1
            yield (position := self._position(token, hole))
            owed += self.arities[position] - 1

    def _position(self, token: str | int, hole: range) -> int:
        if isinstance(token, str) and token in self.tokens:
            return self.tokens.index(token, hole.start if token in self.tokens[hole.start : hole.stop] else 0)
        if isinstance(token, numbers.Integral) and 0 <= int(token) < len(self.tokens):
            return int(token)
        guess = closest(str(token), self.tokens)
        hint = f"did you mean `{guess}`?" if guess else f"the tokens are {' '.join(self.tokens)}"
        raise SpecError(Diagnostic("unknown-token", f"the library has no token {token!r}", hint=hint))


def compile_notice() -> AbstractContextManager[None]:
    from udsr_dsl.compiled.jit import cache_folder, on_first_compile

    notice = f"udsr: compiling kernels, which takes a few minutes, once; they are kept in {cache_folder()}"
    return on_first_compile(lambda: print(notice, file=sys.stderr, flush=True))


def prepare(spec: CheckedSpec, source: Any) -> tuple[Space, Dataset | None]:
    """Bind a spec to its data, if any, and compile its rules."""
    from udsr_dsl.space.space import compile_space

    if source is None:
        return compile_space(bind(spec, None)), None
    groups = declared_columns(spec.program, "group")
    table = read_table(source, groups[0].header if groups else None)
    bound = bind(spec, table.columns)
    data = read_dataset(bound, table)
    return compile_space(bound), data


def searchable(spec: CheckedSpec, source: Any) -> Space:
    space = prepare(spec, source)[0]
    if not space.spec.holes:
        message, hint = "this model has no holes, so there is nothing to draw", "add one, such as `?f(x)`"
        raise SpecError(Diagnostic("no-holes", message, space.spec.model_span, hint))
    return space


def search(
    spec: CheckedSpec,
    source: Any,
    stop: Stop,
    seed: int | None,
    jobs: int | None,
    watch: Callable[[Progress], None] | None = None,
) -> Result:
    if stop.seconds is not None and not (
        isinstance(stop.seconds, numbers.Real) and 0 < stop.seconds < math.inf
    ):
        raise SpecError(
            Diagnostic("bad-option", f"time must be a positive number of seconds, not {stop.seconds!r}")
        )
    if stop.evaluations is not None:
        _require_whole("evaluations", stop.evaluations, 1)
    if jobs is not None:
        _require_whole("jobs", jobs, 1, _MOST_JOBS)
    seed = _seed(seed)
    with compile_notice():
        space, data = prepare(spec, source)
        if data is None:
            raise SpecError(Diagnostic("bad-option", "a search needs data, and None was given"))
        from udsr_dsl.engine import run

        limits = space.spec.stop if stop == Stop() else stop
        return run(space, data, limits, seed, int(jobs or min(_MOST_JOBS, _cores())), watch)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _seed(seed: int | None) -> int:
    if seed is None:
        return secrets.randbelow(10**6)
    _require_whole("seed", seed, 0)
    return int(seed)


def _require_whole(name: str, value: Any, least: int, most: int = 2**64) -> None:
    if not (
        isinstance(value, int | float | np.integer | np.floating)
        and least <= value <= most
        and value % 1 == 0
    ):
        wanted = f"from {least} to {most}" if most < 2**64 else f"of at least {least} and at most 2^64"
        raise SpecError(
            Diagnostic("bad-option", f"{name} must be a whole number {wanted}, not {value!r:.40}")
        )
