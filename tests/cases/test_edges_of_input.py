"""Turns and radians, encodings, and faults of the system, as a user meets them."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import prepared, udsr

import udsr_dsl


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("target", "unit", "factor", "note"),
    [
        ("Hz", "rpm", 1 / 60, "60 rpm is 1 Hz"),
        ("kHz", "rps", 1e-3, "60 rpm is 1 Hz"),
        ("Hz", "rev/min", 1 / 60, "60 rpm is 1 Hz"),
        ("rpm", "Hz", 60, "60 rpm is 1 Hz"),
        ("rad/s", "rpm", math.tau / 60, "2π radians"),
        ("rad/s", "Hz", 1, "left to the formula"),
    ],
)
def test_turns_are_not_taken_for_radians(target, unit, factor, note):
    spec = prepared(f"data {{ target f : {target}; input n : {unit} }}")[0].spec
    assert spec.inputs[0].unit.scale / spec.equation.target.unit.scale == pytest.approx(factor, rel=1e-14)
    assert any(note in one for one in spec.notes)


def test_sixty_rpm_is_one_hertz():
    n = np.linspace(30, 300, 10)
    spec = udsr_dsl.compile("data { target f : Hz; input n : rpm }; param k; model f = k * n")
    result = spec.run({"n": n, "f": n / 60}, evaluations=5, seed=0)
    assert result.params["k"]["value"] == pytest.approx(1)


@pytest.mark.parametrize(("unit", "read"), [("W/mK", "millikelvin"), ("ppt", "picopint"), ("W/(m*K)", None)])
def test_a_doubtful_name_in_a_spec_keeps_its_meaning_and_gets_a_note(unit, read):
    notes = prepared(f"data {{ target y; input k : {unit} }}")[0].spec.notes
    assert f"read as {read}" in notes[0] if read else not notes


def test_an_encoding_serves_every_command_and_is_saved():
    Path("data.csv").write_bytes("µ,y\n1,2\n2,4\n3,6\n".encode("cp1252"))
    Path("spec.sr").write_text('data { target y; input u = "µ" }; param k; model y = k * u', "utf-8")
    assert "--encoding" in udsr("check", "spec.sr", "data.csv").stderr
    for command in ("init", "check spec.sr", "run --evaluations 5 --out out spec.sr", "predict out"):
        assert udsr(*command.split(), "data.csv", "--encoding", "cp1252").exit_code == 0
    for result in Path("out").glob("result.*"):
        result.unlink()
    assert json.loads(udsr("resume", "out", "--json").stdout)["params"]["k"]["value"] == pytest.approx(2)


@pytest.mark.parametrize(("sigma", "size"), [(1e-200, "small"), (1e-320, "small"), (1e200, "large")])
def test_an_absurd_sigma_is_blamed_itself(sigma, size):
    with pytest.raises(udsr_dsl.DataError, match=f'the sigma "s" in <data> is too {size}'):
        prepared("data { target y; sigma s }", {"x": [1, 2, 3], "y": [0, 4, 6], "s": [sigma] * 3})


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_line():
    Path("data.csv").write_text("x,y\n1,2\n2,4\n3,7\n")
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "udsr_dsl", "init", "data.csv"]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (
        1,
        "error: cannot write the output: No space left on device\n",
    )
