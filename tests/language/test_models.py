"""Roles, params, models, holes and guesses."""

import math

import pytest

from udsr_dsl.errors import SpecError
from udsr_dsl.expression.tree import Apply, Symbol, call, evaluate, write_out
from udsr_dsl.language.binding.formulas import read_formula
from udsr_dsl.language.bound import UNBOUNDED, Kind
from udsr_dsl.language.rules import kinds as rules
from udsr_dsl.language.spec import bind, read_spec
from udsr_dsl.language.syntax.notation import text_of


def bound(text):
    return bind(read_spec(f"{text}\ndata {{ target y; input a, b, c }}"), None)


def names(hole):
    return " ".join(token.name for token in hole.tokens)


def test_sigma_weight_and_group_are_never_inputs():
    spec = read_spec('data { target y; sigma s = "error"; weight w; group run }; param A per group')
    spec = bind(spec, dict.fromkeys(["run", "x", "w", "error", "y"], True))
    assert [column.name for column in spec.inputs] == ["x"]
    assert (spec.equation.sigma.header, spec.equation.weight.header, spec.group.header) == (
        "error",
        "w",
        "run",
    )


def test_a_bare_name_shares_the_clauses_that_follow():
    spec = bound("data { input p : s, q, r : m in 0..2*pi, z }; param j, k = 1 : kg in 0..2")
    found = [(column.unit.text, column.range) for column in spec.inputs[:4]]
    assert found == [("s", None), ("m", (0, math.tau)), ("m", (0, math.tau)), ("", None)]
    assert [(one.start, one.unit.text, one.range) for one in spec.params] == [
        (None, "kg", (0, 2)),
        (1, "kg", (0, 2)),
    ]


@pytest.mark.parametrize(("text", "noise"), [("", "gaussian"), ("noise poisson; noise relative", "relative")])
def test_noise(text, noise):
    assert bound(text).equation.noise == noise


@pytest.mark.parametrize(
    ("clauses", "meaning"),
    [
        ("", (None, None, UNBOUNDED, False)),
        ("= -1/4", (-0.25, None, UNBOUNDED, False)),
        ("= 10 +- 1", (10, 1, UNBOUNDED, False)),
        ("= 10±1 in 0..inf", (10, 1, (0, math.inf), False)),
        ("= 10 + -1", (9, None, UNBOUNDED, False)),
        ("in -inf..0 = -2", (-2, None, (-math.inf, 0), False)),
        (": 1 per group; data { group run }", (None, None, UNBOUNDED, True)),
    ],
)
def test_params(clauses, meaning):
    spec = bound(f"param k {clauses}")
    (param,) = spec.params
    assert (param.start, param.prior, param.range, param.per_group) == meaning
    assert (spec.tokens[-1].name, spec.tokens[-1].kind) == ("k", Kind.PARAM)


def test_the_symbol_of_a_param_is_safe_and_its_own():
    spec = bound("param lambda; data { input lambda_ }")
    assert (spec.params[0].symbol, spec.inputs[0].symbol) == ("lambda_2", "lambda_")
    assert read_formula("lambda * lambda_2", spec) == call("*", Symbol("lambda"), Symbol("lambda"))


def test_ranges_on_fitted_tokens():
    spec = bound("""
        library { CONST CONST(range = 0..1) CONST(range = -1..1) LINEAR([a], range = 0..inf) }
        library -= { CONST(range = -1..1) }
    """)
    found = [(token.name, token.range) for token in spec.tokens[:4]]
    assert found == [("CONST", UNBOUNDED), ("CONST", (0, 1)), ("LINEAR", (0, math.inf)), ("a", UNBOUNDED)]


@pytest.mark.parametrize(
    "left",
    [
        "y",
        "y^2",
        "y^3",
        "y^4",
        "y^-1",
        "y^-2",
        "y^0.5",
        "y^a",
        "10^y",
        "log(y)",
        "exp(y)",
        "1/y",
        "y/a",
        "a*y",
        "a-y",
        "y-a",
        "a+y",
        "-y",
        "sqrt(y)",
        "square(y)",
        "cube(y)",
        "cbrt(y)",
        "inv(y)",
        "tanh(y)",
        "atan(y)",
        "asin(y)",
        "acos(y)",
        "log(1/y-1)/a",
        "twice(y)",
    ],
)
def test_a_left_side_is_undone(left):
    spec = bound(f"def twice(u) = 2 * u; model {left} = b; guess {left} = b")
    stated = evaluate(write_out(spec.equation.stated_left, spec.definitions), {"y": 0.3, "a": 1.7})
    for formula in (spec.equation.model, spec.guesses[0].expr, spec.guesses[0].written):
        assert evaluate(formula, {"a": 1.7, "b": stated}) == pytest.approx(0.3)
    assert (spec.holes, spec.equation.stated_model) == ((), Symbol("b"))
    assert bool(spec.notes) == (left in ("y^2", "y^4", "y^-2", "y^a", "square(y)"))


def test_holes_come_in_order_of_first_appearance():
    spec = bound("feature z = a * b; model y = ?g(z) * LINEAR([1, z]) + CONST * ?f(c) / ?g(c) + LINEAR")
    assert [hole.name for hole in spec.holes] == ["?g", "?LINEAR1", "?f", "?LINEAR2"]
    assert text_of(spec.equation.stated_model) == "?g(z)*?LINEAR1() + CONST*?f(c)/?g(c) + ?LINEAR2()"
    assert text_of(spec.equation.model).startswith("?g(a*b)*")
    linear = spec.holes[1]
    assert (names(linear), linear.rules) == ("LINEAR", (rules.Length(1, 1, span=None, text=""),))
    assert [text_of(write_out(term, linear.definitions)) for term in linear.tokens[0].basis] == ["1", "a*b"]


