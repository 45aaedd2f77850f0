"""Evaluation rate beside pyoperon: the same random 20-token expressions, value and error, on one core.

Only expressions that are finite on every row are used, so that leaving early gains us nothing. Needs the
`bench` extra. Run: python tests/benchmarks/evaluation.py
"""

import argparse
import statistics
import time

import numpy as np
import pyoperon as op

import udsr_dsl
from udsr_dsl.formulas.fitting.candidates import Scores
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.fitting.tuning import QUICK
from udsr_dsl.formulas.preparation import prepare

SPEC = """
data { target y }
library { + - * / sin cos exp log sqrt }
constraints { length 20..20; prefer uniform arity }
"""


def our_evaluator(space, data):
    """Screening on every row, without the memo: in float32, and again in float64 where that is unsure."""
    rng = np.random.default_rng(0)
    scorer = Scorer(space, Problem(space.spec, data, rng), rng, rows=data.rows)
    scorer.load_float32()
    (worker,), variance = scorer._quick, np.var(data.target)

    def evaluate(population):
        count = population.size
        out = Scores(np.empty(count), np.empty(count, np.int64), np.zeros(count, np.uint64))
        worker.screen(QUICK, population, np.arange(count), out)
        return out.losses * variance

    return evaluate


def operon_text(space, tokens):
    """Operon's parser needs spaces around every binary operator."""
    stack = []
    for token in (space.spec.tokens[t] for t in reversed(tokens)):
        args = [stack.pop() for _ in range(token.arity)]
        forms = ["{name}", "{name}({0})", "({0} {name} {1})"]
        stack.append(forms[token.arity].format(*args, name=token.name))
    return stack[0]


def operon_evaluator(space, population, table):
    dataset, dispatch, rng = op.Dataset(table), op.DispatchTable(), op.RandomGenerator(0)
    variables = {variable.Name: variable for variable in dataset.Variables}
    problem = op.Problem(dataset)
    problem.TrainingRange, problem.Target = op.Range(0, len(table)), variables[f"X{table.shape[1]}"]
    evaluator = op.Evaluator(problem, dispatch, op.MSE(), False)
    hashes = {name: variable.Hash for name, variable in variables.items()}
    individuals = [op.Individual() for _ in range(population.size)]
    for i, individual in enumerate(individuals):
        individual.Genotype = op.InfixParser.Parse(operon_text(space, population.expression(i)), hashes)
        assert individual.Genotype.Length == 20

    def evaluate(_alive=(table, dataset, dispatch, problem)):  # the evaluator only borrows these
        return [evaluator(rng, individual)[0] for individual in individuals]

    return evaluate


def seconds(function, *args):
    start = time.process_time()
    function(*args)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_024)
    parser.add_argument("--expressions", type=int, default=4_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    table = np.asfortranarray(rng.uniform(0.5, 2, (options.rows, 5)), np.float32)
    columns = dict(zip(["X1", "X2", "X3", "X4", "y"], table.T.astype(float), strict=True))
    space, data = prepare(udsr_dsl.compile(SPEC)._checked, columns)
    ours = our_evaluator(space, data)
    drawn = space.sample(30 * options.expressions, rng)
    population = drawn.take(np.flatnonzero(np.isfinite(ours(drawn)))[: options.expressions])
    theirs = operon_evaluator(space, population, table)
    agree = np.isclose(ours(population), theirs(), rtol=1e-2).mean()
    times = [(seconds(ours, population), seconds(theirs)) for _ in range(options.rounds)]
    rates = [population.size / statistics.median(column) for column in zip(*times, strict=True)]
    ratios = sorted(their_time / our_time for our_time, their_time in times)
    print(f"{population.size} expressions, {options.rows} rows; errors agree within 1% on {agree:.1%}")
    print(f"udsr, as it screens {rates[0]:10,.0f} expressions/s")
    print(f"pyoperon (float32)  {rates[1]:10,.0f} expressions/s")
    extent = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"ratio {statistics.median(ratios):.2f} (median of {len(ratios)} rounds, {extent})")


if __name__ == "__main__":
    main()
