"""Run a program on a tile of rows: forward for its values, backward for its exact derivatives."""

from __future__ import annotations

import math
from typing import Any, cast

import numpy as np

from udsr_dsl.formulas.fitting.workspace import (
    GROUP,
    LINEAR,
    NUMBER,
    PARAMETER,
    TARGET,
    TILE,
    WEIGHT,
    Work,
    in_slot,
    operand,
    slot_of,
    term_operand,
    varies,
)
from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.arithmetic import ARITY, add_multiple, add_product, apply, fill, slope
from udsr_dsl.numerics.jit import helper, inlined, keep_apart
from udsr_dsl.numerics.lanes import LANES, Row, load, row_of, store
from udsr_dsl.numerics.least_squares import weighted_residuals
from udsr_dsl.numerics.likelihoods import LIKELIHOODS, Reweighting

LEAST_NOISE = 1e-10  # as a loss; without it, priors would count for nothing beside an exact fit
_REWEIGHTED = 2  # the row of `work.spare` for weights that depend on the prediction

# The likelihoods that are not least squares, each with its code in the kernels.
REWEIGHTINGS = {name: code for code, (name, kind) in enumerate(LIKELIHOODS.items()) if kind.compiled()}


@helper
def forward(work: Work, sample: np.ndarray, start: int, width: int, fixed_only: bool) -> None:
    """Fill `work.values` for one tile; with `fixed_only`, skip the instructions flagged in `work.varies`."""
    keep_apart()
    for i in range(work.size):
        if fixed_only and work.varies[i]:
            continue
        code, left, out = work.code[i], work.left[i], row_of(work.values, i, 0)
        if code >= 0:
            a, b = operand(work, sample, left, start), operand(work, sample, work.right[i], start)
            apply(code, a, b, out, width)
        elif code == LINEAR:
            fill(out, 0.0, width)
            for k in range(work.linear_start[left], work.linear_start[left + 1]):
                add_multiple(
                    out, work.parameters[k], operand(work, sample, term_operand(work, i, k), start), width
                )
        elif code == PARAMETER and left < work.per_group:
            for r in range(0, width, LANES):
                store(out, r, v.spread(work.parameters[in_slot(work, left, int(sample[GROUP, start + r]))]))
        elif start == 0:  # a number stays in place for the later tiles
            fill(out, work.number[i] if code == NUMBER else work.parameters[in_slot(work, left, 0)], width)


@inlined
def _pass_down(work: Work, child: int, above: Row, local: Row, width: int) -> None:
    out = row_of(work.adjoints, child, 0)
    for r in range(0, width, LANES):
        so_far = load(out, r) if work.reached[child] else v.spread(0.0)
        store(out, r, v.fma(load(above, r), load(local, r), so_far))
    work.reached[child] = True


@helper
def backward(work: Work, sample: np.ndarray, start: int, width: int) -> None:
    """After `residuals`, fill `work.adjoints` with the weighted derivative by each flagged instruction.

    Those that the result does not depend on are left out of `work.reached`.
    """
    keep_apart()
    local = row_of(work.spare, 0, 0)
    weights = row_of(work.spare, _REWEIGHTED, 0) if work.reweighting >= 0 else row_of(sample, WEIGHT, start)
    for i in range(work.size):
        work.reached[i] = i == work.root
    for r in range(0, width if work.root >= 0 else 0, LANES):
        store(row_of(work.adjoints, work.root, 0), r, load(weights, r))
    for i in range(work.root, -1, -1):
        code, left, above = work.code[i], work.left[i], row_of(work.adjoints, i, 0)
        if not (work.varies[i] and work.reached[i]):
            continue
        if code == LINEAR:
            for k in range(work.linear_start[left], work.linear_start[left + 1]):
                if varies(work, term_operand(work, i, k)):
                    fill(local, work.parameters[k], width)
                    _pass_down(work, term_operand(work, i, k), above, local, width)
        for side in range(0 if code < 0 else ARITY[code]):
            child = work.right[i] if side else left
            if varies(work, child):
                a, b = operand(work, sample, left, start), operand(work, sample, work.right[i], start)
                slope(code, side, a, b, row_of(work.values, i, 0), local, width)
                _pass_down(work, child, above, local, width)


