"""The textbook's formula can be fitted alone, or listed beside what a search finds."""

import pytest
from audits import audited, values
from searches import table

SPEC = "data { target y }; param V, K"
DATA = table("2*S/(0.5 + S)", 40, noise=0.005, S=(0.05, 5))


def test_it_is_fitted_without_a_search():
    result = audited(f"{SPEC}; model y = V * S / (K + S)", DATA)
    assert (result.stopped, len(result.front)) == ("fitted", 1)
    for name, truth in {"V": 2, "K": 0.5}.items():
        assert abs(result.params[name]["value"] - truth) < 3 * result.params[name]["error"] < 0.01


def test_it_is_listed_beside_the_front():
    result = audited(f"{SPEC}; guess y = V * S / (K + S)", DATA, 3_000)
    (guess,) = result.guesses
    assert values(guess) == pytest.approx([2, 0.5], rel=0.01)
    assert len(result.front) > 1
    assert result.best.bits <= guess.bits + 1e-6
