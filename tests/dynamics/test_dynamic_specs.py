"""What a spec of differential equations and its table may say, and what each mistake is told."""

import numpy as np
import pytest
from trajectories import run

import udsr_dsl
from udsr_dsl.dynamics import family
from udsr_dsl.language.spec import read_spec

XY = "use dynamics\ndata { time t; state x, y }\n"
IN_METRES = "use dynamics\ndata { time t : s; state x : m }\n"


@pytest.mark.parametrize(
    ("spec", "message", "culprit"),
    [
        ("data { target y; state x }", "belongs to differential equations", "state x"),
        ("data { target y }\ninitial y = 1", "belongs to differential equations", "initial y = 1"),
        ("use dynamics\ndata { state x }", "no column is the clock", "use"),
        (XY + "hidden z", "the hidden state `z` has no equation", "z"),
        (XY + "data { target w }", "the target `w` has no equation", "w"),
        (XY + "model z' = x", "`z` is not a state", "z'"),
        (XY + "model x = y", "must hold one rate or target", "x"),
        (XY + "model x''' = y", "first or the second order", "x'''"),
        (XY + "model x' = y'", "`y'` has an equation of its own", "y'"),
        (XY + "model x' = k * x", "unknown name `k`", "k"),
        (XY + "initial z = 1", "`z` is not a state", "z"),
        (XY + "initial x = y", "cannot stand in a start", "y"),
        (XY + "initial x = 1 at 0\ninitial y = 1 at 2", "a second `at`", "2"),
        (XY + "data { sigma e }", "belongs to one measured state", "e"),
        (XY + "require { t * x conserved }", "a formula of the states", "t * x conserved"),
        (XY + "param k'", "a prime marks a derivative", "k'"),
        ("use dynamics\ndata { time t; state x : m }", "needs the unit of the time", "t"),
        (IN_METRES + "param k : m\nmodel x' = -k * x", "the units clash", "model x' = -k * x"),
        (IN_METRES + "const c = 1 : s\ninitial x = c\nmodel x' = x / c", "the units clash", "c"),
    ],
)
def test_a_faulty_spec_is_refused_at_its_place(spec, message, culprit):
    with pytest.raises(udsr_dsl.SpecError, match=message) as error:
        udsr_dsl.compile(spec)
    assert error.value.diagnostics[0].span.text == culprit


def test_the_new_words_are_still_free_as_names():
    udsr_dsl.compile("data { target state; input time, hidden }\nparam initial\nmodel state = initial * time")
    udsr_dsl.compile(
        "use dynamics\ndata { time time; state state, conserved }\nrequire { conserved conserved }"
    )


@pytest.mark.parametrize(
    ("lines", "data", "message"),
    [
        ("", {"t": [0, 1, 1, 2, 3, 4, 5], "x": range(7)}, "the time repeats on rows 2"),
        ("", {"t": [0, 1, 2], "x": [1, 2, 4]}, "too few rows"),
        ("", {"t": [0, 1, 2]}, "no column is left to be a state"),
        ("initial x = 1 at 1", {"t": range(9), "x": range(9)}, "lies before the start"),
        ("data { input u }\ninitial x = u", dict.fromkeys("txu", range(9)), "changes within a trajectory"),
        ("data { input u }", {"t": range(3), "x": range(3), "u": [np.nan, 1, 1]}, '"u" is blank'),
    ],
)
def test_a_faulty_table_is_refused(lines, data, message):
    with pytest.raises(udsr_dsl.DataError, match=message):
        run(f"data {{ time t }}\n{lines}", {name: np.array(cells) for name, cells in data.items()})


def test_check_says_what_is_searched_and_what_is_fitted():
    text = family.restate(read_spec(XY + "param k\nmodel x'' = -k * x'\ninitial x = 1"), None)
    assert {"x'' = -k*x'", "y' is searched for", "x is given", "x' is fitted"} <= set(
        map(str.strip, text.split("\n"))
    )
