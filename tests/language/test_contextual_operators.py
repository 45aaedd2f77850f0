"""An operator beyond the reserved ones changes the meaning of no spec that does not ask for it."""

from dataclasses import replace
from unittest.mock import patch

import pytest

from udsr_dsl import UdsrError
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.language.binding.formulas import read_formula
from udsr_dsl.language.bound import Kind
from udsr_dsl.language.checking.scope import RESERVED
from udsr_dsl.language.spec import bind, read_spec
from udsr_dsl.language.syntax.notation import text_of

DECLARED = "data { target y; input x }; "
AUTOMATIC = "data { target y }; "


@pytest.fixture
def add_operator():
    """Leaves the reserved operators only, and gives a function that adds one called `ramp`."""
    with patch.dict(OPERATORS):  # it restores their order too, which is that of their codes
        for name in OPERATORS.keys() - RESERVED.keys():
            del OPERATORS[name]
        yield lambda: OPERATORS.update(ramp=replace(OPERATORS["cbrt"], name="ramp"))


def bound(text, *headers):
    return bind(read_spec(text), dict.fromkeys(headers, True) or None)


def meanings(text):
    """Without a table, and with one that has a column `ramp`."""
    for headers in ((), ("y", "x", "ramp")):
        try:
            yield bound(text, *headers)
        except UdsrError as error:
            yield error.diagnostics


def kinds(spec):
    return {token.name: token.kind for token in spec.tokens}


@pytest.mark.parametrize(
    "text",
    [
        AUTOMATIC,
        DECLARED + "library { unary binary trig }; constraints { no nested unary }",
        "data { target y; input ramp }; library += { ramp }; constraints { at most 1 ramp }",
        "data { target ramp; input x }",
        "data { target y; input x; sigma ramp }",
        "data { target y; group ramp }; param k per group",
        AUTOMATIC + "model y = ramp * ?f(x); require { y increasing in ramp }",
        AUTOMATIC + "constraints { at most 1 ramp }",
        AUTOMATIC + "set s = ramp, x; library += { s LINEAR(monomials(s)) }",
        AUTOMATIC + "holdout ramp in 0..1",
        DECLARED + "param ramp; model y = ramp * x",
        DECLARED + "const ramp = 2; constraints { at most 1 ramp }",
        DECLARED + "feature ramp = x^2; library += { ramp }",
        DECLARED + "def ramp(u, v) = u * v; library += { ramp }; guess y = ramp(x, 2)",
        DECLARED + "def ramp(u) = u * x; model y = ?f(ramp(2), ramp(x))",
        DECLARED + "def f(ramp) = 2 * ramp; library += { f }",
        DECLARED + "set ramp = sin, cos; library { ramp }",
        DECLARED + "basis ramp = [1, x]; library { LINEAR(ramp) }",
        DECLARED + "model y = ?ramp(x); hole ramp { library { + } }",
        DECLARED + "grammar { ramp -> x | ramp + ramp }",
        DECLARED + "model y = ramp * x",
        DECLARED + "param ramp; model y = ramp(x)",
        DECLARED + "grammar { S -> ramp }",
        AUTOMATIC + "model y = rmap * x; constraints { at most 1 rmap }",
    ],
)
def test_the_name_keeps_its_meaning(text, add_operator):
    before = list(meanings(text))
    add_operator()
    assert list(meanings(text)) == before


@pytest.mark.parametrize("start", [DECLARED, AUTOMATIC, "data { target y; ignore ramp }; "])
@pytest.mark.parametrize(
    "text",
    [
        "library += { ramp }",
        "set s = ramp, sin; library { s }",
        "grammar { S -> ramp(S) | x }",
        "set s = ramp, sin; grammar { S -> s(S) | x }",
        "model y = ?f(x); hole f { library { ramp } }",
        "library { unary }; guess y = ramp(x)",
    ],
)
def test_a_spec_that_names_the_operator_has_it(start, text, add_operator):
    add_operator()
    for headers in ((), ("y", "x", *["ramp"] * ("ignore" in start))):
        assert kinds(bound(start + text, *headers))["ramp"] is Kind.OPERATOR


def test_a_column_of_the_table_wins(add_operator):
    add_operator()
    spec = bound(AUTOMATIC + "library += { ramp }", "y", "ramp")
    assert kinds(spec)["ramp"] is Kind.INPUT
    assert spec.inputs[0].symbol == "ramp"
    with pytest.raises(UdsrError, match="`ramp` is an input, not a function"):
        read_formula("ramp(2)", spec)


def test_it_can_be_called_wherever_a_formula_stands(add_operator):
    add_operator()
    spec = bound(DECLARED + "const c = ramp(8); param k = ramp(27); model y = k * c * ?f(ramp(x))")
    assert spec.params[0].start == pytest.approx(3)
    assert spec.holes[0].tokens[-1].name == "ramp(x)"
    assert text_of(read_formula("ramp(x)", bound(DECLARED))) == "ramp(x)"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("feature z = rampp(x)", "did you mean `ramp`"),
        ("feature z = ramp(x, x)", "takes 1 argument"),
        ("library -= { ramp }", "it is not in the library"),
    ],
)
def test_its_faults_are_those_of_an_operator(text, words, add_operator):
    add_operator()
    with pytest.raises(UdsrError, match=words):
        read_spec(DECLARED + text)


def test_the_reserved_operators_exist():
    reserved = RESERVED.keys() - {"trig", "inputs", "unary", "binary", "CONST", "LINEAR", "pi", "inf"}
    assert len(reserved) == 21 and reserved <= OPERATORS.keys()
