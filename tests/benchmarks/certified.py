"""Digits of agreement with NIST's certified nonlinear regressions, from their far starts.

FOLDER holds NAME.csv (columns x and y) for each line of `certified.jsonl`, which gives the `model` and, for
each of its `params`, the `start`, `value` and `error`. Run: python tests/benchmarks/certified.py FOLDER
"""

import argparse
import json
import math
from pathlib import Path

import udsr_dsl


def digits(results, certified, key):
    pairs = (
        (result.params[name][key], known[key]) for result in results for name, known in certified.items()
    )
    return min(-math.log10(abs((ours or 0) / theirs - 1) + 1e-16) for ours, theirs in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    print("set         fewest digits: values  errors")
    for line in (options.folder / "certified.jsonl").read_text().splitlines():
        problem = json.loads(line)
        params = "".join(f"param {name} = {known['start']}\n" for name, known in problem["params"].items())
        spec = udsr_dsl.compile(f"data {{ target y; input x }}\n{params}model y = {problem['model']}")
        results = [
            spec.run(options.folder / f"{problem['name']}.csv", seed=seed) for seed in range(options.seeds)
        ]
        values, errors = (digits(results, problem["params"], key) for key in ("value", "error"))
        print(f"{problem['name']:26} {values:6.1f}  {errors:6.1f}")


if __name__ == "__main__":
    main()
