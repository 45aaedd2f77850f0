"""Problems to train on: an expression from a spec's priors, with random numbers, on random inputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.components.pretrained import tuning
from udsr_dsl.formulas.components.pretrained.features import ROWS, Features, describe
from udsr_dsl.formulas.components.pretrained.laws import sample_laws
from udsr_dsl.formulas.components.pretrained.simulation import Simulator, random_number, within
from udsr_dsl.formulas.components.pretrained.tokens import vocabulary_of
from udsr_dsl.formulas.space.space import Space, compile_space
from udsr_dsl.language.bound import UNBOUNDED, BoundSpec, Column, Param
from udsr_dsl.language.checking.columns import assume_inputs
from udsr_dsl.language.checking.resolution import resolve
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.spec import CheckedSpec, bind
from udsr_dsl.numerics.likelihoods import LIKELIHOODS


@dataclass(frozen=True)
class TrainingBatch:
    """Problems of one space, with equally many rows."""

    truths: Population
    data: list[Dataset]
    features: Features


class ProblemGenerator:
    """The problems of one space. The share `laws` of them look like laws, as far as it admits any."""

    def __init__(self, space: Space, laws: float = 0.0) -> None:
        self.space, self.vocabulary, self._share = space, vocabulary_of(space.spec), laws
        self._simulator = Simulator(space)

    def draw(self, count: int, rng: np.random.Generator) -> TrainingBatch:
        rows = int(rng.integers(8, ROWS)) if rng.random() < tuning.FEW_ROWS else ROWS
        expressions = self._expressions(8 * count, rng)
        lawlike = round(self._share * count + rng.random() - 0.5)
        sources = [chain(self._laws(rng), expressions)] * lawlike + [expressions] * (count - lawlike)
        truths, data = zip(*(self._problem(source, rows, rng) for source in sources), strict=True)
        x, y = np.stack([self.vocabulary.table(one) for one in data]), np.stack([one.target for one in data])
        return TrainingBatch(Population.of(truths, self.space.width), list(data), describe(x, y))

    def _expressions(self, at_a_time: int, rng: np.random.Generator) -> Iterator[tuple[int, ...]]:
        while True:
            drawn = self.space.sample_exactly(at_a_time, rng)
            kept = rng.random(drawn.size) < (drawn.lengths / tuning.SHORT) ** 2
            yield from map(drawn.expression, np.flatnonzero(kept).tolist())

    def _laws(self, rng: np.random.Generator) -> Iterator[tuple[int, ...]]:
        while (drawn := sample_laws(self.space, tuning.TRIES_PER_TABLE, rng)).size:
            yield from map(drawn.expression, range(drawn.size))

    def _problem(
        self, expressions: Iterator[tuple[int, ...]], rows: int, rng: np.random.Generator
    ) -> tuple[tuple[int, ...], Dataset]:
        spec = self.space.spec
        lowest = LIKELIHOODS[spec.equation.noise].lowest_target
        groups = (np.zeros(rows, int), ("all",)) if spec.group else (None, ())
        for _ in range(tuning.MOST_TRIES // tuning.TRIES_PER_TABLE):
            inputs = _inputs(spec.inputs, rows, rng)
            columns = {name: (values, np.ptp(values)) for name, values in inputs.items()}
            for tokens in islice(expressions, tuning.TRIES_PER_TABLE):
                params = {param.name: (_param(param, rng), 0.0) for param in spec.params}
                y = self._simulator.target(tokens, columns | params, rng)
                if y is None or y.min() < lowest:
                    continue
                if rng.random() < tuning.NOISY:
                    y = y + rng.normal(0, y.std() * 10 ** rng.uniform(-3, -1), rows)
                return tokens, Dataset(inputs, np.where(y < lowest, 2 * lowest - y, y), None, *groups)
        message = (
            f"none of {tuning.MOST_TRIES:,} formulas drawn from this spec is defined on every row and varies"
        )
        hint = "give each input and param a range inside the model's domain, as in `input x in 1..5`"
        raise SpecError(
            Diagnostic("no-problems", message, spec.equation.model_span or spec.holes[0].library_span, hint)
        )


def generators_of(spec: CheckedSpec, laws: float = 0.0) -> list[ProblemGenerator]:
    """To be drawn from with equal chances: one generator, or several if the spec names no input."""
    bound = bind(spec, None)
    if not bound.holes:
        message, hint = "this model has no holes, so there is nothing to train", "add one, such as `?f(x)`"
        raise SpecError(Diagnostic("no-holes", message, bound.equation.model_span, hint))
    if not bound.assumed_inputs or assume_inputs(spec.program, []):
        return [_generator(bound, laws)]
    generators, refusals = {}, []
    for count in sorted(set(tuning.INPUT_COUNTS)):
        inputs = assume_inputs(spec.program, [f"x{i + 1}" for i in range(count)])
        try:
            generators[count] = _generator(resolve(spec.program, inputs, Faults()), laws)
        except SpecError as refusal:  # rules such as `at least 3 inputs` may suit only some counts
            refusals.append(refusal)
    if not generators:
        raise refusals[0]
    return [generators[count] for count in tuning.INPUT_COUNTS if count in generators]


def _generator(spec: BoundSpec, laws: float) -> ProblemGenerator:
    return ProblemGenerator(
        compile_space(spec.with_equation(target=spec.equation.target or Column("#y", "#y", "#y"))), laws
    )


def _inputs(columns: tuple[Column, ...], rows: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Uniform over each declared range, or else over a random one, which is most often positive."""
    count = len(columns)
    low = np.exp(rng.uniform(-2.5, 1, count))
    high = low + np.exp(rng.uniform(-0.3, 2, count))
    if rng.random() < 0.3:
        low = np.where(rng.random(count) < 0.7, -high * rng.uniform(0.2, 1.5, count), low)
    scales = 10 ** rng.normal(0, 2.5, count) if rng.random() < tuning.RESCALED else np.ones(count)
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
