"""Dimensions that the data show and no unit states.

If scaling some inputs together only scales the target, then by Euler's theorem the slopes in their logarithms
and the target itself are linearly related. Each relation gives a base dimension, and takes one input away.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from udsr_dsl.formulas.components.aif import tuning
from udsr_dsl.formulas.components.aif.significance import weigh
from udsr_dsl.formulas.components.aif.structure import Structure
from udsr_dsl.formulas.components.aif.surrogate import keeps_sign
from udsr_dsl.units.dimensions import DIMENSIONLESS, Dimension


def apparent_dimensions(structure: Structure) -> tuple[Dimension, dict[str, Dimension]] | None:
    """Those of the target and the inputs, or None if the data show no relation.

    Inputs are set aside until the target and the slopes in those explain the slope in every other one.
    """
    names, (values, slopes) = list(structure.data.inputs), structure.logarithmic()
    aside = [i for i, x in enumerate(structure.x.T) if not keeps_sign(x)]
    while rest := [i for i in range(len(names)) if i not in aside]:
        known = np.dstack([values, slopes[..., aside]])
        fits = {i: _relation(slopes[..., i], known) for i in rest}
        misfits = {i: misfit for i, (misfit, powers) in fits.items() if not powers}
        if (
            misfits or not aside
        ):  # a mere power law still leaves one input, for its function to hold the scale
            aside.append(max(misfits, key=misfits.__getitem__, default=rest[0]))
            continue
        bases = {f"[{names[i]}]": powers for i, (_, powers) in fits.items()}
        target, *others = (
            Dimension.of({base: p[k] for base, p in bases.items()}) for k in range(1 + len(aside))
        )
        found = {names[i]: Dimension.of({f"[{names[i]}]": 1}) for i in rest}
        found |= {names[i]: DIMENSIONLESS - dimension for i, dimension in zip(aside, others, strict=True)}
        return target, {name: found[name] for name in names}
    return None


def _relation(slope: np.ndarray, known: np.ndarray) -> tuple[float, list[Fraction]]:
    """How far the best combination of the `known` misses the slope, and simple weights, if any fit."""
    size = np.abs(slope[0]) + tuning.TOLERANCE * np.abs(known[0, :, 0])
    weights = np.zeros(known.shape[-1])
    for _ in range(2):  # the errors depend on the weights
        misses = slope - known @ weights
        errors = np.sqrt(np.mean((misses[1:] - misses[0]) ** 2, axis=0)) + tuning.TOLERANCE * size
        weights = np.linalg.lstsq(known[0] / errors[:, None], slope[0] / errors)[0]
    for denominator in tuning.DENOMINATORS:
        rounded = np.round(weights * denominator)
        near = np.abs(weights - rounded / denominator).max() < tuning.ROUNDING / denominator
        if near and rounded.any() and weigh(slope - known @ rounded / denominator, size).supports():
            return 0.0, [Fraction(int(numerator), denominator) for numerator in rounded]
    return weigh(slope - known @ weights, size).misfit, []
