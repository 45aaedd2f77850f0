"""`udsr export` on saved runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import udsr
from searches import table

import udsr_dsl

EXAMPLES = Path(__file__).parents[4] / "examples"
TARGETS = ["latex", "sympy", "numpy", "torch", "c"]
DATA = table("2 * x * x + x", rows=30, noise=0.01, x=(1, 2))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "run"
    spec = udsr_dsl.compile("data { target y }; library { + * CONST }; pipeline { gp }")
    return folder, spec.run(DATA, evaluations=500, seed=0, jobs=1, out=folder)


def predict_of(folder, *flags):
    exec(udsr("export", folder, "--to", "numpy", *flags).stdout, module := {})
    return module["predict"]


@pytest.mark.parametrize("to", TARGETS)
def test_it_prints_what_python_returns(saved, to):
    folder, result = saved
    assert udsr("export", folder, "--to", to).stdout == result.export(to) == result.best.export(to)


def test_pick_is_the_number_in_the_table_and_the_position_in_the_front(saved):
    folder, result = saved
    lines = udsr("resume", folder).stdout.splitlines()[2:]
    assert len(result.front) > 1
    for i, model in enumerate(result.front):
        assert lines[i].replace(">", "").replace("tie", "").split()[:2] == [str(i), str(model.complexity)]
        np.testing.assert_allclose(predict_of(folder, "--pick", i)(DATA["x"]), model.predict(DATA), 1e-12)


def test_a_model_with_units_and_groups(tmp_path):
    data = pd.read_csv(EXAMPLES / "rotation.csv")
    text = (EXAMPLES / "rotation.sr").read_text().replace("?pull(G, M, r)", "G * M / r")
    spec = udsr_dsl.compile(text)
    result = spec.run(data, evaluations=2, seed=0, out=tmp_path / "run")
    np.testing.assert_allclose(predict_of(tmp_path / "run")(data.r, data.galaxy), result.predict(data), 1e-12)
    for to in TARGETS:
        assert all(f"in {unit}" in result.export(to) for unit in ("km/s", "kpc", "Msun"))
    assert result._repr_latex_().startswith(r"$\displaystyle v = \sqrt{\mathrm{vh}^{2} + ")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--to", "c", "--pick", 99], "has no formula 99"),
        (["--to", "c", "--pick", -1], "run from 0 to"),
        (["--to", "fortran"], "'latex', 'sympy'"),
        (["--to", "c", "--digits", 3], "only for latex"),
        (["--to", "latex", "--digits", 0], "from 1 to 17"),
    ],
)
def test_a_bad_flag_is_an_error(saved, flags, words):
    finished = udsr("export", saved[0], *flags)
    assert (finished.exit_code, finished.stdout) == (2, "")
    assert words in finished.stderr


def test_an_unknown_target_is_an_error_in_python(saved):
    with pytest.raises(udsr_dsl.SpecError, match="choose one of: latex"):
        saved[1].export("fortran")


@pytest.mark.parametrize("family", ["kernels", "matrices"])
def test_other_families_have_no_formula(saved, tmp_path, family):
    manifest = Path(shutil.copytree(saved[0], tmp_path / "run")) / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"family": family}))
    finished = udsr("export", manifest.parent, "--to", "latex")
    assert finished.exit_code == 2
    assert f"searched for {family}" in finished.stderr
