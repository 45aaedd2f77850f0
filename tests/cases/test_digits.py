"""A printed number has the digits that the data support: no fewer, and no false ones."""

import numpy as np
import sympy
from audits import audited
from searches import table

SPEC = "use standard; data { target y }"


def test_pi_is_shown_as_pi():
    result = audited(SPEC, table("q * v / (2 * pi * r)", q=(1, 5), v=(1, 5), r=(1, 5)), 3_000)
    assert sympy.sympify(result.best.text) == sympy.sympify("q * v / (2 * pi * r)")


def test_a_number_near_a_half_is_not_a_half():
    assert audited(SPEC, table("0.503 * x", x=(1, 5)), 3_000).best.text == "0.503*x"


def test_large_terms_that_nearly_cancel_keep_their_digits():
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 2, 100)
    b = a + rng.normal(0, 1e-6, 100)
    result = audited(SPEC, {"a": a, "b": b, "y": 1000.001 * a - 1000 * b}, 20_000)
    found = sympy.Poly(sympy.sympify(result.best.text), *sympy.symbols("a b")).coeffs()
    np.testing.assert_allclose(np.array(found, float), [1000.001, -1000], 1e-8)
