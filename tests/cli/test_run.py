"""`udsr run`, for people and for programs."""

import json
from pathlib import Path

import pytest
from harness import udsr
from plain_trees import from_text, nodes
from searches import assert_formula, outcome

import udsr_dsl

RUN = ("run", "spec.sr", "data.csv", "--seed", 0, "--jobs", 1)


def test_json_is_one_object_with_the_promised_keys():
    finished = udsr(*RUN, "--evaluations", 6_000, "--json")
    report = json.loads(finished.stdout)
    assert finished.exit_code == 0
    assert (report["format"], report["params"], report["evaluations"]) == (1, {}, 6_000)
    assert report["variables"] == {"x": "x", "z": "z"}
    assert report["seconds"] > 0
    assert_formula(report["expression"], "2.5 * x * sin(z)", x=(-5, 5), z=(-5, 5))
    front, space = report["front"], udsr_dsl.load("spec.sr").space("data.csv")
    assert report["expression"] in [member["expression"] for member in front]
    sizes = [len(nodes(from_text(member["expression"]))) for member in front]
    assert [member["complexity"] for member in front] == sizes == sorted(set(sizes))
    assert all(space.admits(member["tokens"]) for member in front)
    assert front[-1]["r2"] == pytest.approx(1, abs=1e-12)


def test_json_is_what_python_returns():
    result = udsr_dsl.load("spec.sr").run("data.csv", seed=0, jobs=1)
    assert outcome(json.loads(udsr(*RUN, "--json").stdout)) == outcome(result.to_dict())


def test_the_table_marks_the_choice_and_ends_with_it():
    report, lines = json.loads(udsr(*RUN, "--json").stdout), udsr(*RUN).stdout.splitlines()
    assert sum(line.startswith(">") for line in lines) == 1
    assert f"y = {report['expression']}" in lines[-3:]
    assert any("1,500 evaluations" in line and "seed 0" in line for line in lines)


def test_a_search_writes_no_file():
    assert udsr(*RUN, "--evaluations", 100).exit_code == 0
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "spec.sr"]


def test_a_search_without_a_formula_exits_with_1():
    Path("spec.sr").write_text(
        "data { target y }; library { log -1 }; constraints { length 2..2; at least 1 -1 }"
    )
    finished = udsr(*RUN, "--evaluations", 50, "--json")
    assert (finished.exit_code, finished.stdout) == (1, "")
    assert "defined on every row" in finished.stderr
