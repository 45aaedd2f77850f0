"""Held-out R² and formula size beside pyoperon's, on tables that have no known law.

Each CSV file in the folder has a column `fold`, a target `y`, and inputs. Both methods get the same seconds
on one core and every row outside a fold, and their printed formulas are judged on the rows inside it. A
formula that is undefined on one of those has an R² of minus infinity. Size is SymPy's count of nodes.
Needs the `bench` extra and scikit-learn. Run: python tests/benchmarks/regression.py FOLDER
"""

import argparse
import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import sympy as sp


def fit_udsr(x, y, names, options):
    import udsr_dsl

    spec = udsr_dsl.compile(f"{options.spec}\ndata {{ target y }}")
    columns = dict(zip(names, x.T, strict=True)) | {"y": y}
    return spec.run(columns, time=options.time, seed=options.seed, jobs=1).to_dict()["expression"]


def fit_operon(x, y, names, options):
    """It chooses from its front by description length, at the noise level that a forest's errors suggest."""
    from pyoperon.sklearn import SymbolicRegressor
    from sklearn.ensemble import ExtraTreesRegressor

    forest = ExtraTreesRegressor(20, bootstrap=True, random_state=options.seed).fit(x, y)
    regressor = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,constant,variable",
        objectives=["r2", "length"],
        uncertainty=[float(np.std(forest.predict(x) - y))],
        max_length=30,
        optimizer_iterations=5,
        max_time=options.time,
        generations=10**6,
        max_evaluations=10**9,
        n_threads=1,
        random_state=options.seed,
    )
    regressor.fit(x, y)
    return regressor.get_model_string(regressor.model_, 40, names).replace("^", "**")


METHODS = {"udsr": fit_udsr, "pyoperon": fit_operon}


def trial(path, fold, method, options):
    frame = pd.read_csv(path)
    held = (frame.pop("fold") == fold).to_numpy()
    y, x = frame.pop("y").to_numpy(float), frame.to_numpy(float)
    symbols = {f"x{i + 1}": sp.Symbol(f"x{i + 1}", real=True) for i in range(x.shape[1])}
    text = METHODS[method](x[~held], y[~held], [*symbols], options)
    formula = sp.sympify(text, dict(symbols))
    with np.errstate(all="ignore"):
        prediction = sp.lambdify([*symbols.values()], formula, "numpy")(*x[held].T)
        r2 = 1 - np.mean((prediction - y[held]) ** 2) / np.var(y[held])
    size = sum(1 for _ in sp.preorder_traversal(formula))
    found = {"r2": float(r2) if np.isfinite(r2) else -np.inf, "size": size, "formula": text}
    return {"set": path.stem, "fold": fold, "method": method} | found


def report(rows):
    """Medians decide, because one pole among the held-out rows can make a mean as low as it likes."""
    summary = (
        pd.DataFrame(rows)
        .groupby(["set", "method"], sort=False)
        .agg(median_r2=("r2", "median"), mean_r2=("r2", "mean"), median_size=("size", "median"))
    )
    print(summary.to_string(float_format="{:.4g}".format))
    ours, theirs = (summary.xs(method, level="method") for method in METHODS)
    accurate, small = ours.median_r2 >= theirs.median_r2, ours.median_size <= theirs.median_size
    print(
        f"By medians over folds, udsr is at least as accurate on {accurate.sum()} of {len(ours)} sets,",
        f"no larger on {small.sum()}, and both on {(accurate & small).sum()}.",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time", type=int, default=10, help="seconds for each fit")
    parser.add_argument("--folds", type=int, nargs="+", help="the folds to hold out in turn (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=1, help="fits that run at a time")
    parser.add_argument("--only", nargs="+", help="the names of the sets to run (default: all)")
    parser.add_argument("--spec", default="use standard")
    parser.add_argument("--out", type=Path, help="write one JSON line for each fit here")
    options = parser.parse_args()
    trials = [
        (path, fold, method)
        for path in sorted(options.folder.glob("*.csv"))
        if not options.only or path.stem in options.only
        for fold in sorted(set(pd.read_csv(path)["fold"].tolist()))
        if not options.folds or fold in options.folds
        for method in METHODS
    ]
    if not trials:
        parser.error(f"{options.folder} has no CSV file with such a name and such a fold")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        rows = [job.result() for job in [pool.submit(trial, *each, options) for each in trials]]
    if options.out:
        options.out.write_text("".join(json.dumps(row) + "\n" for row in rows))
    report(rows)


if __name__ == "__main__":
    main()
