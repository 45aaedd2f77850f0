"""A number inside `step`, `sign`, `min` or `max`, stated in a model or found by a search."""

import numpy as np
import pytest
from benchmarks.thresholds import MODELS, pulls

import udsr_dsl

pytestmark = pytest.mark.usefixtures("no_inquiry")

RNG = np.random.default_rng(1)
A, B = RNG.uniform(0, 4, (2, 80))
NOISE = RNG.normal(0, 0.04, 80)
GAP = A[A < 1.7].max(), A[A > 1.7].min()
SPLIT = np.where(A < 1.7, 2 * B, B**2 + 3)
BENT = np.minimum(2.13 * A, 2.13 * 3.2 + 0.37 * (A - 3.2))


def run(text, y, seed=0, evaluations=8, **more):
    spec = udsr_dsl.compile(f"use standard; data {{ target y; input a, b }}; {text}")
    return spec.run({"a": A, "b": B, "y": y} | more, seed=seed, evaluations=evaluations, jobs=1)


@pytest.mark.parametrize(
    ("above", "noise"), [("step(a - c)", 0), ("(1 + sign(log(a / c))) / 2", 1), ("step(a^2 / c^2 - 1)", 1)]
)
def test_a_jump_is_put_amid_its_gap_with_an_error_of_the_gaps_size(above, noise):
    model = f"param c in 0..inf; param k; model y = k * b + (b^2 + 3 - k * b) * {above}"
    c = run(model, SPLIT + noise * NOISE, seed=noise).params["c"]
    assert (c["value"], c["flag"]) == (pytest.approx(np.mean(GAP)), None)
    assert c["error"] == pytest.approx(0.34 * np.ptp(GAP), rel=0.1)


def test_a_faint_jump_is_where_trying_every_gap_puts_it():
    y, order = 0.5 * A + 0.03 * (A > 1.7) + NOISE, np.sort(A)
    middles = (order[1:] + order[:-1]) / 2
    squares = [np.linalg.lstsq(np.c_[A, c < A], y)[1][0] for c in middles]
    c = run("param c, h, k; model y = k * a + h * step(a - c)", y).params["c"]
    assert c["value"] == pytest.approx(middles[np.argmin(squares)]) and c["error"] > 2 * np.ptp(GAP)


@pytest.mark.parametrize(
    ("model", "y", "truth"),
    [
        ("k * a - d * max(a - c, 0)", BENT, {"c": 3.2}),
        ("k * a - d * (a - c) * step(a - c)", BENT, {"c": 3.2}),
        ("k * step(a - c) * exp((c - a) / d)", 3 * (A > 1.7) * np.exp(1.7 - A), {"c": 1.7, "k": 3}),
        ("k * step(a - c) + step(b - d)", 2.0 * (A > 1.7) + (B > 3), {"c": 1.7, "d": 3}),
        ("k * step(a - d * b - c)", 1.0 * (A > 0.5 * B + 0.7), {"c": 0.7, "d": 0.5}),
    ],
)
def test_the_errors_hold_the_truth(model, y, truth):
    found = run(f"param c, d, k; model y = {model}", y + NOISE).params
    assert all(abs(found[x]["value"] - truth[x]) < 3 * found[x]["error"] < 0.6 for x in truth)


def test_every_seed_gives_one_answer_even_where_two_thresholds_could_swap():
    text, y = "model y = CONST * step(a - CONST) + CONST * step(a - CONST)", 2.0 * (A > 1.7) + (A > 3)
    assert len({run(text, y + NOISE, seed, evaluations=4).best.text for seed in (0, 5)}) == 1


def test_errors_cover_at_about_their_rate():
    model, truth, _, noise = MODELS["faint jump"]
    found = pulls(model, truth, noise, rows=30, tables=12)[:, 0]
    assert np.mean(found <= 1.96) >= 0.75 and np.mean(found <= 0.5) <= 0.8


def test_each_group_has_its_own():
    group = np.arange(80) % 2
    model = "data { group g }; param c per group; model y = CONST * step(a - c)"
    found = run(model, (1.1 + group < A) + NOISE, g=[f"g{i}" for i in group]).params["c"]
    assert all(abs(found[f"g{i}"]["value"] - 1.1 - i) < 2 * found[f"g{i}"]["error"] < 0.4 for i in (0, 1))


def test_a_range_holds_and_a_threshold_beyond_the_rows_has_no_error():
    assert 2 < run("param c in 2..3; model y = step(a - c)", (A > 1.7) + NOISE).params["c"]["value"] < 3
    c = run("param c; model y = 1 + step(a - c)", 1 + NOISE).params["c"]
    assert c["value"] > A.max() and (c["error"], c["flag"]) == (None, "unidentifiable")


def test_a_jump_keeps_a_required_trend():
    model = "param c, h, k; model y = k * a + h * step(a - c); require { y increasing in a }"
    assert run(model, A - 0.2 * (A > 1.7) + NOISE).params["h"]["value"] > -1e-6


@pytest.mark.parametrize(
    ("library", "law", "threshold"),
    [("step", SPLIT, 1.7), ("min max", BENT, 3.2)],
)
def test_a_search_finds_the_law_and_its_threshold(library, law, threshold):
    text = f"library += {{ {library} }}; pipeline {{ powers }}"
    result = run(text, law + NOISE, evaluations=5000)
    assert result.predict({"a": A, "b": B}) == pytest.approx(law, abs=0.05)
    assert len(result.best.constants) <= 4
    assert any(abs(c.value - threshold) < 3 * c.error < 0.2 for c in result.best.constants)


def test_a_search_moves_a_threshold_of_the_model_around_its_hole():
    text = "param c, h; model y = ?f(b) + h * step(a - c); pipeline { powers }"
    result = run(text, 0.7 * B**2 + 2 * (A > 1.7) + NOISE, evaluations=6000)
    assert result.params["c"]["value"] == pytest.approx(np.mean(GAP))


@pytest.mark.parametrize(("place", "constants"), [(1.7, [(1.75, 0.17)]), (-0.2, [])])
def test_a_found_threshold_is_not_rounded_unless_to_zero(place, constants):
    """The rows lie on a grid, and a whole number is in the gap."""
    grid = np.round(2 * A - 3) / 2
    text = "library { + - step CONST }; constraints { length 1..6 }; pipeline { powers }"
    found = run(text, B + (grid > place), evaluations=3000, a=grid).best.constants
    assert [(c.value, round(c.error, 2)) for c in found] == constants


def test_the_few_rows_above_a_threshold_are_no_outliers_when_all_others_are_zero():
    text = "library { * - step CONST }; constraints { length 1..6 }; pipeline { powers }"
    result = run(text, B * (A > 3.3), evaluations=6000)
    assert result.predict({"a": A, "b": B}) == pytest.approx(B * (A > 3.3))
