"""Ten-fold mean squared error of kernel search, beside that of Duvenaud et al. (ICML 2013).

The folder holds bach.csv and the others, standardised, with the columns `fold`, the inputs and `y`.
Run: python tests/benchmarks/kernel_folds.py FOLDER --evaluations 250
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import udsr_dsl

PUBLISHED = {"bach": 0.044, "concrete": 0.087, "puma": 0.315, "servo": 0.102, "housing": 0.082}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=list(PUBLISHED))
    parser.add_argument("--time", type=float)
    parser.add_argument("--evaluations", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lines", default="", help="more of the spec, such as a grammar")
    options = parser.parse_args()
    spec = udsr_dsl.compile(f"use kernels\ndata {{ target y; ignore fold }}\n{options.lines}")
    budget = {name: getattr(options, name) for name in ("time", "evaluations", "jobs", "seed")}
    for name in options.sets:
        data, errors, began = pd.read_csv(options.folder / f"{name}.csv"), [], time.process_time()
        for fold, test in data.groupby("fold"):
            result = spec.run(data[data.fold != fold], **budget)
            squares = (result.predict(test) - test.y) ** 2
            errors.append(squares.mean())
            worst = f"{squares.max() / squares.sum():.0%} from row {squares.idxmax() + 1}"
            print(f"  {name} {fold}: {errors[-1]:.4f}, {worst}  {result.structure}", flush=True)
        seconds, ratio = (time.process_time() - began) / len(errors), np.mean(errors) / PUBLISHED[name]
        mse = f"{np.mean(errors):.4f} ± {np.std(errors, ddof=1) / np.sqrt(len(errors)):.4f}"
        print(f"{name}: MSE {mse}, {ratio:.2f} of the published; {seconds:.0f} CPU s a fold")


if __name__ == "__main__":
    main()
