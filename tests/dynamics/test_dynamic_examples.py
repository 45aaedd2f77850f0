"""The examples give the laws that their tables were simulated from."""

from pathlib import Path

import pytest
import sympy as sp

import udsr_dsl

ROOT = Path(__file__).parents[2]


def result_of(name):
    path = ROOT / "examples" / "dynamics" / name
    assert f"```sr\n{path.with_suffix('.sr').read_text()}```" in (ROOT / "docs" / "dynamics.md").read_text(
        "utf-8"
    )
    return udsr_dsl.load(path.with_suffix(".sr")).run(path.with_suffix(".csv"), seed=0, jobs=1)


def test_plankton():
    rates = result_of("plankton").equations.values()
    found = [{str(term): float(x) for term, x in rate.as_coefficients_dict().items()} for rate in rates]
    assert found[0] == pytest.approx({"algae": 0.9, "algae*rotifers": -0.03}, rel=0.05)
    assert found[1] == pytest.approx({"rotifers": -0.5, "algae*rotifers": 0.008}, rel=0.05)


def test_enzyme():
    rate = sp.lambdify("S", result_of("enzyme").equations["P'"])
    assert [rate(0.3), rate(2), rate(30)] == pytest.approx(
        [0.4 * s / (1.5 + s) for s in (0.3, 2, 30)], rel=0.05
    )


def test_swing():
    params = result_of("swing").params
    for name, truth in ("L", 60), ("friction", 0.35):
        assert abs(params[name]["value"] - truth) < 3 * params[name]["error"] < 0.03 * truth
