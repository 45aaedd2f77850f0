from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from udsr_dsl.data.table import read_table
from udsr_dsl.errors import DataError


def test_a_frame_gives_its_numeric_columns():
    frame = pd.DataFrame(
        {
            0: [1, 2],
            "on": [True, False],
            "nullable": pd.array([True, False], dtype="boolean"),
            "mixed": [Decimal("0.1"), " 2 "],
            "run": pd.Categorical(["a", "b"]),
            "day": pd.to_datetime(["2024-01-02", None]),
            "blank": [np.nan, np.nan],
        }
    )
    table = read_table(frame)
    numeric = [header for header, is_numeric in table.columns.items() if is_numeric]
    assert (table.name, table.rows, numeric) == ("<data>", 2, ["0", "on", "nullable", "mixed"])
    assert np.array_equal(table.select(numeric), [[1, 2], [1, 0], [1, 0], [0.1, 2]])
    assert table.numbers("0").dtype == np.float64


def test_arrays_are_shared_with_nobody():
    x = np.array([1.0, 2.0])
    table = read_table({"x": x})
    table.numbers("x")[0] = 9
    assert x[0] == table.numbers("x")[0] == 1


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.array([1, np.nan]), "'nan' marks a missing value"),
        (np.array([1, -np.inf]), "'-inf' is not finite"),
        (np.array([1, 1 + 2j]), "'(1+2j)' is complex"),
        (np.ma.array([1, 2], mask=[False, True]), "the cell is empty"),
        (pd.array([True, None], dtype="boolean"), "'<NA>' marks a missing value"),
        ([1, None], "the cell is empty"),
        ([True, "two"], "'two' is not a number"),
        ([1, 10**400], "is not finite"),
    ],
)
def test_a_bad_cell_is_named_by_its_row(values, cause):
    table = read_table({"y": values})
    assert table.columns["y"]
    with pytest.raises(DataError, match=r"column 'y', row 2 \(counting from 1\)") as caught:
        table.numbers("y")
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.ones((2, 2)), "type ndarray"),
        ({}, "no columns"),
        (pd.DataFrame({"x": []}), "no rows"),
        ({"x": [1, 2], "y": [1]}, "'x' has 2, 'y' has 1"),
        ({"x": 1.0}, "one-dimensional"),
        ({"x": np.ones((2, 1))}, "one-dimensional"),
        ({"x": [[1], [1, 2]]}, "one-dimensional"),
        ({1: [1], "1": [2]}, "two columns are named '1'"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "two columns are named 'x'"),
    ],
)
def test_refusals(source, cause):
    with pytest.raises(DataError, match=cause):
        read_table(source)


def test_long_identifiers_stay_apart():
    labels, codes = read_table({"star": np.array([2**60 + 1, 2**60 + 2])}).labels("star")
    assert (labels, codes.tolist()) == ((str(2**60 + 1), str(2**60 + 2)), [0, 1])
