"""Consts, defs, features, sets and bases."""

import math

import pytest

from udsr_dsl.expression.tree import Apply, Number, Symbol, call, evaluate, walk, write_out
from udsr_dsl.language.binding.formulas import read_formula
from udsr_dsl.language.bound import Kind
from udsr_dsl.language.spec import bind, read_spec


def bound(text):
    return bind(read_spec("data { target y; input a, b }\n" + text), None)


def test_definitions_are_written_out_whatever_their_order():
    spec = bound("def f(u) = k * g(u, z); def g(p, q) = p - q; feature z = a / k; const k = 2 * pi")
    for definition in spec.definitions.values():
        names = {node.name for node in walk(definition.body) if not isinstance(node, Number)}
        assert names <= {"*", "-", "/", "a", "pi", *definition.parameters}
    formula = write_out(call("f", Symbol("b")), spec.definitions)
    assert evaluate(formula, {"a": 3.0, "b": 5.0}) == pytest.approx(2 * math.pi * 5 - 3)


def test_a_parameter_captures_neither_an_input_nor_a_const():
    spec = bound("const k = 100; feature z = a + k; def f(a, a_, k) = a + 2 * a_ + 3 * k + z")
    assert not set(spec.definitions["f"].parameters) & {"a", "b", "k"}
    formula = write_out(read_formula("f(1, 2, 3)", spec), spec.definitions)
    assert evaluate(formula, {"a": 1000.0}) == 1114


def test_tokens_of_every_kind():
    spec = bound("""
        const k = sqrt(4); feature z = a * b; def f(p, q, r) = p + q * r; def unlisted(u) = u
        library { - -1 ** 1.0 1 0.50 pi f a k CONST LINEAR([a], terms = 1) }
    """)
    assert [(token.name, token.kind, token.arity, token.value) for token in spec.tokens] == [
        ("-", Kind.OPERATOR, 2, 0),
        ("-1", Kind.KNOWN, 0, -1),
        ("^", Kind.OPERATOR, 2, 0),
        ("1", Kind.KNOWN, 0, 1),
        ("0.5", Kind.KNOWN, 0, 0.5),
        ("pi", Kind.KNOWN, 0, math.pi),
        ("f", Kind.DEF, 3, 0),
        ("CONST", Kind.CONST, 0, 0),
        ("LINEAR", Kind.LINEAR, 0, 0),
        ("a", Kind.INPUT, 0, 0),
        ("b", Kind.INPUT, 0, 0),
        ("z", Kind.FEATURE, 0, 0),
        ("k", Kind.KNOWN, 0, 2),
    ]
    assert spec.tokens[8].max_terms == 1


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("inputs", "a b z"),
        ("trig", "sin cos tan asin acos atan"),
        ("binary", "+ - * / ^ two"),
        ("unary", "neg inv square cube sqrt cbrt exp log sin cos tan tanh asin acos atan abs one"),
        ("outer", "a b z * ^ -1 one"),
    ],
)
def test_sets(name, members):
    spec = bound(f"""
        feature z = a * b; def one(u) = u; def two(u, v) = u + v
        set outer = inner, one; set inner = inputs, *, **, -1.0
        library {{ + }}; constraints {{ at most 1 {name} }}
    """)
    assert spec.rules[0].names == set(members.split())


@pytest.mark.parametrize(
    ("basis", "terms"),
    [
        ("monomials(a, b, degree = 2)", "1; a; b; a^2; a*b; b^2"),
        ("monomials(inputs, a, degree = 1)", "1; a; b"),
        ("monomials(a, degree = 0)", "1"),
        ("monomials(log(a), degree = 2)", "1; log(a); log(a)^2"),
        ("monomials(a, powers = -2..2)", "1; a; 1/a; a^2; 1/a^2"),
        ("monomials(a, b, powers = -1..1)", "1; a; 1/a; b; 1/b; a*b; b/a; a/b; 1/(a*b)"),
        ("monomials(a, b, powers = 1..1)", "a*b"),
        ("fourier(a, period = 12, order = 1)", "1; sin(2*pi*a/12); cos(2*pi*a/12)"),
        ("fourier(a, period = 2*pi, order = 2)", "1; sin(a); cos(a); sin(2*a); cos(2*a)"),
        ("[sin(a), 1,\n a,]", "sin(a); 1; a"),
        ("[a*a, a^2, square(a), 1*a, a, 2*a, a/a]", "a^2; a; 1"),
        ("[a*b, b*a, (a*b)^2/(a*b)]", "a*b"),
        ("[(a^2)^0.5, a]", "(a^2)^0.5; a"),
        ("[1, a] + [a, b]", "1; a; b"),
        ("[1, a] * [1, a]", "1; a; a^2"),
        ("[a] + [b] * [b]", "a; b^2"),
        ("([a] + [b]) * [1/b]", "1; a/b"),
        ("named * named + [sin(a)] * [sin(a)]", "1; a; a^2; sin(a)^2"),
    ],
)
def test_bases(basis, terms):
    spec = bound(f"library {{ LINEAR({basis}) }}; basis named = first; basis first = [1, a]")
    assert list(spec.tokens[0].basis) == [read_formula(term, spec) for term in terms.split(";")]


def test_bare_linear_is_cubic_in_inputs_and_features():
    spec = bound("feature z = sin(a); library { LINEAR LINEAR(monomials(a, b, z, degree = 3)) }")
    (linear,) = [token for token in spec.tokens if token.kind is Kind.LINEAR]
    assert (len(linear.basis), linear.max_terms) == (20, None)


def test_terms_keep_the_names_of_defs_and_features():
    spec = bound("feature z = a * b; def f(u) = 1 - u; library { LINEAR([f(z)]) }")
    assert spec.tokens[0].basis == (Apply("f", (Symbol("z"),)),)


def table(inputs):
    return dict.fromkeys(["y", *(f"c{i}" for i in range(inputs))], True)


def test_thirty_columns_have_a_cubic_basis():
    spec = bind(read_spec("data { target y }; library { LINEAR }"), table(30))
    assert len(set(spec.tokens[0].basis)) == 5456


def test_an_inherited_basis_fits_itself_to_a_wide_table():
    spec = bind(read_spec("use udsr; data { target y }"), table(100))
    assert [len(token.basis) for token in spec.tokens if token.basis] == [5151]
