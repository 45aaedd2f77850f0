"""Whole searches: seeds, saved runs, predictions, and awkward data."""

import dataclasses
import io
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import udsr

import udsr_dsl
from udsr_dsl.errors import DataError, SpecError
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import read_spec
from udsr_dsl.runs import launch as conduct

EXAMPLE = Path(__file__).parents[2] / "examples" / "kernels"
SPEC = "use kernels; data { target y }"


def series(rows=50, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 12, rows)
    return {"t": t, "y": t / 4 + np.sin(2 * np.pi * t / 2.3) + rng.normal(0, noise, rows)}


def search(columns, text="", evaluations=12, **options):
    return udsr_dsl.compile(f"{SPEC}; {text}").run(
        columns, evaluations=evaluations, **{"seed": 0, "jobs": 1} | options
    )


def outcome(result):
    return result.to_dict() | {"seconds": 0}


def findings_of(folder, printed):
    report = json.loads((folder / "result.json").read_text())
    start, end = ((report["changes"] or [{}])[0].get(name, "") for name in ("start", "end"))
    return {
        "period": report["periods"] == [pytest.approx(365.25, 0.01)],
        "season": "repeats every 1.00 year, with growing amplitude" in printed,
        "trend": "trend that rises by" in printed,
        "window": "2017-02-01" <= start <= "2017-03-01" and "2018-08-01" <= end <= "2018-09-01",
        "forecast": report["front"][-1]["held_out_rmse"] < 8,
    }


@pytest.fixture(scope="module")
def ferry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ferry") / "run"
    run = udsr("run", EXAMPLE / "ferry.sr", EXAMPLE / "ferry.csv", "--seed", 0, "--jobs", 1, "--out", folder)
    assert run.exit_code == 0, run.output
    return folder, " ".join(run.stdout.split())


@pytest.mark.usefixtures("plain_fonts")
def test_the_example_is_explained_in_its_own_units_and_can_be_used_later(ferry):
    folder, printed = ferry
    assert all(findings_of(folder, printed).values()), findings_of(folder, printed)

    report = json.loads((folder / "result.json").read_text())
    data = pd.read_csv(EXAMPLE / "ferry.csv")
    predicted = pd.read_csv(io.StringIO(udsr("predict", folder, EXAMPLE / "ferry.csv").stdout))
    assert np.mean((predicted.lower < data.cargo) & (data.cargo < predicted.upper)) > 0.9
    error = np.sqrt(np.mean((predicted.prediction - data.cargo)[-12:] ** 2))
    assert error == pytest.approx(report["front"][-1]["held_out_rmse"])
    parts = pd.read_csv(folder / "components.csv")
    np.testing.assert_allclose(parts.filter(regex="level|component").sum(axis=1), predicted.prediction[:-12])
    with pytest.raises(DataError, match="was given dates"):
        udsr_dsl.load_result(folder).predict({"month": [2020.5]})

    assert udsr("report", folder).exit_code == 0
    page = (folder / "report.html").read_text("utf-8")
    assert all(f"Component {number + 1}:" in page for number in range(len(report["components"])))


def test_the_script_reproduces_the_example(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["simulate.py", str(tmp_path)])
    runpy.run_path(str(EXAMPLE / "simulate.py"))
    assert (tmp_path / "ferry.csv").read_text() == (EXAMPLE / "ferry.csv").read_text()


def test_a_run_saved_in_format_1_predicts_as_it_did():
    folder = Path(__file__).with_name("saved_run")
    result, expected = udsr_dsl.load_result(folder), pd.read_csv(folder / "expected.csv")
    assert result.structure == json.loads((folder / "result.json").read_text())["structure"]
    np.testing.assert_allclose(result.predict(expected), expected.prediction, rtol=1e-8)
    np.testing.assert_allclose(result.interval(expected), [expected.lower, expected.upper], rtol=1e-8)
    np.testing.assert_allclose(
        result.level + result.decompose(expected).sum(0), expected.prediction, rtol=1e-8
    )


def test_a_seed_fixes_the_result_whatever_the_jobs_and_interruptions(tmp_path):
    columns, spec = series(), read_spec(SPEC)
    pd.DataFrame(columns).to_csv(data := tmp_path / "data.csv", index=False)
    whole = search(data, evaluations=50, jobs=2)
    assert whole.evaluations == 50
    request = conduct.request_for(spec, Stop(None, 50), 0, 1)
    request = dataclasses.replace(
        request, watch=lambda progress: progress.evaluations > 15 and request.interrupt.set()
    )
    cut = conduct.start(spec, data, request, tmp_path / "run")
    assert cut.stopped == "interrupted"
    assert cut.evaluations < 50
    assert udsr("resume", tmp_path / "run").exit_code == 0
    assert outcome(udsr_dsl.load_result(tmp_path / "run")) == outcome(whole)


