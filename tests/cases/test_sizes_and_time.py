"""What would overrun a time limit is refused at once, and the default basis fits the table."""

import numpy as np
import pytest

import udsr_dsl
from udsr_dsl.expression.tree import Number, Symbol, call
from udsr_dsl.formulas.properties.rounding_error import likely_error
from udsr_dsl.language.spec import bind, read_spec

DATA = "data { target y; input x }\n"


def required(count):
    return "require {\n" + "".join(f"y > -{i}\n" for i in range(count)) + "}"


@pytest.mark.parametrize(
    ("lines", "limit"),
    [
        (required(200), "limit of 128 required properties"),
        (required(40), "40 required properties, and the limit for 3 s is 24"),
        ("library { LINEAR(fourier(x, period = 1, order = 24000)) }", "the limit is 1,000"),
        ("param " + ", ".join(f"p{i}" for i in range(161)), "161 params, and the limit is 160"),
    ],
    ids=["properties", "properties in time", "order", "params"],
)
def test_a_refusal_names_the_limit(lines, limit):
    with pytest.raises(udsr_dsl.SpecError, match=limit):
        udsr_dsl.compile(DATA + lines).run({"x": [1, 2, 3, 4], "y": [2, 3, 5, 9]}, time=3, jobs=1)


@pytest.mark.parametrize(
    ("lines", "inputs", "terms"),
    [("", 5, 56), ("", 40, 861), ("", 120, 121), ("library { + LINEAR }", 120, 121)],
)
def test_the_default_basis_fits_the_table(lines, inputs, terms):
    columns = dict.fromkeys(["y", *(f"x{i}" for i in range(inputs))], True)
    spec = bind(read_spec("data { target y }\n" + lines), columns)
    assert max(len(token.basis) for token in spec.tokens) == terms


def test_cancellation_is_seen_without_extended_precision():
    x, points = Symbol("x"), {"x": np.linspace(1.1, 2.3, 50)}
    cancelling = call("-", call("+", x, Number(1e14 + 0.5)), Number(1e14 + 0.5))
    assert 1e-3 < likely_error(cancelling, points).std() < 1e-2
    assert abs(likely_error(call("exp", call("sin", x)), points)).max() < 1e-15
    assert not likely_error(call("step", call("-", x, Number(1.1))), points).any()