@helper
def differentiate(work: Work, sample: np.ndarray, start: int, width: int) -> None:
    """After `residuals`, fill `work.jacobian` with the weighted derivative by each slot."""
    keep_apart()
    backward(work, sample, start, width)
    for slot in range(slot_of(work, work.count)):
        fill(row_of(work.jacobian, slot, 0), 0.0, width)
    for i in range(work.size):
        left, adjoint = work.left[i], row_of(work.adjoints, i, 0)
        if work.code[i] == PARAMETER and work.reached[i]:
            add_multiple(row_of(work.jacobian, left, 0), 1.0, adjoint, width)
        elif work.code[i] == LINEAR and work.reached[i]:
            for k in range(work.linear_start[left], work.linear_start[left + 1]):
                term = operand(work, sample, term_operand(work, i, k), start)
                add_product(row_of(work.jacobian, slot_of(work, k), 0), adjoint, term, width)


def _reweighting_among(names: list[str]) -> Any:
    """A compiled `residuals` that serves the first of these likelihoods, and hands on to the others."""
    code, formula = REWEIGHTINGS[names[0]], inlined(cast(Reweighting, LIKELIHOODS[names[0]].compiled()))
    others = _reweighting_among(names[1:]) if names[1:] else None

    def reweight(work: Work, target: Row, value: Row, weights: Row, width: int, out: Row) -> float:
        keep_apart()
        if others is not None:  # noqa: SIM102 - numba drops the branch only if it stands alone
            if work.reweighting != code:
                return others(work, target, value, weights, width, out)
        sums = v.spread(0.0)
        for r in range(0, width, LANES):
            weight, sums = formula(load(target, r), load(value, r), load(weights, r), sums)
            store(row_of(work.spare, _REWEIGHTED, 0), r, weight)
            store(out, r, (load(target, r) - load(value, r)) * weight)
        return v.total(sums)

    reweight.__qualname__ += names[0]  # compiled functions are linked by name
    return helper(reweight)


_reweight = _reweighting_among(list(REWEIGHTINGS))


@helper
def residuals(work: Work, sample: np.ndarray, start: int, width: int, out: Row) -> float:
    """After `forward`, put the weighted residuals in `out` and return the tile's share of the loss."""
    value = operand(work, sample, work.root, start)
    target, weights = row_of(sample, TARGET, start), row_of(sample, WEIGHT, start)
    if work.reweighting >= 0:
        return _reweight(work, target, value, weights, width, out)
    return weighted_residuals(target, value, weights, out, width)


@helper
def with_priors(work: Work, misfit: float) -> float:
    """Where the size of the noise is unknown, the priors weigh against the misfit's logarithm."""
    keep_apart()
    chi2 = 0.0
    for k in range(work.named):
        chi2 += ((work.parameters[k] - work.start[k]) * work.pull[k]) ** 2
    if work.loss_per_chi2:
        return misfit + work.loss_per_chi2 * chi2
    return (misfit + LEAST_NOISE) * math.exp(chi2 / work.observations)


@helper
def loss(work: Work, sample: np.ndarray) -> float:
    """The misfit, with any priors; infinite if the value is not finite on some row."""
    keep_apart()
    misfit = 0.0
    for start in range(0, sample.shape[1], TILE):
        width = min(TILE, sample.shape[1] - start)
        forward(work, sample, start, width, False)
        misfit += residuals(work, sample, start, width, row_of(work.spare, 1, 0))
        if not misfit < math.inf:
            return math.inf
    misfit = with_priors(work, misfit) if work.has_priors else misfit
    return misfit if misfit < math.inf else math.inf
