"""Production rules, judged by the formulas that they derive."""

from itertools import product

import pytest

from udsr_dsl.expression.tree import Apply, Symbol
from udsr_dsl.language.spec import bind, read_spec
from udsr_dsl.language.syntax.notation import text_of


def hole_of(text):
    return bind(read_spec(f"{text}\ndata {{ target y; input a, b }}"), None).holes[0]


def derived(hole, depth, left=0):
    for production in hole.grammar.productions if depth else ():
        if production.left == left:
            token = hole.tokens[production.token]
            assert token.arity == len(production.children)
            for args in product(*(list(derived(hole, depth - 1, child)) for child in production.children)):
                yield Apply(token.name, args) if args else Symbol(token.name)


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        ("grammar { S -> a | sin(S) }", "a; sin(a); sin(sin(a))"),
        ("grammar { S -> T + T\n T -> a\n   | b }", "a + a; a + b; b + a; b + b"),
        ("grammar { S -> T | a; T -> U | S; U -> b | a }", "a; b"),
        ("grammar { S -> a; Unused -> b; S -> -b }", "a; -b"),
        ("grammar { S -> CONST * a^2 | -1 | pi }", "CONST*a^2; -1; pi"),
        ("set waves = sin, cos; grammar { S -> waves(inputs) }", "sin(a); sin(b); cos(a); cos(b)"),
        ("def om(u) = 1 - u; param k; const g = 2; grammar { S -> om(k) * g }", "om(k)*g"),
        ("grammar { S -> a }; grammar { T -> b }", "b"),
        ("grammar { S -> a | exp(a) }; grammar += { S -> b }; grammar -= { S -> exp( a ) }", "a; b"),
        ("model y = ?f(a); grammar { S -> a | b | a * T; T -> b }", "a"),
        ("model y = ?f(log(b)); grammar { S -> sin(sin(log(b))) }", "sin(sin(log(b)))"),
        ("model y = ?f(a, b); grammar { S -> a }; hole f { grammar { S -> b } }", "b"),
    ],
)
def test_formulas_of_up_to_three_levels(text, formulas):
    assert sorted(map(text_of, derived(hole_of(text), 3))) == sorted(formulas.split("; "))


def test_the_tokens_of_a_grammar_join_the_library():
    hole = hole_of("grammar { S -> a^2 + CONST(range = 0..1) | LINEAR([a], terms = 1) }")
    tokens = {token.name: token for token in hole.tokens}
    assert set(tokens) == {"a", "b", "^", "2", "+", "CONST", "LINEAR"}
    assert (tokens["2"].value, tokens["CONST"].range, tokens["LINEAR"].basis) == (2, (0, 1), (Symbol("a"),))


def test_bare_fitted_tokens_are_those_of_the_library():
    hole = hole_of("library { CONST(range = 0..1) LINEAR([a]) LINEAR([b]) }; grammar { S -> CONST | LINEAR }")
    assert [production.token for production in hole.grammar.productions] == [0, 1, 2]
    assert len(hole.tokens) == 5


def test_a_grammar_without_use_inherits_no_rules():
    assert hole_of("grammar { S -> a }").rules == ()
    assert hole_of("use standard; grammar { S -> a }").rules == hole_of("").rules


def test_nonterminals_are_not_taken_for_inputs():
    spec = bind(read_spec("grammar { Sum -> Term | Term + Sum; Term -> p | LINEAR([q]) }"), None)
    assert [column.name for column in spec.inputs] == ["p", "q"]
