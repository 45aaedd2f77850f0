import subprocess
import sys

import numpy as np
import pytest

from udsr_dsl.data.table import read_table
from udsr_dsl.errors import DataError


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read


def faults(call, *arguments):
    with pytest.raises(DataError) as caught:
        call(*arguments)
    return caught.value.diagnostics


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n1.5,2\n3,-4e2",
        "\ufeffx,y\r\n1.5,2\r\n3,-400\r\n",
        "x,y\r1.5,2\r3,-400\r",
        "x\ty\n1.5\t2\n3\t-400\n",
        "x;y\n1.5;2\n3;-400\n",
        "\n,\nx,y\n\n1.5,2\n , \n3,-400\n,,,\n",
        ' x , "y" \n 1.5\xa0, "2" \n"3" ,-400 \n',
        "x,\ty\n1.5,\t2\n3,\t-400\n",
        "x,y,\n1.5,2,\n3,-400\n",
        "x,y\n1.5,2,\n3,-400,,\n",
        "x,,y\n1.5,,2\n3,,-400\n",
        ",x,y\n0,1.5,2\n1,3,-400\n",
        '"","x","y"\n"a",1.5,2\n"b",3,-400\n',
    ],
)
def test_reads_like_the_clean_file(read, content):
    table = read(content)
    assert (table.rows, table.columns) == (2, {"x": True, "y": True})
    assert np.array_equal(table.select(["x", "y"]), [[1.5, 3], [2, -400]])


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        ("wind speed,T (K),θ,lambda,NA\n1,2,3,4,5\n", ["wind speed", "T (K)", "θ", "lambda", "NA"]),
        ("m, kg;y\n1;2\n", ["m, kg", "y"]),
        ('"a;b",y\n1,2\n', ["a;b", "y"]),
        ("y,400,500\n1,2,3\n", ["y", "400", "500"]),
        ("wind speed\n1\n", ["wind speed"]),
    ],
)
def test_headers_are_kept_as_written(read, content, headers):
    assert list(read(content).columns) == headers


def test_numbers_round_trip(read):
    random = np.random.default_rng(0)
    values = random.normal(size=12_000) * 10.0 ** random.integers(-300, 300, 12_000)
    assert np.array_equal(read("x\n" + "\n".join(f"{v:.17g}" for v in values)).numbers("x"), values)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", None, "is empty"),
        ("\n,,\n", None, "is empty"),
        ("x,y\n\n", 1, "no rows"),
        ("x,y, x\n1,2,3\n", 1, "two columns are named 'x'"),
        ("1,1\n3,4\n", 1, "not column names"),
        ("Mars,1.5\nEarth,1\n", 1, "not column names"),
        ("x,,y\n1,2,3\n", 1, "column 2 holds values but has no header"),
        (",y\n0.5,2\n", 1, "column 1 holds values but has no header"),
        ("x,y\n1,2\n\n3\n", 4, "has 1 cell, but the header has 2"),
        ("x,y\n1,5,2,5\n", 2, "write decimals with a point"),
        ("run,y\na,1\nb,2\nTotal,3\n", 4, "seems to sum up the others"),
        ('x,note\n1,"open\n2,b\n', 2, "unclosed quote"),
        ("é,y\n1,2\n".encode("cp1252"), None, "save it as UTF-8"),
    ],
)
def test_refusals_name_the_place_and_the_cause(read, content, line, cause):
    (fault,) = faults(read, content)
    assert (fault.span and fault.span.line) == line
    assert cause in str(fault)
    assert "data.csv" in str(fault)


def test_a_path_must_be_a_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        assert f"cannot read {path}" in faults(read_table, path)[0].message


@pytest.mark.parametrize(
    ("content", "place", "message"),
    [
        ("x,y\r\n\r\n1,2\r\n,\r\n3,  oops \r\n", (5, 5, "oops"), "'oops' is not a number"),
        ('x,y\n"a,""b""\nc",2\n"d\r\ne" ,"?"\n', (5, 5, '"?"'), "'?' marks a missing value"),
        ("x,y,z\n1,,2\n1,NaN,2\n", (2, 3, ""), "the cell is empty; the column has 1 more bad cell"),
        (",y\n0,1\n1,1e999\n", (3, 3, "1e999"), "'1e999' is not finite"),
        ("y\tx\n\t1\n", (2, 1, ""), "the cell is empty"),
        ("y\n1+2j\n", (2, 1, "1+2j"), "'1+2j' is complex"),
        ("y\n1_2\n", (2, 1, "1_2"), "'1_2' is not a number"),
        pytest.param(
            "y\n" + "1\n" * 6000 + "5 %\n", (6002, 1, "5 %"), "'5 %' is not a plain number", id="late"
        ),
    ],
)
def test_a_bad_cell_is_underlined(read, content, place, message):
    (fault,) = faults(read(content).numbers, "y")
    assert (fault.span.line, fault.span.column, fault.span.text) == place
    assert fault.message == f"column 'y': {message}"
    assert fault.hint


@pytest.mark.parametrize(
    "cells",
    [
        *("1|2|oops", "1|||", "1|NA|n/a|-", "12 %", "$5", "1,234|2,345", "1.5|2.5|3,5", "0.25-"),
        *("<0.1", "(12)", "1.5 ± 0.1", "1/2", "9.8 m/s^2", "300K|310K", "inf", "2j"),
    ],
)
def test_faulty_numbers_are_numeric_and_fail_only_when_asked_for(read, cells):
    table = read("x;y\n" + "".join(f"1;{cell}\n" for cell in cells.split("|")))
    assert table.columns["y"]
    assert table.numbers("x").all()
    assert faults(table.numbers, "y")[0].code == "bad-cell"


@pytest.mark.parametrize(
    "cells",
    [
        *("a|b|3", "|", "NaN|NA", "run1|run2", "1a|1b", "1_1|1_2", "True|False"),
        *("2024-01-02", "01/02/2024", "01.02.2024", "2024-01-02T10:00:00", "12:30", "5 Jan", "5 Jan 2024"),
    ],
)
def test_labels_dates_and_empty_columns_are_not_numeric(read, cells):
    assert not read("x;y\n" + "".join(f"1;{cell}\n" for cell in cells.split("|"))).columns["y"]


@pytest.mark.parametrize("content", ["x,y\nplace,weight\n1,2\n", "Run 5,y\nx,z\n1,2\n"])
def test_a_second_header_line_is_explained(read, content):
    assert "a title or a second header" in faults(read(content).numbers, "y")[0].hint


def test_all_faulty_and_missing_columns_are_reported_together(read):
    bad, missing = faults(read("speed,T (K),y\n1,2,\n").select, ["y", "T (K)", "sped"])
    assert bad.code == "bad-cell"
    assert missing.message.endswith("data.csv has no column 'sped'")
    assert missing.hint == "did you mean 'speed'? the columns are 'speed', 'T (K)', 'y'"


def test_reading_a_file_does_not_import_pandas(read):
    script = (
        "import sys, udsr_dsl.data.table as t; t.read_table(sys.argv[1]); sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, read("x\n1\n").name], check=True)
