"""The example from its table to its saved factors, predictions and report; and tables that are refused."""

import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import udsr
from matplotlib.figure import Figure

import udsr_dsl
from udsr_dsl.family.document import Plot
from udsr_dsl.matrices.family import sections

EXAMPLE = Path(__file__).parents[2] / "examples" / "matrices"
SAVED = Path(__file__).parent / "format1"
SIMULATION = runpy.run_path(str(EXAMPLE / "simulate.py"))
TASTES, KINDS, SCORES, SKIPPED = SIMULATION["ratings"]()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ratings")
    narrowed = f'use "{(EXAMPLE / "ratings.sr").as_posix()}"\nconstraints {{ at most 0 B, exp; length 1..9 }}'
    (folder / "spec.sr").write_text(narrowed)
    done = udsr(
        "run", folder / "spec.sr", EXAMPLE / "ratings.csv", "--seed", 0, "--jobs", 1, "--out", folder / "run"
    )
    assert done.stdout.startswith("M(GM'+G)+G: co-clustering")
    assert "4 clusters of rows; 3 clusters of columns" in done.stdout
    return folder / "run"


def same_groups(one, other):
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def test_the_example(run, tmp_path):
    SIMULATION["write"](tmp_path)
    assert (tmp_path / "ratings.csv").read_text() == (EXAMPLE / "ratings.csv").read_text()

    table = pd.read_csv(EXAMPLE / "ratings.csv")
    viewers, films = (pd.read_csv(run / f"factor_{name}.csv") for name in ("left", "right_right"))
    assert list(viewers["row"]) == list(table["viewer"])
    assert list(films["column"]) == list(table.columns[1:])
    assert same_groups(viewers["cluster"], TASTES)
    assert same_groups(films["cluster"], KINDS)

    liking = SIMULATION["LIKING"][TASTES][:, KINDS]
    filled = pd.read_csv(io.StringIO(udsr("predict", run, EXAMPLE / "ratings.csv").stdout))
    pd.testing.assert_frame_equal(filled, pd.read_csv(run / "filled.csv"))
    pd.testing.assert_frame_equal(filled.where(table.notna()), table)
    assert np.abs(filled.to_numpy()[:, 1:] - liking)[SKIPPED].max() < 0.2

    newcomers = table.iloc[:9, :0:-1].assign(remark="new")
    assert np.abs(udsr_dsl.load_result(run).predict(newcomers) - liking[:9])[SKIPPED[:9]].max() < 0.2
    newcomers.drop(columns="film7").to_csv(tmp_path / "short.csv", index=False)
    assert "has no column 'film7'" in udsr("predict", run, tmp_path / "short.csv").stderr

    plots = [
        block
        for part in sections(udsr_dsl.load_result(run))
        for block in part.blocks
        if isinstance(block, Plot)
    ]
    plots[1].draw(figure := Figure())
    picture = np.asarray(figure.axes[0].images[0].get_array())
    assert [(np.abs(np.diff(picture, axis=axis)).max(axis=1 - axis) > 0.2).sum() for axis in (0, 1)] == [3, 2]


def test_a_run_of_format_1_still_opens():
    result = udsr_dsl.load_result(SAVED)
    assert (result.structure, result.to_dict()["levels"][0]["accepted"]) == ("MG+G", "MG+G")
    new = dict(
        zip(
            result.columns,
            [[2.0, np.nan], [2.0, -2.0], [np.nan, -2.0], [-2.0, 2.0], [2.0, -2.0]],
            strict=True,
        )
    )
    np.testing.assert_allclose(result.predict(new), [[2, 2, -2, -2, 2], [-2, -2, -2, 2, -2]], atol=0.3)


def table(rows=12, columns=6):
    values = np.random.default_rng(0).standard_normal((rows, columns))
    return pd.DataFrame(values).add_prefix("c").assign(name=[f"n{row}" for row in range(rows)])


def with_row(value):
    changed = table()
    changed.iloc[3, :-1] = value
    return changed


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (table().assign(c2=np.nan), "is empty: 'c2'"),
        (table().assign(c2=1.5, c4=0), "are constant: 'c2', 'c4'"),
        (with_row(np.nan), "is empty: line 5 ('n3')"),
        (with_row(2.0), "is constant: line 5 ('n3')"),
        (table().assign(c1=["oops", *range(11)]), "'oops'"),
        (table(3, 30), "too small: 3 by 30"),
        (table(40, 2), "too small: 40 by 2"),
        (table()[["name"]], "too small: 12 by 0"),
        (table(4, 2001), "too large: 4 by 2,001"),
    ],
    ids=range(9),
)
def test_unfit_tables(tmp_path, frame, message):
    (tmp_path / "spec.sr").write_text("use matrices")
    frame.to_csv(tmp_path / "data.csv", index=False)
    refused = udsr("run", tmp_path / "spec.sr", tmp_path / "data.csv", "--out", tmp_path / "run")
    assert refused.exit_code == 2
    assert message in refused.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("", "'name' labels the rows"),
        ("", "These columns hold text, and were left out: 'remark'"),
        ("", "Column 'day' only counts the rows"),
        ("ignore name, day", "'remark' labels the rows"),
        ("input c5, c0, c1, c2, c3", "columns: 'c5', 'c0', 'c1', 'c2', 'c3'\n"),
        ("ignore c9", 'spec.sr:2:15: error: the data have no column "c9"'),
    ],
)
def test_choosing_columns(tmp_path, lines, said):
    (tmp_path / "spec.sr").write_text(f"use matrices\ndata {{ {lines} }}\ngrammar {{ G -> GG+G }}")
    table().assign(day=range(12), remark="x").to_csv(tmp_path / "data.csv", index=False)
    assert said in udsr("check", tmp_path / "spec.sr", tmp_path / "data.csv").output


def test_votes_may_have_a_constant_row():
    rng = np.random.default_rng(0)
    votes = 1.0 * ((rng.random((3, 20)) < 0.5)[rng.integers(3, size=40)] ^ (rng.random((40, 20)) < 0.05))
    votes[0], votes[1] = 1, np.arange(20) % 2
    votes[2] = 1 - votes[1]
    spec = udsr_dsl.compile("use matrices\ngrammar { G -> GG+G | MG+G }\nconstraints { at most 1 + }")
    result = spec.run(votes, seed=0, jobs=1)
    assert result.structure == "MG+G"
    assert "1 row is constant: row 1." in result.notes
