"""Ways into the compiled evaluation and fitting, for tests."""

from unittest import mock

import numpy as np
from harness import as_formula, packed, prepared

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.printing import to_text
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import Refitter
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.fitting.workspace import TILE
from udsr_dsl.numerics.likelihoods import Gaussian


def _run_tile(tree, inputs, constants):
    """The workspace after the kernels have run a tree on one tile, and the weight of a row there."""
    rows = len(next(iter(inputs.values())))
    assert 2 <= rows <= TILE
    data = Dataset(inputs, np.arange(rows, dtype=float))
    likelihood = Gaussian(data)
    refitter = Refitter(data, likelihood, {})
    refitter.refit(as_formula(tree, constants), steps=0)
    return refitter._works[0], rows, 1 / (likelihood.spread * np.sqrt(rows))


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

    def __init__(self, spec, columns, float32=False, **options):
        self._space, data = prepared(spec, columns)
        rng = np.random.default_rng(0)
        self._scorer = Scorer(self._space, Problem(self._space.spec, data, rng), rng, **options)
        if float32:
            self._scorer.load_float32()

    @property
    def fits(self):
        """How many screened expressions the memo did not know."""
        return self._scorer.fitted

    def screen(self, expressions):
        """The quick losses, on at most 128 rows."""
        return self._scorer.screen(packed(self._space, expressions)).scores.losses

    def fit(self, tokens):
        """A careful fit: the loss, each CONST, and for each LINEAR a map from a term's text to its factor."""
        with mock.patch.object(self._scorer, "_written", wraps=self._scorer._written) as written:
            found = self._scorer.fit(packed(self._space, [tokens]).expression(0))
        if found is None:
            return np.inf, (), []
        *_, constants, linears = written.call_args.args
        terms = self._scorer._translation.terms
        return found.loss, tuple(constants), [{to_text(terms[i]): x for i, x in linear} for linear in linears]
