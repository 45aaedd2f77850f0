"""On series drawn from known kernels: spurious terms, missed terms, and what the 95% forecasts cover.

Run: python tests/benchmarks/kernel_support.py [--rows 20 50 120] [--seeds 0 1] [--evaluations 200]
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from planted_series import TERMS, is_complete, is_spurious, planted

import udsr_dsl


def trial(kernel, rows, seed, evaluations):
    past, future = planted(kernel, rows, seed)
    spec = udsr_dsl.compile("use kernels; data { target y }")
    result = spec.run(past, evaluations=evaluations, seed=seed, jobs=1)
    lower, upper = result.interval(future)
    near, _, far = map(np.mean, np.array_split((lower < future["y"]) & (future["y"] < upper), 3))
    if spurious := is_spurious(result, kernel):
        print(f"  {kernel}, seed {seed}: {result.structure} {np.round(result.periods, 2)}", flush=True)
    return spurious, is_complete(result, kernel), near, far


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 50, 120])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--evaluations", type=int, default=200)
    options = parser.parse_args()
    for rows in options.rows:
        trials = [trial(name, rows, seed, options.evaluations) for name in TERMS for seed in options.seeds]
        spurious, complete, near, far = np.sum(trials, axis=0)
        found = f"{spurious:.0f} of {len(trials)} spurious, {complete:.0f} complete"
        print(f"{rows} rows: {found}; {near / len(trials):.0%} covered near, {far / len(trials):.0%} far")


if __name__ == "__main__":
    main()
