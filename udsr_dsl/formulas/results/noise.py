"""What a result assumed of the noise, and what it has to say about that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from udsr_dsl.family.digits import value_and_error
from udsr_dsl.numerics.likelihoods import LIKELIHOODS, Gaussian, Relative, is_too_small

_MOST_LISTED = 30  # rows in a sentence
_WORTH_TELLING = 1.25  # times an error; less is within what the error itself is known to
_RELATIVE = (
    "Small values of the target are known more closely than large ones, so the fit assumes relative noise, "
    "and R² and the RMSE are weighted by it. `noise gaussian` would weight all rows alike."
)


@dataclass(frozen=True)
class Scatter:
    """A standard deviation beyond the stated errors, and its own standard error."""

    value: float
    error: float


@dataclass(frozen=True)
class Noise:
    """`kind` is "gaussian", "relative" or "poisson", and was `chosen` by the run or else by the spec.

    `scatter` is in the target's unit, or under relative noise a share of it. `outliers` are positions among
    the data rows, from 0. `uncertain` holds the symbols of the columns that have a `sigma`.
    """

    kind: str = Gaussian.name
    scatter: Scatter | None = None
    outliers: tuple[int, ...] = ()
    chosen: bool = False
    uncertain: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "scatter": self.scatter and asdict(self.scatter),
            "outliers": [*self.outliers],
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Noise:
        """The reverse of `asdict`."""
        lists = {name: tuple(stored.get(name, ())) for name in ("outliers", "uncertain")}
        return cls(**{**stored, **lists, "scatter": stored.get("scatter") and Scatter(**stored["scatter"])})

    def __str__(self) -> str:
        stated = f" Errors are stated for {', '.join(self.uncertain)}." * bool(self.uncertain)
        found = " The run chose that, and found no outliers." * (self.chosen and not self.outliers)
        return LIKELIHOODS[self.kind].assumption + found + stated


def noise_notes(noise: Noise, unit: str) -> Iterator[str]:
    if noise.chosen and noise.kind == Relative.name:
        yield _RELATIVE
    if scatter := noise.scatter:
        factor, unit = (100, "% of the target") if noise.kind == Relative.name else (1, f" {unit}".rstrip())
        what = "Beyond the stated errors, the" if noise.uncertain else "The"
        size = " ± ".join(value_and_error(factor * scatter.value, factor * scatter.error))
        yield f"{what} rows scatter by {size}{unit}."
    if count := len(noise.outliers):
        rows = ", ".join(map(str, noise.outliers[:_MOST_LISTED]))
        rows += f" and {count - _MOST_LISTED:,} more that the JSON lists" * (count > _MOST_LISTED)
        subject = "1 row is taken for an outlier" if count == 1 else f"{count:,} rows are taken for outliers"
        yield (
            f"{subject}, with no weight in the fit, R² or the RMSE: {rows}, counting the data rows from 0. "
            f"With only `noise {noise.kind}`, every row would count."
        )


def chi2_notes(noise: Noise, chi2: float, freedom: int, widened: float) -> Iterator[str]:
    """`widened` is the factor on the variances of the constants."""
    figures, is_stated = f"χ² is {chi2:.5g} for {freedom:,} degrees of freedom", noise.kind == Gaussian.name
    if widened > 1:
        advice = ", which `with scatter` would fit" * (noise.scatter is None)
        cause = f"the errors are larger{advice}" if is_stated else "the counts cluster"
        yield (
            f"{'The stated' if is_stated else 'Counting'} errors do not explain the scatter: {figures}. So "
            f"the constants' errors are widened {widened**0.5:.3g} times. The formula may lack something, "
            f"or {cause}."
        )
    elif is_stated and not (noise.scatter and noise.scatter.value) and is_too_small(chi2, freedom):
        yield f"The rows scatter less than their stated errors, from which the constants' follow: {figures}."


def uneven_notes(noise: Noise, assumed: np.ndarray, found: np.ndarray) -> Iterator[str]:
    """From the variances of the constants under the `assumed` noise, and under the one that was `found`."""
    known = (assumed > 0) & np.isfinite(assumed) & np.isfinite(found)
    factor = float(np.sqrt(found[known] / assumed[known]).max(initial=1.0))
    if factor < _WORTH_TELLING:
        return
    fact = "has a floor where the target is small" if noise.kind == Relative.name else "grows with the target"
    if noise.chosen:
        effect = f"The constants' errors allow for that, and are up to {factor:.2g} times wider for it"
    else:
        effect = f"So the constants' errors may be {factor:.2g} times too small, which `noise auto` mends"
    yield f"The scatter {fact}, which the fit does not assume. {effect}. A `sigma` column would fit better."
