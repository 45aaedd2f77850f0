"""Division and logarithm are the real ones, so the printed formula is the one that was scored."""

import numpy as np
from plain_trees import from_text, value
from searches import assert_formula, search, table


def assert_texts_predict(result, columns):
    for model in result.front:
        np.testing.assert_allclose(value(from_text(model.text), columns), model.predict(columns), rtol=1e-12)


def test_the_reciprocal_of_a_tiny_number():
    columns = table("1/r", r=(1e-10, 1e-9))
    result = search("use standard", columns, 5_000)
    assert result.best.text == "1/r"
    assert_texts_predict(result, columns)


def test_a_logarithm_over_both_signs_shows_its_absolute_value():
    columns = table("log(Abs(x))", x=(-3, 3))
    result = search("use standard; library += { abs }", columns, 15_000)
    assert "Abs(x)" in result.best.text
    assert_formula(result.best.text, "log(Abs(x))", x=(-50, 50))
    assert_texts_predict(result, columns)


def test_a_prediction_outside_the_domain_is_not_a_number():
    result = search("library { log }", table("log(x)", x=(1, 3)), 100)
    np.testing.assert_array_equal(result.predict({"x": np.array([-1.0, 0.0, 1.0])}), [np.nan, -np.inf, 0])
