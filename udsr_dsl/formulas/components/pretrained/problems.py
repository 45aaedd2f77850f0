"""Problems to train on: an expression from a spec's priors, with random numbers, on random inputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.pretrained.features import ROWS, Features, describe
from udsr_dsl.formulas.components.pretrained.simulation import Simulator, random_number, within
from udsr_dsl.formulas.components.pretrained.tokens import vocabulary_of
from udsr_dsl.formulas.space.space import Space, compile_space
from udsr_dsl.language.binding.assumed_inputs import assume_inputs
from udsr_dsl.language.binding.formulas import bind
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec, Column, Param
from udsr_dsl.language.checking.resolution import resolve
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.spec import CheckedSpec

_INPUT_COUNTS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 8)  # equally likely, where a spec leaves its inputs to the data
_FEW_ROWS, _RESCALED, _NOISY = 0.2, 0.15, 0.25  # the chance of each
_TRIES_PER_TABLE, _MOST_TRIES = 20, 5_000
_SHORT = 5  # tokens. The priors draw shorter expressions often, and there is little to learn from them.


@dataclass(frozen=True)
class Batch:
    """Problems of one space, with equally many rows."""

    truths: Population
    data: list[Dataset]
    features: Features


class Family:
    """The problems of one space."""

    def __init__(self, space: Space) -> None:
        self.space, self.vocabulary = space, vocabulary_of(space.spec)
        self._simulator = Simulator(space)

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        rows = int(rng.integers(8, ROWS)) if rng.random() < _FEW_ROWS else ROWS
        expressions = self._expressions(8 * count, rng)
        truths, data = zip(*(self._problem(expressions, rows, rng) for _ in range(count)), strict=True)
        x, y = np.stack([self.vocabulary.table(one) for one in data]), np.stack([one.target for one in data])
        return Batch(Population.of(truths, self.space.width), list(data), describe(x, y))

    def _expressions(self, at_a_time: int, rng: np.random.Generator) -> Iterator[tuple[int, ...]]:
        while True:
            drawn = self.space.sample_exactly(at_a_time, rng)
            kept = rng.random(drawn.size) < (drawn.lengths / _SHORT) ** 2
            yield from map(drawn.expression, np.flatnonzero(kept).tolist())

    def _problem(
        self, expressions: Iterator[tuple[int, ...]], rows: int, rng: np.random.Generator
    ) -> tuple[tuple[int, ...], Dataset]:
        spec = self.space.spec
        for _ in range(_MOST_TRIES // _TRIES_PER_TABLE):
            inputs = _inputs(spec.inputs, rows, rng)
            columns = {name: (values, np.ptp(values)) for name, values in inputs.items()}
            for tokens in islice(expressions, _TRIES_PER_TABLE):
                params = {param.name: (_param(param, rng), 0.0) for param in spec.params}
                y = self._simulator.target(tokens, columns | params, rng)
                if y is None or (spec.equation.noise == "poisson" and y.min() < 0):
                    continue
                if rng.random() < _NOISY:
                    y = y + rng.normal(0, y.std() * 10 ** rng.uniform(-3, -1), rows)
                groups = (np.zeros(rows, int), ("all",)) if spec.group else (None, ())
                return tokens, Dataset(
                    inputs, np.abs(y) if spec.equation.noise == "poisson" else y, None, *groups
                )
        message = f"none of {_MOST_TRIES:,} formulas drawn from this spec is defined on every row and varies"
        hint = "give each input and param a range inside the model's domain, as in `input x in 1..5`"
        raise SpecError(
            Diagnostic("no-problems", message, spec.equation.model_span or spec.holes[0].library_span, hint)
        )


def families_of(spec: CheckedSpec) -> list[Family]:
    """To be drawn from with equal chances: one family, or several if the spec names no input."""
    bound = bind(spec, None)
    if not bound.holes:
        message, hint = "this model has no holes, so there is nothing to train", "add one, such as `?f(x)`"
        raise SpecError(Diagnostic("no-holes", message, bound.equation.model_span, hint))
    if not bound.assumed_inputs or assume_inputs(spec.program, []):
        return [_family(bound)]
    families, refusals = {}, []
    for count in sorted(set(_INPUT_COUNTS)):
        inputs = assume_inputs(spec.program, [f"x{i + 1}" for i in range(count)])
        try:
            families[count] = _family(resolve(spec.program, inputs, Faults()))
        except SpecError as refusal:  # rules such as `at least 3 inputs` may suit only some counts
            refusals.append(refusal)
    if not families:
        raise refusals[0]
    return [families[count] for count in _INPUT_COUNTS if count in families]


def _family(spec: BoundSpec) -> Family:
    return Family(compile_space(spec.with_equation(target=spec.equation.target or Column("#y", "#y", "#y"))))


def _inputs(columns: tuple[Column, ...], rows: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Uniform over each declared range, or else over a random one, which is most often positive."""
    count = len(columns)
    low = np.exp(rng.uniform(-2.5, 1, count))
    high = low + np.exp(rng.uniform(-0.3, 2, count))
    if rng.random() < 0.3:
        low = np.where(rng.random(count) < 0.7, -high * rng.uniform(0.2, 1.5, count), low)
    scales = 10 ** rng.normal(0, 2.5, count) if rng.random() < _RESCALED else np.ones(count)
    values = rng.random((count, rows))
    inputs = {}
    for i, column in enumerate(columns):
        start, end = within(column.range or UNBOUNDED, low[i] * scales[i], high[i] * scales[i])
        inputs[column.name] = start + (end - start) * values[i]
    return inputs


def _param(param: Param, rng: np.random.Generator) -> float:
    if not param.start:
        return random_number(param.range, rng)
    value = rng.normal(param.start, param.prior) if param.prior else param.start * rng.lognormal(0, 0.5)
    return min(max(value, param.range[0]), param.range[1])
