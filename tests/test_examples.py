"""The examples find the laws behind their data, and the guide shows them as they are."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from harness import udsr
from plain_trees import from_text, value

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
SIMULATED = ["pendulum", "arrhenius", "isotherm", "spectrum", "rotation"]


def report_of(name):
    """The result of an example under its own limit on evaluations."""
    spec, table = EXAMPLES / f"{name}.sr", EXAMPLES / f"{name}.csv"
    limit = re.search(r"stop \{ evaluations (\d+) \}", spec.read_text())
    budget = limit[1] if limit else 5_000
    run = udsr("run", spec, table, "--json", "--seed", 0, "--jobs", 1, "--evaluations", budget)
    assert run.exit_code == 0, run.output
    return json.loads(run.stdout)


def assert_law(report, law, rtol=1e-9, **points):
    np.testing.assert_allclose(
        value(from_text(report["expression"]), points), law(**points), rtol, err_msg=report["expression"]
    )


def assert_measured(constant, truth, precision):
    """The truth is within three standard errors, and those are no wider than this share of it."""
    assert 0 < constant["error"] < precision * truth
    assert abs(abs(constant["value"]) - truth) < 3 * constant["error"]


def by_size(report):
    return sorted(report["constants"], key=lambda constant: abs(constant["value"]))


def test_kepler_is_found_without_a_slow_library():
    files = [EXAMPLES / "kepler.sr", EXAMPLES / "planets.csv"]
    command = [sys.executable, "-X", "importtime", "-m", "udsr_dsl", "run", *files, "--seed", "0", "--json"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    distance = sympy.Symbol("distance", positive=True)
    found = sympy.sympify(json.loads(ended.stdout)["expression"], {"distance": distance})
    assert found == distance ** sympy.Rational(3, 2)
    loaded = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "numba" in loaded
    assert not loaded & {"torch", "pandas", "sklearn", "matplotlib", "pint", "scipy.optimize", "rich"}


def test_pendulum():
    report = report_of("pendulum")
    quartic, quadratic = by_size(report)
    assert_measured(quadratic, 1 / 16, precision=0.01)
    assert_measured(quartic, 11 / 3072, precision=0.1)

    def series(L, theta):
        angle = np.radians(theta)
        stretch = 1 + quadratic["value"] * angle**2 + quartic["value"] * angle**4
        return 2000 * np.pi * np.sqrt(L / 9.80665) * stretch

    assert_law(report, series, L=np.linspace(0.1, 10, 20), theta=np.linspace(90, 0, 20))
    assert report["chi2"] < 1.5 * report["dof"]
    assert [check["holds"] for check in report["checks"]] == [True, True]


def test_arrhenius():
    report = report_of("arrhenius")
    assert_measured(report["params"]["k"], 4e6, precision=0.05)
    assert_measured(report["params"]["Ea"], 52, precision=0.01)
    assert_measured(report["params"]["n"], 1, precision=0.01)
    k, energy, order = (report["params"][name]["value"] for name in ("k", "Ea", "n"))

    def rate(T, cA, cB):
        return k * np.exp(-1000 * energy / (8.314462618 * (T + 273.15))) * cA**order * np.sqrt(cB)

    assert_law(
        report, rate, T=np.linspace(-20, 200, 20), cA=np.linspace(9, 1, 20), cB=np.geomspace(0.01, 9, 20)
    )


def test_isotherm():
    report = report_of("isotherm")
    assert_measured(report["params"]["capacity"], 3.2, precision=0.02)
    assert_measured(report["params"]["K"], 0.08, precision=0.03)
    capacity, affinity = (report["params"][name]["value"] for name in ("capacity", "K"))
    assert_law(report, lambda p: capacity * affinity * p / (1 + affinity * p), p=np.geomspace(0.01, 1e4, 20))
    assert [check["holds"] for check in report["checks"]] == [True] * 3
    (guess,) = report["guesses"]
    assert guess["bits"] > report["bits"]


def test_spectrum():
    report = report_of("spectrum")
    level, slope = by_size(report)
    assert_measured(level, 4, precision=0.02)
    assert_measured(slope, 12, precision=0.02)

    def mean(m):
        return np.exp(level["value"] - abs(slope["value"]) * m / 13) / (m / 13) ** 4

    assert_law(report, mean, m=np.linspace(0.5, 13, 20))
    assert report["chi2"] < 1.5 * report["dof"]


def test_rotation():
    report = report_of("rotation")
    for galaxy, mass, speed in [("A", 1e10, 90), ("B", 3e10, 130), ("C", 6e10, 170), ("D", 11e10, 210)]:
        assert_measured(report["params"]["M"][galaxy], mass, precision=0.05)
        assert_measured(report["params"]["vh"][galaxy], speed, precision=0.03)
    points = {
        "r": np.geomspace(0.1, 100, 20),
        "M": np.geomspace(1e12, 1e9, 20),
        "vh": np.linspace(50, 300, 20),
    }
    assert_law(report, lambda r, M, vh: np.sqrt(4.30091e-6 * M / r + vh**2), rtol=1e-5, **points)


def test_every_example_is_tested():
    assert {spec.stem for spec in EXAMPLES.glob("*.sr")} == {"kepler", *SIMULATED}


def test_the_script_reproduces_the_tables(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "simulate.py", tmp_path], check=True)
    assert {table.stem for table in tmp_path.iterdir()} == set(SIMULATED)
    for table in tmp_path.iterdir():
        pd.testing.assert_frame_equal(
            pd.read_csv(table), pd.read_csv(EXAMPLES / table.name), rtol=2e-5, atol=0
        )


@pytest.mark.parametrize("name", SIMULATED)
def test_the_guide_shows_the_spec_and_its_command(name):
    guide = (ROOT / "docs" / "priors.md").read_text(encoding="utf-8")
    spec = (EXAMPLES / f"{name}.sr").read_text(encoding="utf-8")
    assert f"```sr\n{spec}```" in guide
    assert f"udsr run examples/{name}.sr examples/{name}.csv" in guide
