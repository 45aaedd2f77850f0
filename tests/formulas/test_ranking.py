import json

import numpy as np
import pytest
from harness import udsr
from searches import write_csv

import udsr_dsl

S, I = (x.ravel() for x in np.meshgrid(2.0 ** np.arange(-1, 6), [0, 1, 2.5, 10]))  # noqa: E741
NOISE = np.random.default_rng(0).normal(size=len(S))
LAW = 12 * S / (2.3 * (1 + I / 1.7) + S)
RIVALS = """\
data { target v; input S, I }
param Vmax, Km, Ki, Kj in 0..inf
guess uncompetitive: v = Vmax * S / (Km + S * (1 + I / Ki))
guess competitive: v = Vmax * S / (Km * (1 + I / Ki) + S)
"""
X = np.linspace(0.1, 1, len(S))


def compared(guesses, y, **options):
    return udsr_dsl.compile(f"data {{ target y; input x }}\n{guesses}").compare({"x": X, "y": y}, **options)


def command(tmp_path, spec, *flags):
    (tmp_path / "spec.sr").write_text(spec)
    data = write_csv(tmp_path / "data.csv", {"S": S, "I": I, "v": LAW + 0.2 * NOISE})
    return udsr("compare", tmp_path / "spec.sr", data, *flags)


def test_the_true_rival_wins_and_the_weights_follow_the_bits(tmp_path):
    spec = RIVALS + "guess v = Vmax * S / (Km * (1 + I / Ki) + S * (1 + I / Kj))"
    report = json.loads(command(tmp_path, spec, "--json").stdout)
    names, bits, weights = ([one[key] for one in report["ranking"]] for key in ("name", "bits", "weight"))
    assert names == ["competitive", "guess 3", "uncompetitive"] and bits == sorted(bits)
    np.testing.assert_allclose(weights, np.exp2(-np.array(bits)) / np.exp2(-np.array(bits)).sum())
    constants = report["ranking"][0]["constants"]
    assert all(
        abs(one["value"] - x) < 3 * one["error"] for one, x in zip(constants, (12, 2.3, 1.7), strict=True)
    )
    assert report["search"] is None
    assert report["verdict"] == (
        "The data favour `competitive`. They neither need nor rule out the further numbers of `guess 3`. "
        "The odds against `uncompetitive` are over a million to 1."
    )


def test_the_table_ends_in_the_verdict(tmp_path):
    lines = command(tmp_path, RIVALS).stdout.splitlines()
    assert lines[2].split()[:3] == ["competitive", "1.000", "+0.0"] and "data favour" in lines[-1]


def test_rivals_that_the_data_cannot_tell_apart_share_the_weight_however_they_are_spelled():
    guesses = "guess line: y = CONST * x; guess sine: y = CONST * sin((x + x) / 20)"
    comparison = compared(guesses, 2 * X + 0.1 * NOISE)
    assert [one.weight for one in comparison.ranking] == pytest.approx([0.5, 0.5], abs=0.05)
    assert str(comparison).startswith("The data cannot tell `")


def test_a_search_stands_beside_guesses_that_are_all_wrong():
    spec = "library { * x CONST }; guess line: y = CONST * x; guess root: y = CONST * sqrt(x)"
    comparison = compared(
        f"{spec}; constraints {{ length 1..7 }}", 3.3 * X**3 + 0.01 * NOISE, evaluations=300
    )
    assert [one.name for one in comparison.ranking] == ["line", "root"]
    assert "x**3" in comparison.search.model.text and comparison.search.bits < -50
    assert "none of the guesses. The search found a better formula" in comparison.verdict


def test_a_wild_row_does_not_decide():
    y = 2 * X + 0.02 * NOISE + 5 * (X == 1)
    comparison = compared("guess line: y = CONST * x; guess steep: y = CONST * x^3", y)
    assert comparison.ranking[0].name == "line" and "1 row is taken for an outlier" in " ".join(
        comparison.notes
    )


def test_a_guess_that_cannot_stand_is_named_and_not_ranked():
    guesses = "require { y > 0 }; guess root: y = sqrt(-x); guess below: y = x - 1"
    comparison = compared(f"{guesses}; guess line: y = CONST * x", y := 2 * X + 0.1 * NOISE)
    assert [(one.name, one.weight) for one in comparison.ranking] == [("line", 1)]
    assert [note.split("`")[1] for note in comparison.notes] == ["root", "below"]
    with pytest.raises(udsr_dsl.SearchError, match=r"<spec>:2:\d+: error: `root` is undefined"):
        compared(guesses, y)


def test_a_guess_does_not_win_by_passing_through_every_row():
    spec = udsr_dsl.compile("data { target y }; guess a: y = CONST * x; guess b: y = CONST * x + CONST")
    comparison = spec.compare({"x": [1, 2], "y": [1.1, 1.9]})
    assert [one.name for one in comparison.ranking] == ["a"] and "cannot fail" in comparison.notes[-1]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (RIVALS + "guess other: v = Vmax * Z", "spec.sr:5:25: error:"),
        ("data { target v }\nguess other: v = CONST * Z", "spec.sr:2:26: error:"),
        (RIVALS + "guess competitive: v = S", "spec.sr:5:1: error: two guesses are named `competitive`"),
        ("data { target v }", "no `guess` to compare"),
        ("use kernels\ndata { target v; input S }", "does not apply"),
    ],
)
def test_bad_input_is_refused(tmp_path, spec, message):
    done = command(tmp_path, spec)
    assert (done.exit_code, done.stdout) == (2, "") and message in done.stderr
