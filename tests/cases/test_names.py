"""Columns may bear names that SymPy or Python already use for something else."""

import numpy as np
import pytest
import sympy
from searches import search, table

SYMBOLS = {name: name for name in ("E", "I", "S", "N", "gamma")} | {"lambda_": "lambda"}
TRUTH = "E*I/N + lambda_*gamma - S"


@pytest.fixture(scope="module")
def columns():
    drawn = table(TRUTH, **dict.fromkeys(SYMBOLS, (1, 2)))
    return {SYMBOLS.get(name, name): column for name, column in drawn.items()}


@pytest.fixture(scope="module")
def result(columns):
    return search("use standard", columns, 150_000)


def test_each_name_stays_a_plain_symbol(result):
    symbols = {name: sympy.Symbol(name) for name in SYMBOLS}
    assert result.to_dict()["variables"] == SYMBOLS
    assert result.expression.free_symbols == set(symbols.values())
    assert not result.expression.has(sympy.I, sympy.E)
    truth = sympy.sympify(TRUTH, symbols)
    assert sympy.simplify(result.expression - truth) == 0
    assert sympy.simplify(sympy.sympify(result.best.text, symbols) - truth) == 0


def test_predictions_find_the_columns_by_their_headers(result, columns):
    np.testing.assert_allclose(
        result.predict({name: columns[name] for name in sorted(columns)}), columns["y"]
    )
