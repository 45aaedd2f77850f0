"""Arrow's reading of regular blocks against the reading row by row, and the limits on size."""

import numpy as np
import pytest

from udsr_dsl.data import blocks, contents, delimited
from udsr_dsl.data.table import read_table
from udsr_dsl.errors import DataError
from udsr_dsl.language import limits

ODD_CELLS = [
    *(
        "",
        "NA",
        "nan",
        "n.d.",
        "inf",
        "1e999",
        "oops",
        "1_0",
        "+5",
        " 7 ",
        "−3",
        "0x10",
        "1.234",
        "1,234",
        "5.",
    ),
    *('"8"', ' "8"', '"a,b"', '"a""b"', '"a\nb"', '"open', 'a"b', '"a"b', "#1", "# no", "1 (2)", "\t"),
]


def messy_file(rng):
    separator, end = rng.choice([",", ";", "\t", " ", "   "]), rng.choice(["\n", "\r\n", "\r"])
    mark = "," if separator != "," and rng.random() < 0.4 else "."
    label = rng.choice(["r{}", '"r{}"', "0{}"])
    rows = [[label.format(i % 3), f"{rng.normal()}".replace(".", mark), str(i)] for i in range(90)]
    for _ in range(rng.integers(3)):
        rows[rng.integers(10, 60)][rng.integers(3)] = rng.choice(ODD_CELLS)
    odd_rows = [[], ["", "", ""], ["# remark"], ["run", "x", "y"], ["#r1", "1", "2"], ["r1", "2", "3", "4"]]
    if rng.random() < 0.5:
        rows.insert(rng.integers(10, 60), odd_rows[rng.integers(len(odd_rows))])
    tail = rng.choice(["", separator])
    return "".join(separator.join(row) + tail + end for row in [["run", "x", "y"], *rows])


def everything(read, content):
    def attempt(call, *arguments, **options):
        try:
            return call(*arguments, **options)
        except DataError as error:
            return str(error)

    if isinstance(table := attempt(read, content), str):
        return table
    values = [attempt(table.select, [header], missing=True) for header in table.columns]
    labels = [table.labels(header, missing=True) for header in table.columns]
    return table.columns, table.notes, table.place(*range(table.rows)), values, labels


def test_blocks_read_as_rows_do(read, monkeypatch):
    rng, quick, read_block = np.random.default_rng(0), [], blocks.read_block

    def counted(*given):
        quick.append(pieces := read_block(*given))
        return pieces

    monkeypatch.setattr(blocks, "read_block", counted)
    for content in (messy_file(rng) for _ in range(25)):
        monkeypatch.setattr(delimited, "BLOCK", len(content))
        plain = everything(read, content)
        monkeypatch.setattr(delimited, "BLOCK", 300)
        np.testing.assert_equal(everything(read, content), plain, err_msg=content)
    assert 0.5 < np.mean(list(map(bool, quick))) < 1


def test_a_file_past_a_limit_is_refused_before_its_cells_are_read(read, tmp_path, monkeypatch):
    with pytest.raises(DataError, match="50,001 columns; the limit is 50,000"):
        read("x," * limits.MAX_COLUMNS + "y\n")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(DataError, match="more than 4,000,000,000 bytes"):
        read_table(tmp_path / "huge.csv")
    with pytest.raises(DataError, match="a line of more than 10,000,000 characters"):
        read("x" * 2 * limits.MAX_LINE)
    monkeypatch.setattr(contents, "MAX_ROWS", 3)
    monkeypatch.setattr(contents, "MAX_CELLS", 5)
    with pytest.raises(DataError, match="4 rows; the limit is 3"):
        read("x,y\n1\n2\n3\n4\n")
    with pytest.raises(DataError, match="6 cells; the limit is 5"):
        read("x,y\n1,2\n3,4\n5\n")


def test_arrays_past_a_limit_are_refused():
    with pytest.raises(DataError, match="50,000,001 rows"):
        read_table({"x": np.broadcast_to(1.0, limits.MAX_ROWS + 1)})
