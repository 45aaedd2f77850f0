"""Rows that `holdout` keeps from the search, and the error that each formula has on them."""

import numpy as np
import pytest
from searches import search, table

import udsr_dsl

pytestmark = pytest.mark.usefixtures("no_inquiry")

LINE = "param a, b; model y = a * x + b"
X = np.linspace(1, 10, 37)
CURVED = {"x": X, "y": 2 * X + 0.1 * X**2}
RUNS = np.repeat(["p", "q", "r", "s"], 10)
T = np.tile(np.linspace(0, 3, 10), 4)
DECAYS = {"t": T, "run": RUNS, "y": np.repeat([1, 3, 8, 20], 10) * np.exp(-0.7 * T)}
DECAY = "data { group run }; param A per group; param k = 1; model y = A * exp(-k * t)"


def test_a_range_is_left_out_of_the_fit_and_scored_as_printed():
    result, held = search(f"{LINE}; holdout x in 8..inf", CURVED, 8), X >= 8
    line = np.polyfit(X[~held], CURVED["y"][~held], 1)
    assert [result.params[name]["value"] for name in "ab"] == pytest.approx(line)
    errors = (np.polyval(line, X) - CURVED["y"])[held]
    assert result.to_dict()["held_out"] == {
        "rows": 9,
        "rmse": pytest.approx(np.sqrt(np.mean(errors**2))),
        "r2": pytest.approx(1 - np.mean(errors**2) / np.var(CURVED["y"][held])),
    }


def test_the_range_and_the_error_are_in_the_declared_units():
    spec = "data { target y : cm; input x : km }; param a : 1; model y = a * x; holdout y in 20..inf"
    result, held = udsr_dsl.compile(spec).run(CURVED, evaluations=8, seed=0), CURVED["y"] >= 20
    errors = (result.predict(CURVED) - CURVED["y"])[held]
    assert result.best.held_out.rows == held.sum()
    assert result.best.held_out.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_a_share_is_drawn_by_the_seed_and_every_member_shows_its_error():
    spec = "library { + * CONST }; constraints { length 1..7 }; pipeline { gp }; holdout 25%"
    columns = table("2 * x + 1", rows=40, noise=0.1, x=(0, 1))
    one, again, other = (search(spec, columns, 1_000, seed) for seed in (0, 0, 1))
    assert [model.held_out.rows for model in one.front] == [10] * len(one.front)
    assert one.best.held_out == again.best.held_out != other.best.held_out
    assert 0.03 < one.best.held_out.rmse < 0.3


@pytest.mark.parametrize(
    ("line", "rows"), [('group "s"', 10), ("50% by group", 20), ("90%", 36), ("t in 2.9..4", 4)]
)
def test_groups_keep_a_row_or_have_only_their_own_params_fitted(line, rows):
    held = search(f"{DECAY}; holdout {line}".replace("param k = 1", "const k = 0.7"), DECAYS, 8).best.held_out
    assert (held.rows, held.rmse) == (rows, pytest.approx(0, abs=1e-7))


def test_a_shared_param_is_not_refitted_on_a_held_out_group():
    faster = DECAYS | {"y": DECAYS["y"] * np.exp(-T * (RUNS == "s"))}
    result = search(f'{DECAY}; holdout group "s"', faster, 8)
    shape, seen = np.exp(-0.7 * T[:10]), faster["y"][30:]
    errors = seen - shape * (shape @ seen) / (shape @ shape)
    assert result.best.held_out.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_groups_may_serve_the_split_alone():
    spec = 'data { group run }; library { * exp CONST }; constraints { length 1..6 }; holdout group "s"'
    result = search(f"{spec}; pipeline {{ gp }}", DECAYS | {"y": np.exp(-0.7 * T) + 2 * (RUNS == "s")}, 1_000)
    assert (result.best.r2, result.best.held_out.rmse) == pytest.approx((1, 2))
    assert result.predict({"t": [1.0]}) == pytest.approx([np.exp(-0.7)])


def test_a_formula_that_is_undefined_on_held_out_rows_has_no_error_there():
    columns = {"x": np.arange(-1.0, 9), "y": np.sqrt(np.abs(np.arange(-1.0, 9)))}
    result = search("param a; model y = a * sqrt(x); holdout x in -inf..-0.5", columns, 8)
    assert result.to_dict()["held_out"] == {"rows": 1, "rmse": None, "r2": None}


def test_a_required_property_holds_on_the_held_out_range_too():
    columns = {"x": X, "y": 9 - X + (X > 8) * (X - 8)}
    best = search(f"{LINE}; require {{ y > 0 }}; holdout x in 8..inf", columns, 8).best
    assert 0 < best.predict(columns).min() < 1e-6


def test_a_later_line_undoes_an_earlier_one():
    assert search(f"{LINE}; holdout 20%; holdout 0%", CURVED, 8).best.held_out is None


@pytest.mark.parametrize(
    ("spec", "columns", "words"),
    [
        (f"{LINE}; holdout 100%", CURVED, "below 100%"),
        (f"{LINE}; holdout 0.2", CURVED, "holdout 20%"),
        (f"{LINE}; holdout 20% by group", CURVED, "data { group run }"),
        (f"{LINE}; holdout a in 0..1", CURVED, "not an input or the target"),
        (f"{LINE}; holdout x in 50..60", CURVED, "none of the 37 rows"),
        (f"{LINE}; holdout x in 0..60", CURVED, "too few rows"),
        (f'{DECAY}; holdout group "z"', DECAYS, "the groups are: p, q, r, s"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(spec, columns, words):
    with pytest.raises(udsr_dsl.UdsrError) as refusal:
        search(spec, columns, 8)
    assert words in str(refusal.value)
