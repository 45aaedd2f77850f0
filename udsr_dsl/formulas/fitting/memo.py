"""Remember scores by canonical form, so that a repeated expression is not fitted again.

The table is direct-mapped: an entry may be overwritten, which costs a refit and nothing else.
"""

from __future__ import annotations

import numpy as np

from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.fitting.candidates import Scores
from udsr_dsl.formulas.fitting.token_tables import ARITY, COMMUTES
from udsr_dsl.numerics.jit import kernel
from udsr_dsl.numerics.random import scramble

ENTRY = np.dtype([("key", "u8"), ("loss", "f8"), ("size", "i8")])
ENTRIES = 1 << 21


@kernel
def hash_expressions(table: np.ndarray, population: Population, stack: np.ndarray, keys: np.ndarray) -> None:
    """64-bit keys that ignore the order of the operands of + and *."""
    for i in range(len(keys)):
        top = 0
        for t in range(population.lengths[i] - 1, -1, -1):
            token = population.tokens[i, t]
            key = scramble(token + 1)
            for _ in range(table[token, ARITY]):
                top -= 1
                key = key + stack[top] if table[token, COMMUTES] else scramble(key) + stack[top]
            stack[top] = scramble(key)
            top += 1
        keys[i] = stack[0]
        for k in range(1, top):  # the trees of the other holes
            keys[i] = scramble(keys[i]) + stack[k]


@kernel
def recall(entries: np.ndarray, out: Scores, source: np.ndarray) -> None:
    """Fill in what is known. `source[i]` is -1 for that, else the first row that has the key of row i."""
    for i in range(len(source)):
        entry = entries[out.keys[i] % np.uint64(ENTRIES)]
        if entry.key != out.keys[i]:
            entry.key, entry.size = out.keys[i], ~i  # a negative size reserves the entry for row i
        source[i] = ~entry.size if entry.size < 0 else -1
        out.losses[i], out.sizes[i] = entry.loss, entry.size


@kernel
def remember(entries: np.ndarray, out: Scores, source: np.ndarray) -> None:
    for i in range(len(source)):
        if source[i] >= 0:
            out.losses[i], out.sizes[i] = out.losses[source[i]], out.sizes[source[i]]
            entry = entries[out.keys[i] % np.uint64(ENTRIES)]
            entry.key, entry.loss, entry.size = out.keys[i], out.losses[i], out.sizes[i]
