"""Ways into the search components, for tests."""

import time
from functools import lru_cache
from types import SimpleNamespace

import numpy as np
import torch
from harness import packed, prepared, unpacked

from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.components.dsr.component import Dsr
from udsr_dsl.formulas.components.gp.evolution import Evolution
from udsr_dsl.formulas.components.pretrained.component import Pretrained
from udsr_dsl.formulas.components.scored import Scored
from udsr_dsl.formulas.components.state import SearchState
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.search.loop import Search


def search_rates(spec, columns, seconds, screen_rows, seed):
    """Candidates and distinct fits per second of a search on one thread, without start-up and tidying."""
    space, data = prepared(spec, columns)
    rng = np.random.default_rng(seed)
    scorer = Scorer(space, Problem(space.spec, data, rng), rng, 1, screen_rows)
    search = Search(scorer, rng)
    search.load_kernels()
    search.load_libraries()
    start = time.perf_counter()
    search.run(Budget(ends=start + seconds))
    elapsed = time.perf_counter() - start
    return search.evaluations / elapsed, scorer.fitted / elapsed


@lru_cache(maxsize=1)
def _space_of(spec):
    return prepared(spec)[0]


def offspring(spec, parents, seed):
    """One generation of crossover and mutation with the spec's `gp` settings, and which were touched."""
    space = _space_of(spec)
    population = packed(space, parents)
    changed = Evolution(space, space.spec.pipeline.gp, None, np.random.default_rng(seed)).vary(population)
    return unpacked(space, population), changed


class Learner:
    """The controller of the spec's pipeline. Only `pretrained` needs the columns."""

    def __init__(self, spec, seed, columns=None):
        self._space, data = prepared(spec, columns)
        self._rng = np.random.default_rng(seed)
        problem, pipeline = SimpleNamespace(spec=self._space.spec, data=data), self._space.spec.pipeline
        context = SimpleNamespace(
            space=self._space, problem=problem, pipeline=pipeline, rng=self._rng, before=SearchState()
        )
        component = (
            Pretrained(context, pipeline.pretrained) if pipeline.pretrained else Dsr(context, pipeline.dsr)
        )
        component.load_libraries()
        self._controller = component.controller

    def scramble(self):
        """Random weights, since the untrained network ignores its inputs."""
        with torch.no_grad():
            for weights in self._controller.network:
                weights.copy_(torch.from_numpy(self._rng.normal(0, 0.4, weights.shape)))

    def sample(self, count):
        return unpacked(self._space, self._controller.sample(count))

    def probabilities(self, expressions):
        return self._controller.likelihood(packed(self._space, expressions))[0].detach().exp().numpy()

    def learn(self, expressions, losses):
        population = packed(self._space, expressions)
        keys = np.array([hash(population.expression(i)) for i in range(population.size)]).astype(np.uint64)
        self._controller.learn(Scored(population, np.asarray(losses, float), population.lengths, keys))

    def logits_both_ways(self, expressions):
        """The logits along some expressions: from one pass, and a step at a time."""
        network = self._controller.network
        relatives, stepper = self._space.trace(packed(self._space, expressions)).relatives, network.stepper()
        rows = np.arange(len(relatives))
        steps = [stepper(t, step.T.copy(), rows) for t, step in enumerate(relatives.swapaxes(0, 1))]
        return network.logits(torch.from_numpy(relatives)).detach().numpy(), np.stack(steps, 1)
