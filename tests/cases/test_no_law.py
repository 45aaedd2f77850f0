"""Noise has no law, a few rows show none, and no listed formula merely threads the points."""

import math
from pathlib import Path

import numpy as np
import pytest
import sympy
from searches import search, table

import udsr_dsl
from udsr_dsl.formulas.results.finishing import Finisher

EXAMPLES = Path(__file__).parents[2] / "examples"


def says(result, words):
    return any(words in note for note in result.notes)


@pytest.mark.parametrize(("rows", "level"), [(30, 0), (60, 7), (200, 0)])
def test_pure_noise_gets_a_constant(rows, level):
    result = search("", table(f"{level} + 0*x", rows, 1.0, rows, x=(0, 5), z=(1, 3)), 12_000)
    assert result.expression.is_number
    assert says(result, "no law found")
    assert all(model.complexity <= 8 for model in result.front)


def test_a_prior_is_kept_although_there_is_no_law():
    spec = "constraints { at least 1 x }"
    result = search(spec, table("3 + 0*x", 50, 1.0, x=(1, 5)), 4_000)
    assert result.expression.has(sympy.Symbol("x"))
    assert says(result, "no law found")


def test_three_rows_are_too_few():
    result = search("", {"x": [1, 2, 3], "y": [2.3, 5.1, 4.2]}, 4_000)
    assert says(result, "too few rows")
    assert result.stopped != "exact"
    assert all(len(model.constants) <= 1 for model in result.front)


def test_a_weak_law_is_still_a_law():
    result = search("", table("7 + 0.6*x", 60, 1.0, x=(0, 5)), 8_000)
    assert result.expression.free_symbols
    assert not says(result, "no law found")
    assert not says(result, "too few rows")


def test_the_planets_have_no_waves_on_their_front():
    result = udsr_dsl.load(EXAMPLES / "kepler.sr").run(
        EXAMPLES / "planets.csv", evaluations=15_000, seed=0, jobs=1
    )
    assert result.expression.as_coeff_Mul()[1] == sympy.Symbol("distance") ** sympy.Rational(3, 2)
    assert not any(model.expression.has(sympy.sin, sympy.cos) for model in result.front[1:])


def test_the_front_is_listed_although_no_time_is_left_to_tidy_it(monkeypatch):
    columns = table("3*exp(-x)*x**2 + 0.37", 80, 0.01, x=(0, 6))
    in_time = search("noise gaussian", columns, 8_000)
    monkeypatch.setattr(Finisher, "in_time", lambda _: False)
    late = search("noise gaussian", columns, 8_000)
    assert len(late.front) >= max(2, len(in_time.front) - 2)
    assert math.isclose(late.best.r2, in_time.best.r2, abs_tol=1e-4)
    assert np.isfinite([model.bits for model in late.front]).all()
