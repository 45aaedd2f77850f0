"""Several targets on the command line, in saved runs and exports, and in the estimator."""

import io
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from harness import udsr

import udsr_dsl
from udsr_dsl.formulas import epochs
from udsr_dsl.language.settings import Stop
from udsr_dsl.runs import folder
from udsr_dsl.targets import family, turns

EXAMPLE = Path(__file__).parents[2] / "examples" / "targets"
SPEC = """\
data { target a, b, c; input t; group g }
param k; param A per group
model a = A * ?f(k * t); model b = A * t * ?f(k * t)
library { + * sin CONST }; constraints { length 1..7 }; pipeline { gp(population = 50, generations = 2) }
"""
RUN = ("run", "spec.sr", "data.csv", "--seed", 1, "--jobs", 1, "--evaluations", 3000, "--json")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with a spec, its data, and the run `out`."""
    rng, t, size = np.random.default_rng(0), np.linspace(0.1, 3, 24), np.tile([1.0, 2.0], 12)
    a, b, c = rng.normal([size * np.sin(1.3 * t), size * t * np.sin(1.3 * t), size * t], 0.02)
    b[::5] = np.nan
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path := tmp_path_factory.mktemp("targets"))
        patch.setattr(epochs, "SHORTEST_EPOCH", 400)
        patch.setattr(epochs, "LONGEST_EPOCH", 400)
        Path("spec.sr").write_text(SPEC)
        pd.DataFrame({"t": t, "g": ["GROUPS", "predict"] * 12, "a": a, "b": b, "c": c}).to_csv("data.csv")
        assert udsr(*RUN, "--out", "out").exit_code == 0
        yield path


def predicted(*options):
    return pd.read_csv(io.StringIO(udsr("predict", "out", "data.csv", *options).stdout))


def test_predict_has_columns_for_each_target(saved):
    table, bands = predicted(), predicted("--interval", 0.9)
    assert list(table) == ["prediction_a", "prediction_b", "prediction_c"]
    np.testing.assert_allclose(table, udsr_dsl.load_result("out").predict("data.csv"))
    lower, upper = udsr_dsl.load_result("out").interval("data.csv", 0.9)
    np.testing.assert_allclose(bands[["lower_a", "lower_b", "lower_c"]], lower)
    assert ((lower < table) & (table < upper)).all(axis=None)


def test_a_saved_run_prints_and_reports_every_target(saved):
    report = json.loads(udsr("resume", "out", "--json").stdout)
    assert report == json.loads(Path("out/result.json").read_text())
    assert report["evaluations"] <= 3000
    assert udsr("resume", "out").stdout.splitlines()[-3:] == [
        f"{y} = {f}" for y, f in report["equations"].items()
    ]
    sections = family.sections(udsr_dsl.load_result("out"))
    assert {"a: Fit", "b: Fit", "c: Fit"} <= {section.title for section in sections}


def test_a_killed_run_goes_on_to_the_same_result(saved, monkeypatch):
    save, count = folder.Folder.save, iter(range(1, 99))

    def save_and_die(self, record):
        save(self, record)
        if next(count) == 4:  # the joint fit is done, and the free search under way
            raise MemoryError

    monkeypatch.setattr(folder.Folder, "save", save_and_die)
    with pytest.raises(MemoryError):
        udsr(*RUN, "--out", "killed")
    resumed, unbroken = (json.loads(udsr("resume", out, "--json").stdout) for out in ("killed", "out"))
    assert [resumed[key] for key in ("equations", "params", "evaluations")] == [
        unbroken[key] for key in ("equations", "params", "evaluations")
    ]


def test_exports_have_a_function_for_each_target(saved):
    data, module, symbolic = pd.read_csv("data.csv"), {}, {}
    exec(udsr("export", "out", "--to", "numpy").stdout, module)
    exec(udsr("export", "out", "--to", "sympy").stdout, symbolic)
    for name in "abc":
        np.testing.assert_allclose(
            module[f"predict_{name}"](data.t, data.g), predicted()[f"prediction_{name}"]
        )
    value = symbolic["expression_b"].subs(symbolic["GROUPS_b"]["predict"]).subs("t", data.t[1])
    assert value == pytest.approx(predicted().prediction_b[1])
    assert "def predict(" in udsr("export", "out", "--to", "numpy", "--target", "b", "--pick", 0).stdout
    for options in (("--pick", 0), ("--target", "d")):
        refused = udsr("export", "out", "--to", "c", *options)
        assert (refused.exit_code, "a, b, c" in refused.stderr) == (2, True)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_c_export_is_one_file(saved):
    main = '#include <stdio.h>\nint main(void) { printf("%.17g", predict_b(0.1, "GROUPS")); }\n'
    Path("all.c").write_text(udsr("export", "out", "--to", "c").stdout + main)
    subprocess.run(["cc", "all.c", "-lm", "-o", "all"], check=True)
    assert float(subprocess.check_output("./all")) == pytest.approx(predicted().prediction_b[0])


def test_check_sample_and_explain(saved):
    for data in ((), ("data.csv",)):
        text = udsr("check", "spec.sr", *data).stdout
        assert "== a, b, fitted together ==" in text and "b = A*t*?f(k*t)" in text.replace(" * ", "*")
        assert "[a]" not in text
    assert all("?f = " in line and "; c = " in line for line in udsr("sample", "spec.sr").stdout.splitlines())
    codes = [
        udsr("explain", "spec.sr", "--formula", text).exit_code for text in ("c = t * t", "c = t / t", "t")
    ]
    assert codes == [0, 1, 2]


def test_an_interrupted_run_has_every_target_and_can_go_on(saved, monkeypatch):
    def save_and_interrupt(self, record, save=folder.Folder.save):
        save(self, record)
        signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(folder.Folder, "save", save_and_interrupt)
        patch.setattr(turns, "_GLANCE", Stop(evaluations=50))
        stopped = udsr(*RUN, "--out", "stopped")
    assert (stopped.exit_code, list(json.loads(stopped.stdout)["equations"])) == (130, ["a", "b", "c"])
    resumed, unbroken = (json.loads(udsr("resume", out, "--json").stdout) for out in ("stopped", "out"))
    assert resumed["equations"] == unbroken["equations"]


def test_the_estimator_takes_several_columns_of_y():
    X = pd.DataFrame({"t": np.linspace(1, 2, 12)})
    Y = pd.DataFrame({"b": 3 / X.t, "a": (3 * X.t).where(X.t > 1.5)})
    joint = udsr_dsl.UDSRRegressor("param k; model a = k * t; model b = k / t", evaluations=4)
    np.testing.assert_allclose(joint.fit(X, Y).predict(X), np.c_[3 / X.t, 3 * X.t])
    assert joint.fit(X, Y[["a", "b"]].to_numpy()).result_.params["k"]["value"] == pytest.approx(3)
    with pytest.raises(ValueError, match="y has 1 column"):
        joint.fit(X, Y.b)
    free = udsr_dsl.UDSRRegressor("library { + * }; constraints { length 1..3 }", evaluations=40)
    assert free.fit(X, np.c_[X.t**2, X.t]).expression_ == sp.sympify(["t**2", "t"])


def test_the_example_is_simulated_and_its_spec_is_in_the_manual(tmp_path):
    subprocess.run([sys.executable, EXAMPLE / "simulate.py", tmp_path], check=True)
    assert (tmp_path / "reaction.csv").read_text() == (EXAMPLE / "reaction.csv").read_text()
    assert (EXAMPLE / "reaction.sr").read_text() in (EXAMPLE.parents[1] / "docs" / "targets.md").read_text()
