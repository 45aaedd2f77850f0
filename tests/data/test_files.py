import bz2
import gzip
import re
import subprocess
import sys

import numpy as np
import pytest

from udsr_dsl.data.encoded import EncodedPath
from udsr_dsl.data.table import read_table
from udsr_dsl.errors import DataError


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
        'x,\t"y"\t\n\xa0"1.5",\t"2"\n3,"-400"\xa0\n',
        '"x" \t "y"\n "1.5" \t2\n3\t "-400" \n',
        "x,\ty\n1.5,\t2\n3,\t-400\n",
        "x,y,\n1.5,2,\n3,-400\n",
        "x,y\n1.5,2,\n3,-400,,\n",
        "x,,y\n1.5,,2\n3,,-400\n",
        ",x,y\n0,1.5,2\n1,3,-400\n",
        '"","x","y"\n"a",1.5,2\n"b",3,-400\n',
        "x;y\n1,5;2\n3;-400,0\n",
        'x,y\n"1,5",2\n3,−4×10^2\n',
        "x y\n1.5 2\n3 -400\n",
        "x y\n1,5 2\n3 -400\n",
        "   x      y\n 1.5D+00 2  # first\n 3\t-400\n",
        '"x" "y"\n１．５ 2\n3 -400\n',
        '"x" "y"\n"1" 1.5 2\n"2" 3 -400\n',
    ],
)
def test_reads_like_the_clean_file(read, content):
    table = read(content)
    assert (table.rows, table.columns) == (2, {"x": True, "y": True})
    assert np.array_equal(table.select(["x", "y"]), [[1.5, 3], [2, -400]])
    assert not table.notes


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        ("Run 5\nx,y\n1.5,2\n3,-400\n", "comments: line 1"),
        ("Run 5,\n,\nx,y\n1.5,2\n3,-400\n", "comments: line 1"),
        ("Run 5, Oslo\nx;y\n1,5;2\n3;-400\n", "comments: line 1"),
        ("Run 5, Oslo\n\nx,y\n1.5,2\n3,-400\n", "comments: line 1"),
        ('"Run" 5\nx\ty\n1.5\t2\n3\t-400\n', "comments: line 1"),
        ("sep=;\nx;y\n1.5;2\n3;-400\n", "comments: line 1"),
        ("Gain,25\nSpeed,3\nx,y\n1.5,2\n3,-400\n", "comments: lines 1-2"),
        ("# Oslo, Norway\nx,y\n# warm, dry\n1.5,2\n#2,9\n3,-400\n", "comments: lines 1, 3, 5"),
        ("# made by hand\n# x y\n1.5 2\n# 2 9\n3 -400\n", "comments: lines 1, 4"),
        ("```csv\nx,y\n1.5,2\n3,-400\n```\n", "comments: lines 1, 5"),
        ("x,y\n1.5,2\n3,-400\n\nSource: lab book 7\n", "comments: line 5"),
        ("x,y\n1.5,2\nx,y\n3,-400\n", "comments: line 3"),
        ("| x | y |\n|---|--:|\n| 1.5 | 2 |\n| 3 | -400 |\n", "comments: line 2"),
        ("# a, b, c\nx y\n1,5 2,0\n3,0 -400,0\n", "comments: line 1"),
        ("Measured,Measured\nx,y\n1.5,2\n3,-400\n", "comments: line 1"),
        ("x,y\nm,kg/s\n1.5,2\n3,-400\n", "the spec states them: line 2"),
        ("# x y\n# (m) (a.u.)\n1.5 2\n3 -400\n", "the spec states them: line 2"),
        ("x,,y\n1.5,odd,2\n3,,-400\n", "no header: column 2"),
    ],
)
def test_what_is_not_data_is_skipped_and_named(read, content, skipped):
    table = read(content)
    assert list(table.columns) == ["x", "y"]
    assert np.array_equal(table.select(["x", "y"]), [[1.5, 3], [2, -400]])
    (note,) = table.notes
    assert note.endswith(f"{skipped}.")


