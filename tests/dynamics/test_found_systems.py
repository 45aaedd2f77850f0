"""Searching for rates and holes."""

import numpy as np
import pytest
import sympy as sp
from trajectories import course, predator_prey, run

TIMES = np.linspace(0, 12, 50)


def terms(result, rate):
    return {
        str(term): float(x) for term, x in sp.expand(result.equations[rate]).as_coefficients_dict().items()
    }


def test_noisy_predators_and_prey():
    x, y = course(predator_prey, [8, 2], TIMES, noise=0.1)
    result = run("data { time t }", {"t": TIMES, "x": x, "y": y}, 150)
    assert terms(result, "x'") == pytest.approx({"x": 1.1, "x*y": -0.4}, rel=0.1)
    assert terms(result, "y'") == pytest.approx({"y": -0.4, "x*y": 0.1}, rel=0.1)


def test_an_exact_pendulum_of_the_second_order():
    angle, _ = course(lambda _, s: [s[1], -2 * np.sin(s[0]) - 0.2 * s[1]], [2, 0], TIMES)
    result = run("data { time t }\nmodel x'' = ?f(x, x')", {"t": TIMES, "x": angle})
    assert terms(result, "x''") == pytest.approx({"sin(x)": -2, "x'": -0.2}, rel=1e-5)
    assert result.stopped == "exact"


def test_a_hole_between_hidden_states():
    sick = course(
        lambda _, s: [-0.002 * s[0] * s[1], 0.002 * s[0] * s[1] - 0.4 * s[1]], [700, 1], TIMES[::3], 2
    )[1]
    spec = """data { time t; state I }; hidden S; param r in 0..inf; initial S = 700, I = 1
        model S' = -?flow(S, I); model I' = ?flow(S, I) - r * I; require { ?flow >= 0 }"""
    result = run(spec, {"t": TIMES[::3], "I": sick}, 900)
    assert terms(result, "S'") == pytest.approx({"I*S": -0.002}, rel=0.03)


def test_free_rates_keep_what_is_conserved():
    a, b, c = course(lambda _, s: [-0.5 * s[0], 0.5 * s[0] - 0.2 * s[1], 0.2 * s[1]], [1, 0, 0], TIMES, 0.003)
    result = run(
        "data { time t }\nrequire { a + b + c conserved }", {"t": TIMES, "a": a, "b": b, "c": c}, 150
    )
    assert sp.expand(sum(result.equations.values())).is_zero
    assert terms(result, "a'") == pytest.approx({"a": -0.5}, rel=0.03)


def test_the_library_and_the_rules_bind_a_rate():
    x, y = course(predator_prey, [8, 2], TIMES)
    spec = "data { time t }\nlibrary { + * CONST }\nconstraints { at most 0 y }\nmodel y' = 0.1*x*y - 0.4*y"
    result = run(spec, {"t": TIMES, "x": x, "y": y}, 60)
    for model in (*result.front, *result.near_ties):
        assert model.equations["x'"].free_symbols <= {sp.Symbol("x")}
        assert model.equations["x'"].is_polynomial()


def test_units_leave_the_params_to_carry_them():
    spec = "data { time t : s; state x : m }\nparam k : 1/s"
    result = run(spec, {"t": TIMES, "x": 3 * np.exp(-0.3 * TIMES)}, 100)
    assert [(one.name, round(one.value, 5)) for one in result.best.constants] == [("k", 0.3)]


def test_a_per_group_param_finds_its_place():
    x = np.exp(-np.outer([0.2, 0.5], TIMES)).ravel()
    data = {"t": np.tile(TIMES, 2), "x": x, "run": np.repeat([1, 2], 50)}
    result = run("data { time t; group run }\nparam k per group", data)
    assert [one["value"] for one in result.params["k"].values()] == pytest.approx([-0.2, -0.5], rel=1e-5)


def test_a_trajectory_that_cannot_tell_two_laws_apart_says_so():
    x = np.exp(-0.3 * TIMES)
    result = run("data { time t }", {"t": TIMES, "x": x, "y": 2 * x}, 200)
    assert result.near_ties
    assert any("cannot tell" in note for note in result.notes)


def test_a_noisy_chaotic_record_gives_its_equations():
    def rates(_, s):
        return [s[1] * s[2], s[0] - s[1], 1 - s[0] * s[1]]

    t = np.linspace(0, 60, 180)
    x, y, z = course(rates, [1, 0.3, 0.2], t, noise=0.04)
    result = run("data { time t }\nlibrary { + - * CONST }", {"t": t, "x": x, "y": y, "z": z}, 900)
    assert terms(result, "x'") == pytest.approx({"y*z": 1}, rel=0.05)
    assert terms(result, "y'") == pytest.approx({"x": 1, "y": -1}, rel=0.05)
    assert terms(result, "z'") == pytest.approx({"1": 1, "x*y": -1}, rel=0.05)
