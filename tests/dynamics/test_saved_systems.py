"""Using a fitted system: predictions, exports, the report, and going on with a run."""

import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from trajectories import course, predator_prey, run
from typer.testing import CliRunner

import udsr_dsl
from udsr_dsl.cli.main import app
from udsr_dsl.family.request import Request
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import read_spec
from udsr_dsl.runs import launch

SPEC = "data { time t; state x; input u }\nparam k, c\nmodel x'' = u - k * x - c * x'"
TIMES = np.linspace(1, 9, 33)


def spring(start):
    return course(lambda t, s: [s[1], (t >= 5) - 4 * s[0] - 0.5 * s[1]], start, TIMES)[0]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spring")
    data = {
        "t": TIMES,
        "u": 1.0 * (TIMES >= 5),
        "x": spring([1, 0]) + np.random.default_rng(0).normal(0, 0.01, 33),
    }
    np.savetxt(
        folder / "data.csv", np.transpose([*data.values()]), delimiter=",", header="t,u,x", comments=""
    )
    return folder, data, run(SPEC, data, 1500, out=folder / "run")


def udsr(*arguments):
    outcome = CliRunner().invoke(app, list(map(str, arguments)))
    assert outcome.exit_code == 0, outcome.output
    return outcome.stdout


def predicted(folder, *options):
    rows = list(csv.DictReader(io.StringIO(udsr("predict", folder / "run", folder / "data.csv", *options))))
    return {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}


def test_a_saved_run_opens_as_it_was(saved):
    folder, data, result = saved
    opened = udsr_dsl.load_result(folder / "run")
    assert opened.to_dict() == result.to_dict() == json.loads((folder / "run" / "result.json").read_text())
    assert np.sum((predicted(folder)["prediction_x"] - data["x"]) ** 2) == pytest.approx(result.sse)
    assert "x'' =" in udsr("resume", folder / "run")


def test_a_run_of_format_1_opens_whole():
    result = udsr_dsl.load_result(Path(__file__).with_name("format1"))
    assert result.params["k"]["value"] == pytest.approx(36.3275032)
    bands = result.bands({"t": [4.0], "run": ["b"]})
    assert np.ravel(bands) == pytest.approx([0.534895, 0.506821, 0.562970, 0.525890, 0.543901], rel=1e-5)
    assert "k = 36.3275" in result.export("numpy")


def test_bands_cover_the_law_from_another_start(saved):
    columns = predicted(saved[0], "--initial", "x=-2", "--initial", "x'=1", "--interval", "0.999")
    truth = spring([-2, 1])
    assert (
        np.abs(columns["prediction_x"] - truth) <= columns["law_upper_x"] - columns["prediction_x"] + 1e-9
    ).all()
    assert 0.025 < (columns["upper_x"] - columns["prediction_x"])[0] < 0.05


def test_the_exported_module_simulates_alike(saved):
    folder, data, result = saved
    exec(udsr("export", folder / "run", "--to", "numpy"), module := {})
    states = solve_ivp(module["rhs"], (module["T0"], 9), module["Y0"], t_eval=TIMES, rtol=1e-9, atol=1e-9).y
    assert states[0] == pytest.approx(result.predict(data)[:, 0], abs=1e-6)
    exec(result.export("sympy"), module := {})
    assert module["equations"] == result.equations
    assert r"x''" in result.export("latex")


def test_sbml_has_a_rule_for_each_state_and_input(saved):
    root = ElementTree.fromstring(udsr("export", saved[0] / "run", "--to", "sbml"))
    rules = [(rule.tag.rpartition("}")[2], rule.get("variable")) for rule in root.find(".//{*}listOfRules")]
    assert rules == [("assignmentRule", "u"), ("rateRule", "x"), ("rateRule", "x_dot")]


def test_sbml_is_valid_and_simulates_alike(saved):
    libsbml, roadrunner = pytest.importorskip("libsbml"), pytest.importorskip("roadrunner")
    _, data, result = saved
    document = libsbml.readSBMLFromString(result.export("sbml"))
    document.checkConsistency()
    assert document.getNumErrors(libsbml.LIBSBML_SEV_ERROR) == 0
    states = roadrunner.RoadRunner(result.export("sbml")).simulate(0, 8, 33, ["x"])
    assert np.ravel(states) == pytest.approx(result.predict(data)[:, 0], abs=1e-4)


@pytest.mark.usefixtures("plain_fonts")
def test_the_report_has_courses_residuals_and_a_portrait(saved):
    udsr("report", saved[0] / "run")
    assert (saved[0] / "run" / "report.html").read_text().count("<figure") == 3


def test_an_interrupted_search_goes_on(tmp_path):
    x, y = course(predator_prey, [8, 2], TIMES)
    np.savetxt(tmp_path / "data.csv", np.transpose([TIMES, x, y]), delimiter=",", header="t,x,y", comments="")
    request = Request(Stop(600), seed=0, watch=lambda _: request.interrupt.set())
    first = launch.start(
        read_spec("use dynamics\ndata { time t }"), tmp_path / "data.csv", request, tmp_path / "run"
    )
    second = launch.resume(tmp_path / "run", None, None)
    assert (first.stopped, second.stopped) == ("interrupted", "exact")
    assert second.evaluations > first.evaluations
