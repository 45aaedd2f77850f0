"""What is known of each fitted number before the fit, and how a workspace is told."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.formulas.fitting.interpreter import REWEIGHTINGS
from udsr_dsl.formulas.fitting.workspace import Work
from udsr_dsl.language.bound import BoundSpec, Param
from udsr_dsl.numerics.likelihoods import Likelihood
from udsr_dsl.units.dimensions import Dimension


class Unknown(NamedTuple):
    """`size_hint` is its likely magnitude, and `pull` is 1 over the width of a prior about `start`."""

    start: float = 1.0
    size_hint: float = 1.0
    lower: float = -math.inf
    upper: float = math.inf
    pull: float = 0.0


def unknowns_of(spec: BoundSpec, datasets: Sequence[Dataset]) -> dict[str, Unknown]:
    """A param without a start takes the size that the equations' columns suggest for its dimension."""
    columns = []
    for equation, data in zip(spec.equations, datasets, strict=True):
        assert equation.target is not None
        cells = [*((c, data.inputs[c.name]) for c in spec.inputs), (equation.target, data.target)]
        columns += [(column.unit.dimension, x) for column, x in cells if x.any()]
    return {param.name: _unknown(param, _likely_size(param.unit.dimension, columns)) for param in spec.params}


def _likely_size(dimension: Dimension, columns: Sequence[tuple[Dimension, np.ndarray]]) -> float:
    if not dimension or dimension.unknowns:
        return 1.0
    columns = [pair for pair in columns if pair[0] == dimension] or columns
    bases = sorted({name for form, _ in columns for name, _ in form.items})
    powers = np.array([[float(form.exponent(base)) for base in bases] for form, _ in columns])
    sizes = np.linalg.lstsq(powers, [np.log(np.median(np.abs(x[x != 0]))) for _, x in columns])[0]
    return math.exp(np.clip(sizes @ [float(dimension.exponent(base)) for base in bases], -300, 300))


def _unknown(param: Param, size: float) -> Unknown:
    (low, high), start = param.range, param.start
    if start is None and low < size < high:
        start = size
    elif start is None:
        end = low if low > -math.inf else high
        step = math.copysign(max(size, abs(end)), low + high)
        start = (low + high) / 2 if high - low < math.inf else end + step
    return Unknown(
        start, abs(start) or param.prior or size, low, high, 1 / param.prior if param.prior else 0.0
    )


def install(
    work: Work, likelihood: Likelihood, slots: Sequence[Unknown], per_group: int, groups: int
) -> None:
    """Of the named `slots`, the first `per_group` have a value for each group."""
    table = [*slots[:per_group]] * groups + [*slots[per_group:]]
    work["per_group"], work["grouped"], work["named"] = per_group, per_group * groups, len(table)
    for field, column in zip(Unknown._fields, zip(*table, strict=True), strict=False):
        work[field][: len(table)] = column
    work["has_priors"] = any(unknown.pull for unknown in table)
    work["reweighting"] = REWEIGHTINGS.get(likelihood.name, -1)
    work["inverted_zero"] = likelihood.inverted_zero
    work["loss_per_chi2"], work["observations"] = likelihood.loss_per_chi2, likelihood.rows


def in_order(groups: Mapping[str, Sequence[float]], shared: Mapping[str, float]) -> list[float]:
    """Values in the order of a workspace's parameters."""
    return [*(value for group in zip(*groups.values(), strict=True) for value in group), *shared.values()]


def named_values(work: Work, slots: Sequence[str]) -> tuple[dict[str, tuple[float, ...]], dict[str, float]]:
    """The reverse of `in_order`, from a workspace."""
    per_group, grouped = work["per_group"], work["grouped"]
    numbers = work["parameters"][: work["named"]].tolist()
    groups = {name: tuple(numbers[i:grouped:per_group]) for i, name in enumerate(slots[:per_group])}
    return groups, dict(zip(slots[per_group:], numbers[grouped:], strict=True))
