"""A few noisy points on a line are not explained by a polynomial."""

import pytest
import sympy
from harness import udsr
from searches import search, table, write_csv

pytestmark = pytest.mark.usefixtures("no_inquiry")

SPEC = "library { LINEAR(monomials(x, degree = 8)) }"


def test_the_line_is_chosen_in_most_seeds():
    lines = (search(SPEC, table("1.3 * x + 0.7", 30, 0.3, seed, x=(0, 4)), 500, seed) for seed in range(10))
    assert sum(sympy.degree(sympy.sympify(result.best.text)) == 1 for result in lines) >= 9


def test_the_criterion_is_named(tmp_path):
    (spec := tmp_path / "line.sr").write_text(f"{SPEC}\ndata {{ target y }}")
    data = write_csv(tmp_path / "line.csv", table("1.3 * x + 0.7", 30, 0.3, x=(0, 4)))
    assert "Chosen by description length" in udsr("run", spec, data, "--evaluations", 500).stdout