def test_a_label_may_begin_like_a_comment(read):
    table = read("id,y\n#1,2\n# a remark, at length\nB,3\n")
    assert table.labels("id")[0] == ("#1", "B")
    assert table.notes[1] == "Read as data, since the first column holds labels: line 2."


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x;y\n1;1,234\n2;0,5\n", [1.234, 0.5]),
        ("x;y\n1,5;1,234\n2;2,500\n", [1.234, 2.5]),
        ("x;y\n1;1.234\n2;12.345,5\n", [1234, 12345.5]),
        ("x;y\n1.000,5;1.234\n2;15\n", [1234, 15]),
        ('x,y\n1,"1,234"\n2,"1,234,567"\n', [1234, 1234567]),
        ("x;y\n1;1\u202f234,5\n2;1'200\n", [1234.5, 1200]),
        ("x,y\n1,1.234\n2,2.500\n", [1.234, 2.5]),
        ("y\n1,5\n2,25\n", [1.5, 2.25]),
    ],
)
def test_other_cells_show_what_a_point_or_comma_means(read, content, values):
    assert read(content).numbers("y").tolist() == values


@pytest.mark.parametrize(
    "content", ["x;y\n1;7\n2;1,234\n", "x;y\n1,5;7\n2;1.234\n", 'x,y\n1,0.723\n2,"1,524"\n']
)
def test_a_mark_that_nothing_explains_is_refused(read, content):
    (fault,) = faults(read(content).numbers, "y")
    assert (fault.span.line, "a decimal mark or a thousands separator" in fault.message) == (3, True)


def test_doubtful_points_between_semicolons_are_noted(read):
    table = read("x;y\n1;230\n2;1.200\n")
    assert table.numbers("y").tolist() == [230, 1.2]
    assert "as in 1.200 on line 3" in table.notes[0]


@pytest.mark.parametrize(
    ("wanted", "written"),
    [("x", "# x"), ("T (K)", '"T\n（K）"'), ("µ é", "μ e\u0301"), ("mass (g)", "MASS (g)")],
)
def test_a_header_that_looks_the_same_is_found(read, wanted, written):
    assert read(f"{written},y\n1,2\n").numbers(wanted) == [1]


@pytest.mark.parametrize(("wanted", "written"), [("T", "t"), ("p (mbar)", "p (Mbar)"), ("x2", "x²")])
def test_a_header_that_may_mean_something_else_is_not(read, wanted, written):
    assert faults(read(f"{written},y\n1,2\n").numbers, wanted)[0].code == "missing-column"


def test_one_column_does_not_answer_to_two_names(read):
    assert "are one column" in faults(read("mass,y\n1,2\n").select, ["mass", "Mass"])[0].message


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        ("wind speed,T (K),θ,lambda,NA\n1,2,3,4,5\n", ["wind speed", "T (K)", "θ", "lambda", "NA"]),
        ("m, kg;y\n1;2\n", ["m, kg", "y"]),
        ('"a;b",y\n1,2\n', ["a;b", "y"]),
        ("y,400,500\n1,2,3\n", ["y", "400", "500"]),
        ("wind speed\n1\n", ["wind speed"]),
        ("% yield\ty\n1\t2\n", ["% yield", "y"]),
        ("0,1,2\n5,3,4\n", ["0", "1", "2"]),
        ("land,1990,2000,2010\nA,5,3,4\n", ["land", "1990", "2000", "2010"]),
        ("# of turns,y\n1,2\n", ["# of turns", "y"]),
        ("m, kg;l, m\n1,5;2,5\n", ["m, kg", "l, m"]),
        ("T (K) p [k Pa] v / m\n1 2 3\n", ["T (K)", "p [k Pa]", "v / m"]),
        ("wind speed  air flow  y\n1 -2 3\n", ["wind speed", "air flow", "y"]),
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
        (",0,1\n0,3,4\n", 1, "not column names"),
        ("Mars,1.5\nEarth,1\n", 1, "not column names"),
        ("x,,y\n1,2,3\n", 1, "column 2 holds values but has no header"),
        (",y\n0.5,2\n", 1, "column 1 holds values but has no header"),
        ("x,y\n1,2\n\n3\n", 4, "has 1 cell, but the header has 2"),
        ("x y\n1 2 3\n", 2, "has 3 cells, but the header has 2"),
        ("x,y\n1,2\n3;4\n", 3, "has 1 cell"),
        ("x,y\n1,2\nSecond run\n3,4\n", 3, "stands among the rows"),
        ("run,y\na,1\nb,2\nMean,1.5\nSD,0.9\n", 4, "seems to sum up the others"),
        ("x,y\n1,5,2,5\n", 2, "write decimals with a point"),
        ("run,y\na,1\nb,2\nTotal,4\n", 4, "seems to sum up the others"),
        ('x,note\n1,"open\n2,b\n', 2, "unclosed quote"),
        ("é,y\n1,2\n".encode("cp1252"), None, "--encoding cp1252"),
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


