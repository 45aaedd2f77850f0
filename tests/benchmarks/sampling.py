"""How fast expressions are drawn under units, beside the same spec without them, in turn on one core.

The unit sets come from a JSON-lines file in which a problem has a `unit` and `inputs`, each with a `unit`.
Run: python tests/benchmarks/sampling.py PROBLEMS.jsonl
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import udsr_dsl


def space_of(problem, with_units):
    units = [*(column["unit"] for column in problem["inputs"]), problem["unit"]]
    roles = [*(f"input x{i}" for i in range(len(units) - 1)), "target y"]
    lines = [f"{role} : {unit}" if with_units else role for role, unit in zip(roles, units, strict=True)]
    space = udsr_dsl.compile(f"use standard; data {{ {'; '.join(lines)} }}").space()
    space.sample(1)
    return space


def seconds(space, count, seed):
    start = time.process_time()
    space.sample(count, seed=seed)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path)
    parser.add_argument("--count", type=int, default=3_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    ratios = {}
    for problem in map(json.loads, options.problems.read_text().splitlines()):
        if "unit" in problem:
            plain, united = space_of(problem, False), space_of(problem, True)
            ratios[problem["name"]] = statistics.median(
                seconds(plain, options.count, seed) / seconds(united, options.count, seed)
                for seed in range(options.rounds)
            )
    print(f"{len(ratios)} unit sets: rate with units over rate without")
    print(f"median {statistics.median(ratios.values()):.2f}, lowest {min(ratios.values()):.2f}")
    print("below a half:", {name: round(ratio, 2) for name, ratio in ratios.items() if ratio < 0.5} or "none")


if __name__ == "__main__":
    main()
