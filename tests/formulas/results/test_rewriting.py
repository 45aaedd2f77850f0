from udsr_dsl.expression.tree import Symbol, call, parsed, substitute
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.results.rewriting import rewrites


def test_the_root_of_a_fitted_power_is_one_power():
    body = substitute(parsed("sqrt((1 + a*x)**b)"), {"a": Symbol("#0"), "b": Symbol("#1")})
    merged = next(rewrites(Formula(call("?f"), {"#0": 0.3, "#1": 6.74}, {"?f": body}), "?f", ()))
    assert sorted(merged.values.values()) == [0.3, 3.37]
