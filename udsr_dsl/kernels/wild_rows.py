"""Choosing among kernels on several inputs when some rows lie far out.

The likelihood takes errors to be Gaussian. Where they are not, a kernel can gain much of it by suiting a few
rows, as by dropping the input that tells them apart, and predict new rows worse.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from udsr_dsl.kernels.likelihood import MarginalLikelihood, Solution
from udsr_dsl.kernels.model import Model
from udsr_dsl.kernels.optimiser import Optimiser

_HEAVY = 3.0  # standard errors of the kurtosis above a Gaussian's
_TRIED = 6  # of the likeliest kernels; each costs a factorisation

PASSED_OVER = (
    "Some rows lie far out, so a likelier kernel was passed over: it predicts left-out rows hardly better "
    "than the search's first."
)


def trusted(models: Sequence[Model], opening: Model, likelihood: MarginalLikelihood) -> Sequence[Model]:
    """The models, best first, from the first that predicts left-out rows one standard error better than
    `opening`. All are trusted if the errors of the best are Gaussian."""
    ahead = [model for model in models if model.bic < opening.bic][:_TRIED]
    if not ahead or not _has_heavy_tails(_solved(ahead[0], likelihood)):
        return models
    reference = _squares(_solved(opening, likelihood))
    for position, model in enumerate(ahead):
        gains = reference - _squares(_solved(model, likelihood))
        if gains.sum() > gains.std() * math.sqrt(len(gains)):
            return models[position:]
    return [opening, *(model for model in models if model.bic > opening.bic)]


def _solved(model: Model, likelihood: MarginalLikelihood) -> Solution:
    fit = Optimiser(model, likelihood)
    fit.advance(0, 0.0)
    return fit.solution


def _squares(solution: Solution) -> np.ndarray:
    """Of the errors in predicting each row from the others."""
    return (solution.alpha / solution.precisions) ** 2


def _has_heavy_tails(solution: Solution) -> bool:
    squares = solution.alpha**2 / solution.precisions
    return bool(np.mean(squares**2) / np.mean(squares) ** 2 > 3 + _HEAVY * math.sqrt(24 / len(squares)))
