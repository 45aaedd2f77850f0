"""Data that fall along a line, and the knowledge that the quantity stays positive well beyond them."""

import numpy as np
import pytest
from audits import audited, flags, least_squares, values
from searches import table

DECLARED = "data { target y; input x in 0..10 }"


def test_the_result_is_the_best_line_that_stays_positive():
    data = table("3 - 0.5*x", 30, noise=0.1, x=(0.2, 5))
    result = audited(f"{DECLARED}; param a; param b; model y = a*x + b; require {{ y > 0 }}", data)
    (slope,), _, _ = least_squares([data["x"] - 10], data["y"])
    assert values(result.best) == pytest.approx([slope, -10 * slope], rel=1e-6)
    assert result.best.predict({"x": np.linspace(0, 10, 101)}).min() > 0
    assert [(check.holds, check.method) for check in result.best.checks] == [(True, "proved")]
    assert flags(result.best) == ["moved by a requirement"] * 2
    assert any("`y > 0` binds" in note for note in result.notes)


def test_a_search_finds_a_law_whose_free_fit_misses_a_stated_value():
    spec = (
        f"{DECLARED}; library {{ + * CONST }}; constraints {{ length 1..5 }}; require {{ y = 1.37 at x = 1 }}"
    )
    data = table("0.53*x + 0.84", 30, noise=0.05, x=(0.2, 5))
    (slope,), _, _ = least_squares([data["x"] - 1], data["y"] - 1.37)
    best = audited(spec, data, 2_000).best
    assert best.predict({"x": [1, 2]}) == pytest.approx([1.37, 1.37 + slope], rel=1e-6)
