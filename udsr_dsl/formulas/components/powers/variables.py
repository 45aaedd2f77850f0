"""The variables of forms: a spec's leaves, or under units their dimensionless groups."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.expression.tree import Expr, Symbol, evaluate, walk
from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.evaluation import FIRST_LOG
from udsr_dsl.formulas.fitting.orthogonal import is_far
from udsr_dsl.formulas.fitting.token_tables import written_token
from udsr_dsl.formulas.fitting.workspace import TARGET, WEIGHT
from udsr_dsl.formulas.space.signatures import carries_units
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import Kind
from udsr_dsl.numerics.lanes import LANES
from udsr_dsl.numerics.memory import aligned_zeros
from udsr_dsl.units.dimensions import Dimension
from udsr_dsl.units.groups import buckingham

_LOG_OF_ZERO = -800.0  # finite, and its exponential is exactly 0


@dataclass(frozen=True)
class Leaf:
    name: str
    expr: Expr
    dimension: Dimension
    signed: bool
    origin: float = 0.0  # which is taken off its values


class Variables:
    """A form models the target over `scale` and the `base` power law, in variables of a usual size of 1.

    Row j of `groups` holds the powers of the `leaves` in variable j, whose usual size is exp(`centres[j]`).
    A `signed` variable is not positive throughout, and takes whole powers only. If `shifted`, leaves that are
    far from 0 are measured from just below their least value.
    """

    def __init__(self, space: Space, data: Dataset, weights: np.ndarray, shifted: bool = False) -> None:
        self.leaves, columns = _leaves(space, data, shifted)
        self.groups, self.base = _groups(space, self.leaves)
        zeros = columns == 0
        usable = ~zeros[zeros.mean(axis=1) < tuning.FEW_ZEROS].any(axis=0)
        usable |= usable.mean() < 0.5
        with np.errstate(divide="ignore"):
            logs = np.maximum(np.log(np.abs(columns[:, usable])), _LOG_OF_ZERO)
        negative = self.groups % 2 @ (columns[:, usable] < 0) % 2 == 1
        varying = (np.ptp(self.groups @ logs, axis=1) > 1e-12) | (
            negative.any(axis=1) & ~negative.all(axis=1)
        )
        self.groups, self.signs = self.groups[varying], np.where(negative[varying], -1.0, 1.0)
        if not varying.any():  # a stand-in that is always 1 leaves the base to be scaled
            self.groups, self.signs = np.zeros((1, len(self.leaves))), np.ones((1, usable.sum()))
        self.signed = np.abs(self.groups) @ np.array([leaf.signed for leaf in self.leaves], float) > 0
        self.are_signed: list[bool] = self.signed.tolist()
        self.centres = np.array(
            [np.median(row[row > min(row.max() - 1, _LOG_OF_ZERO / 2)]) for row in self.groups @ logs]
        )
        self.logs = self.groups @ logs - self.centres[:, None]
        base = np.exp(self.base @ logs)
        target = data.target[usable] / base
        self.scale = float(np.median(np.abs(target)) or np.mean(np.abs(target)) or 1.0)
        self.target, self.weights = target / self.scale, weights[usable] * base * self.scale

    @property
    def count(self) -> int:
        return len(self.groups)

    def sample(self, rows: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Some rows laid out for the kernels. A loss is the mean square of the weighted residuals."""
        padded = np.resize(rows, len(rows) + -len(rows) % LANES)
        sample = aligned_zeros((FIRST_LOG + 2 * self.count, len(padded)))
        sample[TARGET], sample[WEIGHT, : len(rows)] = (
            target[padded],
            weights[rows] / math.sqrt(len(rows)),
        )
        sample[FIRST_LOG:] = np.concatenate([self.logs[:, padded], self.signs[:, padded]])
        return sample


def _leaves(space: Space, data: Dataset, shifted: bool) -> tuple[list[Leaf], np.ndarray]:
    """The inputs, the features without params, and the known numbers that have a unit, with their values."""
    (hole,), leaves, columns = space.spec.holes, [], []
    for token, signature in zip(hole.tokens, space.signatures, strict=False):
        dimension = signature.result or Dimension()
        if token.kind in (Kind.INPUT, Kind.FEATURE) or (token.kind is Kind.KNOWN and dimension):
            expr = written_token(hole, token, [])
            names = {node.name for node in walk(expr) if isinstance(node, Symbol)}
            if names <= {*data.inputs, "pi"} and not dimension.unknowns:
                column = np.broadcast_to(evaluate(expr, data.inputs), data.rows)
                origin = column.min() - tuning.MARGIN * np.ptp(column) if shifted and is_far(column) else 0.0
                column = column - origin
                signed = column.min() < 0 or np.mean(column == 0) >= tuning.FEW_ZEROS
                if column.any():
                    leaves.append(Leaf(token.name, expr, dimension, bool(signed), float(origin)))
                    columns.append(column)
    return leaves, np.array(columns).reshape(len(leaves), data.rows)


def _groups(space: Space, leaves: Sequence[Leaf]) -> tuple[np.ndarray, np.ndarray]:
    """The plainest of several bases of groups, and a power law with the target's dimension."""
    spec, rng = space.spec, np.random.default_rng(0)

    def row(powers: Mapping[int, Fraction]) -> list[float]:
        return [float(powers.get(i, 0)) for i in range(len(leaves))]

    found = []
    if spec.units and spec.equation.target and not carries_units(spec.holes[0]):
        dimensions = {i: leaf.dimension for i, leaf in enumerate(leaves)}
        positive = [i for i, leaf in enumerate(leaves) if not leaf.signed]
        for _ in range(tuning.ORDERS_TRIED):
            order = rng.permutation(positive).tolist()
            if basis := buckingham(spec.equation.target.unit.dimension, dimensions, order):
                groups = np.reshape([*map(row, basis.groups.values())], (len(basis.groups), len(leaves)))
                found.append((groups, np.array(row(basis.scale))))
    plain = np.eye(len(leaves)), np.zeros(len(leaves))
    return min(found, key=lambda basis: np.abs(basis[0]).sum() + 4 * (basis[0] % 1 != 0).sum(), default=plain)
