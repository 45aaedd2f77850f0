"""The commands on specs with units, models, grammars and requirements."""

import json
import re
from pathlib import Path

import pytest
from harness import udsr
from plain_spaces import Hole, PlainSpace, whole
from searches import table, write_csv

ENERGY = """\
data { target y : J; input x : km in 0..5; input z : kg }
const g = 9.81 : m/s^2
param k : ?
param y0 = 2 +- 1 : kJ in 0..9
library { + - * / sqrt exp CONST }
constraints { length 1..7 }
model y = y0 + k * x^2 + ?U(z, g, x)
require { y increasing in x }
"""
RATIO = """\
data { target y; input x, z in 0..2 }
grammar { R -> P / (1 + P); P -> x | z | CONST * P | P + P }
constraints { at most 1 z }
require { y >= 0 }
"""
PARTS = """\
data { target y; input x, z }
library { + * sin CONST }
model log(y) = ?f(x) - ?f(z) + LINEAR([1, x, z^2]) * ?g(log(z))
hole g { constraints { length 1..2 } }
"""
TERMS = """\
data { target y : m; input x : m; input z : s }
library { + * / exp LINEAR([1, x, z, x / z]) }
"""


def command(name, spec, *more):
    Path("spec.sr").write_text(spec)
    return udsr(name, "spec.sr", *more)


@pytest.mark.parametrize(
    ("spec", "wanted"),
    [
        (ENERGY, [r"x : km \(1000 m\) in 0\.\.5", r"\?U is in J", r"k : \? \(inferred as J/km\^2\)"]),
        (ENERGY, [r"y0 = 2 \+- 1 : kJ.* in 0\.\.9", r"y increasing in x.*spec\.sr:8", r"\?U = "]),
        (RATIO, [r"grammar.*spec\.sr:2", "leaves:.* 1 .*CONST|leaves:.*CONST.* 1"]),
        (PARTS, [r"log\(y\) = .*LINEAR", r"Rules of \?g\n.*length 1\.\.2", r"leaves:.*log\(z\)"]),
        (
            "data { target y }; param a; model y = a * x; guess y = CONST * z",
            ["no holes", r"guess y = CONST"],
        ),
    ],
)
def test_check_restates(spec, wanted):
    finished = command("check", spec, "data.csv")
    assert finished.exit_code == 0
    assert [pattern for pattern in wanted if not re.search(pattern, finished.stdout)] == [], finished.stdout


LAW = {"units": {"x": "m", "z": "s"}, "target": "m/s"}


@pytest.mark.parametrize(
    "plain",
    [
        whole("+ * / sqrt exp", 9, **LAW),
        whole("+ * sin", 9, grammar="S -> T | T + S; T -> x * z | sin(S)"),
        PlainSpace(
            {"f": Hole("+ * sqrt", 5, arguments="x"), "g": Hole("+ * / exp", 7, arguments="x z")},
            model="?f(x) / ?g(x, z)",
            **LAW,
        ),
    ],
)
def test_what_sample_prints_is_legal_and_explain_admits_it(plain):
    flags = ["-n", 8, "--seed", 0]
    lines = command("sample", plain.text, *flags, "--json").stdout.splitlines()
    assert [plain.admits(json.loads(line)["tokens"]) for line in lines] == [True] * 8
    for line in command("sample", plain.text, *flags).stdout.splitlines():
        formula = re.sub(r"\?f = (.*); \?g = (.*)", r"(\1) / (\2)", line)
        assert command("explain", plain.text, "--formula", formula).exit_code == 0, formula


@pytest.mark.parametrize(
    ("spec", "formula", "lines"),
    [
        (ENERGY, "y0 + k*x^2 + z*g*x", []),
        (ENERGY, "y = 0.5*z*g*x + x^2*k + 3", []),
        (ENERGY, "y0 + k*x^2 + z*g", [1]),
        (ENERGY, "y0 + k*x^2 + z*g*x*exp(x)", [1, 6]),
        (ENERGY, "y0 + k*x^2 + z*g*x*sin(x/x)", [5]),
        (ENERGY, "z*g*x", []),
        (RATIO, "x / (1 + 2*z)", []),
        (RATIO, "x / (2*z + 1)", []),
        (RATIO, "x / (1 + x*z)", [2]),
        (RATIO, "z / (1 + z)", [3]),
        (RATIO, "-2*x / (1 + z)", [4]),
        (PARTS, "sin(x) - sin(z) + (1.5 + 2*x) * sin(log(z))", []),
        (PARTS, "log(y) = x*x - z*z + LINEAR * log(z)", []),
        (PARTS, "sin(x) - z + LINEAR * log(z)", [3]),
        (PARTS, "x - z + LINEAR * sin(sin(log(z)))", [4]),
        (TERMS, "2.5*x", []),
        (TERMS, "2.5*x + 1.5*z", [1]),
        (TERMS, "x * exp(2.5*z)", [1]),
        (TERMS, "z * LINEAR", []),
        ("data { target y }; param a\nmodel y = a * x", "2 * x", []),
        ("data { target y }; param a\nmodel y = a * x", "a * z", [2]),
        ("data { target y }; param a\nmodel y = a * x + a", "2 * x + 3", [2]),
        ("data { target y }\nparam a in 0..1\nmodel y = a * x", "2 * x", [2]),
    ],
    ids=lambda item: item if isinstance(item, str) and "{" not in item else "",
)
def test_explain_cites_the_lines_that_forbid(spec, formula, lines):
    data = ["data.csv"] * ("input" not in spec)
    finished = command("explain", spec, *data, "--formula", formula)
    cited = sorted(map(int, re.findall(r"^spec\.sr:(\d+):", finished.stdout, re.MULTILINE)))
    assert (finished.exit_code, cited) == (int(bool(lines)), lines), finished.stdout


