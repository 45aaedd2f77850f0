"""One law for all runs of an experiment, with an amplitude for each."""

import numpy as np
import pytest
from audits import audited
from searches import table

import udsr_dsl

SPEC = "data { target y; group run }; param A per group"
AMPLITUDES = {"first": 1, "second try": 3, "third": 8}
FORMS = {
    "fitted": "param k; model y = A * exp(-k * t)",
    "a hole": "model y = A * ?f(t)",
    "searched": "library { + * exp CONST }; constraints { length 1..7; no A under exp }",
}


def decays():
    data = table("exp(-0.7*t)", 60, t=(0, 4))
    return data | {
        "run": np.resize([*AMPLITUDES], 60),
        "y": data["y"] * np.resize([*AMPLITUDES.values()], 60),
    }


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_one_rate_and_a_table_of_amplitudes(form):
    result = audited(f"{SPEC}; {form}", decays(), 40_000)
    assert {label: entry["value"] for label, entry in result.params["A"].items()} == pytest.approx(AMPLITUDES)
    assert result.predict({"t": [9], "run": ["third"]}) == pytest.approx([8 * np.exp(-6.3)])
    assert set(map(str, result.expression.free_symbols)) == {"A", "t"}


@pytest.mark.parametrize("blank", ["", " ", None, np.nan])
def test_a_blank_label_is_reported_by_row_and_column(blank):
    data = decays()
    data["run"] = [*data["run"][:4], blank, *data["run"][5:]]
    result = udsr_dsl.compile(f"{SPEC}; {FORMS['fitted']}").run(data, evaluations=1_000, seed=0, jobs=1)
    assert "1 of 60 rows is left out: 'run' is missing on row 5." in result.notes
    assert {label: entry["value"] for label, entry in result.params["A"].items()} == pytest.approx(AMPLITUDES)


def test_an_unseen_label_cannot_be_predicted():
    result = audited(f"{SPEC}; {FORMS['fitted']}", decays())
    assert result.predict({"t": [0, 0], "run": ["third", "first"]}) == pytest.approx([8, 1])
    with pytest.raises(udsr_dsl.DataError, match=r"(?s)row 2.*'thrid'.*did you mean 'third'"):
        result.predict({"t": [0, 0], "run": ["first", "thrid"]})
    with pytest.raises(udsr_dsl.DataError, match="run"):
        result.predict({"t": [0, 0]})
