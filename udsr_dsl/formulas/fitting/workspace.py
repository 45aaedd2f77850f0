"""The memory that one thread fits in: a program, its parameters and scratch rows; and its sample.

A program is a list of instructions, each with a code and two operands. An operand of 0 or more is an
earlier instruction; a negative one is row `~operand` of the sample. Kernels get the whole workspace as
one record, which numba passes as a single address.

The parameters are, in turn: those of each group, the shared named ones, every CONST, and the coefficients
of each LINEAR. A program names a per-group parameter by its place in the group, and goes on counting from
there: that is its slot. Each vector of rows lies within one group.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from udsr_dsl.data.dataset import MAX_GROUP_VALUES, Dataset
from udsr_dsl.expression.tree import Expr, evaluate
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, Row, row_of
from udsr_dsl.numerics.least_squares import solver_fields
from udsr_dsl.numerics.likelihoods import Likelihood
from udsr_dsl.numerics.memory import aligned_zeros

Work = Any

TILE = 128  # rows evaluated at a time, so that a program's values stay in the first-level cache
MAX_INSTRUCTIONS = 4096
MAX_SLOTS = 192
MAX_PARAMETERS = MAX_GROUP_VALUES + MAX_SLOTS
MAX_TERMS = 64
MAX_DIRECTIONS = 192  # the terms of one LINEAR, and the other parameters that are fitted along with them
MAX_LINEARS = 16
MAX_CANDIDATES = 1 << 18  # terms on offer, over all the places where a LINEAR is evaluated
MAX_OUTPUTS = 512

# Instructions beside the operators' codes. `left` says which slot, LINEAR or call. For a LINEAR, `right` is
# where the operands of its terms start in `operands`. A call of a hole stands only in the model's template.
NUMBER, PARAMETER, LINEAR, CALL = -1, -2, -3, -4

# A sample is a matrix with one column per data row: target, weight and group, then the leaves and terms.
TARGET, WEIGHT, GROUP, FIRST_LEAF = 0, 1, 2, 3

_PER_PARAMETER = ("parameters", "kept_parameters", "start", "warm", "size_hint", "lower", "upper", "pull")
_WORK = np.dtype(
    [
        ("values", "f8", (MAX_INSTRUCTIONS, TILE)),
        ("adjoints", "f8", (MAX_INSTRUCTIONS, TILE)),
        ("jacobian", "f8", (MAX_SLOTS, TILE)),
        ("spare", "f8", (6, TILE)),
        # The problem: how many parameters a group has, all groups have, and are named; and the likelihood.
        ("per_group", "i8"),
        ("grouped", "i8"),
        ("named", "i8"),
        ("reweighting", "i8"),  # its code in `REWEIGHTINGS`, or -1 for least squares
        ("inverted_zero", "f8"),
        ("has_priors", "i8"),
        ("has_warm", "i8"),
        ("loss_per_chi2", "f8"),  # 0 if the size of the noise is unknown
        ("observations", "f8"),
        # The program. Instructions from `size` to `whole_size` serve only the outputs.
        ("size", "i8"),
        ("whole_size", "i8"),
        ("root", "i8"),
        ("code", "i8", MAX_INSTRUCTIONS),
        ("left", "i8", MAX_INSTRUCTIONS),
        ("right", "i8", MAX_INSTRUCTIONS),
        ("number", "f8", MAX_INSTRUCTIONS),
        ("varies", "u1", MAX_INSTRUCTIONS),
        ("reached", "u1", MAX_INSTRUCTIONS),
        ("degree", "u1", MAX_INSTRUCTIONS),
        ("stack", "i8", MAX_INSTRUCTIONS),
        ("placed", "i8", MAX_INSTRUCTIONS),
        ("arguments", "i8", MAX_INSTRUCTIONS),
        ("outputs", "i8", MAX_OUTPUTS),
        ("offered", "i8"),
        ("operands", "i8", MAX_CANDIDATES),
        # Its `count` parameters, of which `constants` are not coefficients. `pull` is 1 / a prior's width.
        ("constants", "i8"),
        *((name, "f8", MAX_PARAMETERS) for name in _PER_PARAMETER),
        ("term", "i8", MAX_PARAMETERS),
        ("kept_term", "i8", MAX_PARAMETERS),
        ("linears", "i8"),
        ("linear_token", "i8", MAX_LINEARS),
        ("linear_terms", "i8", (MAX_LINEARS, 3)),  # the range of terms on offer, and how many it may keep
        ("linear_call", "i8", MAX_LINEARS),
        ("linear_range", "f8", (MAX_LINEARS, 2)),
        ("linear_start", "i8", MAX_LINEARS + 1),
        ("kept_start", "i8", MAX_LINEARS + 1),
        ("fixed", "u1", MAX_PARAMETERS),
        *solver_fields(MAX_PARAMETERS, MAX_SLOTS),
        # In float32: the numbers that the tiles' values belong to, their loss, and where each derivative is.
        ("evaluated", "f8", MAX_SLOTS),
        ("evaluated_loss", "f8"),
        ("adjoint_row", "i8", MAX_INSTRUCTIONS),
        # Term selection.
        ("chosen", "i8", MAX_DIRECTIONS),
        ("inverse", "f8", (MAX_DIRECTIONS, MAX_DIRECTIONS)),
        ("projection", "f8", MAX_DIRECTIONS),
        ("overlap", "f8", MAX_DIRECTIONS),
        ("picked_term", "i8", MAX_DIRECTIONS),
        ("picked_value", "f8", MAX_DIRECTIONS),
        ("partner", "i8", MAX_DIRECTIONS),
        ("stream", "u8", 1),
    ],
    align=True,
)


def new_workspace() -> np.ndarray:
    return aligned_zeros((1,), _WORK)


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


@inlined
def in_slot(work: Work, slot: int, group: int) -> int:
    """The parameter that a slot stands for in a group."""
    return slot + (group * work.per_group if slot < work.per_group else work.grouped - work.per_group)


@inlined
def group_end(sample: np.ndarray, start: int, end: int) -> int:
    """Where the group of row `start` ends, or `end` if that comes first."""
    row = start + LANES
    while row < end and sample[GROUP, row] == sample[GROUP, start]:
        row += LANES
    return row


@inlined
def slot_of(work: Work, parameter: int) -> int:
    return (
        parameter % work.per_group if parameter < work.grouped else parameter - work.grouped + work.per_group
    )


@inlined
def operand(work: Work, sample: np.ndarray, index: int, start: int) -> Row:
    """An operand's values on the tile that begins at row `start`."""
    return row_of(work.values, index, 0) if index >= 0 else row_of(sample, ~index, start)


@helper
def term_operand(work: Work, instruction: int, parameter: int) -> int:
    """What a coefficient multiplies in a LINEAR instruction."""
    return work.operands[work.right[instruction] + work.term[parameter]]


@helper
def varies(work: Work, index: int) -> bool:
    return index >= 0 and work.varies[index] != 0


@helper
def mark_dependents(work: Work, source: int) -> None:
    """Flag what depends on instruction `source`, or on any parameter if `source` is negative."""
    keep_apart()
    for i in range(work.size):
        if work.code[i] < 0:
            work.varies[i] = i == source if source >= 0 else work.code[i] != NUMBER
        else:
            work.varies[i] = varies(work, work.left[i]) or varies(work, work.right[i])
