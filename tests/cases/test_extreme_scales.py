"""The size of the target changes the coefficients and nothing else."""

import pytest
import sympy
from searches import search, table


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_a_polynomial_is_found_at_any_scale(scale):
    result = search("use standard", table(f"{scale} * (3*x**2 + 2*x)", x=(-2, 3)), 5_000)
    terms = sympy.Poly(result.expression, sympy.Symbol("x")).as_dict()
    assert {power: float(factor) / scale for (power,), factor in terms.items()} == pytest.approx({2: 3, 1: 2})


def test_a_poor_fit_of_a_tiny_target_is_not_taken_for_exact():
    result = search(
        "library { * CONST }; constraints { length 1..3 }", table("1e-30 * exp(x)", x=(1, 3)), 500
    )
    assert result.stopped != "exact"
    assert 0 < result.best.r2 < 0.99
