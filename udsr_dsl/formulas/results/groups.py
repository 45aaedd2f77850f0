"""The groups of a fit, found again in another table."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from udsr_dsl.data.table import Table
from udsr_dsl.errors import DataError, Diagnostic, closest


def by_row(values: Mapping[str, float], table: Table, header: str) -> np.ndarray:
    """A file's `1.0` is the same group as an array's 1."""

    def number(label: str) -> float:
        return float(label) if label.lstrip("-").replace(".", "", 1).isdecimal() else math.nan

    labels, rows = table.labels(header, missing=True)
    found = []
    for i, label in enumerate(labels):
        matches = (
            [label] if label in values else [known for known in values if number(known) == number(label)]
        )
        if len(matches) != 1:
            message = (
                f"column {header!r}, row {np.argmax(rows == i) + 1}: the group {label!r} was not in the fit"
            )
            guess = closest(label, values)
            hint = f"did you mean {guess!r}?" if guess else "a new group needs a new fit, for its own params"
            raise DataError(Diagnostic("unknown-group", message, hint=hint))
        found.append(values[matches[0]])
    return np.array([*found, math.nan])[rows]  # a blank has the position -1
