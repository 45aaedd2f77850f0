"""Samples and GP children that are too long to enumerate keep to units, grammars and holes."""

import pytest
from plain_spaces import Hole, PlainSpace, whole
from search_harness import offspring

import udsr_dsl

WIDE = "+ - * / square sqrt exp log sin 1 CONST"
RULES = ("prefer length 10", "prefer uniform arity")
GAS = {"n": "mol", "T": "degC", "V": "L", "R": "J/(mol*K)", "p": "kPa"}
CIRCUIT = {"U": "V", "R": "ohm", "c": "F", "t": "ms"}

UNITS = {
    "gravity": whole(
        WIDE, 20, RULES, units={"M": "kg", "r": "km", "G": "N*m^2/kg^2", "w": "deg"}, target="N"
    ),
    "drag": whole(
        "+ * / ^ cbrt 2 -1 0.5 CONST", 16, RULES, units={"rho": "g/L", "v": "km/h", "S": "m^2"}, target="W"
    ),
    "a spring": whole(WIDE, 16, RULES, units={"M": "kg", "t": "s", "k": "?"}, params="k", target="N"),
    "a discharge": whole(
        "+ * / sqrt exp LINEAR",
        14,
        (*RULES, "at most 2 LINEAR"),
        units=CIRCUIT,
        target="A",
        basis=("1", "U/R", "R*c", "t", "U*c", "exp(t)"),
    ),
    "a charge in a field": whole(
        "+ * / inv abs hill om mix", 16, RULES, units={"q": "C", "B": "T", "v": "m/s", "E": "V/m"}, target="N"
    ),
    "a coil": whole(WIDE, 14, RULES, units={"l": "H", "i": "A"}, target="K", carried=True),
    "a gas": whole(WIDE, 20, RULES, units=GAS, target="J"),
    "a gas in two parts": PlainSpace(
        {"f": Hole(WIDE, 10, RULES, arguments="n T R"), "g": Hole("+ * / log", 9, RULES, arguments="V p n")},
        GAS,
        "J/K",
        "?f(n, T, R) / ?g(V, p, n)",
    ),
}
RATIO = "R -> CONST * P / (1 + S); S -> CONST * P | CONST * P + S; P -> x | z | P * P"
STRUCTURES = {
    "a rational grammar": whole("+ * / 1 CONST", 25, grammar=RATIO),
    "parity": whole("+ sin", 21, grammar="E -> O + O | E + E | sin(E) | z; O -> O + E | E + O | sin(O) | x"),
    "grammar and units": whole(
        "+ * / exp",
        19,
        ("no nested exp",),
        "S -> P | P + S; P -> U | R | c | t | P * P | P / P | exp(P)",
        units=CIRCUIT,
        target="V",
    ),
    "holes of their own": PlainSpace(
        {
            "f": Hole("+ * sin", 9, ("no nested trig",), arguments="x"),
            "g": Hole("+ * / 1 CONST", 17, grammar=RATIO, arguments="x z"),
            "h": Hole("+ * sin CONST", 7, ("exactly 1 CONST",), arguments="z"),
        },
        model="?f(x) * ?g(x, z) + ?h(z)",
    ),
}


def faulty(plain, expressions):
    return [tokens for tokens in set(map(tuple, expressions)) if not plain.admits(tokens)]


@pytest.mark.parametrize("plain", UNITS.values(), ids=UNITS)
def test_no_sample_has_a_dimensional_fault(plain):
    drawn = udsr_dsl.compile(plain.text).space().sample(1_500, seed=0)
    assert len(set(map(tuple, drawn))) > 200
    assert faulty(plain, drawn) == []


@pytest.mark.parametrize("plain", (UNITS | STRUCTURES).values(), ids=UNITS | STRUCTURES)
def test_children_keep_to_units_grammars_and_holes(plain):
    parents = udsr_dsl.compile(plain.text).space().sample(200, seed=1)
    founders = set(map(tuple, parents))
    for generation in range(3):
        parents, _ = offspring(plain.text, parents, generation)
        assert faulty(plain, parents) == []
    assert len(set(map(tuple, parents)) - founders) > 40
