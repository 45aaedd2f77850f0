"""Errors of constants where the noise has both an even part and one in proportion to the target.

An instrument's noise usually has. A fit that assumes one part alone is still unbiased, but its curvature
gives wrong errors. Those here follow from how much each row moves each number.
"""

from __future__ import annotations

import numpy as np

from udsr_dsl.formulas.fitting.orthogonal import MOST_CELLS, linearised
from udsr_dsl.formulas.fitting.refitter import Fit, Refitter

_EVIDENCE = 6.0  # twice the gain in log likelihood, which luck gives in under one table of 100
_TURNS = 40  # sizes of the target that are tried as the one at which the two parts are equal
_BEYOND = 10.0  # times the target's range, over which they are spread
_FEWEST_SPARE = 10  # rows beyond the numbers; fewer show nothing of how the noise varies
_OWN_FIT = 0.99  # the leverage of a row that is fitted so closely that its residual says nothing


def uneven_covariance(fit: Fit, refitter: Refitter, free: np.ndarray, axes: np.ndarray) -> np.ndarray | None:
    """Of the `free` numbers, whose inverse curvature is `axes @ axes.T`. None if one part will do."""
    data, likelihood = refitter.data, refitter.likelihood
    is_known = likelihood.absolute or data.input_errors or fit.loss <= likelihood.floor
    has_priors = any(refitter.unknown(fit.formula, name).pull for name in fit.names)
    if is_known or has_priors or not (len(free) + _FEWEST_SPARE <= data.rows < MOST_CELLS / len(fit.names)):
        return None
    slopes, residuals = linearised(fit, refitter)
    shares = slopes[:, free] @ axes
    leverages = (shares**2).sum(axis=1)
    telling, squares = leverages < _OWN_FIT, residuals**2 / (1 - np.minimum(leverages, _OWN_FIT))
    sizes = np.abs(np.broadcast_to(fit.formula.predict(data), data.rows))
    if not (sizes.max() > 0 and squares[telling].any()):
        return None
    sizes = np.maximum(sizes / sizes.max(), 1e-100)

    def shape(turn: float) -> np.ndarray:
        """The part that the fit's weights leave out is added to the one that they assume."""
        return 1 + (turn / sizes if likelihood.error_power else sizes / turn) ** 2

    def cost(variances: np.ndarray) -> float:
        return float(np.log(variances * np.mean((squares / variances)[telling]))[telling].sum())

    best = min(map(shape, np.geomspace(sizes.min() / _BEYOND, _BEYOND, _TURNS)), key=cost)
    if not cost(np.ones(data.rows)) - cost(best) > _EVIDENCE:
        return None
    moves = axes @ shares.T
    return np.asarray(moves * best * np.mean((squares / best)[telling]) @ moves.T)
