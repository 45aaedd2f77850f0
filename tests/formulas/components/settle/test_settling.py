"""`settle` ends a search whose residuals are only noise, and no other."""

import numpy as np
import pytest
from searches import search, table

SPEC = "library { + * sin CONST }; constraints { length 1..9 }; pipeline { settle(patience = 2000) }"


@pytest.mark.parametrize(
    ("truth", "rows", "stopped"),
    [
        ("2 * a + b", 400, "noise"),
        ("2 * a + b + sin(5 * a * b)", 400, "evaluations"),
        ("2 * a + b", 30, "evaluations"),
    ],
)
@pytest.mark.usefixtures("no_inquiry", "no_tidying")
def test_it_stops_where_enough_rows_show_no_more_structure(truth, rows, stopped):
    columns = table(truth, rows, 0.1, a=(1, 3), b=(1, 3), c=(1, 3))
    assert search(SPEC, columns, 25_000).stopped == stopped


@pytest.mark.parametrize(("truth", "noted"), [("a + sin(5 * a * b)", True), ("a", False)])
def test_a_note_says_when_no_formula_explains_the_structure(truth, noted):
    result = search(SPEC, table(truth, 400, 0.4, a=(1, 3), b=(1, 3)), 1_000)
    assert any("no formula explained" in note for note in result.notes) == noted


def test_low_counts_are_noise_although_most_fall_below_their_mean():
    rng = np.random.default_rng(0)
    columns = {"a": (a := rng.uniform(1, 9, 1_500)), "y": rng.poisson(0.1 * a)}
    result = search(f"{SPEC}; noise poisson", columns, 20_000)
    assert (result.stopped, result.notes) == ("noise", ())
