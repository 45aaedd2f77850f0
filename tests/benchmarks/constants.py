"""The rate of fitting constants beside pyoperon: the same trees, rows, starts and limit on steps.

Both run Levenberg-Marquardt once from constants of 1, on one core, and are timed by CPU time. pyoperon's
weights on variables are held at 1, so that both fit the same numbers. It is called once for each tree, and
udsr once for all. Only trees that are finite at the start are used.

Either may stop before the limit, and their steps differ, so the losses are compared too, and udsr is also
measured with a tight tolerance and with more steps. pyoperon discards a fit that does not halve the error;
it is credited here with the fit that it reached. Needs the `bench` extra.
Run: python tests/benchmarks/constants.py
"""

import argparse
import statistics
import time

import numpy as np
import pyoperon as op
from evaluation import operon_text

import udsr_dsl
from udsr_dsl.formulas.fitting.candidates import Scores
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.fitting.tuning import QUICK
from udsr_dsl.formulas.preparation import prepare

SPEC = """
data { target y }
library { + - * / sin cos exp log sqrt CONST }
constraints {
  length 15..25; at least 2 CONST; at most 4 CONST; at least 2 inputs
  no constant operands; prefer uniform arity
}
"""
THEIRS = "pyoperon (float32)"


class Ours:
    """Screening on every row, without the memo: in float32, and again in float64 where that is unsure."""

    def __init__(self, space, data):
        rng = np.random.default_rng(0)
        self._scorer = Scorer(space, Problem(space.spec, data, rng), rng, rows=data.rows)
        self._scorer.load_float32()

    def fit(self, population, steps, tolerance):
        """The mean squared errors over the target's variance."""
        count, (worker,) = population.size, self._scorer._quick
        out = Scores(np.empty(count), np.empty(count, np.int64), np.zeros(count, np.uint64))
        effort, rows = QUICK._replace(steps=steps, tolerance=tolerance), np.arange(count)
        worker.screen(effort, population, rows, out)
        return out.losses


class Operon:
    """Its objects only borrow each other, so all of them are kept."""

    def __init__(self, table, steps):
        self._table, self._dataset, self._dispatch = table, op.Dataset(table), op.DispatchTable()
        variables = {variable.Name: variable for variable in self._dataset.Variables}
        self._hashes = {name: variable.Hash for name, variable in variables.items()}
        self._problem, self._rng = op.Problem(self._dataset), op.RandomGenerator(0)
        self._problem.TrainingRange = op.Range(0, len(table))
        self._problem.Target = variables[f"X{table.shape[1]}"]
        self._solver = op.LMOptimizer(self._dispatch, self._problem, steps, len(table))
        self._optimiser = op.CoefficientOptimizer(self._solver)

    def tree(self, text):
        nodes = op.InfixParser.Parse(text.replace("CONST", "1.0"), self._hashes).Nodes
        for node in nodes:
            node.Optimize = node.IsConstant
        tree = op.Tree(nodes).UpdateNodes()
        assert tree.CoefficientsCount == text.count("CONST")
        return tree

    def fit(self, trees):
        return [self._optimiser(self._rng, tree)[1] for tree in trees]

    def loss(self, tree, constants):
        tree = op.Tree(tree.Nodes).UpdateNodes()  # its copy constructor crashes
        target = self._table[:, -1].astype(float)
        tree.SetCoefficients(np.array(constants, np.float32))
        values = op.Evaluate(self._dispatch, tree, self._dataset, op.Range(0, len(target)))
        return np.nan_to_num(np.mean((values - target) ** 2) / np.var(target), nan=np.inf, posinf=np.inf)


def finite_at_the_start(space, population, columns):
    """By NumPy, because udsr would try another start. Errors must stay in the range of float32."""
    names = {"CONST": 1.0, **columns, **{name: getattr(np, name) for name in space.names if name in vars(np)}}
    operators = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
    for i in range(population.size):
        stack, largest = [], 0.0
        for token in (space.spec.tokens[t] for t in reversed(population.expression(i))):
            meaning = operators.get(token.name) or names[token.name]
            with np.errstate(all="ignore"):
                stack.append(meaning(*(stack.pop() for _ in range(token.arity))) if token.arity else meaning)
            largest = np.maximum(largest, np.abs(stack[-1]).max())
        yield largest < 1e12


def cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def report(times, losses, start):
    theirs = losses[THEIRS]
    print(f"{'':28}{'fits/s':>9}{'ratio (range)':>22}{'median loss':>13}{'lower':>8}{'higher':>8}")
    for name, seconds in times.items():
        ratios = sorted(their / own for own, their in zip(seconds, times[THEIRS], strict=True))
        ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        lower, higher = np.mean(losses[name] < theirs / 1.01), np.mean(losses[name] > theirs * 1.01)
        rate = len(start) / statistics.median(seconds)
        print(f"{name:28}{rate:9,.0f}{ratio:>22}{np.median(losses[name]):13.3f}{lower:8.1%}{higher:8.1%}")
    print(f"A loss is the mean squared error over the variance; the median start has {np.median(start):.3f}.")
    print("Lower and higher count the trees whose loss differs from pyoperon's by more than 1%.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_024)
    parser.add_argument("--expressions", type=int, default=1_000)
    parser.add_argument("--steps", type=int, default=QUICK.steps)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    x = rng.uniform(0.5, 2, (4, options.rows))
    y = 2.5 * x[0] * np.exp(-0.7 * x[1]) + np.sin(1.8 * x[2]) / x[3]
    table = np.asfortranarray(np.column_stack([*x, y]), np.float32)
    columns = dict(zip(["X1", "X2", "X3", "X4", "y"], table.T.astype(float), strict=True))
    space, data = prepare(udsr_dsl.compile(SPEC)._checked, columns)
    drawn = space.sample(5 * options.expressions, rng)
    usable = np.flatnonzero(list(finite_at_the_start(space, drawn, columns)))
    population = drawn.take(usable[: options.expressions])

    ours, theirs = Ours(space, data), Operon(table, options.steps)
    trees = [theirs.tree(operon_text(space, population.expression(i))) for i in range(population.size)]
    start = ours.fit(population, 0, 0.0)
    agree = np.isclose(start, [theirs.loss(tree, tree.GetCoefficients()) for tree in trees], rtol=1e-2).mean()
    fits = {
        "udsr, as it screens": lambda: ours.fit(population, options.steps, QUICK.tolerance),
        "udsr, tolerance 1e-9": lambda: ours.fit(population, options.steps, 1e-9),
        "udsr, twice the steps": lambda: ours.fit(population, 2 * options.steps, QUICK.tolerance),
    }
    losses = {name: fit() for name, fit in fits.items()}
    reached = zip(trees, theirs.fit(trees), strict=True)
    losses[THEIRS] = np.minimum(start, [theirs.loss(tree, fit.FinalParameters) for tree, fit in reached])
    fits[THEIRS] = lambda: theirs.fit(trees)
    times = {name: [] for name in fits}
    for _ in range(options.rounds):
        for name, fit in fits.items():
            times[name].append(cpu_seconds(fit))
    constants = np.mean([tree.CoefficientsCount for tree in trees])
    print(f"{len(trees)} trees with {constants:.1f} constants on average, {options.rows} rows,", end=" ")
    print(f"at most {options.steps} steps; losses at the start agree within 1% on {agree:.1%}")
    report(times, losses, start)


if __name__ == "__main__":
    main()
