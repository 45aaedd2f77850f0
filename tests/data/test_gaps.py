"""Missing values, and columns that are read as labels or dates."""

import numpy as np
import pandas as pd
import pytest

import udsr_dsl
from udsr_dsl.data.complete import complete_rows
from udsr_dsl.data.dates import date_texts, days_of
from udsr_dsl.data.table import read_table
from udsr_dsl.errors import DataError
from udsr_dsl.formulas.preparation import prepare

GAPS = "x,y,run,unused\n1,2,a,\n\n#N/A,3,b,\n3,NA,a,\n4,,a,\n5,6,,\n6,7,c,\n7,9,007,\n"


def dataset(spec, source):
    return prepare(udsr_dsl.compile(f"{spec}; library {{ + * }}")._checked, source)[1]


def test_rows_with_gaps_are_left_out_and_named(read):
    data = dataset("data { target y; group run }; param a per group", read(GAPS).name)
    assert (data.inputs["x"].tolist(), data.target.tolist()) == ([1, 6, 7], [2, 7, 9])
    assert [data.labels[group] for group in data.groups] == [*data.labels] == ["a", "c", "007"]
    assert data.notes == (
        "4 of 7 rows are left out: 'y' is missing on lines 5-6; 'x' is missing on line 4; "
        "'run' is missing on line 7.",
        "Not used as inputs, being empty or more text than numbers: 'unused'.",
    )


def test_gaps_can_be_kept(read):
    table = read(GAPS)
    np.testing.assert_equal(table.select(["y"], missing=True), [[2, 3, np.nan, np.nan, 6, 7, 9]])
    assert table.labels("run", missing=True)[1].tolist() == [0, 1, 0, 0, -1, 2, 3]
    with pytest.raises(DataError, match=r"data.csv:7:5: .*'run'"):
        table.labels("run")


def test_many_gaps_are_counted():
    (note,) = complete_rows(read_table({"x": np.resize([np.nan, 1, 2], 300)}), ["x"]).notes
    assert note.startswith("100 of 300 rows are left out: 'x' is missing on rows 1, 4, 7,")
    assert note.endswith("55, 58 and 80 more.")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y\n1,1\n,2\n,3\n,4\n5,5\n", "'x' .* has no value in 3 of 5 rows: lines 3-5"),
        ("x,y\n1,1\n,2\n3,\n4,4\n", "only 2 of the 4 rows"),
        ("x,z,y\n1,1,1\n2,2,2\nca. 3,3,3\n4,4,4\n", r":4:1: .*'ca. 3' is not a number"),
        ("x,w,y\n1,,1\n2,1,2\n3,-1,3\n4,1,4\n5,1,5\n", '"w" is negative on line 4'),
    ],
)
def test_what_leaving_rows_out_would_hide_is_refused(read, content, cause):
    with pytest.raises(DataError, match=cause):
        dataset(f"data {{ target y{'; weight w' * ('w' in content)} }}", read(content).name)


def test_a_column_of_more_text_than_numbers_is_not_dropped_in_silence(read):
    data = dataset("data { target y }", read("x,z,id,y\n1,low,a,1\n2,low,b,2\n3,7,c,3\n").name)
    assert ([*data.inputs], data.notes[0][-5:]) == (["x"], " 'z'.")


@pytest.mark.parametrize(
    "cells",
    [
        *("2024-01-02|2024-01-31 18:00", "2024/1/2|2024/1/31 6:00 PM", "02.01.2024|31.01.2024 18:00:00"),
        *("02/01/2024|31/01/2024 18:00", "1/2/2024|1/31/2024 18:00", "2 Jan 2024|January 31, 2024 18:00"),
        "2024-01-02T00:00:00Z|2024-01-31T23:30:00.000+0530",
    ],
)
def test_dates_are_days_since_1970(read, cells):
    table = read("t;y\n" + "".join(f"{cell};1\n" for cell in [*cells.split("|"), "NA"]))
    assert (table.is_date("t"), table.is_date("y"), table.columns["t"]) == (True, False, False)
    np.testing.assert_equal(table.select(["t"], missing=True, dates=True), [[19_724, 19_753.75, np.nan]])
    with pytest.raises(DataError, match="is a date"):
        table.numbers("t")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("01/01/2024|01/02/2024", "the day or the month first"),
        ("13/01/2024|01/14/2024|15/01/2024", "not a date like the others"),
        ("2024-02-28|2024-02-30", "not a date like the others"),
        ("Mar 1958|Apr-58", "no year of four digits"),
        ("2024-01-02T10:00Z|2024-01-02T11:00", "no time zone"),
    ],
)
def test_doubtful_dates_are_refused(read, cells, cause):
    table = read("t;y\n" + "".join(f"{cell};1\n" for cell in cells.split("|")))
    with pytest.raises(DataError, match=f"data.csv:3:1: .*{cause}"):
        table.select(["t"], dates=True)


def test_dates_of_a_frame_are_days_and_are_written_back():
    texts = ["1958-03-01T00:00:00", "2024-07-02T00:00:00", "2031-12-31T23:59:59"]
    frame = pd.DataFrame({"plain": pd.to_datetime(texts), "zoned": pd.to_datetime(texts, utc=True)})
    days, zoned = read_table(frame).select(["plain", "zoned"], dates=True)
    assert np.array_equal(days, zoned)
    assert days_of(np.array([2024.5])) == days[1]
    assert date_texts(days) == texts
    assert date_texts(np.array([days[0], np.nan])) == ["1958-03-01", ""]
