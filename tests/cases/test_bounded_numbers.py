"""Fitted numbers stay within their bounds, and the result says when a bound decides one."""

import pytest
import sympy
from audits import audited, flags
from searches import table

POWER_LAWS = {
    "param": "param n in 0..1; model y = CONST * x^n",
    "CONST": "grammar { S -> CONST(range = -inf..inf) * x^CONST(range = 0..1) }",
    "hole": "model y = CONST * x^?n(x); library { CONST(range = 0..1) }; constraints { at most 0 inputs }",
}


@pytest.mark.parametrize("form", POWER_LAWS.values(), ids=POWER_LAWS)
@pytest.mark.parametrize(("power", "fitted", "active"), [(0.37, 0.37, False), (1.5, 1, True)])
def test_a_bounded_exponent(form, power, fitted, active):
    best = audited(f"data {{ target y }}; {form}", table(f"2*x**{power}", x=(0.5, 5))).best
    at_one, at_two = best.predict({"x": [1, 2]})
    assert at_two / at_one == pytest.approx(2**fitted)
    assert ("at its upper bound" in flags(best)) == active


@pytest.mark.usefixtures("no_inquiry")
def test_signs_hold_inside_linear():
    spec = "data { target y }; library { LINEAR(monomials(x, z, degree = 2), range = 0..inf) }"
    result = audited(spec, table("3*x**2 - 2*z + 1.5", noise=0.01, x=(-1, 1), z=(-1, 1)))
    for model in result.front:
        assert min(sympy.expand(model.expression).as_coefficients_dict().values()) > 0, model.text
    assert result.best.r2 > 0.2
