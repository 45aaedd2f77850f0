"""A kernel with its noise: its score, and its form in files."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from udsr_dsl.kernels.kernel import NO_COLUMN, Kernel, free_values, plain_kernel, read_kernel
from udsr_dsl.kernels.sample import Sample

NO_NOISE = -80.0  # the log variance of the fitted noise where the data state their errors
_FEW_ROWS = 40  # BIC is asymptotic. On fewer it takes AICc's correction, or noise would pass for a cycle
_PART = 4.0  # of BIC, for being the best of the kinds and places that a search tries: about 2 ln 7
_SAVED = {
    "noise": "log_noise_variance",
    "misfit": "negative_log_likelihood",
    "bic": "bic",
    "r2": "r2",
    "error": "error_bic",
}


@dataclass(frozen=True)
class Model:
    """`noise` is a log variance, and `misfit` the negative log likelihood.

    `r2` is that of predicting each row from the others, and `error` the BIC of those errors at one variance.
    """

    kernel: Kernel
    noise: float
    misfit: float = math.inf
    bic: float = math.inf
    r2: float = 0.0
    error: float = math.inf

    @property
    def whole(self) -> Kernel:
        """The kernel and the noise, whose value comes last."""
        return Kernel("+", children=(self.kernel, Kernel("WN", values=(self.noise,))))

    @property
    def inputs(self) -> set[int]:
        return {one.column for one in self.kernel.walk()} - {NO_COLUMN}


def plain_model(model: Model) -> dict[str, Any]:
    return {"kernel": plain_kernel(model.kernel)} | {
        key: getattr(model, name) for name, key in _SAVED.items()
    }


def read_model(plain: Mapping[str, Any]) -> Model:
    return Model(read_kernel(plain["kernel"]), **{name: float(plain[key]) for name, key in _SAVED.items()})


def best_of_each(
    models: Iterable[Model], group: Callable[[Model], object], cost: Callable[[Model], float]
) -> list[Model]:
    """The model of least cost in each group, and the least first."""
    found: dict[object, Model] = {}
    for model in sorted(models, key=cost):
        found.setdefault(group(model), model)
    return list(found.values())


def penalty(kernel: Kernel, sample: Sample) -> float:
    """BIC's, and the cost of choosing: each part of a series, or else each input, beyond one SE on each."""
    nodes, rows = list(kernel.walk()), sample.rows
    # Noise that stands beside the fitted noise, and alone, is the same thing.
    count = sum(free_values(kernel)) + (sample.errors is None and kernel.kind != "WN")
    for node in nodes:
        count += sum(one.counts - 1 for one in node.parameters)
        if node.kind == "*":  # only the product of the factors' scales matters
            count -= max(0, sum(bool(factor.children) for factor in node.children) - 1)
    placed = [node for node in nodes if node.column != NO_COLUMN]
    choices = len(placed) - len({node.column for node in placed if node.kind == "SE"})
    parts = sum(node.kind not in "+*" for node in nodes) if len(sample.points) == 1 else 0
    correction = 2 * count * (count + 1) / max(rows - count - 1, 1) if rows < _FEW_ROWS else 0.0
    return count * math.log(rows) + correction + _PART * parts + 2 * choices * math.log(len(sample.points))