def test_spaces_inside_quotes_stay(read):
    table = read('id,y\n "5"" , wide" ,1\n "a\nb" ,2\n')
    assert table.labels("id")[0] == ('5" , wide', "a\nb")


LINE = "run,x,y\na,1,9\nb,2,7\nc,3,5\nd,4,3\n"


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (LINE + "\nMin,1,3\nMax,4,9\n", "lines 7-8 ('Min', 'Max')"),
        (LINE + "\nStd Dev,1.29,2.58\n", "line 7 ('Std Dev')"),
        (LINE + "Mittelwert,2.5,6\n", "line 6 ('Mittelwert')"),
        (LINE + "合計,10,24\n", "line 6 ('合計')"),
        (LINE + "\n,2.5,6\n", "line 7"),
        (LINE + "\nn,4,4\nécart type,,2.2361\n", "lines 7-8 ('n', 'écart type')"),
        ("x;y\n1;9\n2;7\n3;5\n4;3\n\nMoyenne;6,0\n", "line 7 ('Moyenne')"),
    ],
)
def test_summaries_are_known_by_their_values(read, content, named):
    table = read(content)
    assert np.array_equal(table.select(["x", "y"]), [[1, 2, 3, 4], [9, 7, 5, 3]])
    assert table.notes == (f"Skipped as summaries of the rows above: {named}.",)


@pytest.mark.parametrize(
    "content",
    [
        LINE + "e,2.5,6\n",
        LINE + "d,4,3\n",
        LINE + "\nMax,5,1\n",
        "x,y\n1,9\n2,7\n3,5\n4,3\n2.5,6\n",
        "name,x,y\nAda,1,2\nBen,2,4\nCem,3,6\n",
    ],
)
def test_replicates_and_centre_points_are_data(read, content):
    assert read(content).rows == len(content.split()) - 1


BLOCKS = "run,x,y\nA,1,9.5\nA,2,7\n{}\nB,3,5.5\nB,5,3\n{}\n"


@pytest.mark.parametrize(
    "content",
    [
        BLOCKS.format("A Total,3,16.5", "B Total,8,8.5\nGrand Total,11,25"),
        BLOCKS.format("Subtotal,,16.5", "Subtotal,,8.5\n\nTotal,,25"),
        BLOCKS.format("Total,3,16.5", ""),
        BLOCKS.format("A Ergebnis,3,16.5", "B Ergebnis,8,8.5\nGesamtergebnis,11,25"),
        BLOCKS.format("Min,1,7\nMean,1.5,8.25\nSD,0.71,1.77\n", "Min,3,3\nMean,4,4.25\nSD,1.41,1.77"),
        BLOCKS.format("Moyenne,1.5,8.25\nÉcart,0.71,1.77", "Moyenne,4,4.25\nÉcart,1.41,1.77"),
        BLOCKS.format("1 Total,3,16.5", "2 Total,8,8.5").replace("A", "1").replace("B", "2"),
        BLOCKS.format("Sum,3,16.5", "Sum,8,8.5").replace(",", ";").replace(".", ","),
        "no,run,x,y\n1,A,1,9.5\n2,A,2,7\n3,Sum,3,16.5\n4,B,3,5.5\n5,Sum,3,5.5\n6,C,5,3\n",
    ],
)
def test_subtotals_amid_the_rows_are_skipped_and_named(read, content):
    table = read(content)
    assert np.array_equal(table.select(["x", "y"]), [[1, 2, 3, 5], [9.5, 7, 5.5, 3]])
    assert re.match(r"Skipped as summaries of the rows above: lines? 4", table.notes[0])


