"""An LSTM of two one-hot inputs, a step at a time, compiled, since torch spends longer on starting one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.float32 import tanh
from udsr_dsl.numerics.jit import keep_apart, kernel
from udsr_dsl.numerics.lanes import LANES_32, load, row_of, store
from udsr_dsl.numerics.memory import aligned_zeros

# The gates are, in torch's order: input, forget, candidate and output. A sigmoid is (1 + tanh(x / 2)) / 2.
_GATE_SCALES = np.array([[0.5], [0.5], [1.0], [0.5]], np.float32)
_BLOCK = 2 * LANES_32  # gates at a time: they keep the multipliers busy, and their weights stay in the cache


@kernel
def _step(
    weights: np.ndarray,
    head: np.ndarray,
    live: np.ndarray,
    memory: np.ndarray,
    activations: np.ndarray,
    logits: np.ndarray,
) -> None:
    """The rows of `live` are the two inputs and the places a step ago."""
    keep_apart()
    units, padded, height = len(head) - 1, memory.shape[1] // 2, weights.shape[1]
    for block in range(len(weights)):
        for k in range(len(logits)):
            parent = row_of(weights, block * height + units + live[0, k], 0)
            sibling = row_of(weights, block * height + (units + height) // 2 + live[1, k], 0)
            one, other = load(parent, 0) + load(sibling, 0), load(parent, LANES_32) + load(sibling, LANES_32)
            before, recurrent = row_of(memory, live[2, k], 0), row_of(weights, block * height, 0)
            for j in range(units):
                one = v.fma(load(recurrent, j * _BLOCK), before[j], one)
                other = v.fma(load(recurrent, j * _BLOCK + LANES_32), before[j], other)
            store(row_of(activations, k, block * _BLOCK), 0, tanh(one))
            store(row_of(activations, k, block * _BLOCK), LANES_32, tanh(other))
    for k in range(len(logits)):
        before, now, gates = row_of(memory, live[2, k], 0), row_of(memory, k, 0), row_of(activations, k, 0)
        for r in range(0, padded, LANES_32):
            kept = v.fma(load(gates, padded + r), 0.5, 0.5) * load(before, padded + r)
            cell = v.fma(v.fma(load(gates, r), 0.5, 0.5), load(gates, 2 * padded + r), kept)
            store(now, padded + r, cell)
            store(now, r, v.fma(load(gates, 3 * padded + r), 0.5, 0.5) * tanh(cell))
        for r in range(0, head.shape[1], LANES_32):
            sums = load(row_of(head, units, 0), r)
            for j in range(units):
                sums = v.fma(load(row_of(head, j, 0), r), now[j], sums)
            store(row_of(logits, k, 0), r, sums)


def _padded(table: np.ndarray) -> np.ndarray:
    """With its last axis in whole vectors."""
    out = aligned_zeros((*table.shape[:-1], -(-table.shape[-1] // LANES_32) * LANES_32), np.float32)
    out[..., : table.shape[-1]] = table
    return out


class Stepper:
    """Many sequences side by side. `network` has torch's four arrays, a linear head, and the first state."""

    def __init__(self, network: Sequence[np.ndarray]) -> None:
        inputs, recurrent, bias, more_bias, head, head_bias, *start = network
        self._tokens, units = head.shape
        rows = np.concatenate([recurrent.T, inputs.T + (bias + more_bias) / 2])  # two inputs are always on
        blocks = _padded(rows.reshape(len(rows), 4, units) * _GATE_SCALES).reshape(len(rows), -1, _BLOCK)
        self._weights = aligned_zeros((blocks.shape[1], len(rows), _BLOCK), np.float32)
        self._weights[:] = blocks.swapaxes(0, 1)
        self._head = _padded(np.vstack([head.T, head_bias]))
        self._memory = self._start = _padded(np.array(start)).reshape(1, -1)

    def __call__(self, t: int, relatives: np.ndarray, survivors: np.ndarray) -> np.ndarray:
        """The logits of step t. `survivors` says, in rising order, where each sequence stood a step ago."""
        if t == 0:
            self._memory = self._start.repeat(len(survivors), axis=0)
            self._gates = aligned_zeros((len(survivors), 2 * self._start.size), np.float32)
        logits = np.empty((len(survivors), self._head.shape[1]), np.float32)
        live = np.concatenate([relatives, survivors[None]])
        _step(self._weights, self._head, live, self._memory, self._gates, logits)
        return logits[:, : self._tokens]
