import csv
import json
from pathlib import Path

import numpy as np
import pytest
from harness import udsr

from udsr_dsl.language.binding.header_units import split_header


def write(headers, columns=None):
    rng = np.random.default_rng(0)
    cells = [(columns or {}).get(header, rng.uniform(1, 2, 8)) for header in headers]
    with open("data.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([headers, *zip(*cells, strict=True)])


def starter():
    """The lines of the spec, which `udsr check` must pass."""
    finished = udsr("init", "data.csv")
    assert finished.exit_code == 0, finished.stderr
    Path("spec.sr").write_text(finished.stdout, encoding="utf-8")
    checked = udsr("check", "spec.sr", "data.csv")
    assert checked.exit_code == 0, checked.stderr
    return [" ".join(line.split()) for line in finished.stdout.splitlines()]


UNITS = {
    "T (K)": "K",
    "p [kPa]": "kPa",
    "v / m s^-1": "m*s^-1",
    "v (m s⁻¹)": "m*s^-1",
    "c (mol L-1)": "mol*L^-1",
    "Cp (J/mol K)": "J/(mol*K)",
    "k [W/(m·K)]": "W/(m*K)",
    "f (1/s)": "1/s",
    "A (m2)": "m^2",
    "x [-]": "1",
    "T (°C)": "degC",
    "Temp (C)": "degC",
    "Q (C)": "C",
    "ΔT (°C)": "K",
    "temp. rise (F)": "degR",
    "dt (s)": "s",
    "temp. at exchanger (°C)": "degC",
    "t(s)": "s",
    "T/K": "K",
    "mass, kg": "kg",
    "k (W/mK)": "W/(m*K)",
    "h (W/m²K)": "W/(m^2*K)",
    "c (kJ/kgK)": "kJ/(kg*K)",
    "T (mK)": "mK",
    "v (ms-1)": "m*s^-1",
    "a (ms⁻²)": "m*s^-2",
    "slope (mV/ms)": "mV/ms",
    "torque (Nm)": "N*m",
    "Tmax (C)": "degC",
    "T (F)": "degF",
    "C (uF)": "uF",
    "C (F)": "F",
    "Q (cfm)": "ft^3/min",
    "res (dpi)": "1/in",
    "t (seconds)": "seconds",
    "V (litres)": "litres",
    "a (AU)": "AU",
    **dict.fromkeys(
        [
            "v(t)",
            "log(T)",
            "ln(p / Pa)",
            "m/z",
            "a / b",
            "I (a.u.)",
            "T (max)",
            "P (dB)",
            "P (mb)",
            "drop in P",
            "well (A12)",
            "x (m",
        ]
    ),
}


def test_units_in_headers():
    assert {header: split_header(header)[1] for header in UNITS} == UNITS


@pytest.mark.parametrize(
    "header",
    [
        *("S (ppt)", "d (mil)", "humidity (RH)", "m (me)", "flow (slm)", "k (ms-1)", "eta (kg/ms)", "x (C)"),
        *("rate (C/min)", "d (MM)", "time (m)", "acc (g)", "λ (A)", "Abs (AU)", "E (kT)", "share (pct)"),
    ],
)
def test_a_unit_that_may_mean_something_else_is_asked_about(header):
    heading = split_header(header)
    assert heading.unit is None and heading.question


def test_init_asks_and_check_spells_out():
    write(["S (ppt)", "T (mK)", "y (kPa)"])
    lines = starter()
    assert 'input S = "S (ppt)"' in lines and any("Which unit has S?" in line for line in lines)
    assert "parts per thousand" in udsr("init", "data.csv").stderr
    assert "mK: millikelvin" in udsr("check", "spec.sr", "data.csv").stdout


def test_a_spec_with_units_runs_though_nothing_supplies_the_targets():
    write(["run", "T (°C)", "L (in)", "p [kPa]", "dp"], {"run": "aabbccdd", "dp": [0.01] * 8})
    lines = starter()
    assert {'target p = "p [kPa]" : kPa', 'input T = "T (°C)" : degC', 'input L = "L (in)" : in'} < {*lines}
    assert [line.split()[1:3] for line in lines if line.startswith(("# sigma", "# group"))] == [
        ["group", "run"],
        ["sigma", "dp"],
    ]
    finished = udsr("run", "spec.sr", "data.csv", "--evaluations", 300, "--jobs", 1, "--json")
    assert {*json.loads(finished.stdout)["variables"].values()} >= {"T (°C)", "L (in)"}


def test_awkward_headers_and_only_some_units():
    headers = [
        '5" disc',
        "wind\r\nspeed (m/s)",
        "sin",
        "T (K)",
        "T (°F)",
        "}; # x",
        "lambda",
        "2θ (°)",
        "E (J)",
    ]
    write(headers)
    lines = starter()
    assert sum(line.startswith("input") for line in lines) == len(headers) - 1
    assert {'target E = "E (J)" # : J', 'input wind_speed = "wind speed (m/s)" : m/s'} < {*lines}


def test_columns_that_would_stop_a_run_are_left_in_comments():
    columns = {
        "bad": [*"1234567", "?!"],
        "thin": [1, 2, 3, *[""] * 5],
        "day": ["2024-01-02"] * 8,
        "g": [9.8] * 8,
    }
    write(["id", "x", "z", *columns], columns)
    lines = starter()
    assert [line for line in lines if line.startswith(("target", "input"))] == [
        "target z",
        "input x",
        "input g",
    ]
    assert "# input bad # line 9, column 'bad': '?!' is not a number" in lines


def test_a_row_of_units_counts():
    Path("data.csv").write_text("t,x\ns,mm\n1,2\n2,4\n3,7\n")
    assert {"target x : mm", "input t : s"} < {*starter()}


def test_a_wide_table_gets_as_many_inputs_as_can_be_searched():
    write([f"x{i}" for i in range(200)])
    spec = udsr("init", "data.csv").stdout
    assert (spec.count("\n  input "), "and 129 more columns" in spec) == (50, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("run,y\na,1\nb,2\n", "two columns of numbers"), ("x,y\n1,2\n2,3 %\n", "data.csv:3:3")],
)
def test_a_table_that_no_spec_suits(text, cause):
    Path("data.csv").write_text(text)
    finished = udsr("init", "data.csv")
    assert (finished.exit_code, finished.stdout, cause in finished.stderr) == (2, "", True)


def test_out_never_overwrites():
    assert udsr("init", "data.csv", "--out", "new.sr").exit_code == 0
    assert Path("new.sr").read_text() == udsr("init", "data.csv").stdout
    before = Path("spec.sr").read_text()
    assert udsr("init", "data.csv", "--out", "spec.sr").exit_code == 2
    assert Path("spec.sr").read_text() == before