@pytest.mark.parametrize(
    "rows",
    [
        ("Total protein,4,2", "C,6,1"),
        ("Total,4,2", "C,6,1"),
        ("last,2,9.5", "last,5,5.5"),
        ("centre,1.5,8.25", "centre,4,4.7"),
    ],
)
def test_observations_that_only_resemble_subtotals_are_data(read, rows):
    assert read(BLOCKS.format(*rows)).rows == 6


@pytest.mark.parametrize("rows", [("A Total,3,16.5", "B Total,8,9.5"), ("Subtotal,3,20", "Subtotal,8,8.5")])
def test_a_subtotal_that_its_block_does_not_bear_out_is_refused(read, rows):
    assert "otal" in faults(read, BLOCKS.format(*rows))[0].span.text


def test_labels_that_look_alike_are_one(read):
    table = read("run,y\nLiège A,1\nLie\u0300ge A,2\nb,3\n,4\nLiège\xa0A,5\n")
    labels, codes = table.labels("run", missing=True)
    assert labels == ("Liège A", "b") and codes.tolist() == [0, 0, 1, -1, 0]


def test_a_summary_that_is_only_partly_understood_is_refused(read):
    assert faults(read, LINE + "\nSteigung,0,-2\nMittelwert,2.5,6\n")[0].span.text == "Mittelwert"


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("0,NaN\n1,2\n3,4\n", [0, np.nan]),
        ("0.5,1e3\n1,2\n3,4\n", [0.5, 1000]),
        ("0,5 1,5\n1,0 2,0\n3,0 4,0\n", [0.5, 1.5]),
        ("0,5;1,5\n1;2\n3;4\n", [0.5, 1.5]),
        ("# pendulum measurements\n7 8\n1 2\n3 4\n", [7, 8]),
        ("# a short title\n7,8\n1,2\n3,4\n", [7, 8]),
    ],
)
def test_a_table_without_a_header_is_read_whole(read, content, first):
    table = read(content)
    assert list(table.columns) == ["x1", "y"]
    np.testing.assert_equal(np.transpose(table.select(["x1", "x2"], missing=True)), [first, [1, 2], [3, 4]])
    assert "There is no header" in table.notes[-1]


def test_a_comment_of_plain_words_is_the_header_with_a_note(read):
    table = read("# length period\n1 2\n3 4\n")
    assert list(table.columns) == ["length", "period"] and "may be a title" in table.notes[0]


@pytest.mark.parametrize(
    ("name", "encoding", "pack"),
    [
        ("a.csv", "cp1252", bytes),
        ("a.txt", "utf-16", bytes),
        ("a.csv.gz", "utf-8-sig", gzip.compress),
        ("a.csv.BZ2", "utf-16-le", bz2.compress),
    ],
)
def test_encodings_and_compression(tmp_path, name, encoding, pack):
    (tmp_path / name).write_bytes(pack("T (°C),y\n1,2\n".encode(encoding)))
    source = EncodedPath(tmp_path / name, None if "sig" in encoding else encoding)
    assert read_table(source).numbers("T (°C)") == [1]
    assert "unknown encoding" in faults(read_table, EncodedPath(source, "klingon"))[0].message


@pytest.mark.parametrize("content", [b"x,y\n1,2\n", gzip.compress(b"x,y\n1,2\n", mtime=0)[:-9]])
def test_a_damaged_archive_is_refused(tmp_path, content):
    (tmp_path / "a.csv.gz").write_bytes(content)
    assert faults(read_table, tmp_path / "a.csv.gz")[0].code == "unreadable"
