"""The controller's LSTM: one-hot parent and sibling in, a logit for each token out."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from udsr_dsl.numerics.lstm import Stepper


class Network(NamedTuple):
    """Plain tensors, because torch's layers would draw from its global generator.

    The last two are the initial state, which a search does not train.
    """

    input_weight: Tensor
    recurrent_weight: Tensor
    input_bias: Tensor
    recurrent_bias: Tensor
    head_weight: Tensor
    head_bias: Tensor
    hidden: Tensor
    cell: Tensor

    @classmethod
    def blank(cls, tokens: int) -> Network:
        """Without units: it adds nothing to the priors."""
        shapes = [(0, 2 * (tokens + 1)), (0, 0), (0,), (0,), (tokens, 0), (tokens,), (0,), (0,)]
        return cls(*(torch.zeros(shape, dtype=torch.float32) for shape in shapes))

    def widened(self, units: int, rng: np.random.Generator) -> Network:
        """The same policy with at least `units` units. The new ones are silent until they are trained."""
        tokens, old = self.head_weight.shape
        if (new := units - old) <= 0:
            return self

        def by_gate(rows: Tensor) -> Tensor:
            gates = rows.unflatten(0, (4, old))
            return torch.cat([gates, rows.new_zeros(4, new, *rows.shape[1:])], 1).flatten(0, 1)

        bound = math.sqrt(6 / (units + tokens))
        head = torch.from_numpy(rng.uniform(-bound, bound, (tokens, new))).float()
        return Network(
            by_gate(self.input_weight),
            functional.pad(by_gate(self.recurrent_weight), (0, new)),
            by_gate(self.input_bias),
            by_gate(self.recurrent_bias),
            torch.cat([self.head_weight, head], 1),
            self.head_bias,
            functional.pad(self.hidden, (0, new)),
            functional.pad(self.cell, (0, new)),
        )

    @property
    def weights(self) -> list[Tensor]:
        return list(self[:-2])

    def stepper(self) -> Stepper:
        """The policy for sampling, with the weights as they are now."""
        return Stepper([part.detach().numpy() for part in self])

    def _one_hot(self, relatives: Tensor) -> Tensor:
        return functional.one_hot(relatives, len(self.head_bias) + 1).flatten(-2).float()

    def logits(self, relatives: Tensor) -> Tensor:
        """For whole sequences: [expression, step, 2] to [expression, step, token]."""
        state = [part.repeat(1, len(relatives), 1) for part in (self.hidden, self.cell)]
        hidden = torch.lstm(self._one_hot(relatives), state, self[:4], True, 1, 0.0, True, False, True)[0]
        return functional.linear(hidden, self.head_weight, self.head_bias)
