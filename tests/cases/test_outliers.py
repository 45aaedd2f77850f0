"""A few rows are wholly wrong: the law is found all the same, and they are named. Other rows never are."""

import json

import numpy as np
import pytest
from audits import least_squares, values
from harness import udsr
from numpy.testing import assert_allclose
from searches import assert_formula, outcome, search, table, write_csv

import udsr_dsl
from udsr_dsl.runs.folder import Folder

pytestmark = pytest.mark.usefixtures("no_inquiry")

ALONE = "pipeline { powers(share = 1) }"
LINE = "data { target y }; param a, b; model y = a * x + b"
WRONG = [3, 17, 40, 41, 88]


def raised():
    columns = table("3*x**2 + 1", 100, noise=0.05, x=(0, 3))
    columns["y"][WRONG] += 40
    return columns


def fit(spec, columns):
    return udsr_dsl.compile(spec).run(columns, evaluations=8, seed=0)


def test_the_one_line_spec_finds_the_law_and_names_the_rows_everywhere(tmp_path):
    (tmp_path / "spec.sr").write_text(f"{ALONE}; data {{ target y }}")
    data, out = write_csv(tmp_path / "data.csv", raised()), tmp_path / "run"
    printed = udsr("run", tmp_path / "spec.sr", data, "--evaluations", 12_000, "--seed", 0, "--out", out)
    result = udsr_dsl.load_result(out)
    assert result.to_dict()["noise"] == {"kind": "gaussian", "scatter": None, "outliers": WRONG}
    assert_allclose(result.predict({"x": [0.0, 1, 5]}), [1, 4, 76], atol=0.1)
    assert result.best.rmse < 0.06
    assert "3, 17, 40, 41, 88" in " ".join(printed.stdout.split())
    lower, upper = result.interval({"x": [1.0]})
    assert upper - lower < 0.3


@pytest.mark.usefixtures("short_look")
def test_exact_data_in_five_inputs_with_wrong_rows_give_the_exact_law():
    law, ranges = "a*b**2*c / (d*f)", dict.fromkeys("abcdf", (1, 3))
    columns = table(law, 100, **ranges)
    columns["y"][WRONG] *= [2, 10, 0.1, 0.5, 5]
    result = search(ALONE, columns, 25_000)
    assert_formula(result.best.text, law, **ranges)
    assert result.noise.outliers == tuple(WRONG)


@pytest.mark.parametrize(
    ("law", "noise"),
    [("40 + 900/(1 + ((x - 5.3)/0.1)**2)", 5), ("exp(3*sin(x**2))", 0), ("x", 0.3), ("exp(x)", 0)],
)
def test_rows_that_a_poor_formula_misses_are_no_outliers(law, noise):
    result = search("library { + * CONST }; pipeline { gp }", table(law, 300, noise, x=(0, 10)), 1_500)
    assert result.noise.outliers == ()


def test_noise_that_grows_faster_than_stated_makes_no_outliers():
    columns = table("2*x + 1", 300, x=(0, 100))
    columns["y"] *= np.random.default_rng(1).normal(1, 0.05, 300)
    assert fit(f"{LINE}; noise gaussian with outliers", columns).noise.outliers == ()


@pytest.mark.parametrize("noise", ["gaussian with outliers", "auto"])
def test_a_model_is_fitted_to_the_other_rows_and_positions_count_the_gaps(noise):
    columns = table("2*x + 1", 40, noise=0.1, x=(1, 5))
    columns["y"][[5, 30]] *= 4
    columns["x"][2] = np.nan
    result, good = fit(f"{LINE}; noise {noise}", columns), np.delete(np.arange(40), [2, 5, 30])
    best, covariance, _ = least_squares([columns["x"][good], 1], columns["y"][good])
    assert result.noise.outliers == (5, 30)
    assert_allclose(values(result.best), best)
    assert_allclose(result.best.covariance, covariance)


@pytest.mark.parametrize("wrong", [[], [12_345], list(range(7, 25_000, 40))], ids=["none", "one", "many"])
def test_every_row_of_a_long_table_is_looked_at(wrong):
    columns = table("2*x + 1", 25_000, noise=0.1, x=(1, 5))
    columns["y"][wrong] *= 3
    assert list(fit(f"{LINE}; noise auto", columns).noise.outliers) == wrong


def test_a_model_with_no_noise_line_stays_plain_least_squares():
    result = fit(f"use standard; {LINE}", columns := raised())
    assert_allclose(values(result.best), least_squares([columns["x"], 1], columns["y"])[0])
    assert result.noise.outliers == ()


def test_a_stated_peak_is_not_drawn_to_a_taller_outlier():
    columns = table("3*exp(-(x - 4)**2)", 60, noise=0.05, x=(0, 10))
    columns["y"][row := int(columns["x"].argsort()[50])] = 30
    spec = "data { target y }; noise gaussian with outliers; param A, m = 5, w; model y = A*exp(-((x-m)/w)^2)"
    result = udsr_dsl.compile(spec).run(columns, evaluations=30, seed=0)
    assert result.noise.outliers == (row,)
    assert result.params["m"]["value"] == pytest.approx(4, abs=0.05)


def test_counts_groups_and_held_out_rows():
    rng, x, run = np.random.default_rng(0), np.linspace(0, 4, 90), np.arange(90) % 3
    y = rng.poisson(np.array([100, 300, 900])[run] * np.exp(-0.7 * x)).astype(float)
    y[[20, 61]] *= 5
    spec = """data { target y; group run }; noise poisson with outliers; holdout x in 0..0.2
    param A per group; param k; model y = A * exp(-k * x)"""
    result = fit(spec, {"x": x, "y": y, "run": run})
    assert result.noise.outliers == (20, 61)
    assert abs(result.params["k"]["value"] - 0.7) < 3 * result.params["k"]["error"] < 0.05


def test_a_run_that_set_rows_aside_resumes_exactly(tmp_path, monkeypatch):
    spec, save = udsr_dsl.compile(f"data {{ target y }}; {ALONE}"), Folder.save
    unbroken = spec.run(raised(), evaluations=15_000, seed=0, jobs=1)

    def dying(folder, checkpoint):
        save(folder, checkpoint)
        assert list(checkpoint.fields["outliers"]) == WRONG
        raise MemoryError

    with monkeypatch.context() as patched, pytest.raises(MemoryError):
        patched.setattr(Folder, "save", dying)
        spec.run(raised(), evaluations=15_000, seed=0, jobs=1, out=tmp_path / "run")
    resumed = udsr("resume", tmp_path / "run", "--json", "--data", write_csv(tmp_path / "data.csv", raised()))
    assert outcome(json.loads(resumed.stdout)) == outcome(json.loads(json.dumps(unbroken.to_dict())))
