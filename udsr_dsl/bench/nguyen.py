"""The built-in suite: the twelve Nguyen problems, on rows drawn afresh for each seed."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from udsr_dsl.bench.laws import Range, drawing
from udsr_dsl.bench.problem import Problem, read_truth

TRAIN_ROWS = 20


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
    ranges = [Range(letter, law.low, law.high) for letter in law.inputs]
    return Problem(name, "built-in", truth, partial(drawing, truth, ranges, TRAIN_ROWS, name))
