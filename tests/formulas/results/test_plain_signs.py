import numpy as np
import pytest

from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Symbol, call, evaluate, parsed, substitute
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.results.plain_signs import upright

X = {"x": np.linspace(1, 2, 9)}


@pytest.mark.parametrize(
    ("text", "a", "b", "expected"),
    [
        ("a*x/(1 - exp(b*x))", -3, 2, "3*x/(exp(2*x) - 1)"),
        ("x + a*(b*x - exp(x))", -3, -2, "x + 3*(2*x + exp(x))"),
        ("a*x/(1 - exp(b*x))", -3, -2, None),
        ("a*x/(1 - exp(b*x))", 3, 2, None),
        ("a*(x - b)", -3, 1.5, None),
    ],
)
def test_only_signs_that_cancel_on_every_row_are_turned(text, a, b, expected):
    body = substitute(parsed(text), {"a": Symbol("#0"), "b": Symbol("#1")})
    formula = Formula(call("?f"), {"#0": a, "#1": b}, {"?f": body})
    turned = upright(formula, "?f", X)
    np.testing.assert_allclose(evaluate(turned.filled(), X), evaluate(formula.filled(), X))
    assert to_text(turned.filled()) == expected if expected else turned == formula
