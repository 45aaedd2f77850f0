"""Where the free fit breaks a required property, the result is the best fit that keeps it."""

import numpy as np
import pytest
from audits import audited, errors, flags, least_squares, values
from scipy.optimize import minimize
from searches import table

from udsr_dsl.formulas.fitting.active_set import constrained_step

pytestmark = pytest.mark.usefixtures("no_inquiry")

MOVED = "moved by a requirement"


def fitted(model, required, data, declared="input x in 0..10", params="a b", seed=0):
    params = "; ".join(
        f"param {param}" for param in (params.split(", ") if "," in params else params.split())
    )
    spec = f"data {{ target y; {declared} }}; {params}; model y = {model}; require {{ {required} }}"
    result = audited(spec, data, seed=seed)
    assert all(check.holds for check in result.best.checks)
    return result


def by_scipy(residuals, start, kind, condition, bounds=None):
    return minimize(
        lambda p: np.mean(residuals(*p) ** 2),
        start,
        method="SLSQP",
        bounds=bounds,
        constraints={"type": kind, "fun": lambda p: condition(*p)},
        options={"ftol": 1e-14, "maxiter": 500},
    ).x


@pytest.mark.parametrize("seed", range(9))
def test_a_step_is_the_minimum_of_its_quadratic(seed):
    rng = np.random.default_rng(seed)
    design, target, inside = rng.normal(size=(9, 5)), 3 * rng.normal(size=9), rng.normal(size=5)
    rows, equal = rng.normal(size=(12, 5)), np.repeat(rng.normal(size=(seed % 3, 5)), 2, axis=0)
    demands = rows @ inside - rng.random(12)
    step = constrained_step(design.T @ design, design.T @ target, (equal, equal @ inside), (rows, demands))
    conditions = [{"type": "ineq", "fun": lambda x: rows @ x - demands}]
    conditions += [{"type": "eq", "fun": lambda x: equal[::2] @ (x - inside)}] * bool(len(equal))
    best = minimize(lambda x: np.sum((design @ x - target) ** 2), inside, constraints=conditions, tol=1e-12)
    assert step == pytest.approx(best.x, abs=1e-5)


# The model, the property, the law of the data, and the property as a condition on a, b and c.
CASES = [
    ("a*x + b + c*x^2", "y > 0", "(x - 3)**2 - 1", lambda a, b, c: b - a * a / (4 * c)),
    ("a*x + b + c*x^2", "y <= x", "3 - (x - 2)**2", lambda a, b, c: (a - 1) ** 2 / (4 * c) - b),
    ("a*x + b + c*x^2", "y increasing in x", "x - 0.08*x**2", lambda a, b, c: [a, a + 20 * c]),
    ("a*x^3 + b*x^2 + c", "y convex in x", "x**2 - 0.05*x**3", lambda a, b, c: [b, 30 * a + b]),
    ("a*abs(x - 2) + b*x + c", "y convex in x", "x - abs(x - 2)", lambda a, b, c: a),
    ("a*exp(-b*x) + c", "y > 0", "3*exp(-x/2) - 0.2", lambda a, b, c: a * np.exp(-10 * b) + c),
    ("a*x/(b + x) + c", "y in 0..1", "1.3*x/(2 + x) + 0.05", lambda a, b, c: [c, 1 - c - 10 * a / (b + 10)]),
    ("a*exp(-b*x) + c", "y = 3 at x = 0", "3*exp(-x/2) + 0.2", lambda a, b, c: a + c - 3),
    ("a*x + b + c*x^2", "y = 0 at x = 0", "x + 0.3", lambda a, b, c: b),
    ("a*x*log(x) + b*x + c", "y = 1 at x = 0", "x*log(x) + 1.2", lambda a, b, c: c - 1),
    ("a*x + b + c*x^2", "y even in x", "x**2 + 0.3*x", lambda a, b, c: a),
    ("a*exp(-b*x) + c", "y -> 0 as x -> inf", "3*exp(-x/2) + 0.2", lambda a, b, c: c),
    ("a*x/(b + x) + c", "y -> 2 as x -> inf", "2.3*x/(2 + x)", lambda a, b, c: a + c - 2),
    ("a*x + b + c*exp(-x)", "y -> 2 as x -> inf", "0.1*x + 2 + exp(-x)", lambda a, b, c: [a, b - 2]),
    ("a*x + b + c*exp(-x)", "y -> finite as x -> inf", "0.1*x + 2 + exp(-x)", lambda a, b, c: a),
]