def test_the_reported_kernel_is_the_model():
    columns = series()
    columns = {"t": 1000 + 30 * columns["t"], "y": 5e3 * columns["y"] - 7}
    result = search(columns, "grammar { K -> LIN * SE + RQ }")
    report, x, y = result.to_dict(), columns["t"], columns["y"]
    ((line, smooth), rough) = report["kernel"]["children"][0]["children"], report["kernel"]["children"][1]
    r = x[:, None] - x
    kernel = np.outer(x - line["origin"], x - line["origin"]) * (line["sd"] * smooth["sd"]) ** 2
    kernel = kernel * np.exp(-(r**2) / (2 * smooth["length"] ** 2))
    kernel += rough["sd"] ** 2 * (1 + r**2 / (2 * rough["alpha"] * rough["length"] ** 2)) ** -rough["alpha"]
    signal = report["scale"] ** 2 * (1 + kernel)
    whole = signal + report["noise"] ** 2 * np.eye(len(x))
    weights = np.linalg.solve(whole, y - report["mean"])
    np.testing.assert_allclose(result.predict(columns), report["mean"] + signal @ weights, rtol=1e-6)
    misfit = (weights @ (y - report["mean"]) + np.linalg.slogdet(2 * np.pi * whole)[1]) / 2
    assert report["log_likelihood"] == pytest.approx(-misfit)


def test_sigma_weighs_the_rows_and_widens_their_intervals():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 60)
    sigma = np.where(np.arange(60) % 2, 0.001, 10.0)
    columns = {"t": t, "y": 2 * t + 1 + rng.normal(0, sigma), "s": 1000 * sigma}
    spec = udsr_dsl.compile("use kernels; data { target y : m; sigma s : mm }")
    result = spec.run(columns, evaluations=12, seed=0, jobs=1)
    assert result.variables == {"t": "t"}
    np.testing.assert_allclose(result.predict({"t": t}), 2 * t + 1, atol=0.002)
    lower, upper = result.interval(columns)
    np.testing.assert_allclose(upper - lower, 2 * 1.96 * sigma, rtol=0.2)


def test_only_the_inputs_that_matter_are_kept_and_needed():
    x = np.random.default_rng(0).normal(size=(4, 70))
    columns = dict(zip("abcd", x, strict=True)) | {"k": np.ones(70)}
    result = search(
        columns | {"y": x[0] * x[2] + np.random.default_rng(1).normal(0, 0.1, 70)}, evaluations=30
    )
    assert {token[-2] for token in result.to_dict()["front"][-1]["tokens"] if "(" in token} == {"a", "c"}
    np.testing.assert_allclose(result.predict({"a": [1, np.nan], "c": [-1, 1]}), [-1, np.nan], atol=0.1)


@pytest.mark.parametrize(
    "columns",
    [
        {"t": [3, 1, 2, 1, 3, 2, 1], "y": [3.1, 1, 2, 1.1, 3, 2.1, 0.9]},
        {"t": [0, 1] * 4, "y": [0.0, 1.0] * 4},
        {"t": np.arange(30), "y": 2 * np.arange(30) + 1.0},
        {"t": np.arange(30) * 1e-120, "y": np.sin(np.arange(30) / 5) * 1e140},
        {"t": 1.7e9 + np.arange(30), "y": 1e6 + np.sin(np.arange(30) / 5) * 1e-3},
    ],
    ids=["repeated", "two levels", "exact", "extreme scales", "large offsets"],
)
def test_awkward_data_are_fitted(columns):
    result = search(columns, evaluations=25)
    json.dumps(result.to_dict(), allow_nan=False)
    np.testing.assert_allclose(result.predict(columns), columns["y"], atol=0.1 * np.ptp(columns["y"]), rtol=0)


def test_many_rows_are_searched_in_part_and_predicted_approximately():
    columns = series(3_100, noise=0.5)
    result = search(columns, "grammar { K -> LIN + PER }", evaluations=1)
    assert "1,000 of the 3,100 rows" in result.to_dict()["notes"][0]
    t = np.linspace(0, 12, 40)
    np.testing.assert_allclose(result.predict({"t": t}), t / 4 + np.sin(2 * np.pi * t / 2.3), atol=0.1)


def test_the_shortest_time_still_gives_a_result():
    result = udsr_dsl.compile(SPEC).run(series(), time=1e-6, seed=0)
    assert (result.stopped, result.evaluations) == ("time", 1)


@pytest.mark.parametrize(
    ("columns", "text", "message"),
    [
        ({"t": range(9), "y": [2] * 9}, "", "is 2 in every row"),
        ({"t": range(4), "y": range(4)}, "", "at least 5 rows"),
        ({"t": range(9), "y": range(9)}, "holdout t in 2..9", "leaves 2"),
        ({"t": range(9), "y": range(9), "s": range(9)}, "data { sigma s }", "not positive on row 1"),
        ({"t": np.arange(9) * 1e200, "y": range(9)}, "", "another unit"),
    ],
)
def test_unusable_data_are_refused(columns, text, message):
    with pytest.raises(DataError, match=message):
        search({name: np.array(values, float) for name, values in columns.items()}, text)


def test_a_torch_device_finds_what_the_processor_does():
    results = [search(series(30), evaluations=3, device=device) for device in ("cpu", "cpu:0")]
    assert results[0].structure == results[1].structure
    assert results[0].periods == pytest.approx(results[1].periods)


@pytest.mark.parametrize("device", ["cuda:99", "abacus"])
def test_a_device_that_is_not_there_is_an_error(device):
    with pytest.raises(SpecError, match="cannot compute in float64 on the device"):
        search(series(), device=device)


def test_a_regressor_can_search_kernels():
    columns = series()
    regressor = udsr_dsl.UDSRRegressor(spec="use kernels", evaluations=9, random_state=0)
    assert (
        regressor.fit(columns["t"][:, None], columns["y"]).score(columns["t"][:, None], columns["y"]) > 0.95
    )
