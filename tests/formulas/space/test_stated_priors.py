"""Units, grammars and holes in the masks, against exhaustive enumeration with the plain checkers."""

import pytest
from plain_spaces import Hole, PlainSpace, whole
from plain_trees import ARITY

import udsr_dsl

MOTION = {"x": "m", "t": "s"}
SWING = {"x": "m", "a": "m/s^2"}
SPRING = {"M": "kg", "v": "m/s", "x": "m"}
SAME_SIDES = "S -> X + X | Z + Z | X * Z; X -> x | sin(X) | X * X; Z -> z | sin(Z) | Z * Z"

SPACES = {
    "a quotient": whole("+ * / CONST", 7, units=MOTION, target="m/s"),
    "roots": whole("+ / sqrt square", 7, units=SWING, target="s"),
    "thirds": whole("* inv cbrt cube neg", 6, units={"V": "m^3", "t": "s"}, target="m/s"),
    "half a unit": whole("* / sqrt abs", 6, units=MOTION, target="m^(1/2)"),
    "pure arguments": whole("* / exp sin", 7, units={"f": "Hz", "t": "ms"}, target="1"),
    "scaled units": whole("- * / cos", 6, units={"d": "km", "t": "h", "w": "deg"}, target="m/s"),
    "literal exponents": whole("* ^ 2 -1 0.5", 7, units={"x": "m"}, target="m"),
    "other exponents": whole("/ ^ 2 CONST", 7, units={"x": "m", "n": "1"}, target="1"),
    "defs": whole("* hill om mix", 6, units={"x": "m", "n": "1"}, target="m"),
    "a param": whole("+ * / exp", 6, units=MOTION | {"k": "Hz"}, params="k", target="m"),
    "a free param": whole("+ * / exp", 6, units=MOTION | {"k": "?"}, params="k", target="m"),
    "two free params": whole("+ * sin", 6, units={"t": "s", "k": "?", "q": "?"}, params="k q", target="m"),
    "a free param raised": whole("+ * ^ 2", 7, units={"t": "s", "k": "?"}, params="k", target="m"),
    "carried units": whole("+ * exp CONST", 7, units=MOTION, target="kg", carried=True),
    "carried and raised": whole("+ ^ 2 CONST", 7, units=MOTION, target="m^2", carried=True),
    "terms": whole("+ * sqrt log LINEAR", 6, units=MOTION, target="m", basis=("1", "x^2", "x/t", "sin(t)")),
    "terms and defs": whole("/ hill LINEAR", 7, units={"t": "s"}, target="Hz", basis=("t", "t^2", "t^3")),
    "terms and a free param": whole(
        "+ * LINEAR", 7, units={"t": "s", "k": "?"}, params="k", target="m", basis=("t", "t^2")
    ),
    "carried terms": whole("+ * sin LINEAR", 5, units=MOTION, target="kg", basis=("x", "t"), carried=True),
    "units and rules": whole(
        "+ * / sqrt", 7, ("at least 1 +", "no / under /", "depth 3..4"), units=SWING, target="m"
    ),
    "an ambiguous grammar": whole(
        "+ * sin", 7, grammar="E -> E + E | E * E | T | x; T -> sin(E) | T * T | x"
    ),
    "right follows left": whole("+ * sin", 7, grammar=SAME_SIDES),
    "parity": whole("+ neg", 8, grammar="E -> O + O | E + E | neg(E) | z; O -> O + E | E + O | neg(O) | x"),
    "nested alternatives": whole("+ * / 1", 7, grammar="R -> P / (1 + P) | x / (P + 1); P -> x | z * P | 1"),
    "a grammar of defs": whole("mix om", 7, grammar="S -> mix(S, x, U) | mix(U, z, S) | z; U -> om(S) | x"),
    "grammar and rules": whole("+ * sin", 7, ("no nested trig", "at least 2 z", "at most 1 *"), SAME_SIDES),
    "grammar and units": whole(
        "+ * /", 7, grammar="S -> P | P + S; P -> x | t | P * P | P / t", units=MOTION, target="m"
    ),
    "two holes": PlainSpace(
        {
            "f": Hole("+ sin", 4, ("no nested trig",), arguments="x"),
            "g": Hole("* sin CONST", 3, ("at least 1 z",), arguments="x z"),
        },
        model="?f(x) * exp(?g(x, z))",
    ),
    "a grammar in one hole": PlainSpace(
        {
            "f": Hole("* exp", 3, arguments="z"),
            "g": Hole("+ * 1", 5, grammar="P -> 1 | 1 + P | x * P", arguments="x"),
            "h": Hole("neg", 3, ("depth 2..3",), arguments="x"),
        },
        model="?f(z) + ?g(x) / ?h(x)",
    ),
    "an inferred hole": PlainSpace(
        {"f": Hole("+ * / sqrt", 6, arguments="M a x")},
        SPRING | {"a": "m/s^2"},
        "J",
        "M * v^2 / 2 + ?f(M, a, x)",
    ),
    "holes that share a dimension": PlainSpace(
        {"f": Hole("* / square", 4, arguments="M v"), "g": Hole("* sqrt inv", 4, arguments="v x")},
        SPRING,
        "J",
        "?f(M, v) * ?g(v, x)",
    ),
    "a hole beside a free param": PlainSpace(
        {"f": Hole("+ * / exp", 5, arguments="t k")},
        MOTION | {"k": "?"},
        "m",
        "x * exp(k * t) * ?f(t, k)",
        "k",
    ),
    "a repeated hole": PlainSpace(
        {"f": Hole("+ * / sqrt CONST", 5, arguments="x t")},
        MOTION | {"d": "km", "u": "h"},
        "m/s",
        "?f(x, t) - ?f(d, u)",
    ),
    "everything at once": PlainSpace(
        {
            "f": Hole("+ * /", 5, ("at most 1 +",), "S -> x | t | k | S + S | S * S | S / t", "x t k"),
            "g": Hole("* exp LINEAR", 4, ("at least 1 exp",), arguments="x t k"),
        },
        MOTION | {"k": "?"},
        "m",
        "?f(x, t, k) * ?g(x, t, k)",
        "k",
        ("1", "t", "x"),
    ),
}


def reached(space, holes):
    """Every expression that the masks lead to."""
    found, growing = set(), [((), holes)]
    while growing:
        masks = space.mask(prefix for prefix, _ in growing).tolist()
        grown = [
            ((*prefix, token), slots + ARITY.get(space.tokens[token], 0) - 1)
            for (prefix, slots), mask in zip(growing, masks, strict=True)
            for token, allowed in enumerate(mask)
            if allowed
        ]
        found |= {tuple(space.tokens[token] for token in prefix) for prefix, slots in grown if not slots}
        growing = [entry for entry in grown if entry[1]]
    return found


@pytest.mark.parametrize("plain", SPACES.values(), ids=SPACES)
def test_masks_and_samples_reach_the_legal_expressions_and_no_other(plain):
    space, legal = udsr_dsl.compile(plain.text).space(), plain.every_expression()
    assert len(legal) > 3
    assert reached(space, len(plain.holes)) == legal
    assert set(map(tuple, space.sample(200, seed=0))) <= legal


def test_a_name_that_two_holes_share_means_the_token_of_the_hole_being_filled():
    space = udsr_dsl.compile(SPACES["two holes"].text).space()
    assert [tokens for tokens in space.sample(20, seed=0) if not space.admits(tokens)] == []
