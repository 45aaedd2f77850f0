"""Which targets are fitted together, and what is wrong with a spec. «» marks what must be underlined."""

import pytest

from udsr_dsl.errors import SpecError
from udsr_dsl.language.checking.targets import parts_of
from udsr_dsl.language.spec import CheckedSpec, bind, read_spec

DATA = "data { target a, b, c; input t }\n"


def bound_parts(text):
    return [bind(CheckedSpec(part), None) for part in parts_of(read_spec(text).program)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "a b c"),
        ("param k; model a = k * t; model c = t / k", "ac b"),
        ("param k, m; model a = k * t; model b = m * t", "a b c"),
        ("model b = ?f(t); model log(c) = ?f(2 * t)", "a bc"),
        ("param k; feature u = k * t; def g(x) = x + u; model a = u; model b = g(t)", "ab c"),
        ("param k; def h(x) = k^x; model a = ?f(t); model b = ?g(t); library += { h }", "ab c"),
        ("param k; def h(x) = k^x; model a = ?f(t); model b = ?g(t); hole f { library += { h } }", "a b c"),
        ("param k, m; model a = k * t; model b = m * t; require { k < m }", "ab c"),
        ("model a = ?f(t); model c = ?g(t); require { a + c <= 1; b > 0 }", "ac b"),
        ("param k, m; model a = k * t; model b = k + m * t; model c = m", "abc"),
        ("model a = LINEAR([1, t]); model b = LINEAR([t^2])", "a b c"),
    ],
)
def test_targets_that_share_something_are_one_part(text, expected):
    parts = bound_parts(DATA + text)
    assert " ".join("".join(one.target.name for one in part.equations) for part in parts) == expected


def test_a_part_has_only_what_concerns_it():
    joint, free = bound_parts(
        "data { target a in 0..1; target b; target c in 0..9; input t; sigma e of b, d of c; group g }\n"
        "param k; param A per group; model a = A * LINEAR([t]) + k; model b = k * LINEAR([t^2, t^3])\n"
        "require { c increasing; b > 0 }; guess c = t"
    )
    assert [one.sigma and one.sigma.name for one in (*joint.equations, *free.equations)] == [None, "e", "d"]
    assert [len(hole.tokens[0].basis) for hole in joint.holes] == [1, 2]
    assert [one.text for one in joint.properties] == ["a in 0..1", "b > 0"]
    assert [one.text for one in free.properties] == ["c in 0..9", "c increasing"]
    assert ([param.name for param in free.params], len(free.guesses), joint.guesses) == (["A"], 1, ())


def test_what_takes_one_target_says_so():
    with pytest.raises(SpecError, match="1:18: error: this command takes a spec with one target"):
        bind(read_spec(DATA), None)


def test_the_models_name_the_targets():
    (part,) = bound_parts("param k; model a = k * t; model b = k / t")
    assert [one.target.name for one in part.equations] == ["a", "b"]


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("data { sigma «s» }", "`sigma s of a`"),
        ("data { sigma s of a; sigma «e» of a }", "one sigma"),
        ("model «d» = t", "holds no target"),
        ("model «a + b» = t", "holds 2 targets"),
        ("model a = t; model b = 1 - «a»", "`a` is a target"),
        ("model a = t; «model a = 2 * t»", "one model"),
        ("model a = t; require { «a < b» }", "needs an equation"),
        ("model a = ?f(t); model b = «?f»(t, t^2)", "takes 1 argument"),
        ("model a = ?f(t); hole «g» { library { + } }", "no hole `?g`"),
        ("param k; model a = k; model b = k * t; «guess a = t»", "fitted together with `b`"),
        ("holdout «a» in 0..1", "name an input"),
        ("param «b»", "declared twice"),
        ("model c = «k» * t", "declare `param k`"),
    ],
)
def test_a_fault_is_located(marked, words):
    with pytest.raises(SpecError) as caught:
        read_spec(DATA + marked.replace("«", "").replace("»", ""))
    assert [one.span.text for one in caught.value.diagnostics] == [marked.split("«")[1].split("»")[0]]
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "data { target a : m; target b : s; input t : s }; param k : ?; model a = k; model b = k",
            "clash",
        ),
        ("use kernels; data { target a, b }", "one target"),
    ],
)
def test_units_are_shared_and_kernels_have_one_target(text, words):
    with pytest.raises(SpecError, match=words):
        read_spec(text)
