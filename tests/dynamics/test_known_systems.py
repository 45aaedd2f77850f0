"""Equations of known form, fitted without starting values."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from trajectories import course, predator_prey, run, values

import udsr_dsl

DECAY = "data { time t }\nparam k\nmodel x' = -k * x\n"
TIMES = np.linspace(0, 4, 30)
NOISE = np.random.default_rng(1).standard_normal(30)


def test_the_optimum_and_its_errors_are_those_of_plain_least_squares():
    t = np.sort(np.random.default_rng(0).uniform(0, 25, 24))
    x, y = course(predator_prey, [8, 2], t, noise=0.2)
    x[[3, 7]] = np.nan
    spec = "data { time t }\nparam a, b, c, d\nmodel x' = a*x - b*x*y\nmodel y' = d*x*y - c*y"
    result = run(spec, {"t": t[::-1], "x": x[::-1], "y": y[::-1]}, 2000)

    def residuals(p):
        states = course(
            lambda _, s: [p[0] * s[0] - p[1] * s[0] * s[1], p[3] * s[0] * s[1] - p[2] * s[1]], p[4:], t
        )
        return np.nan_to_num(states - [x, y]).ravel()

    entries = [*result.params.values(), *result.initial.values()]
    plain = least_squares(residuals, [entry["value"] for entry in entries], diff_step=1e-6, max_nfev=2)
    errors = np.sqrt(np.diag(np.linalg.inv(plain.jac.T @ plain.jac)) * 2 * plain.cost / (46 - 6))
    assert result.sse == pytest.approx(2 * plain.cost, rel=1e-6)
    assert [entry["error"] for entry in entries] == pytest.approx(errors, rel=0.01)
    assert abs(result.params["a"]["value"] - 1.1) < 3 * errors[0]
    assert any("put in order of time" in note for note in result.notes)


def test_stiff_kinetics_are_fitted_across_nine_decades():
    def robertson(_, y):
        return [
            -0.04 * y[0] + 1e4 * y[1] * y[2],
            0.04 * y[0] - 1e4 * y[1] * y[2] - 3e7 * y[1] ** 2,
            3e7 * y[1] ** 2,
        ]

    t = np.append(0, np.geomspace(1e-4, 1e4, 17))
    a, b, c = course(robertson, [1, 0, 0], t)
    spec = """data { time t }; param k1, k2, k3; initial a = 1, b = 0, c = 0
        model a' = -k1*a + k3*b*c; model b' = k1*a - k3*b*c - k2*b^2; model c' = k2*b^2"""
    result = run(spec, {"t": t, "a": a, "b": b, "c": c}, 1500)
    assert values(result) == pytest.approx({"k1": 0.04, "k2": 3e7, "k3": 1e4}, rel=1e-4)
    assert result.predict({"t": t}) == pytest.approx(np.transpose([a, b, c]), rel=1e-4)


def test_a_driven_spring_of_the_second_order_in_mixed_units():
    t = np.linspace(0, 6, 40)
    force, states = np.where(t < 3, 0.0, 2.0), [[0.1, 0.0]]
    for i in range(39):
        states.append(
            course(lambda _, s, i=i: [s[1], force[i] - 9 * s[0] - 0.5 * s[1]], states[-1], t[i : i + 2])[:, 1]
        )
    spec = """data { time t : ms; state x : cm; input F : N }; const m = 1 : kg; param k : N/m, c : kg/s
        model m * x'' + c * x' = F - k * x"""
    data = {"t": 1000 * t, "x": 100 * np.array(states)[:, 0], "F": force}
    result = run(spec, data, 1500)
    assert values(result) == pytest.approx({"k": 9, "c": 0.5}, rel=1e-5)
    acceleration = (
        result.equations["x''"]
        .subs({"x": 10, "F": 2})
        .subs(dict.fromkeys(result.equations["x''"].free_symbols, 0))
    )
    assert float(acceleration) == pytest.approx((2 - 0.9) * 1e-4, rel=1e-4)  # in cm/ms²


def test_a_target_of_hidden_states_in_groups_that_start_before_their_rows():
    t, doses = np.tile([0.5, 1, 2, 3, 5, 8, 12], 2), np.repeat([2.0, 5.0], 7)
    volumes = np.repeat([0.5, 0.8], 7)
    level = doses / volumes * 1.5 / 1.3 * (np.exp(-0.2 * t) - np.exp(-1.5 * t))
    spec = """data { time t; target level; input dose; group who }; hidden gut, blood
        param ka, ke in 0..inf; param V per group; initial gut = dose, blood = 0 at 0
        model gut' = -ka * gut; model blood' = ka * gut - ke * blood; model level = blood / V
        require { ka > ke }"""
    result = run(spec, {"t": t, "level": level, "dose": doses, "who": np.repeat(["a", "b"], 7)}, 1500)
    assert result.variables == {name: name for name in ("t", "gut", "blood", "level", "dose")}
    assert result.params["ka"]["value"] == pytest.approx(1.5, rel=1e-4)
    assert [entry["value"] for entry in result.params["V"].values()] == pytest.approx([0.5, 0.8], rel=1e-4)
    assert result.predict({"t": [2.0], "dose": [4.0], "who": ["a"]})[0, 2] == pytest.approx(
        2 * level[2], rel=1e-4
    )
    with pytest.raises(udsr_dsl.DataError, match="was not in the fit"):
        result.predict({"t": [2.0], "dose": [4.0], "who": ["c"]})


def test_numbers_that_only_count_together_have_no_errors():
    result = run(
        "data { time t }\nparam a, b\nmodel x' = -a * b * x", {"t": TIMES, "x": np.exp(-TIMES) + NOISE / 99}
    )
    assert {(entry["error"], entry["flag"]) for entry in result.params.values()} == {(None, "unidentifiable")}
    assert result.initial["x"]["error"] < 0.01


