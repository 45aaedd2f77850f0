"""Time courses from SciPy's integrator, which is the plain twin of ours."""

import numpy as np
from scipy.integrate import solve_ivp

import udsr_dsl


def course(rates, start, times, noise=0.0, seed=0):
    """As `[state, row]`, with Gaussian noise of this standard deviation."""
    states = solve_ivp(rates, (times[0], times[-1]), start, "LSODA", times, rtol=1e-11, atol=1e-14).y
    return states + noise * np.random.default_rng(seed).standard_normal(states.shape)


def predator_prey(_, state):
    x, y = state
    return [1.1 * x - 0.4 * x * y, 0.1 * x * y - 0.4 * y]


def run(spec, data, evaluations=400, **options):
    return udsr_dsl.compile(f"use dynamics\n{spec}").run(
        data, evaluations=evaluations, seed=0, jobs=1, **options
    )


def values(result):
    return {name: entry["value"] for name, entry in result.params.items()}
