"""Runs whose every listed formula is checked from its printed text, by SymPy on the raw columns."""

import json

import numpy as np
import pytest
import sympy
from scipy.special import xlogy

import udsr_dsl


def evaluated(text, columns):
    symbols = {name: sympy.Symbol(name) for name in columns}
    formula = sympy.parse_expr(text, symbols, evaluate=False)
    used = sorted(formula.free_symbols, key=str)
    # lambdify prints 15 digits of a float, so each is passed as an argument.
    numbers = {number: sympy.Dummy() for number in formula.atoms(sympy.Float)}
    function = sympy.lambdify([*used, *numbers.values()], formula.xreplace(numbers), "numpy")
    values = function(*(columns[symbol.name] for symbol in used), *map(float, numbers))
    return np.broadcast_to(values, len(next(iter(columns.values()))))


def deviance(counts, mean):
    return 2 * np.sum(xlogy(counts, counts) - xlogy(counts, mean) - counts + mean)


def _r2(y, prediction, weights, poisson):
    if poisson:
        return 1 - deviance(y, prediction) / deviance(y, y.mean())
    return 1 - np.sum(weights * (y - prediction) ** 2) / np.sum(
        weights * (y - np.average(y, weights=weights)) ** 2
    )


def audited(spec, columns, evaluations=40, weights=1.0, seed=0):
    """The result of a run, once it has passed. `weights` multiply squared residuals; groups are in `run`."""
    result = udsr_dsl.compile(spec).run(columns, evaluations=evaluations, seed=seed, jobs=1)
    report = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    y = np.asarray(columns[result.target], float)
    models = [result.best, *result.front, *result.near_ties, *result.guesses]
    entries = [report, *report["front"], *report["near_ties"], *report["guesses"]]
    for model, entry in zip(models, entries, strict=True):
        known = {symbol: columns[header] for symbol, header in report["variables"].items()}
        for constant in (c for c in entry["constants"] if c["group"] is not None):
            column = known.setdefault(constant["name"], np.full(len(y), np.nan))
            column[np.asarray(columns["run"]).astype(str) == constant["group"]] = constant["value"]
        text, prediction = entry["expression"], evaluated(entry["expression"], known)
        np.testing.assert_allclose(model.predict(columns), prediction, 1e-9, 1e-9 * y.std(), err_msg=text)
        r2 = _r2(y, prediction, np.broadcast_to(weights, len(y)), "noise poisson" in spec)
        assert entry["r2"] == pytest.approx(r2, rel=1e-8, abs=1e-8), text
    return result


def values(model):
    return np.array([constant.value for constant in model.constants])


def errors(model):
    return np.array([constant.error for constant in model.constants], float)


def flags(model):
    return [constant.flag for constant in model.constants]


def least_squares(design, y, sigma=None):
    """The closed form: coefficients, covariance and chi-square. Without sigma the residuals set the scale."""
    scale = np.ones(len(y)) if sigma is None else sigma
    design = np.column_stack(np.broadcast_arrays(*design)) / scale[:, None]
    best = np.linalg.lstsq(design, y / scale)[0]
    chi2 = np.sum((y / scale - design @ best) ** 2)
    noise = chi2 / (len(y) - len(best)) if sigma is None else 1
    return best, np.linalg.inv(design.T @ design) * noise, chi2
