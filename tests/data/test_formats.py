"""Workbooks and Parquet files."""

from datetime import date, datetime
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from udsr_dsl.data.complete import complete_rows
from udsr_dsl.data.table import read_table
from udsr_dsl.errors import DataError

ROWS = [["x", "y"], [1, 2], [3, 4]]


@pytest.fixture
def book(tmp_path):
    def book(merge=None, **sheets):
        made = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = made.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
            if merge:
                sheet.merge_cells(merge)
        made.save(tmp_path / "book #2.XLSX")
        return tmp_path / "book #2.XLSX"

    return book


def test_a_sheet_as_people_lay_it_out(book):
    rows = [
        [],
        [None, "Run 5"],
        [None, "run", "day", "T\n(K)", "y"],
        [None, "a", date(2024, 1, 2), 1.234, "2,5"],
        [None, None, datetime(2024, 1, 3, 12), 0.1, "#DIV/0!"],
        [],
        [None, 7, date(2024, 1, 4), 1e-30, " 3 ", None, "checked"],
        [None, 7, date(2024, 1, 5), 300, 4],
    ]
    table = read_table(book("B4:B5", data=rows))
    assert table.columns == {"run": True, "day": False, "T\n(K)": True, "y": True}
    assert (table.labels("run")[0], table.labels("run")[1].tolist()) == (("a", "7"), [0, 0, 1, 1])
    assert table.select(["day"], dates=True)[0].tolist() == [19_724, 19_725.5, 19_726, 19_727]
    kept = complete_rows(table, ["T (K)", "y"])
    assert np.array_equal(kept.columns, [[1.234, 1e-30, 300], [2.5, 3, 4]])
    assert [note.split(": ")[1] for note in kept.notes] == ["row 2.", "column 7.", "'y' is missing on row 5."]


def test_a_header_may_be_merged_over_the_row_of_units(book):
    table = read_table(book("A1:A2", data=[["t", "T"], [None, "K"], [1, 300], [2, 310]]))
    assert np.array_equal(table.select(["t", "T"]), [[1, 2], [300, 310]])
    assert table.units == {"t": "", "T": "K"}


def test_an_open_document_sheet(tmp_path):
    def cell(x):
        kind = "string" if isinstance(x, str) else "float"
        name = "string-value" if isinstance(x, str) else "value"
        return f'<table:table-cell office:value-type="{kind}" office:{name}="{x}"/>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    with ZipFile(tmp_path / "book.ODS", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<table:table table:name="data">{rows}</table:table>')
    assert np.array_equal(read_table(tmp_path / "book.ODS").select(["x", "y"]), [[1, 3], [2, 4]])


def test_the_sheet_is_the_one_with_data_or_the_one_named(book):
    assert read_table(book(about=[["Made in", 2024]], hidden=ROWS, data=ROWS)).rows == 2
    path = book(first=ROWS, second=[*ROWS, [5, "oops"]])
    with pytest.raises(DataError, match=r"(?s)several sheets.*'first', 'second'.*XLSX#first"):
        read_table(path)
    with pytest.raises(DataError, match=r"XLSX#second:4:.*'oops' is not a number"):
        read_table(f"{path}#second").numbers("y")
    with pytest.raises(DataError, match=r"(?s)no sheet 'third'.*'second'"):
        read_table(f"{path}#third")
    with pytest.raises(DataError, match="is empty"):
        read_table(book())


def test_text_may_be_named_like_a_workbook(tmp_path):
    (tmp_path / "export.xls").write_text("x\ty\n1\t2\n")
    assert read_table(tmp_path / "export.xls").numbers("y") == [2]


def test_parquet(tmp_path):
    frame = pd.DataFrame(
        {
            "x": pd.array([1, None, 3], dtype="Int64"),
            "y": [0.1, 1.234, 1e-300],
            "run": pd.Categorical(["a", None, "b"]),
            "t": pd.to_datetime(["1970-01-02"] * 3, utc=True),
            "trace": [[1], [2], []],
        },
        index=[5, 3, 9],
    )
    frame.to_parquet(tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet")
    assert table.columns == {"x": True, "y": True, "run": False, "t": False}
    expected = [[1, np.nan, 3], frame["y"].tolist(), [1, 1, 1]]
    np.testing.assert_equal(table.select(["x", "y", "t"], missing=True, dates=True), expected)
    assert table.labels("run", missing=True)[1].tolist() == [0, -1, 1]
    assert "'trace'" in table.notes[0]


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet"])
def test_a_damaged_or_absent_file_is_refused(tmp_path, name):
    for _ in range(2):
        with pytest.raises(DataError, match=f"cannot read .*{name}"):
            read_table(tmp_path / name)
        (tmp_path / name).write_bytes(b"PK\x03\x04\xff")


def test_a_row_of_errors_is_named(book):
    table = read_table(book(data=[*ROWS, ["#N/A", "#N/A"], [5, 6], ["#REF!", "#N/A"]]))
    assert "'x' is missing on rows 4, 6" in complete_rows(table, ["x", "y"]).notes[0]


def test_a_formula_that_was_never_computed_is_no_blank(book):
    table = read_table(book(data=[*ROWS, [5, "=A4+1"], ["=A4+2", "=A5+1"]]))
    assert table.rows == 4
    with pytest.raises(DataError, match="the formula in B4' has never been computed"):
        complete_rows(table, ["y"])


def test_a_duration_out_of_range_is_named(book):
    made = openpyxl.load_workbook(path := book(data=[*ROWS, [5, 1e10]]))
    made["data"]["B4"].number_format = "[h]:mm:ss"
    made.save(path)
    with pytest.raises(DataError, match=r"out of range in row 4 \(see B4\)"):
        read_table(path)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("index", [pd.Index([0.5, 2, 7], name="t"), pd.RangeIndex(2, 8, 2, name="t")])
def test_a_frame_is_read_as_the_table_that_it_is(tmp_path, index, saved):
    stars = pd.array([2**60 + 1, None, 2**60 + 2], dtype="Int64")
    source = pd.DataFrame({"y": [1, 2, 3], "star": stars, "trace": [[1], [], [2, 3]]}, index=index)
    if saved:
        source.to_parquet(tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet" if saved else source)
    assert table.numbers("t").tolist() == list(index)
    assert table.labels("star", missing=True)[0] == (str(2**60 + 1), str(2**60 + 2))
    assert "'trace'" in table.notes[0]
