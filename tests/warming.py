"""Compile half of the kernels into a cold cache, so that the test processes do not each compile them all."""

import sys

import numpy as np

import udsr_dsl
from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.population import Population
from udsr_dsl.expression.tree import Number
from udsr_dsl.formulas.components.gp.evolution import Evolution
from udsr_dsl.formulas.components.powers.component import Powers
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.loop import Search
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.spec import bind, read_spec

SPACE = Space(bind(read_spec("data { target y; input x }"), None))
RNG, X = np.random.default_rng(0), np.linspace(1, 2, 16)


def scorer():
    return Scorer(SPACE, Problem(SPACE.spec, Dataset({"x": X}, X**2), RNG), RNG)


def fitting():
    (fitter := scorer()).problem.trial.refit(Formula(Number(1), {}))
    fitter.screen(Population.of([[SPACE.names.index("x")]], SPACE.width))
    udsr_dsl.compile("use kernels; data { target y }").run({"x": X, "y": X**2}, evaluations=1, jobs=1)
    udsr_dsl.compile("use matrices").run(
        dict(zip("abcdefghijkl", RNG.normal(size=(12, 12)), strict=True)), evaluations=1
    )


def sampling():
    population = SPACE.sample(2, RNG)
    SPACE.mask(population)
    SPACE.trace(population)
    Evolution(SPACE, SPACE.spec.pipeline.gp, None, RNG).vary(population)
    Powers(Search(scorer(), RNG).context, SPACE.spec.pipeline.powers).load_kernels()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
