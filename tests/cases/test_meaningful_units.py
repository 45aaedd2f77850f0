"""Fitted numbers cannot hide a clash of units, and scales are converted in the open."""

import pytest
from audits import audited
from plain_trees import from_text
from plain_units import balances, unit
from searches import assert_formula, table

SWING = {"L": (0.2, 3), "g": (1, 25)}


@pytest.mark.parametrize("noise", [0, 0.05])
def test_every_listed_formula_for_a_period_is_a_time(noise):
    data = table("2*pi*sqrt(L/g)", noise=noise, **SWING)
    result = audited("data { target y : s; input L : m; input g : m/s^2 }", data, 3_000)
    for model in [*result.front, *result.near_ties]:
        assert balances(from_text(model.text), "s", {"L": "m", "g": "m/s^2"}), model.text
    assert result.predict({"L": [100.0], "g": [1.0]}) == pytest.approx([62.83], rel=0.01)


@pytest.mark.parametrize("tokens", ["+ * CONST", "LINEAR([1, t, t^2, t^3])"])
def test_constants_that_carry_units_state_them(tokens):
    spec = f"data {{ target y : m; input t : s }}; library {{ {tokens} }}"
    rules = "constraints { constants carry units; length 1..7 }"
    best = audited(f"{spec}; {rules}", table("4.903*t**2 + 1.377", t=(0, 3)), 3_000).best
    found = {round(constant.value, 3): unit(constant.unit) for constant in best.constants}
    assert found == {4.903: unit("m/s^2"), 1.377: unit("m")}


def test_kilometres_and_hours_give_a_stated_factor():
    ranges = {"d": (1, 90), "t": (1, 3)}
    result = audited("data { target y : m/s; input d : km; input t : h }", table("d/t/3.6", **ranges), 1_000)
    assert_formula(result.best.text, "d/t/3.6", **ranges)
    assert "3.6" in result.best.text
    assert any("3.6" in note for note in result.notes)
    assert result.best.constants == ()


def test_celsius_is_converted():
    truth, ranges = "8.314*n*(T + 273.15)/V", {"n": (1, 3), "T": (-20, 90), "V": (5, 50)}
    spec = """data { target y : kPa; input n : mol; input T : degC; input V : L }
        const R = 8.314 : J/(mol*K); library { * / }; constraints { length 1..9 }"""
    result = audited(spec, table(truth, **ranges), 1_000)
    assert_formula(result.best.text, truth, **ranges)
    assert any("273.15" in note for note in result.notes)
