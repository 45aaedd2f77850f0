"""The Python interface. The engine is imported on first use, so reading a spec stays quick."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from udsr_dsl.errors import closest, fault
from udsr_dsl.expression.population import Population
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import CheckedSpec, load_spec, read_spec
from udsr_dsl.runs.cluster import connector
from udsr_dsl.runs.folder import open_folder
from udsr_dsl.runs.launch import compare, request_for, require_whole, seed_or_new, start

if TYPE_CHECKING:
    from udsr_dsl.dynamics.result import DynamicsResult
    from udsr_dsl.formulas.results.result import Result
    from udsr_dsl.formulas.results.standings import Comparison
    from udsr_dsl.formulas.space.space import Space
    from udsr_dsl.kernels.result import KernelResult
    from udsr_dsl.matrices.result import MatrixResult
    from udsr_dsl.targets.result import TargetsResult

    AnyResult = Result | TargetsResult | DynamicsResult | KernelResult | MatrixResult


def compile(text: str) -> Spec:
    """Check a spec given as text. A fault raises `SpecError`."""
    return Spec(read_spec(text))


def load(path: str | os.PathLike[str]) -> Spec:
    """Check the spec in a file. A fault raises `SpecError`."""
    return Spec(load_spec(Path(path)))


def load_result(path: str | os.PathLike[str]) -> AnyResult:
    """The result of the run that was saved in a folder, as `Spec.run` returned it."""
    return cast("AnyResult", open_folder(Path(path)).result())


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
        out: str | os.PathLike[str] | None = None,
        device: str = "cpu",
        cluster: str | None = None,
    ) -> AnyResult:
        """Search. `time` (in seconds) and `evaluations`, if either is given, replace the spec's `stop`.

        The result of a search for formulas is a `Result`. With `out` the run is saved in that new folder.
        """
        request = request_for(self._checked, Stop(time, evaluations), seed, jobs)
        request = replace(request, device=device, cluster=connector(cluster, request.say))
        result = start(self._checked, data, request, None if out is None else Path(out))
        if request.interrupt.is_set():
            raise KeyboardInterrupt
        return cast("AnyResult", result)

    def compare(
        self,
        data: Any,
        *,
        time: float | None = None,
        evaluations: int | None = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> Comparison:
        """Fit each guess, and rank them. With `time` or `evaluations`, a search's best stands beside them."""
        request = request_for(self._checked, stop := Stop(time, evaluations), seed, jobs)
        comparison = compare(self._checked, data, request, searches=stop != Stop())
        if request.interrupt.is_set():
            raise KeyboardInterrupt
        return cast("Comparison", comparison)

    def space(self, data: Any = None) -> SearchSpace:
        """The compiled search space. Data are needed only if the spec does not name its inputs."""
        from udsr_dsl.formulas.preparation import searchable

        if (family := self._checked.program.family) != "formulas":
            raise fault("not-applicable", f"a search over {family} has no masks of tokens")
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

        return self._space.mask(self._population(prefixes))

    def admits(self, tokens: Sequence[str | int]) -> bool:
        """Whether these tokens are a complete expression that obeys every rule."""

        return bool(self._space.admits(self._population([tokens]))[0])

    def sample(self, count: int, *, seed: int | None = None) -> list[list[str]]:
        """Draw expressions from the spec's priors."""
        require_whole("count", count, 0)
        drawn = self._space.sample_exactly(count, np.random.default_rng(seed_or_new(seed)))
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
        raise fault("unknown-token", f"the library has no token {token!r}", hint=hint)
