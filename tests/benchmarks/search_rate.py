"""The rate of a whole search beside pyoperon's, on one core, on a target that neither can fit.

udsr runs without CONST, and screens on all the rows. Candidates include those that the memo answers; distinct
fits do not.
pyoperon has the same operators and no optimiser for its coefficients, and evaluates every candidate on all
rows. Needs the `bench` extra. Run: python tests/benchmarks/search_rate.py
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

sys.path.insert(0, str(Path(__file__).parents[1]))

from search_harness import search_rates
from searches import table

TARGET = "tanh(3*a*b) + atan(c)/(1 + d**2)"
SEARCHES = {
    "standard, no CONST or LINEAR": "use standard; library -= { CONST LINEAR }",
    "standard, no CONST": "use standard; library -= { CONST }",
    "udsr, no CONST": "use udsr; library -= { CONST }",
}


def operon_rates(columns, seconds, seed):
    regressor = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,variable",
        optimizer_iterations=0,
        population_size=500,
        generations=10**9,
        max_evaluations=10**12,
        max_time=seconds,
        n_threads=1,
        random_state=seed,
    )
    start = time.perf_counter()
    regressor.fit(np.column_stack([columns[name] for name in "abcd"]), columns["y"])
    return (regressor.stats_["evaluation_count"] / (time.perf_counter() - start),)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=256)
    parser.add_argument("--time", type=int, default=10, help="seconds for each search")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    columns = table(TARGET, options.rows, noise=0.05, **dict.fromkeys("abcd", (0.5, 2)))
    rates = {}
    for seed in range(options.rounds):
        for name, spec in SEARCHES.items():
            whole = f"{spec}; data {{ target y }}; pipeline -= {{ settle }}"
            rates.setdefault(name, []).append(search_rates(whole, columns, options.time, options.rows, seed))
        rates.setdefault("pyoperon", []).append(operon_rates(columns, options.time, seed))
    print(f"{options.rows} rows; medians of {options.rounds} interleaved searches of {options.time} s")
    print(f"{'':30}{'candidates/s':>17}{'distinct fits/s':>17}")
    for name, rounds in rates.items():
        print(f"{name:30}" + "".join(f"{statistics.median(c):17,.0f}" for c in zip(*rounds, strict=True)))


if __name__ == "__main__":
    main()
