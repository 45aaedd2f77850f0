"""Where the data or the time allow no firm answer, the result does not pretend to one."""

import numpy as np
import pytest

import udsr_dsl
from udsr_dsl.matrices.family import summary

LOW_RANK = udsr_dsl.compile("use matrices; grammar { G -> G G + G }")


def noise(rows=40, columns=12):
    return np.random.default_rng(0).normal(size=(rows, columns))


def search(data):
    return LOW_RANK.run(data, evaluations=1, seed=0, jobs=1)


def test_without_structure_a_cell_is_filled_with_the_mean_and_not_with_noise():
    matrix = noise()
    matrix[::3, 2] = np.nan
    result = search(matrix)
    assert result.structure == "G"
    assert np.abs(result.predict(matrix)[::3, 2]).max() < 0.3
    with pytest.raises(udsr_dsl.DataError, match="has 13 columns"):
        result.predict(noise(columns=13))


@pytest.mark.parametrize("hidden", [0, 0.6])
def test_empty_cells_do_not_raise_the_printed_rank(hidden):
    rng = np.random.default_rng(1)
    matrix = rng.normal(size=(100, 3)) @ rng.normal(size=(3, 60)) + noise(100, 60) / 2
    matrix[rng.random(matrix.shape) < hidden] = np.nan
    assert "rank 3;" in summary(search(matrix))[1].text


def test_a_wild_cell_and_a_censored_column_are_named():
    matrix = noise()
    matrix[3, 4] = 50
    columns = {f"c{i}": column for i, column in enumerate(matrix.T)}
    notes = " ".join(search({"lead": ["<LOD"] * 25 + ["0.5"] * 15} | columns).notes)
    assert "50 in 'c4' on row 4" in notes and "'lead' holds more text than numbers" in notes
