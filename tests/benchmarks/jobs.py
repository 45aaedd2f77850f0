"""Candidates a second with several jobs beside one, for whole runs on a target that is never fitted exactly.

The time includes starting the other processes, and tidying, which uses one core. The ratio means something
only on an otherwise idle machine: "cores busy" shows how many the runs got. On a busy one, give
`--evaluations` and read the ratio of this process's CPU time, which leaves out its waits for the others.
Run: python tests/benchmarks/jobs.py
"""

import argparse
import gc
import os
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from searches import table

import udsr_dsl

# Beyond the library, so that only the limit ends a run.
TARGET = "tanh(3*a*b - c) * atan(c*d) + abs(a - d) / (1 + tanh(b*c))"


def measure(spec, columns, seed, jobs, limit):
    """Candidates a second, and a CPU second of this process; and the cores that were busy."""
    wall, own, every = time.perf_counter(), time.process_time(), sum(os.times()[:4])
    result = spec.run(columns, seed=seed, jobs=jobs, **limit)
    wall, own, every = time.perf_counter() - wall, time.process_time() - own, sum(os.times()[:4]) - every
    return result.evaluations / wall, result.evaluations / own, every / wall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--time", type=float, default=12, help="seconds for each run")
    parser.add_argument("--evaluations", type=int, help="limit each run by this count instead")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--noise", type=float, default=0)
    parser.add_argument("--spec", default="use standard; pipeline -= { settle }")
    options = parser.parse_args()
    gc.set_threshold(500_000)  # as in the command
    columns = table(TARGET, options.rows, options.noise, **dict.fromkeys("abcd", (0.5, 2)))
    spec = udsr_dsl.compile(f"{options.spec}\ndata {{ target y }}")
    limit = {"evaluations": options.evaluations} if options.evaluations else {"time": options.time}
    spec.run(columns, evaluations=50_000, seed=0, jobs=1)  # loads the kernels and the libraries
    alone, together = [], []
    for seed in range(options.rounds):
        for jobs, runs in [(1, alone), (options.jobs, together)][:: -1 if seed % 2 else 1]:
            runs.append(measure(spec, columns, seed, jobs, limit))
    print(f"{'jobs':>4}{'candidates/s':>15}{'cores busy':>12}")
    for jobs, runs in (1, alone), (options.jobs, together):
        rate, _, cores = map(statistics.median, zip(*runs, strict=True))
        print(f"{jobs:4}{rate:15,.0f}{cores:12.2f}")
    for column, clock in enumerate(("on the clock", "by this process's CPU time")):
        ratios = sorted(many[column] / one[column] for one, many in zip(alone, together, strict=True))
        extent = f"{len(ratios)} interleaved rounds, {ratios[0]:.2f} to {ratios[-1]:.2f}"
        print(f"ratio {statistics.median(ratios):.2f} {clock} (median of {extent})")


if __name__ == "__main__":
    main()
