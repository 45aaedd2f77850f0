"""A spec meets a table, or has to do without one."""

import pytest
import sympy

from udsr_dsl.errors import DataError, SpecError
from udsr_dsl.language.spec import bind, read_spec


def bound(text, *headers, text_columns=()):
    table = {header: header not in text_columns for header in headers}
    return bind(read_spec("library { + }\n" + text), table or None)


def test_numeric_columns_without_a_role_are_inputs():
    spec = bound('data { target y = "Y"; ignore n }', "b", "n", "site", "Y", "a", text_columns=["site"])
    assert [column.name for column in spec.inputs] == ["b", "a"]
    assert (spec.equation.target.name, spec.equation.target.header, spec.assumed_inputs) == ("y", "Y", False)


def test_declared_inputs_are_the_only_ones():
    spec = bound('data { target y; input Pi = "pi", d = "5"" # bore" }', "a", '5" # bore', "pi", "y")
    assert [(column.name, column.header) for column in spec.inputs] == [("Pi", "pi"), ("d", '5" # bore')]


NAMES = [
    ("wind speed", "wind_speed_2", "wind_speed_2"),
    ("wind_speed", "wind_speed", "wind_speed"),
    ("T (K)", "T_K", "T_K"),
    ("θ", "θ", "θ"),
    ("2x", "x_2x", "x_2x"),
    ("%", "x", "x"),
    ("", "x_2", "x_2"),
    ("m²", "m2", "m2"),
    ("pi", "pi_", "pi_"),
    ("CONST", "CONST_", "CONST_"),
    ("inputs", "inputs_", "inputs_"),
    ("y", "y_2", "y_2"),
    ("lambda", "lambda", "lambda_"),
    ("if", "if", "if_2"),
    ("if_", "if_", "if_"),
    ("Float", "Float", "Float_"),
    ("sign", "sign", "sign_"),
    ("e", "e", "e_"),
    ("\u00b5", "\u00b5", "\u03bc_2"),
    ("\u03bc", "\u03bc", "\u03bc"),
    ("v\u0304", "v\u0304", "v_"),
    *((name, name, name) for name in ("E", "I", "S", "N", "gamma")),
]


def test_headers_become_names_and_symbols_that_sympy_reads():
    spec = bound('data { target y = "out" }', "out", *(header for header, _, _ in NAMES))
    assert [(column.header, column.name, column.symbol) for column in spec.inputs] == NAMES
    symbols = {column.symbol: sympy.Symbol(column.symbol) for column in spec.inputs}
    total = sympy.sympify(f"1.5 * Abs({' + '.join(symbols)})", locals=symbols)
    assert sympy.lambdify(list(symbols.values()), total)(*[1] * len(NAMES)) == 1.5 * len(NAMES)


def test_rules_can_name_automatic_inputs():
    spec = bound("data { target y }; constraints { at least 1 T_K }", "T (K)", "y")
    assert spec.rules[0].names == {"T_K"}


@pytest.mark.parametrize(
    ("text", "headers", "error", "culprit", "words"),
    [
        ("data { target perod }", ["period", "a"], DataError, "perod", "`target period`"),
        ("data { target y; ignore Id }", ["y", "id", "a"], DataError, "Id", '"y", "id", "a"'),
        ("data { target T_K }", ["T (K)", "a"], DataError, "T_K", '`target T_K = "T (K)"`'),
        ("data { target y }", ["y", "site"], DataError, "y", 'not numeric: "site"'),
        ("data { target y }; const g = 1", ["y", "g"], DataError, "g", "ignore g"),
        ("data { input a }", ["y", "a"], SpecError, "library", "which column to predict"),
        ("data { target y }; feature z = masss", ["y", "mass"], SpecError, "masss", "mean `mass`"),
        ("data { target y }; feature z = site", ["y", "a", "site"], SpecError, "site", "inputs are: a"),
        ("library += { sinn }", [], SpecError, "sinn", "declare it with `input` or pass the data"),
        ("constraints { no nested trigg }", [], SpecError, "trigg", "`trig`"),
        ("constraints { at most 1 LINAER }", [], SpecError, "LINAER", "`LINEAR`"),
        ("basis b = monomials(inptus, degree = 1)", [], SpecError, "inptus", "`inputs`"),
    ],
)
def test_faults_that_wait_for_the_table(text, headers, error, culprit, words):
    read_spec(text)
    with pytest.raises(error) as caught:
        bound(text, *headers, text_columns=["site"])
    (found,) = caught.value.diagnostics
    assert found.span.text == culprit
    assert words in str(found)


def test_ignoring_a_column_frees_its_name():
    spec = bound("data { target y; ignore g }; const g = 9.81", "y", "g", "a")
    assert [token.name for token in spec.tokens] == ["+", "a", "g"]


@pytest.mark.parametrize(
    ("text", "inputs", "assumed"),
    [
        ("data { input a }", "a", False),
        ("", "x1 x2", True),
        ("data { target x1 }", "x1_2 x2", True),
        ("def f(u) = u * t; constraints { at least 1 si, tau }; basis b = [v, t]", "t si tau v", True),
        ("feature mass1 = cost / mass2", "cost mass2", True),
    ],
)
def test_inputs_without_a_table(text, inputs, assumed):
    spec = bound(text)
    assert ([column.name for column in spec.inputs], spec.assumed_inputs) == (inputs.split(), assumed)
