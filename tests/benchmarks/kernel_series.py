"""Kernel search on time series: what it finds, or its forecasts beside ABCD's (Lloyd et al., AAAI 2014).

The folder holds airline.csv and the others, with the columns `year` and the target.
Run: python tests/benchmarks/kernel_series.py FOLDER [--describe mauna airline solar]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import udsr_dsl

# RMSE over the last tenth of the range, of the variant that is tuned for accuracy.
ABCD = {
    "airline": 16.67,
    "solar": 0.383,
    "mauna": 1.925,
    "temperature": 2.763,
    "radio": 1.989,
    "sulphuric": 29.07,
    "births": 29.12,
    "wages": 14.90,
}


def search(data, options):
    spec = udsr_dsl.compile(f"use kernels; data {{ target {data.columns[1]} }}")
    return spec.run(data, time=options.time, jobs=options.jobs, seed=options.seed)


def describe(name, options):
    result = search(pd.read_csv(options.folder / f"{name}.csv"), options)
    report = result.to_dict()
    print(f"{result}\n  periods {result.periods} after {result.seconds:.1f} s")
    for part in report["components"] + report["changes"]:
        print(f"  {part['sentence']}", flush=True)


def forecast(name, options):
    data = pd.read_csv(options.folder / f"{name}.csv")
    is_past = data.year <= data.year.min() + 0.9 * np.ptp(data.year)
    result, future = search(data[is_past], options), data[~is_past]
    truth, (lower, upper) = future.iloc[:, 1], result.interval(future)
    error, covered = (
        np.sqrt(np.mean((result.predict(future) - truth) ** 2)),
        truth.between(lower, upper).mean(),
    )
    effort = f"{result.evaluations} evaluations in {result.seconds:.0f} s"
    print(f"{name}: RMSE {error:.4g}, ratio {error / ABCD[name]:.2f}, {covered:.0%} covered; {effort}")
    print(f"  {result.structure}", flush=True)
    return error / ABCD[name]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--describe", nargs="+", default=[], help="explain these series, from all their rows")
    parser.add_argument("--time", type=float, default=30)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.describe:
        describe(name, options)
    if not options.describe:
        print(f"geometric mean {np.exp(np.mean(np.log([forecast(name, options) for name in ABCD]))):.3f}")


if __name__ == "__main__":
    main()