def test_explain_fits_params_before_it_checks_a_property():
    spec = "data { target y }; param a; library { * }\nrequire { y decreasing in x }"
    assert "not checked" in command("explain", spec, "--formula", "a * x").stdout
    assert command("explain", spec, "data.csv", "--formula", "a * x").exit_code == 1
    write_csv("data.csv", table("-2*x", x=(1, 2)))
    assert command("explain", spec, "data.csv", "--formula", "a * x").exit_code == 0


@pytest.mark.parametrize("form", ["param a; model y = a * x", "library { + * }; constraints { length 1..3 }"])
def test_a_run_in_which_nothing_has_a_property_names_it_and_exits_with_1(form):
    spec = f"data {{ target y }}; {form}\nrequire {{\n y increasing in x\n y < 0\n}}"
    finished = command("run", spec, "data.csv", "--evaluations", 100, "--jobs", 1, "--json")
    assert (finished.exit_code, finished.stdout) == (1, "")
    assert re.search(r"spec\.sr:4:2: .*`y < 0` fails", finished.stderr)
    assert "`y increasing in x`" not in finished.stderr


def test_the_table_shows_errors_flags_proofs_and_guesses():
    write_csv("data.csv", table("2*x + 1", noise=0.1, x=(1, 2), dy=(0.1, 0.1)) | {"run": [1, 2] * 50})
    spec = """data { target y : m; input x : s; sigma dy; group run }; require { y > 0 }
        param a : m/s in 0..1.5; param b : m per group; model y = a * x + b; guess y = -a * x"""
    text = command("run", spec, "data.csv", "--evaluations", 10, "--jobs", 1).stdout
    wanted = [r"a +1\.5 +- +m/s; at its upper bound", r"b\[2\] +1\.7\d* +0\.026 +m", "98 degrees of freedom"]
    wanted += ["y > 0: proved", r"guess.*fails y > 0"]
    assert [pattern for pattern in wanted if not re.search(pattern, text)] == [], text


ROWS = "x,y,w,run\n1,2,1,a\n2,{y},{w},{run}\n3,5,1,b\n"
MODEL = "param a\nmodel y = a * x"
FAULTS = {
    "unknown unit": ("data { target y : metr; input x : s }", {}, ["spec.sr:1:19", "metr"]),
    "input without a unit": ("data { target y : m; input x }", {}, ["spec.sr:1:28"]),
    "clashing model": (f"data {{ target y : m; input x : s }}\n{MODEL}", {}, ["spec.sr:3:"]),
    "clashing holes": (
        "data { target y : m; input x : s }\nmodel y = ?f(x) * x + ?f(x)",
        {},
        ["spec.sr:2:"],
    ),
    "unreachable target": ("data { target y : kg; input x : s }", {}, ["spec.sr:1:19", "mass"]),
    "unreachable hole": ("data { target y : m; input x : s }\nmodel y = x * ?f(x)", {}, ["spec.sr:2:15"]),
    "sigma in another dimension": ("data { target y : s; input x : s; sigma w : m }", {}, ["spec.sr:1:"]),
    "sigma of 0": ("data { target y; sigma w }", {"w": 0}, ["line 3", "not positive"]),
    "text for sigma": ("data { target y; sigma w }", {"w": "low"}, ["data.csv:3:5"]),
    "negative weight": ("data { target y; weight w }", {"w": -1}, ["line 3", "negative"]),
    "negative count": ("data { target y }; noise poisson", {"y": -1}, ["line 3", "negative"]),
    "relative to 0": ("data { target y }; noise relative", {"y": 0}, ["line 3", "is 0"]),
}


@pytest.mark.parametrize("name", ["run", "check", "sample"])
@pytest.mark.parametrize(("spec", "cells", "fragments"), FAULTS.values(), ids=FAULTS)
def test_bad_input_is_refused_with_the_place_and_a_way_out(name, spec, cells, fragments):
    Path("data.csv").write_text(ROWS.format(**{"y": 3, "w": 1, "run": "a"} | cells))
    finished = command(name, f"{spec}\nstop {{ evaluations 1 }}", "data.csv")
    assert (finished.exit_code, finished.stdout) == (2, "")
    assert [text for text in [*fragments, "hint:"] if text not in finished.stderr] == [], finished.stderr


def test_a_model_without_holes_has_nothing_to_sample():
    finished = command("sample", f"data {{ target y }}; {MODEL}", "data.csv")
    assert finished.exit_code == 2
    assert re.search(r"spec\.sr:2:.*no holes", finished.stderr)
