"""Geweke's test: a chain that also redraws the data must keep the prior as its distribution."""

from dataclasses import replace

import numpy as np
import pytest
from plain_matrices import drawn

from udsr_dsl.matrices.gibbs import Hyperpriors, Sampler

PRIORS = Hyperpriors(shape=5.0, rate=2.5, level_variance=0.3)
SHAPE = (4, 3)
CHAINS, SWEEPS = 150, 6


def statistics(root):
    found = []
    for node in (node for node in root.nodes() if node.kind != "C"):
        value = np.tanh(node.value)
        found += [(value**2).mean(), (value[0] * value[1]).mean(), (value[:, 0] * value[:, 1]).mean()]
        if node.kind not in "MB":
            standard = (node.value - node.signal()) ** 2 * node.precision()
            found += [node.log_variance.mean(), (node.log_variance**2).mean(), np.log1p(standard).mean()]
    return found


def drift(structure, priors):
    """Each chain starts from an exact draw, so that chains are independent and need no burn-in.

    Gives the largest z-score of a statistic's change, and the least share of chains in which a node moved.
    """
    rng, changes, moved = np.random.default_rng(0), [], []
    sampler, every_cell = Sampler(priors, rng), np.arange(np.prod(SHAPE))
    for _ in range(CHAINS):
        start = drawn(structure, SHAPE, PRIORS, rng)
        state, after = start.copy(), []
        for sweep in range(SWEEPS):
            sampler.sweep(state, every_cell)
            after += [statistics(state)] if sweep % 3 == 2 else []
        changes.append(np.mean(after, axis=0) - statistics(start))
        pairs = zip(start.nodes(), state.nodes(), strict=True)
        moved.append([(one.value != other.value).any() for one, other in pairs if one.kind != "C"])
    scores = np.mean(changes, axis=0) / (np.std(changes, axis=0) + 1e-9) * np.sqrt(CHAINS)
    return np.abs(scores).max(), np.mean(moved, axis=0).min()


@pytest.mark.parametrize("structure", ["M(GB'+G)+G", "(CG+G)(exp(G).*G)+G", "(exp(MG+G).*G)C'+G"])
def test_sweeps_keep_the_joint_distribution(structure):
    score, moved = drift(structure, PRIORS)
    assert score < 4
    assert moved > 0.5


def test_the_test_notices_a_wrong_conditional():
    assert drift("GG+G", replace(PRIORS, shape=6.0))[0] > 4
