"""`check` and a run name the same parts of the pipeline as turned off, for the same reasons."""

import pytest
from harness import udsr
from searches import search, table

OFF = {
    "param a; model y = a*x": ("The search", "the model has no holes"),
    "library { + }; constraints { length 1..3 }; pipeline { gp }": (
        "Sampling, with `gp`",
        "only 2 expressions",
    ),
    "library { + sin }; pipeline { gp; powers }": ("`powers`", "library"),
}


@pytest.mark.parametrize("spec", OFF)
def test_check_and_a_run_say_what_is_off_and_why(spec, tmp_path):
    (path := tmp_path / "spec.sr").write_text(f"data {{ target y; input x }}; {spec}")
    section = " ".join(udsr("check", path).stdout.partition("Turned off")[2].split())
    notes = search(spec, table("x + x", x=(1, 2)), 100).notes
    what, why = OFF[spec]
    assert what in section and why in section
    assert sum(note.startswith(what) and why in note for note in notes) == 1


def test_the_plain_spec_turns_nothing_off(tmp_path):
    (path := tmp_path / "spec.sr").write_text("data { target y }")
    assert "Turned off" not in udsr("check", path).stdout
