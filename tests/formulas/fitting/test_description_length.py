from searches import table

import udsr_dsl
from udsr_dsl.expression.tree import Symbol, call, parsed, substitute
from udsr_dsl.formulas.fitting.description_length import number_bits
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.preparation import prepare
from udsr_dsl.numerics.likelihoods import Gaussian


def formula(text, *numbers):
    body = substitute(parsed(text), {name: Symbol(f"#{i}") for i, name in enumerate("abc")})
    return Formula(call("?f"), {f"#{i}": x for i, x in enumerate(numbers)}, {"?f": body})


def test_numbers_too_large_for_their_curvature_do_not_come_free():
    _, data = prepare(udsr_dsl.compile("data { target y }")._checked, table("3*exp(-x)", 40, 0.01, x=(0, 3)))
    refitter = Refitter(data, Gaussian(data), {})
    plain = refitter.refit(formula("a*exp(b*x)", 3.0, -1.0))
    huge = refitter.refit(formula("a/(1 + c*exp(b*x))", 3e280, 1.0, 1e280))
    assert huge.loss < 1.2 * plain.loss
    assert number_bits(huge, refitter) > number_bits(plain, refitter) + 10
