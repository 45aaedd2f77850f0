"""What priors are worth on small, noisy data: each problem with `use standard` alone, and with its priors.

Both arms get the same rows, seed and limit, on one thread. The seed also draws the rows, log-uniformly.
Only the text of the chosen formula is judged, by SymPy and SciPy, in the same way for both arms.

Recovered: the formula has the form of the law. Its numbers, other than exact exponents, are refitted to clean
points on the wide ranges, and it must then match the law to a relative 1e-6 at each of them. It may also have
at most two more mentions of inputs and function calls than the law, so a long sum that contains it fails.

Extrapolation error: the RMS error of the formula as printed, over the RMS of the law, on clean points of
the wide ranges that lie outside the training ranges. It is infinite if the formula is undefined at one of
them or the search returns nothing. A row gives its median over the seeds, the last row the median of those.

Run: python tests/benchmarks/priors.py
"""

import argparse
import math
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import sympy
from prior_problems import PROBLEMS
from scipy.optimize import least_squares

import udsr_dsl

ARMS = ("alone", "with priors")
TOLERANCE, SPARE_SIZE = 1e-6, 2


class Outcome(NamedTuple):
    recovered: bool
    error: float
    text: str


def parse(problem, text):
    return sympy.sympify(text, {name: sympy.Symbol(name, positive=True) for name in problem.inputs})


def function(expression, points, unknowns=()):
    """The expression on these points, as a function of the unknowns' values."""
    compiled = sympy.lambdify(
        [*(sympy.Symbol(name, positive=True) for name in points), *unknowns], expression
    )

    def evaluate(values=()):
        with np.errstate(all="ignore"):
            found = compiled(*points.values(), *values) + np.zeros_like(next(iter(points.values())))
        return np.where(np.isreal(found), np.real(found), np.nan)

    return evaluate


def draw(problem, rows, rng, wide):
    """Points, and the law's value at each."""
    points = {
        name: np.exp(rng.uniform(*np.log(ends[::3] if wide else ends[1:3]), rows))
        for name, ends in problem.inputs.items()
    }
    return points, function(parse(problem, problem.law), points)()


def rms(values):
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.mean(np.square(values))))


def measurements(problem, seed):
    rng = np.random.default_rng(seed)
    points, clean = draw(problem, problem.rows, rng, wide=False)
    return points | {
        "y": rng.normal(clean, problem.noise * (np.abs(clean) if problem.relative else rms(clean)))
    }


def size(expression):
    """Numbers are not counted, so the conversion of a unit costs nothing."""
    nodes = sympy.preorder_traversal(expression)
    return sum(node.is_Symbol or (node.is_Function and not node.is_number) for node in nodes)


def loosen(expression, starts):
    """Each number becomes an unknown, whose present value goes into `starts`."""
    if expression.is_number:
        unknown = sympy.Symbol(f"_c{len(starts)}")
        starts[unknown] = float(expression)
        return unknown
    if expression.is_Pow and expression.exp.is_Rational:
        return loosen(expression.base, starts) ** expression.exp
    return (
        expression.func(*(loosen(arg, starts) for arg in expression.args)) if expression.args else expression
    )


def is_recovered(problem, found):
    if size(found) > size(parse(problem, problem.law)) + SPARE_SIZE:
        return False
    starts = {}
    form = loosen(found, starts)
    values = np.array([*starts.values()])
    # The training ranges come first: there the start is good, even if it has a pole further out.
    for wide in (False, True):
        points, clean = draw(problem, 300, np.random.default_rng(2**32), wide)
        evaluate = function(form, points, starts)

        def residuals(values, evaluate=evaluate, clean=clean):
            return np.clip(np.nan_to_num(evaluate(values) / clean - 1, nan=1e6), -1e6, 1e6)

        if starts:
            scale = np.where(values == 0, 1, values)
            fit = least_squares(
                lambda x, scale=scale: residuals(x * scale),
                values / scale,
                method="lm",
                xtol=1e-14,
                ftol=1e-14,
            )
            values = fit.x * scale
    return bool(np.abs(residuals(values)).max() < TOLERANCE)


def extrapolation_error(problem, found):
    points, clean = draw(problem, 2_000, np.random.default_rng(2**32 + 1), wide=True)
    outside = np.any(
        [(points[name] < low) | (points[name] > high) for name, (_, low, high, _) in problem.inputs.items()],
        0,
    )
    error = rms((function(found, points)() - clean)[outside]) / rms(clean[outside])
    return error if math.isfinite(error) else math.inf


def attempt(name, arm, seed, limit):
    problem = PROBLEMS[name]
    spec = udsr_dsl.compile("use standard\n" + ("data { target y }" if arm == "alone" else problem.priors))
    try:
        text = spec.run(measurements(problem, seed), seed=seed, jobs=1, **limit).best.text
    except udsr_dsl.SearchError as error:
        return Outcome(False, math.inf, str(error))
    found = parse(problem, text)
    return Outcome(is_recovered(problem, found), extrapolation_error(problem, found), text)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def figures(shares, errors):
    return [*(f"{share:.0%}" for share in shares), *(f"{error:.2g}" for error in errors)]


def report(pending, verbose):
    measures = [f"{measure} {arm}" for measure in ("Recovered", "Error") for arm in ARMS]
    print_row("Problem", "Field", "Rows", "Noise", *measures)
    print_row("---", "---", *["---:"] * 6)
    shares, errors = [], []
    for name, arms in pending.items():
        outcomes = [[run.result() for run in runs] for runs in arms]
        shares.append([statistics.mean(one.recovered for one in arm) for arm in outcomes])
        errors.append([statistics.median(one.error for one in arm) for arm in outcomes])
        problem = PROBLEMS[name]
        print_row(name, problem.field, problem.rows, f"{problem.noise:.0%}", *figures(shares[-1], errors[-1]))
        if verbose:
            for arm, runs in zip(ARMS, outcomes, strict=True):
                for seed, one in enumerate(runs):
                    verdict = "recovered" if one.recovered else "missed"
                    print(f"  {arm}, seed {seed}, {verdict}: {one.text}", file=sys.stderr)
    print_row("**All**", "", "", "", *figures(np.mean(shares, 0), np.median(errors, 0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS), metavar="NAME")
    parser.add_argument("--seeds", type=int, default=10)
    limits = parser.add_mutually_exclusive_group()
    limits.add_argument("--time", type=float, default=10, help="seconds for each search")
    limits.add_argument("--evaluations", type=int, help="candidates for each search, instead of a time")
    parser.add_argument("--processes", type=int, default=1, help="searches at a time")
    parser.add_argument("--verbose", action="store_true", help="list every formula on standard error")
    options = parser.parse_args()
    limit = {"evaluations": options.evaluations} if options.evaluations else {"time": options.time}
    effort = f"{options.evaluations:,} evaluations" if options.evaluations else f"{options.time:g} s"
    print(f"{options.seeds} seeds, {effort} for each search, {options.processes} at a time\n")
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        pending = {
            name: [
                [pool.submit(attempt, name, arm, seed, limit) for seed in range(options.seeds)]
                for arm in ARMS
            ]
            for name in options.problems
        }
        try:
            report(pending, options.verbose)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
