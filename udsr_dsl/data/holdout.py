"""Setting rows aside, as a spec's `holdout` asks."""

from __future__ import annotations

import numpy as np

from udsr_dsl.data.dataset import Dataset
from udsr_dsl.errors import DataError, Diagnostic
from udsr_dsl.language.bound import Holdout
from udsr_dsl.language.faults import listing, suggest

_STREAM = 1  # so that a search draws the same numbers with and without rows held out


def split(data: Dataset, holdout: Holdout | None, seed: int) -> tuple[Dataset, Dataset | None, np.ndarray]:
    """The rows to search on, those held out, and a mask that is true for the latter."""
    if holdout is None:
        return data, None, np.zeros(data.rows, bool)
    held = _held(data, holdout, np.random.default_rng([seed, _STREAM]))
    kept = data.target[~held]
    if not held.any():
        raise _refusal(holdout, f"takes none of the {data.rows:,} rows", "check it against the data")
    if not len(kept) or kept.min() == kept.max():
        left = "rows on which the target is constant" if len(kept) > 1 else "too few rows to fit"
        raise _refusal(
            holdout, f"takes {held.sum():,} of the {data.rows:,} rows, and leaves {left}", "hold out fewer"
        )
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held)), held


def _refusal(holdout: Holdout, what: str, hint: str) -> DataError:
    return DataError(Diagnostic("bad-holdout", f"`{holdout.text}` {what}", holdout.span, hint))


def _held(data: Dataset, holdout: Holdout, rng: np.random.Generator) -> np.ndarray:
    if holdout.column is not None:
        values = data.inputs.get(holdout.column, data.target)
        return (holdout.range[0] <= values) & (values <= holdout.range[1])
    groups = np.zeros(data.rows, int) if data.groups is None else data.groups
    if not holdout.by_group:
        # Each group's first row in this order stays, since its params could not be fitted without one.
        order = rng.permutation(data.rows)
        free = np.delete(order, np.unique(groups[order], return_index=True)[1])
        return np.isin(np.arange(data.rows), free[: max(1, round(holdout.share * data.rows))])
    for label in (label for label in holdout.labels if label not in data.labels):
        hint = suggest(label, data.labels, f"the groups are: {listing(data.labels)}")
        raise _refusal(holdout, f"names the group {label!r}, which the data lack", hint)
    count = max(1, min(len(data.labels) - 1, round(holdout.share * len(data.labels))))
    chosen = [data.labels.index(label) for label in holdout.labels] or rng.permutation(len(data.labels))[
        :count
    ]
    return np.isin(groups, chosen)
