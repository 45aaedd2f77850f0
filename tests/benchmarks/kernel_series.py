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
    return spec.run(
        data, time=options.time, evaluations=options.evaluations, jobs=options.jobs, seed=options.seed
    )


def describe(name, options):
    result = search(pd.read_csv(options.folder / f"{name}.csv"), options)
    report = result.to_dict()
    print(f"{result}\n  periods {result.periods} after {result.seconds:.1f} s")
    for part in report["components"] + report["changes"]:
        print(f"  {part['sentence']}", flush=True)


def forecast(name, options):
    """The ratio to ABCD's error, and the coverage of all the later rows and of their last third."""
    data = pd.read_csv(options.folder / f"{name}.csv")
    is_past = data.year <= data.year.min() + options.past * np.ptp(data.year)
    result, future = search(data[is_past], options), data[~is_past].sort_values("year")
    truth, (lower, upper) = future.iloc[:, 1], result.interval(future)
    error, inside = np.sqrt(np.mean((result.predict(future) - truth) ** 2)), truth.between(lower, upper)
    covered, far = inside.mean(), inside.iloc[-len(inside) // 3 :].mean()
    effort = f"{result.evaluations} evaluations in {result.seconds:.0f} s"
    print(f"{name}: RMSE {error:.4g}, ratio {error / ABCD[name]:.2f}; {effort}")
    reach = np.mean(upper - lower) / 2 / error
    print(f"  {covered:.0%} covered, {far:.0%} far; half width {reach:.1f} RMSE")
    print(f"  {result.structure}", flush=True)
    return error / ABCD[name], covered, far


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--describe", nargs="+", default=[], help="explain these series, from all their rows")
    parser.add_argument("--time", type=float)
    parser.add_argument("--evaluations", type=int)
    parser.add_argument("--past", type=float, default=0.9, help="share of the range; ABCD had 0.9")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.describe:
        describe(name, options)
    if not options.describe:
        ratios, covered, far = np.transpose([forecast(name, options) for name in ABCD])
        print(f"geometric mean {np.exp(np.log(ratios).mean()):.3f}")
        print(f"{covered.mean():.0%} covered, {far.mean():.0%} far")


if __name__ == "__main__":
    main()
