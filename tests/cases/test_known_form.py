"""Part of the law is known, and the search supplies the rest."""

import pytest
from audits import audited, evaluated
from searches import assert_formula, table

TRUTH, RANGES = "2*a + 3*b/(1 + z**2)", {"a": (1, 3), "b": (1, 3), "z": (0, 3)}


@pytest.fixture(scope="module")
def result():
    return audited(
        "data { target y }; param c1, c2; model y = c1*a + c2*b / ?F(z)", table(TRUTH, **RANGES), 5_000
    )


def test_the_answer_is_one_assembled_formula(result):
    assert_formula(result.best.text, TRUTH, **RANGES | {"z": (-9, 9)})
    assert result.params["c1"]["value"] == pytest.approx(2)


def test_the_hole_uses_only_its_argument(result):
    data = table(TRUTH, **RANGES)
    for model in result.front:
        c1, c2 = (constant.value for constant in model.constants[:2])
        hole = evaluated(model.holes["F"], {"z": data["z"]})
        assert model.predict(data) == pytest.approx(c1 * data["a"] + c2 * data["b"] / hole)


def test_the_scale_that_the_hole_shares_with_a_param_is_settled_or_flagged(result):
    c2 = result.params["c2"]
    assert c2["flag"] == "unidentifiable" or (c2["value"] == pytest.approx(3) and c2["error"] < 1e-6)


def test_a_hole_under_units_is_found_to_be_an_energy():
    truth, ranges = "m*v**2/2 + m*g*h", {"m": (1, 5), "v": (1, 5), "g": (2, 10), "h": (1, 5)}
    spec = """data { target y : J; input m : kg; input v : m/s; input g : m/s^2; input h : m }
        model y = m * v^2 / 2 + ?U(m, g, h)"""
    found = audited(spec, table(truth, **ranges), 3_000)
    assert_formula(found.best.text, truth, **ranges)
    assert sorted(found.best.holes["U"].split("*")) == ["g", "h", "m"]
