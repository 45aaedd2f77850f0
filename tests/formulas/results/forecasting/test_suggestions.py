import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import udsr

import udsr_dsl

TESTS = Path(__file__).parents[3]
X = np.linspace(1, 5, 20)
NOISE = np.random.default_rng(0).normal(0, 0.3, len(X))


def fitted(columns, spec, out=None, **data):
    compiled = udsr_dsl.compile(f"data {{ target y; {columns} }}\n{spec}")
    return compiled.run({"x": X} | data, evaluations=4, seed=0, jobs=1, out=out)


@pytest.mark.parametrize(
    ("declared", "low", "high"),
    [("", 1, 5), ("in -10..20", -10, 20), ("in 0..inf", 0, 5), ("in 2..3", 2, 3), (": degC in 0..7", 0, 7)],
)
def test_a_line_is_best_measured_near_both_ends(declared, low, high):
    model = "model y = CONST * x + CONST" if ":" not in declared else "param a : 1/K; model y = a * x + CONST"
    x = fitted(f"input x {declared}", model, y=2 * X + NOISE).suggest(6)["x"]
    assert len(set(x)) == 6 and low <= x.min() and x.max() <= high
    if declared != "in 2..3":
        assert (x.min(), x.max()) == (low, high)
        assert np.minimum(x - low, high - x).max() < 0.25 * (high - low)


def test_rivals_are_measured_where_they_differ():
    spec = "model y = CONST * x * (1 + exp(-(x - 12)^2)); guess y = CONST * x * (1 - exp(-(x - 12)^2))"
    x = fitted("input x in 0..30", spec, y=2 * X + NOISE).suggest(3)["x"]
    assert len(set(x)) == 3 and abs(x[0] - 12) < 0.3 and np.all(abs(x - 12) < 2)


def test_a_threshold_is_measured_in_the_gap_that_hides_it():
    result = fitted("input x", "param x0 = 3; model y = CONST * step(x - x0)", y=9 * (X > 3) + NOISE)
    assert abs(result.suggest(1)["x"][0] - 3) < 0.15
    bands = result.bands({"x": [2.5, 2.97, 3.03, 3.5]})
    assert (bands.law_upper - bands.law_lower > 8).tolist() == [False, True, True, False]


def test_the_group_that_is_known_least_comes_first(tmp_path):
    runs, spec = ["=few"] + ["many"] * (len(X) - 1), "param a per group; model y = a * x"
    fitted(
        'input x = "x (s)" in 0..6; group run',
        spec,
        tmp_path / "run",
        y=2 * X + NOISE,
        run=runs,
        **{"x (s)": X},
    )
    header, *rows = udsr("suggest", tmp_path / "run").stdout.splitlines()
    assert (header, rows[0], len(rows)) == ("x (s),run", "6.0,'=few", 5)


def test_each_of_several_targets_gets_its_rows(tmp_path):
    spec = "data { target u, v; input x in 0..6 }; model u = CONST * x^4; model v = CONST * (6 - x)^4"
    data = {"x": X, "u": X**4 + NOISE, "v": (6 - X) ** 4 - NOISE}
    udsr_dsl.compile(spec).run(data, evaluations=4, seed=0, jobs=1, out=tmp_path / "run")
    assert sorted(udsr("suggest", tmp_path / "run", "-n", 2).stdout.split()) == ["0.0", "6.0", "x"]


def test_a_count_stays_whole_and_the_formula_defined():
    n = np.arange(4.0, 24)
    x = fitted(
        "input x in 0..30", "model y = CONST * log(x - 2.5) + CONST", x=n, y=np.log(n) + NOISE
    ).suggest(40)["x"]
    assert set(x) == set(range(3, 31))


def test_a_run_of_format_1_has_suggestions_within_its_data():
    saved = TESTS / "runs" / "format-1"
    rows, data = (
        pd.read_csv(io.StringIO(udsr("suggest", saved / "finished", "-n", 4).stdout)),
        pd.read_csv(saved / "data.csv"),
    )
    assert len(rows) == 4 and set(rows["run"]) <= set(data["run"])
    assert rows["Time (s)"].between(data["Time (s)"].min(), data["Time (s)"].max()).all()


@pytest.mark.parametrize(
    ("folder", "count", "message"),
    [("runs/format-1/finished", 0, "from 1 to 1,000"), ("kernels/saved_run", 5, "does not apply")],
)
def test_what_cannot_be_suggested_is_refused(folder, count, message):
    done = udsr("suggest", TESTS / folder, "-n", count)
    assert (done.exit_code, done.stdout) == (2, "") and message in done.stderr
