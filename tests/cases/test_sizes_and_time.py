"""What would overrun a time limit is refused at once, and the default basis fits the table."""

import numpy as np
import pytest

import udsr_dsl
from udsr_dsl.expression.tree import Number, Symbol, call
from udsr_dsl.formulas.properties.rounding_error import likely_error
from udsr_dsl.language.spec import bind, read_spec

DATA = "data { target y; input x }\n"
ROWS = {"x": [1, 2, 3, 4, 5, 6], "y": [2, 4, 6, 8, 10, 12]}


def required(count, line="y > -{}"):
    return "require {\n" + "".join(f"{line.format(i)}\n" for i in range(count)) + "}"


@pytest.mark.parametrize(
    ("lines", "limit"),
    [
        (required(200), "200 lines of `require`; the limit for 3 s is 90"),
        (required(41, "y + {} * x increasing"), "41 lines of `require`, which count as 123; the limit"),
        (required(513, "y > -{} * x"), "limit of 512 different formulas"),
        ("library { LINEAR(fourier(x, period = 1, order = 24000)) }", "the limit is 10,000"),
        ("param " + ", ".join(f"p{i}" for i in range(192)), "192 params, and the limit is 191"),
    ],
    ids=["bounds", "slopes", "formulas", "order", "params"],
)
def test_a_refusal_names_the_limit(lines, limit):
    with pytest.raises(udsr_dsl.SpecError, match=limit):
        udsr_dsl.compile(DATA + lines).run(ROWS, time=3, jobs=1)


@pytest.mark.parametrize(
    "lines",
    [
        required(130) + "; model y = 2 * x",
        "library { + }; constraints { length 3..3 }; param " + ", ".join(f"p{i}" for i in range(191)),
        "model y = LINEAR([x] + fourier(x, period = 7, order = 1001))",
    ],
    ids=["properties", "params", "order"],
)
def test_a_large_spec_runs_when_no_time_limit_stands_against_it(lines):
    assert udsr_dsl.compile(DATA + lines).run(ROWS, evaluations=20, jobs=1, seed=0).best.r2 > 0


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