def test_the_leaves_of_a_hole_are_its_arguments():
    (hole,) = bound("""
        const g = 2; param k; feature z = a * c; def near(u) = k * u / a; def far(u) = u / c
        library { + 2 pi CONST near far }; model y = k * ?f(a, abs(b)^2, 2*c)
    """).holes
    assert names(hole) == "+ 2 pi CONST near a abs(b)^2 2*c"
    assert [token.kind for token in hole.tokens[-3:]] == [Kind.ARGUMENT] * 3
    assert text_of(write_out(call("near", Symbol("2*c")), hole.definitions)) == "k*$2/$0"


@pytest.mark.parametrize(
    ("arguments", "basis", "terms"),
    [
        ("a, log(b)", "monomials(inputs, degree = 1)", "1; $0; $1"),
        ("a, log(b)", "monomials(mine, degree = 1)", "1; $0; $1"),
        ("a, log(b)", "[a * log(b), b, c, sin(a)]", "$0*$1; sin($0)"),
        ("b", "monomials(a, b, degree = 2)", "1; $0; $0^2"),
        ("a / b", "[(a / b)^2, a]", "$0^2"),
        ("b, a", "[z]", "$1*$0"),
        ("z", "[a * b, z^2]", "$0; $0^2"),
        ("a, g", "[g * a^2, exp(k * a)]", "$1*$0^2; exp(k*$0)"),
        ("a", "fourier(a, period = k, order = 1)", "1; sin(2*pi*$0/k); cos(2*pi*$0/k)"),
        ("a", "[b, z]", ""),
    ],
)
def test_terms_range_over_the_arguments(arguments, basis, terms):
    (hole,) = bound(f"""
        const g = 2; param k; feature z = a * b; set mine = inputs; basis named = {basis}
        library {{ LINEAR(named) }}; model y = ?f({arguments})
    """).holes
    found = [text_of(write_out(term, hole.definitions)) for token in hole.tokens for term in token.basis]
    assert "; ".join(found) == terms
    assert ("LINEAR" in names(hole)) == bool(terms)


@pytest.mark.parametrize(
    ("text", "of_f", "of_g"),
    [
        ("constraints { at most 2 inputs }", ["at most 2 inputs"], ["at most 2 inputs"]),
        ("constraints { at least 1 a; at least 1 c }", ["at least 1 a"], []),
        ("constraints { at least 1 tanh }", ["at least 1 tanh"], ["at least 1 tanh"]),
        ("constraints { at least 1 tanh }; hole g { library += { tanh } }", [], ["at least 1 tanh"]),
        (
            "hole f { constraints { length 1..3 } }; constraints { length 1..9 }",
            ["length 1..3"],
            ["length 1..9"],
        ),
        ("constraints { no nested + }; hole ?f { constraints -= { no nested + } }", [], ["no nested +"]),
    ],
)
def test_rules_of_each_hole(text, of_f, of_g):
    holes = bound(f"library {{ + }}; model y = ?f(a) + ?g(b); {text}").holes
    assert [[rule.text for rule in hole.rules] for hole in holes] == [of_f, of_g]


def test_inputs_in_a_rule_are_the_arguments():
    (hole,) = bound("library { + }; constraints { at least 1 inputs }; model y = ?f(a, log(b))").holes
    assert hole.rules[0].names == {"a", "log(b)"}


def test_a_hole_with_its_own_library_declines_the_implied_rules_for_itself():
    text = "model y = ?f(a) + ?g(b); hole f { library { + CONST } }; hole g { library -= { trig } }"
    f, g = bound(text).holes
    assert (names(f), f.rules) == ("+ CONST a", ())
    assert "sin" not in names(g) and "at most 12 CONST" in [rule.text for rule in g.rules]
    assert bound(f"use standard; {text}").holes[0].rules


def test_a_model_needs_no_data_block():
    spec = read_spec("param k; model rate = k * ?f(T) * LINEAR([p])")
    assert [column.name for column in bind(spec, None).inputs] == ["T", "p"]
    joined = bind(spec, dict.fromkeys(["p", "T", "rate", "spare"], True))
    assert (joined.equation.target.name, [column.name for column in joined.inputs]) == (
        "rate",
        ["p", "T", "spare"],
    )
    with pytest.raises(SpecError, match="declare `param T`"):
        bind(spec, dict.fromkeys(["p", "rate"], True))


def test_a_param_that_no_hole_can_see_is_noted():
    assert "`k` is not used" in bound("param k; model y = ?f(a)").notes[0]
    assert bound("param k; model y = ?f(a, k)").notes == ()


def test_guesses_keep_their_names_and_text():
    first, second = bound("param V; feature z = a / b; guess y = V * z; guess y  = CONST").guesses
    assert (text_of(first.written), text_of(first.expr), first.text) == ("V*z", "V*(a/b)", "y = V * z")
    assert second.expr == Symbol("CONST")


def test_a_formula_may_repeat_the_left_side_of_the_model():
    spec = bound("param k; model y^2 = k * ?f(a)")
    assert read_formula("y^2 = k * sin(a)", spec) == call("*", Symbol("k"), Apply("sin", (Symbol("a"),)))
