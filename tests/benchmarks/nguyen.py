"""How often `use udsr` recovers Nguyen-1 to Nguyen-11, and a polynomial inside an exponential.

A run counts if its printed formula, read by Python's parser and evaluated by NumPy, equals the truth to
1e-9 on new rows from a wider range. Each search has one thread. Run: python tests/benchmarks/nguyen.py
"""

import argparse
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from plain_trees import from_text, value
from searches import table

import udsr_dsl
from udsr_dsl.bench.nguyen import LAWS, TRAIN_ROWS


class Problem(NamedTuple):
    truth: str
    inputs: str
    searched: tuple[float, float]
    judged: tuple[float, float]
    rows: int = TRAIN_ROWS


PROBLEMS = {
    **{
        str(number): Problem(law.formula, law.inputs, (law.low, law.high), (4 * law.low, 4 * law.high))
        for number, law in enumerate(LAWS[:11], start=1)
    },
    "sin+exp": Problem("sin(a) + exp(1.2*a**3 + 3.4*a*b)", "ab", (-1, 1), (-2, 2), rows=200),
}


def is_recovered(problem, text):
    fresh = table(problem.truth, 1_000, seed=2**32, **dict.fromkeys(problem.inputs, problem.judged))
    return bool(np.allclose(value(from_text(text), fresh), fresh["y"], rtol=1e-9, atol=1e-9))


def attempt(problem, seconds, seed):
    columns = table(problem.truth, problem.rows, seed=seed, **dict.fromkeys(problem.inputs, problem.searched))
    result = udsr_dsl.compile("use udsr; data { target y }").run(columns, time=seconds, seed=seed, jobs=1)
    return is_recovered(problem, result.best.text), result.seconds, result.evaluations, result.best.text


def report(name, attempts):
    recovered, seconds, evaluations, texts = zip(*attempts, strict=True)
    print(
        f"{name:8} {sum(recovered):3}/{len(recovered):<3} {statistics.median(seconds):9.1f}"
        f" {max(seconds):9.1f} {statistics.median(evaluations):19,.0f}",
        flush=True,
    )
    for seed, text in enumerate(texts):
        if not recovered[seed]:
            print(f"  seed {seed} gave {text}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--time", type=float, default=30, help="seconds for each search")
    parser.add_argument("--processes", type=int, default=1, help="searches at a time")
    options = parser.parse_args()
    print(f"{options.time:g} s for each search, {options.processes} at a time")
    print("problem  recovered median s longest s  median evaluations", flush=True)
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        pending = {
            name: pool.map(partial(attempt, PROBLEMS[name], options.time), range(options.seeds))
            for name in options.problems
        }
        for name, attempts in pending.items():
            report(name, attempts)


if __name__ == "__main__":
    main()
