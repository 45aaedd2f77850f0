"""Rows of the data laid out for the kernels, with a loss that does not depend on the target's scale."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Expr, evaluate
from udsr_dsl.formulas.fitting.workspace import FIRST_LEAF, GROUP, TARGET, WEIGHT
from udsr_dsl.numerics.lanes import LANES
from udsr_dsl.numerics.likelihoods import Likelihood
from udsr_dsl.numerics.memory import aligned_zeros


def lay_out(data: Dataset, columns: Sequence[Expr], likelihood: Likelihood) -> np.ndarray:
    """The sample matrix. Each group is padded to whole vectors with copies of its last row, of weight 0."""
    groups = np.zeros(data.rows, int) if data.groups is None else data.groups
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    rows = np.concatenate([np.pad(group, (0, -len(group) % LANES), "edge") for group in members])
    sample = aligned_zeros((FIRST_LEAF + len(columns), len(rows)))
    sample[TARGET], sample[GROUP] = data.target[rows], groups[rows]
    weights = likelihood.weights(data) / (likelihood.spread * math.sqrt(data.rows))
    sample[WEIGHT] = weights[rows] * (np.diff(rows, prepend=-1) != 0)
    for i, column in enumerate(columns):
        sample[FIRST_LEAF + i] = np.broadcast_to(evaluate(column, data.inputs), data.rows)[rows]
    return sample
