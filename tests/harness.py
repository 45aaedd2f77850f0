"""The tests' only way into the engine's internals.

Expressions go in and come out as lists of token names in pre-order, and specs as text.
"""

import time
from unittest import mock

import numpy as np
import torch
from typer.testing import CliRunner

import udsr_dsl
from udsr_dsl.cli.main import app
from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.symbolic import from_sympy, to_sympy
from udsr_dsl.expression.tree import Apply, Number, Symbol
from udsr_dsl.fitting.formula import Formula, new_number
from udsr_dsl.fitting.problem import Problem
from udsr_dsl.fitting.refitter import Refitter
from udsr_dsl.fitting.sample import Yardstick
from udsr_dsl.fitting.scorer import SCREEN_ROWS as SCREEN_ROWS
from udsr_dsl.fitting.scorer import Scorer
from udsr_dsl.fitting.workspace import TILE
from udsr_dsl.formulas.preparation import prepare
from udsr_dsl.search.budget import Budget
from udsr_dsl.search.controller import controller_for
from udsr_dsl.search.evolution import Evolution
from udsr_dsl.search.loop import Search
from udsr_dsl.search.scored import Scored


def udsr(*arguments):
    """Run the command in this process. An error that would end in a traceback is raised."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def _prepare(spec, columns=None):
    return prepare(udsr_dsl.compile(spec)._checked, columns)


def _pack(space, expressions):
    search_space = udsr_dsl.SearchSpace(space)
    return Population.of([[*search_space._positions(names)] for names in expressions], space.width)


def _unpack(space, population):
    return [[space.names[token] for token in population.expression(i)] for i in range(population.size)]


def _formula(tree, constants=()):
    """A tree of `plain_trees` as the engine's formula, each CONST taking the next of `constants`."""
    values, supply = {}, iter(constants)

    def build(node):
        if node.args:
            return Apply(node.name, tuple(map(build, node.args)))
        if node.name == "CONST":
            return new_number(values, next(supply))
        return Symbol(node.name) if node.name.isidentifier() else Number(float(node.name))

    return Formula(build(tree), values)


def printed(tree):
    return to_text(_formula(tree).expr)


def as_sympy(tree):
    return to_sympy(_formula(tree).expr)


def printed_from_sympy(expression):
    return to_text(from_sympy(expression, lambda a: Symbol(a.name) if a.is_Symbol else Number(float(a))))


def _run_tile(tree, inputs, constants):
    """The workspace after the kernels have run a tree on one tile, and the weight of a row there."""
    rows = len(next(iter(inputs.values())))
    assert 2 <= rows <= TILE
    data = Dataset(inputs, np.arange(rows, dtype=float))
    yardstick = Yardstick(data)
    refitter = Refitter(data, yardstick, {})
    refitter.refit(_formula(tree, constants), steps=0)
    return refitter._works[0], rows, 1 / (yardstick.spread * np.sqrt(rows))


def kernel_values(tree, inputs):
    """What the compiled operators give on each row, finite or not."""
    parts, rows = [], len(next(iter(inputs.values())))
    for tile in np.array_split(np.arange(rows), -(-rows // TILE)):
        work, width, _ = _run_tile(tree, {name: column[tile] for name, column in inputs.items()}, ())
        parts.append(work["values"][work["root"], :width].copy())
    return np.concatenate(parts)


def kernel_jacobian(tree, inputs, constants):
    """The derivative on each row by each CONST, as [constant, row]."""
    work, rows, weight = _run_tile(tree, inputs, constants)
    return work["jacobian"][: len(constants), :rows] / weight


class Fitter:
    """Scores expressions as a search does. A loss is the mean squared error over the target's variance."""

    def __init__(self, spec, columns):
        self._space, data = _prepare(spec, columns)
        rng = np.random.default_rng(0)
        self._scorer = Scorer(self._space, Problem(self._space.spec, data, rng), rng)

    @property
    def fits(self):
        """How many screened expressions the memo did not know."""
        return self._scorer.fitted

    def screen(self, expressions):
        """The quick losses, on at most 128 rows."""
        return self._scorer.screen(_pack(self._space, expressions)).scores.losses

    def fit(self, tokens):
        """A careful fit: the loss, each CONST, and for each LINEAR a map from a term's text to its factor."""
        with mock.patch.object(self._scorer, "_written", wraps=self._scorer._written) as written:
            found = self._scorer.fit(_pack(self._space, [tokens]).expression(0))
        if found is None:
            return np.inf, (), []
        *_, constants, linears = written.call_args.args
        terms = self._scorer._compiled.terms
        return found.loss, tuple(constants), [{to_text(terms[i]): x for i, x in linear} for linear in linears]


def search_rates(spec, columns, seconds, screen_rows, seed):
    """Candidates and distinct fits per second of a search on one thread, without start-up and tidying."""
    space, data = _prepare(spec, columns)
    rng = np.random.default_rng(seed)
    scorer = Scorer(space, Problem(space.spec, data, rng), rng, 1, screen_rows)
    search = Search(scorer, rng)
    search.load_kernels()
    search.load_controller()
    start = time.perf_counter()
    while not search.advance(Budget(ends=start + seconds)):
        pass
    elapsed = time.perf_counter() - start
    return search.evaluations / elapsed, scorer.fitted / elapsed


def offspring(spec, parents, seed):
    """One generation of crossover and mutation with the spec's `gp` settings, and which were touched."""
    space, _ = _prepare(spec)
    population = _pack(space, parents)
    changed = Evolution(space, space.spec.pipeline.gp, None, np.random.default_rng(seed)).vary(population)
    return _unpack(space, population), changed


class Learner:
    """The controller of the spec's pipeline. Only `pretrained` needs the columns."""

    def __init__(self, spec, seed, columns=None):
        self._space, data = _prepare(spec, columns)
        self._rng = np.random.default_rng(seed)
        self._controller = controller_for(self._space, data, self._rng)

    def scramble(self):
        """Random weights, since the untrained network ignores its inputs."""
        with torch.no_grad():
            for weights in self._controller.network:
                weights.copy_(torch.from_numpy(self._rng.normal(0, 0.4, weights.shape)))

    def sample(self, count):
        return _unpack(self._space, self._controller.sample(count))

    def probabilities(self, expressions):
        return self._controller.likelihood(_pack(self._space, expressions))[0].detach().exp().numpy()

    def learn(self, expressions, losses):
        population = _pack(self._space, expressions)
        keys = np.array([hash(population.expression(i)) for i in range(population.size)]).astype(np.uint64)
        self._controller.learn(Scored(population, np.asarray(losses, float), population.lengths, keys))

    def logits_both_ways(self, expressions):
        """The logits along some expressions: from one pass, and a step at a time."""
        network = self._controller.network
        relatives = torch.from_numpy(self._space.trace(_pack(self._space, expressions)).relatives)
        memory, steps = network.memory(len(relatives)), []
        with torch.no_grad():
            for step in relatives.unbind(1):
                logits, *memory = network.step(step, memory)
                steps.append(logits)
            return network.logits(relatives).numpy(), torch.stack(steps, 1).numpy()
