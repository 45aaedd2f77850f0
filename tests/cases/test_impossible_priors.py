"""Priors that nothing can meet stop the run before it searches."""

import pytest
from searches import table

import udsr_dsl

DATA = "data { target y : kg; input d : m; input t : s }"
IMPOSSIBLE = {
    "no mass": (DATA, [":1:", "nothing supplies mass", "const", "constants carry units"]),
    "a slip": ("data { target y }\nlibrary { + * sqtr }", [":2:15", "`sqrt`"]),
    "a clash": ("data { target y }\nconstraints { at least 1 d\nat most 0 inputs }", [":2:15", ":3:1"]),
    "no operator for the unit": (f"{DATA.replace('kg', 'm/s')}\nlibrary {{ + * }}", [":1:", "unit"]),
    "a grammar against the units": (
        f"{DATA.replace('kg', 'm')}\ngrammar {{ S -> d + t | d * t }}",
        [":1:", ":2:"],
    ),
}


@pytest.mark.parametrize(("spec", "fragments"), IMPOSSIBLE.values(), ids=IMPOSSIBLE)
def test_the_lines_at_fault_are_cited(spec, fragments):
    with pytest.raises(udsr_dsl.SpecError) as refusal:
        udsr_dsl.compile(spec).run(table("d*t", d=(1, 2), t=(1, 2)), evaluations=1, jobs=1)
    assert [text for text in fragments if text not in str(refusal.value)] == [], refusal.value


@pytest.mark.parametrize(
    "way_out", ["const M = 2 : kg", "param k : ?", "constraints { constants carry units }"]
)
def test_each_suggested_way_out_works(way_out):
    assert len(udsr_dsl.compile(f"{DATA}; {way_out}").space().sample(20, seed=0)) == 20
