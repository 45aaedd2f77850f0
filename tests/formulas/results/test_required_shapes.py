"""`require` together with holes, params, groups and units."""

import numpy as np
import pytest
from audits import audited, evaluated
from searches import table

import udsr_dsl


def test_a_property_of_a_hole_binds_the_hole_and_not_the_whole():
    spec = """data { target y; input x in 0..3 }; library { + - * CONST }; constraints { length 1..5 }
        model y = 4 * x + ?f(x); require { ?f increasing in x; ?f >= 0 }"""
    result = audited(spec, table("3*x + 1", noise=0.01, x=(0, 3)), 1_000)
    for model in result.front:
        hole = evaluated(model.holes["f"], {"x": np.linspace(0, 3, 200)})
        assert hole.min() >= 0
        assert np.diff(hole).min() >= -1e-12


def test_an_isotherm_whose_limit_is_a_param():
    spec = """data { target y; input p in 0..inf }; param top in 0..inf
        library { + * / CONST }; constraints { length 1..5 }; model y = top * ?f(p)
        require { y = 0 at p = 0; y -> top as p -> inf; y / p -> finite as p -> 0; y increasing in p }"""
    result = audited(spec, table("3*p/(0.7 + p)", 30, noise=0.02, p=(0.1, 2)), 2_000)
    assert result.params["top"]["value"] == pytest.approx(3, rel=0.03)
    for model in result.front:
        top = next(constant.value for constant in model.constants if constant.name == "top")
        assert model.predict({"p": np.array([0, 1e12])}) == pytest.approx([0, top])


def grouped(slopes):
    data = table("0", 60, noise=0.01, x=(1, 2)) | {"run": np.resize(["a", "b", "c"], 60)}
    return data | {"y": data["y"] + 5 + np.resize(slopes, 60) * data["x"]}


SLOPES = "data { target y; group run }; param k per group; require { y increasing in x }"


@pytest.mark.parametrize(
    "model", ["5 + k * x", "5 + k * ?f(x); library { + * }; constraints { length 1..3 }"]
)
@pytest.mark.usefixtures("no_inquiry")
def test_a_property_must_hold_in_every_group(model):
    spec = f"{SLOPES}; model y = {model}"
    assert [check.holds for check in audited(spec, grouped([1, 2, 3])).best.checks] == [True]
    slopes = [entry["value"] for entry in audited(spec, grouped([1, -2, 3])).params["k"].values()]
    assert slopes[1] == 0 < slopes[0] < slopes[2]


def test_a_search_passes_over_formulas_that_fail_in_a_group_between_the_extremes():
    spec = """data { target y; group run }; param k per group; library { + * 5 }; constraints { length 1..5 }
        require { (y - 8)^2 > 0 }"""
    data = grouped([0.5, 2, 9])
    for model in audited(spec, data, 1_000).front:
        for label in "abc":
            side = np.sign(model.predict({"x": np.linspace(1.01, 1.99, 50), "run": [label] * 50}) - 8)
            assert len(set(side)) == 1, model.text


@pytest.mark.parametrize(("limit", "end"), [(45, 40), (35, 35)])
def test_bounds_and_ranges_are_read_in_declared_units(limit, end):
    spec = f"""data {{ target y : degC; input x : min in 0..10 }}; param a : K/s; param b : K
        model y = a * x + b; require {{ y < {limit} }}"""
    data = table("2*x + 20", x=(0, 2))
    best = audited(spec, data).best
    assert best.checks[0].method == "proved"
    assert best.predict({"x": [10]}) == pytest.approx(end)


def test_a_property_that_no_numbers_can_give_is_an_error_in_declared_units():
    spec = """data { target y : degC; input x : min in 0..10 }
        param a : K/s in 0.03..1; param b : K in 290..300; model y = a * x + b; require { y < 30 }"""
    with pytest.raises(udsr_dsl.SearchError, match=r"`y < 30` fails at x = (10|[5-9])"):
        audited(spec, table("2*x + 20", x=(0, 2)))


def test_a_range_on_the_target_is_a_requirement():
    spec = "data { target y : percent in 0..100; input x : 1 in 0..50 }; library { + * / tanh CONST }"
    result = audited(
        f"{spec}; constraints {{ length 1..5 }}", table("100*x/(4 + x)", noise=1, x=(0, 2)), 2_000
    )
    for model in result.front:
        curve = model.predict({"x": np.linspace(1e-9, 50, 2_000)})
        assert 0 <= curve.min() <= curve.max() <= 100


def test_a_plain_fit_takes_the_optimum_that_has_the_property():
    spec = "data { target y; input x in 0..2 }; param k = -1; model y = k^2 * x; require { y * k >= 0 }"
    assert audited(spec, table("4*x", x=(0, 2))).params["k"]["value"] == pytest.approx(2)


def test_a_law_that_touches_a_strict_bound_is_lifted_off_it():
    spec = """data { target y; input x in -1..2 }; library { + * CONST }; constraints { length 1..5 }
        require { y > 0 }"""
    best = audited(spec, table("x*x", x=(-1, 2)), 2_000).best
    assert 0 < best.predict({"x": [0]})[0] < 1e-9
    assert best.rmse < 1e-9


def test_an_input_in_which_the_target_rises_is_taken_to_matter():
    data = table("3*x", 30, noise=0.1, x=(1, 2), z=(1, 2))
    spec = "data { target y; input x; input z }; param a; model y = a * x"
    bits = [
        audited(f"{spec}\n{line}", data).best.bits
        for line in ("", "require { y increasing in x }", "require { y increasing in z }")
    ]
    assert bits == pytest.approx([bits[0], bits[0], bits[0] + 20])


@pytest.mark.parametrize(("model", "declared", "extra"), [("+", "", 0), ("-", "", 8), ("-", "in 1..2", 0)])
@pytest.mark.usefixtures("no_inquiry")
def test_a_property_that_fails_beyond_the_data_costs_bits_unless_a_range_is_declared(model, declared, extra):
    spec = f"data {{ target y; input x {declared} }}; param a; model y = a * (x {model} 0.5)"
    data = table(f"x {model} 0.5", 30, noise=0.05, x=(1, 2))
    free, required = (audited(spec + line, data).best.bits for line in ("", "; require { y > 0 }"))
    assert required == pytest.approx(free + extra)
