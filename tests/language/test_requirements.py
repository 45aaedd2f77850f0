"""Lines of `require`, and the properties that they stand for."""

import math

import pytest

from udsr_dsl.expression.tree import Number, Symbol, call
from udsr_dsl.language import properties as p
from udsr_dsl.language.spec import bind, read_spec

Y, X, K = map(Symbol, "yxk")
ZERO, ONE = Number(0), Number(1)


def required(text):
    return bind(read_spec(text), None).properties


def meanings(properties):
    return [
        (type(one), *(v for k, v in vars(one).items() if k not in ("span", "text"))) for one in properties
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("y > 0", [(p.Within, Y, ZERO, None, True)]),
        ("y ≥ -1", [(p.Within, Y, Number(-1), None, False)]),
        ("y <= x", [(p.Within, Y, None, X, False)]),
        ("k < y", [(p.Within, Y, K, None, True)]),
        ("0 < y <= 1", [(p.Within, Y, ZERO, None, True), (p.Within, Y, None, ONE, False)]),
        ("y in 0..1", [(p.Within, Y, ZERO, ONE, False)]),
        ("y in -inf..k", [(p.Within, Y, None, K, False)]),
        ("y increasing in x", [(p.Monotone, Y, "x", 1)]),
        ("y decreasing in inputs", [(p.Monotone, Y, "x", -1), (p.Monotone, Y, "z", -1)]),
        ("y / x convex in x", [(p.Curved, call("/", Y, X), "x", 1)]),
        ("y concave in z", [(p.Curved, Y, "z", -1)]),
        ("y even in x; y odd in z", [(p.Parity, Y, "x", 1), (p.Parity, Y, "z", -1)]),
        ("y symmetric in x, z", [(p.Symmetric, Y, ("x", "z"))]),
        ("y = k at x = 0, z = pi", [(p.ValueAt, Y, K, (("x", 0), ("z", math.pi)))]),
        ("y -> k as x -> inf", [(p.Limit, Y, K, "x", math.inf)]),
        ("y -> -inf as x -> -inf", [(p.Limit, Y, Number(-math.inf), "x", -math.inf)]),
        ("y / x -> finite as x -> 0", [(p.Limit, call("/", Y, X), None, "x", 0)]),
        ("y depends on inputs", [(p.Depends, Y, ("x", "z"))]),
        ("?f > 0", [(p.Within, call("?f", call("*", X, X)), ZERO, None, True)]),
        ("?f(z) > 0", [(p.Within, call("?f", Symbol("z")), ZERO, None, True)]),
        ("y > 0; y < 1 }; require -= { 0 < y }; require { y < 1", [(p.Within, Y, None, ONE, True)]),
    ],
)
def test_properties(line, expected):
    prelude = "data { target y; input x, z }; param k; feature w = x * x; model y = k * ?f(w)"
    assert meanings(required(f"{prelude}\nrequire {{ {line} }}")) == expected


@pytest.mark.parametrize(
    ("line", "bound"),
    [
        ("T > 32", 273.15),
        ("T > plain", 273.15),
        ("T > warm", 300),
        ("T - warm > 9", 5),
        ("T * share > 90", 0.5),
        ("(T - warm) / h > 9", 0.005),
    ],
)
def test_a_plain_number_is_in_the_units_of_the_subject(line, bound):
    (found,) = required(f"""
        data {{ target T : degF; input d : m; input h : km; input share : % }}
        const warm = 300 : K; const plain = 32; require {{ {line} }}
    """)
    assert found.low.value == pytest.approx(bound)
    assert found.text == line


def test_points_and_the_range_of_the_target_are_converted():
    found = required("""
        data { target y : % in 0..100; input T : degC }
        require { y = 50 at T = 0; y -> 100 as T -> inf; y increasing }
    """)
    assert meanings(found) == [
        (p.Within, Y, ZERO, ONE, False),
        (p.ValueAt, Y, Number(0.5), (("T", 273.15),)),
        (p.Limit, Y, ONE, "T", math.inf),
        (p.Monotone, Y, "T", 1),
    ]
    assert found[0].text == "y in 0..100"


@pytest.mark.parametrize(
    "word", ["in", "at", "as", "on", "even", "increasing", "per", "group", "unit", "hole"]
)
def test_keywords_can_name_what_a_property_is_about(word):
    found = required(f"""
        data {{ target y; input {word} : m in 0..1 }}; model y = {word} * ?{word}({word})
        require {{ y increasing in {word}; {word} < y; y = {word} at {word} = 1; y -> 0 as {word} -> 0 }}
    """)
    assert [type(one) for one in found] == [p.Monotone, p.Within, p.ValueAt, p.Limit]
