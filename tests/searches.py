"""Seeded tables and searches that a count of evaluations ends, and what their formulas are worth."""

import numpy as np
from plain_trees import from_text, value

import udsr_dsl


def table(formula, rows=100, noise=0.0, seed=0, **ranges):
    """Inputs drawn evenly from their ranges, and `y` from a formula in Python's notation."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.uniform(low, high, rows) for name, (low, high) in ranges.items()}
    return columns | {"y": value(from_text(formula), columns) + rng.normal(0, noise, rows)}


def write_csv(path, columns):
    np.savetxt(
        path, np.column_stack([*columns.values()]), "%.17g", ",", header=",".join(columns), comments=""
    )
    return path


def search(spec, columns, evaluations, seed=0, jobs=1):
    """A search for the column `y`."""
    compiled = udsr_dsl.compile(f"{spec}\ndata {{ target y }}")
    return compiled.run(columns, evaluations=evaluations, seed=seed, jobs=jobs)


def outcome(report):
    """What must repeat from one run to the next, of a result's dict."""
    return {key: entry for key, entry in report.items() if key != "seconds"}


def assert_formula(text, truth, **ranges):
    """The printed formula equals the truth on new rows, which may lie beyond those that were searched."""
    fresh = table(truth, seed=99, **ranges)
    np.testing.assert_allclose(value(from_text(text), fresh), fresh["y"], rtol=1e-8, err_msg=text)
