"""The built-in suite: the twelve Nguyen problems, on rows drawn afresh for each seed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from udsr_dsl.bench.problem import TARGET, Columns, Problem, read_truth
from udsr_dsl.expression.tree import evaluate

TRAIN_ROWS, _TEST_ROWS = 20, 1_000


class Law(NamedTuple):
    """Each input is one letter, and uniform from `low` to `high`."""

    formula: str
    inputs: str
    low: float
    high: float


LAWS = (
    Law("x**3 + x**2 + x", "x", -1, 1),
    Law("x**4 + x**3 + x**2 + x", "x", -1, 1),
    Law("x**5 + x**4 + x**3 + x**2 + x", "x", -1, 1),
    Law("x**6 + x**5 + x**4 + x**3 + x**2 + x", "x", -1, 1),
    Law("sin(x**2)*cos(x) - 1", "x", -1, 1),
    Law("sin(x) + sin(x + x**2)", "x", -1, 1),
    Law("log(x + 1) + log(x**2 + 1)", "x", 0, 2),
    Law("sqrt(x)", "x", 0, 4),
    Law("sin(x) + sin(z**2)", "xz", 0, 1),
    Law("2*sin(x)*cos(z)", "xz", 0, 1),
    Law("x**z", "xz", 0, 1),
    Law("x**4 - x**3 + z**2/2 - z", "xz", 0, 1),
)


def nguyen_problems() -> list[Problem]:
    return [_problem(f"nguyen_{number}", law) for number, law in enumerate(LAWS, start=1)]


def _problem(name: str, law: Law) -> Problem:
    truth = read_truth(law.formula, list(law.inputs))

    def rows(count: int, rng: np.random.Generator) -> Columns:
        inputs = {name: rng.uniform(law.low, law.high, count) for name in law.inputs}
        return inputs | {TARGET: evaluate(truth, inputs)}

    def split(rng: np.random.Generator) -> tuple[Columns, Columns]:
        return rows(TRAIN_ROWS, rng), rows(_TEST_ROWS, rng)

    return Problem(name, "built-in", truth, lambda: split)
