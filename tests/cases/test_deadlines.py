"""Each family ends at its time limit with a result, on a clock that only readings and checks move."""

import sys
import time

import numpy as np
import pytest

import udsr_dsl
from udsr_dsl.formulas.properties import checker

RNG = np.random.default_rng(0)
X = np.linspace(1, 5, 40)
TABLE = {"x": X, "y": 2 + np.tanh(X - 3) * np.sqrt(X) + RNG.normal(0, 0.05, 40)}
MATRIX = RNG.normal(size=(40, 2)) @ RNG.normal(size=(2, 12)) + RNG.normal(0, 0.1, (40, 12))
QUICK = "data { target y; input x }; pipeline { gp(population = 40, generations = 2); powers }\n"


class Clock:
    def __init__(self):
        self.now, self.tick = 0.0, 0.008

    def __call__(self):
        self.now += self.tick * sys._getframe(1).f_globals["__name__"].startswith("udsr_dsl")
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", clock := Clock())
    return clock


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        (QUICK, TABLE),
        (QUICK + "model y = 2 + ?f(x); guess y = CONST * x", TABLE),
        ("use kernels; data { target y }", TABLE),
        ("use matrices", MATRIX),
    ],
    ids=["formulas", "priors", "kernels", "matrices"],
)
def test_a_search_uses_its_time_and_no_more(clock, spec, data):
    result = udsr_dsl.compile(spec).run(data, time=1, seed=0, jobs=1)
    assert result.stopped == "time" and result.evaluations > 0
    assert 0.5 < result.seconds <= clock.now <= 2


def test_a_fit_tries_fewer_starts_when_time_is_short(clock):
    spec = udsr_dsl.compile("data { target y }; param a, b; model y = a * x^b")
    clock.tick = 0.04
    result = spec.run(TABLE, time=1, seed=0, jobs=1)
    assert 1 < result.evaluations < 40 and clock.now <= 2 and result.best.r2 > 0.8


def test_slow_checks_of_many_requirements_end_in_time(clock, monkeypatch):
    def verdict(*arguments, real=checker._verdict):
        clock.now += 0.004
        return real(*arguments)

    monkeypatch.setattr(checker, "_verdict", verdict)
    lines = "; ".join(f"y > -{i}" for i in range(26))
    result = udsr_dsl.compile(QUICK + f"require {{ {lines} }}").run(TABLE, time=1, seed=0, jobs=1)
    assert clock.now <= 2 and [check["holds"] for check in result.to_dict()["checks"]] == [True] * 26