def test_a_requirement_binds_the_fit():
    spec = "data { time t; state x in 0..2 }\nparam a, k\nmodel x' = a - k * x\nrequire { x' <= 0 }"
    result = run(spec, {"t": TIMES, "x": 0.2 + np.exp(-TIMES) + NOISE / 99})
    assert -1e-6 < result.params["a"]["value"] <= 0
    assert result.params["a"]["error"] is None
    assert any("binds" in note for note in result.notes)


def test_what_is_conserved_ties_the_params():
    spec = "data { time t }\nparam a, b\nmodel x' = -a * x\nmodel y' = b * x\nrequire { x + y conserved }"
    result = run(
        spec, {"t": TIMES, "x": np.exp(-TIMES) + NOISE / 50, "y": 1 - np.exp(-TIMES) - NOISE[::-1] / 50}
    )
    assert values(result)["a"] == pytest.approx(values(result)["b"], rel=1e-9)
    assert [check.holds for check in result.best.checks] == [True]


def test_outliers_are_named_and_do_not_count():
    x = 5 * np.exp(-0.7 * TIMES) + 0.02 * NOISE
    x[[4, 20]] += 3
    result = run(DECAY + "noise gaussian with outliers", {"t": TIMES, "x": x})
    assert result.to_dict()["noise"]["outliers"] == [4, 20]
    assert values(result)["k"] == pytest.approx(0.7, abs=0.01)
    residuals = np.delete(x - result.predict({"t": TIMES})[:, 0], [4, 20])
    assert result.best.rmse == pytest.approx(np.sqrt(np.mean(residuals**2)))
    assert 1 - result.best.r2 == pytest.approx(np.mean(residuals**2) / np.delete(x, [4, 20]).var())


def test_each_kind_of_noise_gives_its_own_estimate():
    clean = 5 * np.exp(-3 * TIMES)
    relative = run(DECAY + "noise relative", {"t": TIMES, "x": clean * (1 + 0.1 * NOISE)}).params["k"]
    assert relative["error"] == pytest.approx(0.1 * NOISE.std() / TIMES.std() / 30**0.5, rel=0.15)
    counts = np.random.default_rng(0).poisson(200 * np.exp(-TIMES))
    fitted = run(DECAY + "noise poisson", {"t": TIMES, "x": counts}).predict({"t": TIMES})[:, 0]
    assert [fitted.sum(), fitted @ TIMES] == pytest.approx([counts.sum(), counts @ TIMES], rel=1e-3)
    data = {"t": TIMES, "x": clean + 0.05 * NOISE, "e": np.full(30, 0.01)}
    stated, plain = run(DECAY + "data { sigma e }", data), run(DECAY + "data { state x }", data)
    assert any("do not explain" in note for note in stated.notes)
    assert stated.params["k"]["error"] == pytest.approx(plain.params["k"]["error"], rel=1e-3)
    scatter = run(DECAY + "data { sigma e }\nnoise gaussian with scatter", data).noise.scatter
    assert scatter.value == pytest.approx(0.05 * NOISE.std(), rel=0.15)


def test_rows_and_groups_are_held_out_and_guesses_are_listed():
    x = np.append(np.exp(-TIMES), 3 * np.exp(-TIMES))
    data = {"t": np.tile(TIMES, 2), "x": x + np.tile(NOISE, 2) / 100, "run": np.repeat([1, 2], 30)}
    for holdout, rows in ('group "2"', 30), ("t in 3..inf", 16):
        result = run(f"{DECAY}data {{ group run }}\nholdout {holdout}\nguess x' = -CONST * x^2", data)
        assert (result.best.held_out.rows, result.best.held_out.rmse) == (
            rows,
            pytest.approx(0.01, abs=0.005),
        )
        assert result.guesses[0].bits > result.best.bits + 20


def test_dates_are_a_clock():
    days = (np.datetime64("2021-02-20") + np.arange(0, 24, 2)).astype(str)
    result = run(DECAY, {"t": days, "x": np.exp(-0.1 * np.arange(0, 24, 2))})
    assert result.predict({"t": ["2021-03-22"]})[0, 0] == pytest.approx(np.exp(-3), rel=1e-5)


def test_a_model_that_always_blows_up_is_an_error():
    with pytest.raises(udsr_dsl.SearchError, match="could be simulated"):
        run("data { time t }\ninitial x = 1\nmodel x' = x^2", {"t": TIMES, "x": TIMES})


def test_the_starts_give_one_result_on_any_number_of_threads():
    t = np.linspace(0, 4, 900)
    data = {"t": t, "x": np.exp(-t) + np.random.default_rng(0).normal(0, 0.05, 900)}
    spec = udsr_dsl.compile(f"use dynamics\n{DECAY}")
    one, three = (spec.run(data, seed=0, evaluations=20, jobs=jobs) for jobs in (1, 3))
    assert (one.params, one.evaluations) == (three.params, three.evaluations)


@pytest.mark.parametrize("seed", range(3))
def test_two_steps_that_can_change_places_are_both_found(seed):
    spec = """use dynamics; data { time t }; hidden gut; param ka, ke, V; initial gut = 1, x = 0
        model gut' = -ka * gut; model x' = ka * gut / V - ke * x"""
    data = {"t": TIMES, "x": np.exp(-0.8 * TIMES) - np.exp(-2 * TIMES) + NOISE / 500}
    result = udsr_dsl.compile(spec).run(data, seed=seed, evaluations=16, jobs=1)
    rates = sorted(model.constants[0].value for model in (result.best, *result.near_ties))
    assert rates == pytest.approx([0.8, 2], rel=0.05)
