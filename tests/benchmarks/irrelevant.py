"""Copy a sample of a suite of problems, adding input columns that their laws do not use.

A suite has one JSON problem a line, as laws.jsonl does. Each new column takes the range, spacing and unit of
a real input, so that only the target tells them apart. Problems that read their rows from a file are left
out. `--columns 0` writes the same sample unchanged, to compare with.
Run: python tests/benchmarks/irrelevant.py SUITE OUT
"""

import argparse
import itertools
import json
import random
from pathlib import Path


def with_irrelevant(problem, count, seed):
    inputs, rng = problem["inputs"], random.Random(f"{seed} {problem['name']}")
    taken = {column["name"] for column in inputs}
    names = (name for i in itertools.count(1) if (name := f"irrelevant{i}") not in taken)
    return problem | {"inputs": inputs + [rng.choice(inputs) | {"name": next(names)} for _ in range(count)]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--every", type=int, default=4, help="take one generated problem in this many")
    parser.add_argument("--columns", type=int, default=5, help="how many to add")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.every < 1 or options.columns < 0:
        parser.error("--every must be at least 1, and --columns at least 0")
    problems = [json.loads(line) for line in options.suite.read_text().splitlines() if line.strip()]
    sample = [problem for problem in problems if "file" not in problem][:: options.every]
    widened = (with_irrelevant(problem, options.columns, options.seed) for problem in sample)
    options.out.write_text("".join(json.dumps(problem) + "\n" for problem in widened))
    print(f"{len(sample)} problems with {options.columns} irrelevant columns each, in {options.out}")


if __name__ == "__main__":
    main()