@pytest.mark.parametrize(("model", "required", "law", "condition"), CASES)
def test_each_kind_of_property_gives_the_optimum_that_scipy_finds(model, required, law, condition):
    data = table(law, 30, noise=0.03, x=(0.2, 5))
    result = fitted(
        model, required, data, "input x in 0..inf" if "inf" in required else "input x in 0..10", "a b c"
    )

    def residuals(a, b, c):
        known = {"a": a, "b": b, "c": c, "x": data["x"], "exp": np.exp, "log": np.log}
        return eval(model.replace("^", "**"), known) - data["y"]

    equality = any(word in required for word in (" at ", "even", "->"))
    start = values(result.best) * 1.1 + 0.01
    best = by_scipy(residuals, start, "eq" if equality else "ineq", lambda *p: np.array(condition(*p)))
    assert values(result.best) == pytest.approx(best, rel=2e-3, abs=2e-4)
    assert result.best.rmse**2 == pytest.approx(np.mean(residuals(*best) ** 2), rel=1e-4)


def test_symmetry_makes_two_params_equal():
    data = table("2*x + 2.2*z", 30, noise=0.05, x=(0, 1), z=(0, 1))
    result = fitted("a*x + b*z", "y symmetric in x, z", data, "input x; input z")
    assert values(result.best) == pytest.approx([*least_squares([data["x"] + data["z"]], data["y"])[0]] * 2)


def test_a_pole_is_kept_out_of_the_range():
    result = fitted("a/(x + b)", "y > 0", table("2/(x - 0.3)", 30, noise=0.01, x=(1, 5)))
    assert values(result.best)[1] == pytest.approx(0, abs=1e-6)


def test_the_range_of_a_param_holds_beside_the_property():
    data = table("3 - 0.5*x", 30, noise=0.1, x=(0.2, 5))
    result = fitted("a*x + b", "y >= 0", data, params="a, b in 2.8..9")
    assert values(result.best) == pytest.approx([-0.28, 2.8])
    assert flags(result.best) == [MOVED, "at its lower bound"]


def test_each_group_keeps_the_property_and_shares_the_cost():
    data = table("3", 60, noise=0.05, x=(0, 4)) | {"run": np.resize(["a", "b", "c"], 60)}
    data["y"] += np.resize([-0.5, 0.2, -0.4], 60) * data["x"]
    result = fitted("a*x + b", "y > 0", data, "input x in 0..10; group run", "a per group, b")
    best = by_scipy(
        lambda b, *a: np.resize(a, 60) * data["x"] + b - data["y"],
        [3, 0, 0, 0],
        "ineq",
        lambda b, *a: 10 * np.array(a) + b,
    )
    assert values(result.best) == pytest.approx(best, abs=1e-5)


def test_a_number_keeps_its_free_error_if_it_hardly_moved_and_has_none_otherwise():
    data = table("2*x + 1", 30, noise=0.1, x=(0.2, 5))
    (_, offset), covariance, _ = least_squares([data["x"], 1], data["y"])
    free = np.sqrt(np.diag(covariance))
    near = fitted("a*x + b", f"y = {offset + free[1]:.6f} at x = 0", data).best
    assert errors(near) == pytest.approx(free)
    far = fitted("a*x + b", f"y = {offset + 9 * free[1]:.6f} at x = 0", data).best
    assert flags(far) == [MOVED, MOVED]
    assert np.isnan(errors(far)).all()


def test_a_guess_is_fitted_freely_and_listed_with_what_it_fails():
    spec = """data { target y; input x in 0..10 }; param a; model y = a
        guess y = CONST*x + CONST; require { y > 0 }"""
    data = table("3 - 0.5*x", 30, noise=0.1, x=(0.2, 5))
    (guess,) = audited(spec, data).guesses
    assert not guess.checks[0].holds
    assert guess.predict({"x": [10]}) == pytest.approx(np.polyval(np.polyfit(data["x"], data["y"], 1), 10))


def test_the_optimum_under_several_properties_need_not_lie_near_the_free_one():
    data = table("x**1.3 + 0.2", 30, noise=0.05, x=(0.2, 5))
    result = fitted("a*x^b + c", "y concave in x; y = 0 at x = 0; y >= 0", data, params="a b c")
    assert values(result.best) == pytest.approx([*least_squares([data["x"]], data["y"])[0], 1, 0], abs=1e-6)
