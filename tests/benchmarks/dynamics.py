"""Fitting known differential equations: speed beside SciPy, and how often the errors cover the truth.

Times are CPU seconds on one thread. Run: python tests/benchmarks/dynamics.py [--tables N]
"""

import argparse
import time

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import udsr_dsl
from udsr_dsl.data.table import read_table
from udsr_dsl.dynamics.fitting import PATIENT, Fitter
from udsr_dsl.dynamics.preparation import prepared
from udsr_dsl.language.binding.dynamics import bind_dynamics
from udsr_dsl.language.spec import read_spec

PREDATORS = (
    """use dynamics; data { time t }; param a, b, c, d; initial x = 8, y = 2
    model x' = a*x - b*x*y; model y' = c*x*y - d*y""",
    lambda _, s, a, b, c, d: [a * s[0] - b * s[0] * s[1], c * s[0] * s[1] - d * s[1]],
    {"x": 8.0, "y": 2.0},
    np.array([1.1, 0.4, 0.1, 0.4]),
    np.linspace(0, 30, 60),
    0.2,
)
ROBERTSON = (
    """use dynamics; data { time t }; param a, b, c; initial x = 1, y = 0, z = 0
    model x' = -a*x + b*y*z; model y' = a*x - b*y*z - c*y^2; model z' = c*y^2""",
    lambda _, s, a, b, c: [(f := b * s[1] * s[2] - a * s[0]), -f - c * s[1] ** 2, c * s[1] ** 2],
    {"x": 1.0, "y": 0.0, "z": 0.0},
    np.array([0.04, 1e4, 3e7]),
    np.append(0, np.geomspace(1e-4, 1e4, 29)),
    np.array([[1e-3], [1e-7], [1e-3]]),
)


def simulated(rates, start, params, times):
    return solve_ivp(
        rates, times[[0, -1]], [*start.values()], "LSODA", times, args=params, rtol=1e-7, atol=1e-12
    ).y


def table_of(case, rng):
    _, rates, start, params, times, noise = case
    clean = simulated(rates, start, params, times)
    return {"t": times, **dict(zip(start, clean + noise * rng.standard_normal(clean.shape), strict=True))}


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def race(name, case):
    """Both start 10% off and weight each state by its noise. Then the whole run, which is given no start."""
    spec, rates, start, params, times, noise = case
    spec, data = f"{spec}\nnoise gaussian", table_of(case, np.random.default_rng(0))
    measured, factors = np.array([data[state] for state in start]), 1 + 0.1 * (-1) ** np.arange(len(params))

    def residuals(x):
        return ((simulated(rates, start, x * params, times) - measured) / noise).ravel()

    table = read_table(data)
    problem = prepared(bind_dynamics(read_spec(spec).program, table.columns), table, 0).problem
    formula = problem.completed(problem.first_guess())
    x = np.array([(factors * params)["abcd".index(one)] for one in formula.values])
    Fitter(problem, formula).fit(x, 0, PATIENT)
    trial, ours = timed(lambda: Fitter(problem, formula).fit(x, 0, PATIENT))
    plain, theirs = timed(lambda: least_squares(residuals, factors, diff_step=1e-5, ftol=1e-4))
    result, whole = timed(lambda: udsr_dsl.compile(spec).run(data, seed=0))
    apart = max(abs(trial.formula.values[n] / x - 1) for n, x in zip("abcd", plain.x * params, strict=False))
    off = max(abs(result.params[n]["value"] / x - 1) for n, x in trial.formula.values.items())
    print(f"{name}: {ours * 1e3:.1f} ms, SciPy {theirs * 1e3:.0f} ms, {theirs / ours:.0f} times")
    print(f"  {apart:.0e} apart; with no start {whole:.2f} s ({off:.0e} apart)")


def coverage(count):
    spec, scores = udsr_dsl.compile(PREDATORS[0].replace("; initial x = 8, y = 2", "")), []
    for seed in range(count):
        params = spec.run(table_of(PREDATORS, np.random.default_rng(seed)), seed=seed).params
        scores += [
            (one["value"] - x) / one["error"] for one, x in zip(params.values(), PREDATORS[3], strict=True)
        ]
    within = np.abs(scores)
    one, two = (np.mean(within < errors) for errors in (1, 2))
    print(f"of {len(scores)} params, {one:.0%} lie within one error and {two:.0%} within two")
    print(f"the farthest lies {within.max():.1f} errors off")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=40)
    tables = parser.parse_args().tables
    race("predators", PREDATORS)
    race("Robertson", ROBERTSON)
    coverage(tables)
