"""Bad input ends with status 2, the place and the cause. `udsr` raises whatever would be a traceback."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import udsr

COMMANDS = [["run"], ["check"], ["sample"], ["explain", "--formula", "x"]]
RUN = ["run", "spec.sr", "data.csv"]


def assert_refused(arguments, *fragments):
    finished = udsr(*arguments)
    assert (finished.exit_code, finished.stdout) == (2, "")
    assert [fragment for fragment in fragments if fragment not in finished.stderr] == [], finished.stderr


FAULTY_SPECS = {
    "misspelt token": ("library { + sqtr }", ["spec.sr:2:13", "library { + sqtr }", " ^^^^\n", "`sqrt`"]),
    "syntax": ("constraints { length 1.. }", ["spec.sr:2:", "error:"]),
    "several faults": ("stop { time 3 }\npipeline { gpp }", ["spec.sr:2:", "spec.sr:3:12", "`gp`"]),
    "clashing rules": (
        "constraints {\n  at least 3 sin\n  no nested exp\n  length 1..3\n}",
        ["spec.sr:3:3", "spec.sr:5:3", "at least 3 sin", "length 1..3", "hint:"],
    ),
    "clash with an inherited rule": (
        "constraints { at least 2 LINEAR }",
        ["spec.sr:2:15", "standard.sr:", "at most 1 LINEAR"],
    ),
    "missing column": ("data { input x, speed }", ["spec.sr:2:17", "speed"]),
}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize(("text", "fragments"), FAULTY_SPECS.values(), ids=FAULTY_SPECS)
def test_a_faulty_spec(command, text, fragments):
    Path("spec.sr").write_text(f"data {{ target y }}\n{text}\n")
    assert_refused([*command, "spec.sr", "data.csv"], *fragments)


FAULTY_TABLES = {
    "no target": ("x,w\n1,2\n3,4\n", ["spec.sr:1:15", "y"]),
    "text cell": ("x,y\n1,2\n2,oops\n3,4\n", ["data.csv:3:3", "oops", "^^^^"]),
    "empty cell": ("x,y\n1,2\n,3\n3,4\n", ["data.csv", "only 2", "'x' is missing on line 3"]),
    "infinite cell": ("x,y\n1,2\ninf,3\n3,4\n", ["data.csv:3:1", "inf"]),
    "short row": ("x,z,y\n1,2,3\n4,5\n", ["data.csv:3"]),
    "empty file": ("", ["data.csv", "empty"]),
    "header only": ("x,y\n", ["data.csv", "row"]),
    "one row": ("x,y\n1,2\n", ["data.csv", "one row"]),
    "constant target": ("x,y\n1,2\n3,2\n", ["data.csv", "every row"]),
}


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(("text", "fragments"), FAULTY_TABLES.values(), ids=FAULTY_TABLES)
def test_a_faulty_table(command, text, fragments):
    Path("data.csv").write_text(text)
    assert_refused([command, "spec.sr", "data.csv"], *fragments)


@pytest.mark.parametrize(
    ("arguments", "fragment"),
    [
        (["run", "absent.sr", "data.csv"], "absent.sr"),
        (["run", "spec.sr", "absent.csv"], "absent.csv"),
        (["run", "data.csv", "spec.sr"], "data.csv:1:"),
        (["run", "spec.sr"], "DATA"),
        *(([*RUN, "--time", seconds], "time") for seconds in ("0", "-1", "nan", "inf", "soon")),
        *(([*RUN, "--evaluations", count], "evaluations") for count in ("0", "1.5", "9" * 400)),
        *(([*RUN, "--jobs", jobs], "jobs") for jobs in ("0", "100000")),
        ([*RUN, "--seed", "-1"], "seed"),
        ([*RUN, "--fast"], "--fast"),
        (["sample", "spec.sr", "-n", "-1"], "-n"),
        (["explain", "spec.sr"], "--formula"),
        (["explain", "spec.sr", "data.csv", "--formula", "x +"], ":1:"),
        (["explain", "spec.sr", "data.csv", "--formula", "x + speed"], "speed"),
        (["search"], "search"),
    ],
    ids=lambda item: " ".join(item)[:50] if isinstance(item, list) else "",
)
def test_bad_arguments(arguments, fragment):
    assert_refused(arguments, fragment)


def test_the_real_process_exits_with_2_and_no_traceback():
    Path("spec.sr").write_text("data { target y }\nlibrary { + sqtr }\n")
    finished = subprocess.run([sys.executable, "-m", "udsr_dsl", *RUN], capture_output=True, text=True)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert finished.stderr.startswith("spec.sr:2:13: error:")
    assert "Traceback" not in finished.stderr
