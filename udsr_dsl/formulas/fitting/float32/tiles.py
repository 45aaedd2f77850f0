"""The rows of a sample in float32, in tiles that also hold a program's values on them.

`tiles` is indexed [tile, row, data row]. The rows of a tile are the instructions' values, then scratch, and
then those of the sample. Derivatives are needed for one tile at a time, so all use the first tile's scratch.
"""

from __future__ import annotations

import numpy as np

from udsr_dsl.formulas.fitting import tuning
from udsr_dsl.formulas.fitting.workspace import TARGET, WEIGHT
from udsr_dsl.numerics.jit import inlined
from udsr_dsl.numerics.lanes import LANES_32, Row, row_of
from udsr_dsl.numerics.memory import aligned_zeros

MOST_INSTRUCTIONS, MOST_NUMBERS = 128, 32
MOST_COLUMNS = 2_048  # the products of each with each are kept
_WIDEST = 256  # data rows in a tile, so that a program's values stay in the first-level cache

ADJOINTS = MOST_INSTRUCTIONS  # a row for each instruction, and then one for each number
SPARE, RESIDUAL, GOAL, SLOPE, SAMPLE = (ADJOINTS + MOST_INSTRUCTIONS + MOST_NUMBERS + k for k in range(5))


def is_moderate(sample: np.ndarray, inputs: list[np.ndarray], numbers: np.ndarray) -> bool:
    """Whether float32 keeps what a law would turn on: no size is extreme, and no column nearly constant."""
    counted = sample[WEIGHT] > 0
    errors = 1 / (sample[WEIGHT, counted] * np.sqrt(counted.sum()))  # those that would give a loss of 1
    sizes = np.concatenate([errors, np.abs(numbers), [np.abs(x).max() for x in inputs]])
    offsets = [np.abs(x).max() / np.ptp(x) for x in inputs if np.ptp(x)]
    offsets.append(np.sqrt(np.mean((sample[TARGET, counted] / errors) ** 2)))
    in_range = np.abs(np.log10(sizes[sizes != 0])) <= tuning.MODERATE_DECADES
    return bool(in_range.all() and max(offsets) <= tuning.MODERATE_OFFSET)


def tiled(sample: np.ndarray) -> np.ndarray:
    """It is padded to whole tiles with copies of the last data row, of weight 0."""
    height, rows = sample.shape
    count = -(-rows // _WIDEST)
    width = -(-rows // (count * LANES_32)) * LANES_32
    padded = np.pad(sample, [(0, 0), (0, count * width - rows)], "edge")
    padded[WEIGHT, rows:] = 0
    tiles = aligned_zeros((count, SAMPLE + height, width), np.float32)
    with np.errstate(all="ignore"):
        tiles[:, SAMPLE:] = padded.reshape(height, count, width).swapaxes(0, 1)
    return tiles


@inlined
def row(tiles: np.ndarray, tile: int, index: int) -> Row:
    return row_of(tiles, tile * tiles.shape[1] + index, 0)


@inlined
def operand(tiles: np.ndarray, tile: int, home: int, index: int) -> Row:
    """An operand's values on a tile, when those of the instructions stand in the tile `home`."""
    return row(tiles, home if index >= 0 else tile, index if index >= 0 else SAMPLE + ~index)
