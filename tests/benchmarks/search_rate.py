"""The rate of a whole search beside pyoperon's, or another checkout's, on a target that none can fit.

udsr runs without CONST, and screens on all the rows. Candidates include those that the memo answers; distinct
fits do not. Each search has one core and is timed by CPU time, in a process that has searched once before.
pyoperon has the same operators and no optimiser for its coefficients, and evaluates every candidate on all
rows. Needs the `bench` extra. Run: python tests/benchmarks/search_rate.py [--against CHECKOUT]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

sys.path.insert(0, str(Path(__file__).parents[1]))

from searches import table

TARGET = "tanh(3*a*b) + atan(c)/(1 + d**2)"
SEARCHES = {
    "standard, no CONST or LINEAR": "use standard; library -= { CONST LINEAR }",
    "standard, no CONST": "use standard; library -= { CONST }",
    "udsr, no CONST": "use udsr; library -= { CONST }",
}

# The first release has `search_rates` in `harness`.
CHILD = """
import json, sys, time
time.perf_counter = time.process_time
try:
    from search_harness import search_rates
except ImportError:
    from harness import search_rates
specs, columns, seconds, rows, seed = json.load(sys.stdin)
for spec in specs:
    search_rates(spec, columns, 1, rows, seed)
print(json.dumps([search_rates(spec, columns, seconds, rows, seed) for spec in specs]))
"""


def our_rates(checkout, columns, seconds, seed):
    specs = [f"{spec}; data {{ target y }}; pipeline -= {{ settle }}" for spec in SEARCHES.values()]
    task = json.dumps(
        [specs, {name: list(x) for name, x in columns.items()}, seconds, len(columns["y"]), seed]
    )
    paths = os.pathsep.join(map(str, (checkout.resolve(), checkout.resolve() / "tests")))
    environment = os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-c", CHILD]
    return json.loads(subprocess.check_output(command, input=task, text=True, env=environment))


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
    start = time.process_time()
    regressor.fit(np.column_stack([columns[name] for name in "abcd"]), columns["y"])
    return regressor.stats_["evaluation_count"] / (time.process_time() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=256)
    parser.add_argument("--time", type=int, default=10, help="seconds for each search")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", type=Path, help="another checkout, to take the place of pyoperon")
    options = parser.parse_args()
    columns = table(TARGET, options.rows, noise=0.05, **dict.fromkeys("abcd", (0.5, 2)))
    rounds = []
    for seed in range(options.rounds):
        ours = our_rates(Path(__file__).parents[2], columns, options.time, seed)
        if options.against:
            theirs = [rate for rate, _ in our_rates(options.against, columns, options.time, seed)]
        else:
            theirs = [operon_rates(columns, options.time, seed)] * len(ours)
        rounds.append([(*own, peer, own[0] / peer) for own, peer in zip(ours, theirs, strict=True)])
    print(f"{options.rows} rows; medians of {options.rounds} interleaved searches of {options.time} s")
    print(f"{'':30}{'candidates/s':>17}{'distinct fits/s':>17}{'peer candidates/s':>19}{'ratio':>7}")
    for name, (rate, fits, peer, ratio) in zip(SEARCHES, np.median(rounds, axis=0), strict=True):
        print(f"{name:30}{rate:17,.0f}{fits:17,.0f}{peer:19,.0f}{ratio:7.2f}")


if __name__ == "__main__":
    main()
