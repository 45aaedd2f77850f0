"""An LSTM of two one-hot inputs, a step at a time, compiled, since torch spends longer on starting one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from udsr_dsl.numerics import lanes as v
from udsr_dsl.numerics.float32 import tanh
from udsr_dsl.numerics.jit import inlined, keep_apart, kernel
from udsr_dsl.numerics.lanes import LANES_32, load, row_of, store
from udsr_dsl.numerics.memory import aligned_zeros

# The gates are, in torch's order: input, forget, candidate and output. A sigmoid is (1 + tanh(x / 2)) / 2.
_GATE_SCALES = np.array([[0.5], [0.5], [1.0], [0.5]], np.float32)
_BLOCK = 2 * LANES_32  # gates at a time: they keep the multipliers busy, and their weights stay in the cache
_AT_ONCE = 16  # sequences that use a block's weights before the next block is loaded


@inlined
def _fill_gates(
    weights: np.ndarray, units: int, live: np.ndarray, before: np.ndarray, first: int, gates: np.ndarray
) -> None:
    """For the sequences from `first` on. Those that branched off one share its recurrent part."""
    height = weights.shape[1]
    for block in range(len(weights)):
        one = other = v.spread_like(row_of(gates, 0, 0), 0.0)
        for k in range(first, min(first + len(gates), live.shape[1])):
            if k == first or live[2, k] != live[2, k - 1]:
                one = other = v.spread_like(row_of(gates, 0, 0), 0.0)
                hidden, recurrent = row_of(before, live[2, k], 0), row_of(weights, block * height, 0)
                for j in range(units):
                    one = v.fma(load(recurrent, j * _BLOCK), hidden[j], one)
                    other = v.fma(load(recurrent, j * _BLOCK + LANES_32), hidden[j], other)
            parent = row_of(weights, block * height + units + live[0, k], 0)
            sibling = row_of(weights, block * height + (units + height) // 2 + live[1, k], 0)
            out = row_of(gates, k - first, block * _BLOCK)
            store(out, 0, tanh(one + load(parent, 0) + load(sibling, 0)))
            store(out, LANES_32, tanh(other + load(parent, LANES_32) + load(sibling, LANES_32)))


@kernel
def _step(
    weights: np.ndarray,
    head: np.ndarray,
    live: np.ndarray,
    memories: tuple[np.ndarray, np.ndarray],
    gates: np.ndarray,
    logits: np.ndarray,
) -> None:
    """The rows of `live` are the two inputs and the places a step ago. A memory holds output and cell."""
    keep_apart()
    units, padded = len(head) - 1, memories[0].shape[1] // 2
    for k in range(len(logits)):
        if k % len(gates) == 0:
            _fill_gates(weights, units, live, memories[0], k, gates)
        before, now = row_of(memories[0], live[2, k], 0), row_of(memories[1], k, 0)
        own = row_of(gates, k % len(gates), 0)
        for r in range(0, padded, LANES_32):  # the lanes past the last unit are never read
            kept = v.fma(load(own, units + r), 0.5, 0.5) * load(before, padded + r)
            cell = v.fma(v.fma(load(own, r), 0.5, 0.5), load(own, 2 * units + r), kept)
            store(now, padded + r, cell)
            store(now, r, v.fma(load(own, 3 * units + r), 0.5, 0.5) * tanh(cell))
        for r in range(0, head.shape[1], LANES_32):
            sums = load(row_of(head, units, 0), r)
            for j in range(units):
                sums = v.fma(load(row_of(head, j, 0), r), now[j], sums)
            store(row_of(logits, k, 0), r, sums)


def _padded(table: np.ndarray, lanes: int = LANES_32) -> np.ndarray:
    """With its last axis in whole vectors."""
    out = aligned_zeros((*table.shape[:-1], -(-table.shape[-1] // lanes) * lanes), np.float32)
    out[..., : table.shape[-1]] = table
    return out


class Stepper:
    """Many sequences side by side. `network` has torch's four arrays, a linear head, and the first state."""

    def __init__(self, network: Sequence[np.ndarray]) -> None:
        inputs, recurrent, bias, more_bias, head, head_bias, *start = network
        self._tokens, units = head.shape
        rows = np.concatenate([recurrent.T, inputs.T + (bias + more_bias) / 2])  # two inputs are always on
        gates = _padded((rows.reshape(len(rows), 4, units) * _GATE_SCALES).reshape(len(rows), -1), _BLOCK)
        blocks = gates.reshape(len(rows), -1, _BLOCK)
        self._weights = aligned_zeros((blocks.shape[1], len(rows), _BLOCK), np.float32)
        self._weights[:] = blocks.swapaxes(0, 1)
        self._head = _padded(np.vstack([head.T, head_bias]))
        self._memory = self._start = _padded(np.array(start)).reshape(1, -1)
        self._gates = aligned_zeros((_AT_ONCE, 2 * self._start.size), np.float32)

    def __call__(self, t: int, relatives: np.ndarray, survivors: np.ndarray) -> np.ndarray:
        """The logits of step t. `survivors` says where each sequence stood a step ago."""
        before = self._memory if t else self._start
        self._memory = np.empty((len(survivors), self._start.size), np.float32)
        logits = np.empty((len(survivors), self._head.shape[1]), np.float32)
        live = np.concatenate([relatives, survivors[None] * (t > 0)])
        _step(self._weights, self._head, live, (before, self._memory), self._gates, logits)
        return logits[:, : self._tokens]
