"""Errors that are a share of each value: found without being told, and fitted without bias."""

import json

import numpy as np
import pytest
from harness import udsr
from searches import outcome, search, table, write_csv

import udsr_dsl
from udsr_dsl.formulas import epochs
from udsr_dsl.runs.folder import Folder

pytestmark = pytest.mark.usefixtures("no_inquiry")

ALONE = "pipeline { powers(share = 1) }"


def measured(kind, seed, rows=100):
    columns = table("a**2 / b", rows, seed=seed, a=(0.5, 6), b=(1, 4))
    y, draws = columns["y"], np.random.default_rng(seed + 100).normal(size=rows)
    return columns | {"y": y + draws * (0.03 * y if kind == "relative" else 0.01)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["relative", "gaussian"])
def test_a_search_finds_the_kind_of_noise_and_says_so(kind, seed):
    result = search(ALONE, measured(kind, seed), 12_000, seed)
    assert result.to_dict()["noise"]["kind"] == kind
    assert any("assumes relative noise" in note for note in result.notes) is (kind == "relative")
    assert str(result.expression) == "a**2/b"


@pytest.mark.parametrize(
    "spec",
    [f"{ALONE}; noise gaussian", f"{ALONE}; data {{ weight w }}", "use standard; model y = CONST * a^2 / b"],
)
def test_stated_noise_and_a_plain_fit_are_left_as_they_are(spec):
    result = search(spec, measured("relative", 0) | {"w": np.ones(100)}, 3_000)
    assert result.to_dict()["noise"]["kind"] == "gaussian"


def test_a_target_that_is_rightly_0_somewhere_has_even_noise():
    columns = measured("relative", 0)
    columns["a"][0] = columns["y"][0] = 0
    assert search(ALONE, columns, 9_000).to_dict()["noise"]["kind"] == "gaussian"


def test_a_fit_under_relative_noise_covers_the_truth():
    spec = udsr_dsl.compile("data { target y }; noise relative; param k; model y = k * x")
    pulls = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.uniform(1, 10, 500)
        k = spec.run({"x": x, "y": 2 * x * rng.normal(1, 0.2, 500)}, evaluations=2, seed=0).params["k"]
        pulls.append((k["value"] - 2) / k["error"])
    assert abs(np.mean(pulls)) < 0.5
    assert 0.65 < np.std(pulls) < 1.35


def test_a_search_under_relative_noise_is_not_pulled_down():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 2_000)
    columns = {"x": x, "y": 2.37 * x * rng.normal(1, 0.15, 2_000)}
    result = search("noise relative; library { * CONST }; constraints { length 1..3 }", columns, 1_000)
    assert result.predict({"x": [1.0]})[0] == pytest.approx(2.37, 0.012)


def test_a_run_that_went_over_to_relative_noise_resumes_exactly(tmp_path, monkeypatch):
    spec = udsr_dsl.compile("data { target y }; pipeline { powers; gp }")
    columns, save = measured("relative", 0), Folder.save
    unbroken = spec.run(columns, evaluations=26_000, seed=0, jobs=1)

    def dying(folder, checkpoint):
        save(folder, checkpoint)
        assert checkpoint.fields[epochs.RELATIVE]
        raise MemoryError

    with monkeypatch.context() as patched, pytest.raises(MemoryError):
        patched.setattr(Folder, "save", dying)
        spec.run(columns, evaluations=26_000, seed=0, jobs=1, out=tmp_path / "run")
    resumed = udsr("resume", tmp_path / "run", "--json", "--data", write_csv(tmp_path / "data.csv", columns))
    assert outcome(json.loads(resumed.stdout)) == outcome(json.loads(json.dumps(unbroken.to_dict())))
