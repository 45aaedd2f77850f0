"""Fit batches of forms on one sample, and find what a fitted form lacks."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from udsr_dsl.expression import operators as op
from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.descent import (
    BRACKETS,
    OLD,
    choose_cells,
    descend,
    keep_sizes,
    scatter,
)
from udsr_dsl.formulas.components.powers.evaluation import (
    FIRST_LOG,
    MAX_FITTED,
    backward,
    forward,
    new_workspace,
)
from udsr_dsl.formulas.components.powers.exponents import round_boldly, round_exponents
from udsr_dsl.formulas.components.powers.first_numbers import draw_numbers
from udsr_dsl.formulas.components.powers.form import (
    KIND,
    MAX_NODES,
    SUM,
    Node,
    factor,
    from_table,
    tabulate,
    term,
)
from udsr_dsl.formulas.fitting import description_length as prices
from udsr_dsl.formulas.fitting.workspace import TARGET, TILE, WEIGHT
from udsr_dsl.numerics.arithmetic import add_multiple, apply, dot
from udsr_dsl.numerics.jit import helper, keep_apart, kernel
from udsr_dsl.numerics.lanes import LANES, load, row_of, store
from udsr_dsl.numerics.least_squares import Work
from udsr_dsl.numerics.memory import aligned_zeros

# Each stage of a fit has a scope, a number of steps and a first damping. These may stand for the scope:
SIZES, DRAW = -1, -2
ROUND, ROUND_BOLDLY = -3, -4  # these work on the cells of the stage before, and take rows
Plan = Sequence[tuple[int, float, float]]


@helper
def _follow(
    work: Work, table: np.ndarray, sample: np.ndarray, loose: np.ndarray, plan: np.ndarray, floor: float
) -> float:
    keep_apart()
    value = math.inf
    for stage in range(len(plan)):
        scope, amount = int(plan[stage, 0]), plan[stage, 1]
        if scope == SIZES:
            keep_sizes(work, table, sample)
        elif scope == DRAW:
            draw_numbers(work, table, sample)
        elif scope == ROUND:
            round_exponents(work, table, sample, amount, floor)
        elif scope == ROUND_BOLDLY:
            round_boldly(work, table, sample, amount, floor)
        else:
            choose_cells(work, table, sample, loose, scope)
            value = descend(work, table, sample, int(amount), plan[stage, 2])
            if value == math.inf:
                break
    return value


@helper
def _copy(source: np.ndarray, table: np.ndarray) -> None:
    for i in range(min(len(source), len(table))):
        for column in range(table.shape[1]):
            table[i, column] = source[i, column]


@kernel
def _fit(
    works: np.ndarray,
    batch: tuple[np.ndarray, np.ndarray, np.ndarray],
    sample: np.ndarray,
    loose: np.ndarray,
    plan: np.ndarray,
    limits: tuple[int, float],
    spares: np.ndarray,
) -> None:
    """`limits` are the number of starts and the loss of an exact fit. `spares` are two tables."""
    work, (tables, starts, losses), (tries, floor) = works[0], batch, limits
    for n in range(len(losses)):
        table, wanted, losses[n] = tables[starts[n] : starts[n + 1]], losses[n] < math.inf, math.inf
        trial = spares[1, : len(table)]
        _copy(table, spares[0])
        for attempt in range(tries if wanted and len(table) <= MAX_NODES else 0):
            _copy(spares[0], trial)
            if attempt:
                scatter(work, trial)
            value = _follow(work, trial, sample, loose, plan, floor)
            if value < losses[n]:
                losses[n] = value
                _copy(trial, table)


@kernel
def _linearise(
    works: np.ndarray,
    table: np.ndarray,
    sample: np.ndarray,
    loose: np.ndarray,
    adjoints: np.ndarray,
    basis: np.ndarray,
) -> int:
    """Fill `basis` with orthonormal rows that span the Jacobian, then the residual, and count the former."""
    work, whole, kept = works[0], sample.shape[1], 0
    choose_cells(work, table, sample, loose, OLD | BRACKETS)
    for start in range(0, whole, TILE):
        width = min(TILE, whole - start)
        forward(work, table, sample, start, width)
        backward(work, table, sample, start, width)
        for r in range(0, width, LANES):
            for i in range(len(table)):
                store(row_of(adjoints, i, start), r, load(row_of(work.adjoints, i, 0), r))
            for k in range(work.count):
                store(row_of(basis, k, start), r, load(row_of(work.jacobian, k, 0), r))
            store(row_of(basis, work.count, start), r, load(row_of(work.spare, 1, 0), r))
    for k in range(work.count + 1):
        new = row_of(basis, k, 0)
        before = dot(new, new, whole)
        for m in range(kept):
            add_multiple(new, -dot(new, row_of(basis, m, 0), whole), row_of(basis, m, 0), whole)
        left = dot(new, new, whole)
        if k == work.count or left > tuning.INDEPENDENT * before:
            scale = 1.0 if k == work.count else 1.0 / math.sqrt(left)
            for r in range(0, whole, LANES):
                store(row_of(basis, kept, 0), r, load(new, r) * scale)
            kept += k < work.count
    return kept


@kernel
def _gains(
    works: np.ndarray, basis: np.ndarray, features: np.ndarray, site: np.ndarray, out: np.ndarray
) -> None:
    """`site[0]` multiplies each feature and `site[1]` is scratch. The last row of `basis` is the residual."""
    width, column = basis.shape[1], row_of(site, 1, 0)
    for n in range(len(features)):
        apply(op.MUL, row_of(features, n, 0), row_of(site, 0, 0), column, width)
        whole = left = dot(column, column, width)
        for m in range(len(basis) - 1):
            left -= dot(column, row_of(basis, m, 0), width) ** 2
        along, left = dot(column, row_of(basis, len(basis) - 1, 0), width), left + tuning.GAIN_RIDGE * whole
        usable = 0.0 < left < math.inf
        out[0, n], out[1, n] = (along * along / left, along / left) if usable else (0.0, 0.0)
    works[0].passes += len(features) * (2 + len(basis)) * width // (tuning.PRODUCTS_PER_PASS * TILE)


class Batch:
    """Forms that are being fitted. One whose loss is infinite is left alone."""

    def __init__(self, forms: Sequence[Node], variables: int) -> None:
        self.tables, self.starts = tabulate(forms, variables)
        self.losses = np.zeros(len(forms))

    def form(self, n: int) -> Node:
        return from_table(self.tables[self.starts[n] : self.starts[n + 1]])

    def keep_best(self, count: int, parsimony: float, floor: float) -> None:
        """Give up all but so many. Of those that have reached one function, only one goes on."""
        nodes = np.where(self.tables[:, KIND] == SUM, prices.ROUGH_BRACKET, 1.0)
        sizes = np.add.reduceat(nodes, self.starts[:-1])
        costs = np.log(self.losses + floor) + prices.ROUGH_NODE * parsimony * sizes
        order = np.argsort(costs, kind="stable")
        distinct = order[np.diff(costs[order], prepend=-math.inf) > tuning.SAME_COST]
        self.losses[np.setdiff1d(order, distinct[:count])] = math.inf


class Fitter:
    """`rows` leaves out the sample's padding, and at or below `floor` a fit is exact.

    `spread` is the loss of the best constant.
    """

    def __init__(self, sample: np.ndarray, rows: int, floor: float) -> None:
        self.sample, self.rows, self.floor = sample, rows, floor
        target, squares = sample[TARGET], sample[WEIGHT] ** 2
        self.spread = max(floor, float(squares @ (target - squares @ target / squares.sum()) ** 2))
        self._works, self._handling = new_workspace(), 0
        self._adjoints = aligned_zeros((MAX_NODES, sample.shape[1]))
        self._basis = self._span = aligned_zeros((MAX_FITTED + 1, sample.shape[1]))
        self._site = aligned_zeros((2, sample.shape[1]))

    def fit(self, batch: Batch, loose: np.ndarray, plan: Plan, tries: int = 1) -> None:
        self._handling += len(batch.losses)
        parts = batch.tables, batch.starts, batch.losses
        spares = np.empty((2, MAX_NODES, batch.tables.shape[1]))
        _fit(self._works, parts, self.sample, loose, np.array(plan, float), (tries, self.floor), spares)

    def linearise(self, form: Node, loose: np.ndarray) -> None:
        table = tabulate([form], len(loose))[0]
        directions = _linearise(self._works, table, self.sample, loose, self._adjoints, self._basis)
        self._handling += tuning.LINEARISING
        self._span = self._basis[: directions + 1]

    def gains(self, node: int, features: np.ndarray) -> np.ndarray:
        """To first order, the loss that each feature would remove, and the multiple that does it.

        The multiple is added to a factor's sum, or to a term's logarithm, in the form last linearised.
        Every number of that form may follow.
        """
        out = np.empty((2, len(features)))
        self._site[0] = self._adjoints[node]
        _gains(self._works, self._span, features, self._site, out)
        return out

    def spent(self) -> int:
        """The work since the last call, in evaluations."""
        whole, self._works[0]["passes"] = divmod(int(self._works[0]["passes"]), tuning.PASSES_PER_EVALUATION)
        spent, self._handling = whole + self._handling, 0
        return spent


def load_kernels() -> None:
    fitter, loose = Fitter(np.ones((FIRST_LOG + 2, LANES)), LANES, 0.0), np.zeros(1, bool)
    fitter.fit(Batch([], 1), loose, [(SIZES, 0, 0)])
    fitter.linearise(factor(SUM, 1.0, term(1.0, (0.0,))), loose)
    fitter.gains(0, fitter.sample)
