"""Adam in functional form, since constructing `torch.optim.Adam` imports a compiler for over a second."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """`means` and `squares` hold a tensor for each weight, and are views of the two rows of `moments`."""

    def __init__(
        self, weights: list[Tensor], beta2: float, moments: np.ndarray | None = None, steps: int = 0
    ) -> None:
        self._weights, self._beta2 = [weight.requires_grad_() for weight in weights], beta2
        sizes = [weight.numel() for weight in weights]
        moments = np.zeros((2, sum(sizes)), np.float32) if moments is None else moments
        self.moments = torch.tensor(moments, device=weights[0].device)
        self.means, self.squares = (
            [part.view_as(weight) for part, weight in zip(row.split(sizes), weights, strict=True)]
            for row in self.moments
        )
        self.steps = [torch.tensor(float(steps)) for _ in weights]

    def descend(self, loss: Tensor, rate: float, longest: float | None = None) -> None:
        """One step. A gradient that is longer than `longest` is shortened to it."""
        gradients = list(torch.autograd.grad(loss, self._weights))
        if longest:
            scale = (longest / torch.cat([part.flatten() for part in gradients]).norm()).clamp(max=1)
            gradients = [part * scale for part in gradients]
        with torch.no_grad():
            adam(
                self._weights, gradients, self.means, self.squares, [], self.steps, lr=rate,
                beta1=0.9, beta2=self._beta2, eps=1e-8, weight_decay=0.0, amsgrad=False, maximize=False,
                foreach=self.moments.is_cuda,
            )  # fmt: skip
