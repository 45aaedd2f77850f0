"""A kernel with its noise, the limits of its values, its score, and its form in files."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from udsr_dsl.kernels.covariance import LEAST_NOISE
from udsr_dsl.kernels.kernel import NO_COLUMN, PARAMETERS, Kernel, combined, free_values, strength
from udsr_dsl.kernels.sample import Extent, Sample

NO_NOISE = -80.0  # the log variance of the fitted noise where the data state their errors
_FEW_ROWS = 40
_MARGIN = 0.03  # of the range: so close to an end, nothing could be learnt about one side of a change
# A period or a place is picked out of many, and pinned down faster than other parameters as rows are added.
_COUNTED_TWICE = ("log_period", "location", "start", "end")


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


def with_one_noise(model: Model) -> Model:
    """A WN that is a term of the whole kernel joins the fitted noise."""
    terms = model.kernel.children if model.kernel.kind == "+" else ()
    others = [term for term in terms if term.kind != "WN"]
    if len(others) in (0, len(terms)) or model.noise == NO_NOISE:
        return model
    noises = [term for term in terms if term.kind == "WN"]
    return Model(combined("+", others), strength(combined("+", [*noises, model.whole.children[1]])))


def parameter_count(kernel: Kernel, sample: Sample) -> int:
    """As BIC counts them. Noise that stands beside the fitted noise, and alone, is the same thing."""
    count = sum(free_values(kernel)) + (sample.errors is None and kernel.kind != "WN")
    for node in kernel.walk():
        count += sum(name in _COUNTED_TWICE for name in PARAMETERS[node.kind])
        if node.kind == "*":  # only the product of the factors' scales matters
            count -= max(0, sum(bool(factor.children) for factor in node.children) - 1)
    return count


def penalty(kernel: Kernel, sample: Sample) -> float:
    """BIC's, and the cost of saying which input each token is on, beyond one SE on each."""
    placed = [node for node in kernel.walk() if node.column != NO_COLUMN]
    choices = len(placed) - len({node.column for node in placed if node.kind == "SE"})
    count, rows = parameter_count(kernel, sample), sample.rows
    # BIC is asymptotic. On few rows it takes AICc's correction, without which noise passes for a cycle.
    correction = 2 * count * (count + 1) / max(rows - count - 1, 1) if rows < _FEW_ROWS else 0.0
    return count * math.log(rows) + correction + 2 * choices * math.log(len(sample.points))


def limits_of(name: str, extent: Extent) -> tuple[float, float]:
    match name:
        case "log_variance":
            return -25.0, 7.0
        case "log_length":
            return math.log(0.7 * extent.gap), math.log(100 * extent.span)
        case "log_alpha":
            return math.log(0.01), math.log(1000)
        case "log_smoothness":
            return math.log(0.15), math.log(10)
        case "log_period":
            return math.log(2 * extent.gap), math.log(max(2 * extent.gap, extent.span / 2))
        case "log_steepness":
            return math.log(20 / extent.span), math.log(max(20 / extent.span, 8 / extent.gap))
        case "angle":
            return -math.inf, math.inf
    return extent.low + _MARGIN * extent.span, extent.high - _MARGIN * extent.span


def limits(kernel: Kernel, sample: Sample) -> list[tuple[float, float]]:
    """Of each value of the kernel, and then of the noise."""
    own = [
        limits_of(name, sample.extents[node.column])
        for node in kernel.walk()
        for name in PARAMETERS[node.kind]
    ]
    return [*own, (math.log(LEAST_NOISE), 3.0) if sample.errors is None else (NO_NOISE, NO_NOISE)]


def plain_model(model: Model) -> dict[str, Any]:
    scores = {
        "negative_log_likelihood": model.misfit,
        "bic": model.bic,
        "r2": model.r2,
        "error_bic": model.error,
    }
    return {"kernel": plain_kernel(model.kernel), "log_noise_variance": model.noise, **scores}


def read_model(plain: Mapping[str, Any]) -> Model:
    numbers = (
        float(plain[name])
        for name in ("log_noise_variance", "negative_log_likelihood", "bic", "r2", "error_bic")
    )
    return Model(read_kernel(plain["kernel"]), *numbers)


def plain_kernel(kernel: Kernel) -> dict[str, Any]:
    plain = {"kind": kernel.kind, **dict(zip(PARAMETERS[kernel.kind], kernel.values, strict=True))}
    plain |= {"input": kernel.column} if kernel.column != NO_COLUMN else {}
    return plain | ({"children": list(map(plain_kernel, kernel.children))} if kernel.children else {})


def read_kernel(plain: Mapping[str, Any]) -> Kernel:
    values = tuple(float(plain[name]) for name in PARAMETERS[plain["kind"]])
    children = tuple(map(read_kernel, plain.get("children", ())))
    return Kernel(plain["kind"], int(plain.get("input", NO_COLUMN)), values, children)
