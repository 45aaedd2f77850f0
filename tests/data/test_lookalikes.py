"""Rows that look like comments or headers, and marks that look like separators."""

import numpy as np
import pytest

NAN = np.nan


@pytest.mark.parametrize(
    ("content", "headers", "values"),
    [
        # Marks and spaces that divide nothing
        ("# run 5\nw\tx\ty\n1\t2\t3\n2\t\t4\n", "w/x/y", [3, 4]),
        ("# run 5\nsample id\ty\nrun 1\t3\nrun 2\t4\n", "sample id/y", [3, 4]),
        ("name,\ty\na,\t3\nb,\t4\n", "name/y", [3, 4]),
        ("|v|\n3\n4\n", "|v|", [3, 4]),
        ("h\tnote\ty\nrun 1\t1 2 3\t3\nrun 2\ta; 3\t4\n", "h/note/y", [3, 4]),
        ("# x, T (K, dry)\n1 3\n2 4\n", "x/T (K, dry)", [3, 4]),
        ("host,y\n192.168.100.101,1.250\n192.168.100.102,2.375\n", "host/y", [1.25, 2.375]),
        # Rows that are no comments
        ("x,y\n1,3\n###,4\n//,5\n2,6\n", "x/y", [3, 4, 5, 6]),
        ("x\tw\ty\n1\t1\t3\n\t#N/A\t4\n2\t2\t5\n", "x/w/y", [3, 4, 5]),
        ("x;y\n1;3\n#N/A;#N/A\n#WERT!;#NV\n2;4\n", "x/y", [3, NAN, NAN, 4]),
        ("x y\n1 3\n#VALUE! 4\n2 5\n", "x/y", [3, 4, 5]),
        ("y\n3\n#N/A\n4\n", "y", [3, NAN, 4]),
        ("400,y\n#1,3\n#2,4\n", "400/y", [3, 4]),
        ("y\n-\n3\n4\n", "y", [NAN, 3, 4]),
        # Rows that are no headers
        ("Na,Nd\n1,3\nbdl,4\n2,5\n", "Na/Nd", [3, 4, 5]),
        # Lines that are no rows
        ("x,y\n-,-\n1,3\n2,4\n", "x/y", [3, 4]),
        ("x,y\n1,3\n#-2,9\n#.5,9\n2,4\n", "x/y", [3, 4]),
        ("x y\n1 3\n2 4\n\nMeasured on 3 May\n", "x/y", [3, 4]),
        ("w,x,y\n1,1,3\n2,2,4\nSmith et al., 2020\nCold, wet, dark, windy\n", "w/x/y", [3, 4]),
        ("day;y\n01.02.2024;3\n02.02.2024;\n03.02.2024;4\n;\nQuelle: DWD;\n", "day/y", [3, NAN, 4]),
    ],
)
def test_the_last_column(read, content, headers, values):
    table = read(content)
    assert list(table.columns) == headers.split("/")
    np.testing.assert_array_equal(table.select([list(table.columns)[-1]], missing=True), [values])


def test_values_below_a_limit_of_detection_are_no_header(read):
    table = read("id,a,b\nA,0.5,<0.1\nB,<0.1,<0.2\nC,1,2\nD,2,3\nE,3,5\n")
    assert (list(table.columns), table.rows, table.notes) == (["id", "a", "b"], 5, ())
