"""The marginal likelihood on a torch device, in float64, with derivatives by automatic differentiation."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import grad

from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.kernels.kernel import Kernel, covariance
from udsr_dsl.kernels.likelihood import Contraction, Solution
from udsr_dsl.kernels.sample import LEVEL, Sample


def device_named(name: str) -> torch.device:
    try:
        torch.linalg.cholesky(torch.eye(1, dtype=torch.float64, device=name)).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        message = f"cannot compute in float64 on the device {name!r}: {str(error).splitlines()[0][:160]}"
        hint = "leave out `--device` to use the processor, or name one that torch has, such as cuda:0"
        raise SpecError(Diagnostic("no-device", message, hint=hint)) from None
    return torch.device(name)


class TorchLikelihood(threading.local):
    def __init__(self, sample: Sample, device: torch.device) -> None:
        self.sample, self._device = sample, device
        self._points, self._target = self._tensor(sample.points), self._tensor(sample.target)
        self._known = torch.diag(self._tensor(sample.known_noise)) + LEVEL
        self._same = torch.eye(sample.rows, dtype=torch.float64, device=device)

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float64, device=self._device)

    def _matrix(self, kernel: Kernel, values: torch.Tensor) -> torch.Tensor:
        a, b = self._points[:, :, None], self._points[:, None, :]
        return covariance(kernel.taking(iter(values)), a, b, self._same, torch).expand_as(self._same)

    def load(self, kernel: Kernel, free: Sequence[bool]) -> None:
        self._kernel, self._free = kernel, np.flatnonzero(free).tolist()

    def value(self, values: np.ndarray) -> float:
        self._values = self._tensor(values).requires_grad_()
        self._covariance = self._matrix(self._kernel, self._values)
        self._factor, failure = torch.linalg.cholesky_ex(self._covariance.detach() + self._known)
        if failure.item():
            return math.inf
        self._alpha = torch.cholesky_solve(self._target[:, None], self._factor)[:, 0]
        value = (self._factor.diagonal().log().sum() + self._target @ self._alpha / 2).item()
        return value + self.sample.normalisation if math.isfinite(value) else math.inf

    def solve(self) -> Solution:
        self._inverse = torch.cholesky_inverse(self._factor)
        (traces,) = grad(self._covariance, self._values, self._inverse, retain_graph=True)
        # The gradient of `probe` K alpha is linear in `probe`, and its slopes are the derivatives of K alpha.
        probe = torch.zeros_like(self._alpha, requires_grad=True)
        (linear,) = grad(self._covariance @ self._alpha, self._values, probe, create_graph=True)
        products = [grad(linear[i], probe, retain_graph=True)[0] for i in self._free]
        slopes = _contraction(traces[self._free], torch.stack(products), self._inverse)
        return Solution(self._alpha.cpu().numpy(), self._inverse.diagonal().cpu().numpy(), slopes)

    def inverse(self) -> Any:
        return self._inverse, self._alpha

    def contract(self, kernel: Kernel, inverse: Any) -> Contraction:
        (precision, alpha), matrix = inverse, self._matrix(kernel, self._tensor(kernel.vector()))
        return _contraction((matrix * precision).sum()[None], (matrix @ alpha)[None], precision)


def _contraction(traces: torch.Tensor, products: torch.Tensor, inverse: torch.Tensor) -> Contraction:
    return Contraction(*(part.cpu().numpy() for part in (traces, products, products @ inverse)))
