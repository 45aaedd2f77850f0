"""A table as one of several targets sees it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from udsr_dsl.data.table import Table


class SomeRows(Table):
    """Those on which the target was measured. Messages still name their places in the whole table."""

    def __init__(self, table: Table, rows: np.ndarray) -> None:
        vars(self).update(vars(table))
        self._whole, self._kept, self.rows = table, rows, len(rows)

    def place(self, *rows: int) -> str:
        return self._whole.place(*self._kept[list(rows)])

    def select(self, headers: Sequence[str], **options: bool) -> list[np.ndarray]:
        return [column[self._kept] for column in self._whole.select(headers, **options)]

    def labels(self, header: str, *, missing: bool = False) -> tuple[tuple[str, ...], np.ndarray]:
        labels, codes = self._whole.labels(header, missing=missing)
        return labels, codes[self._kept]


class WithoutGroups(Table):
    """The labels of groups in which only the other targets were measured are blank."""

    def __init__(self, table: Table, groups: Collection[str]) -> None:
        vars(self).update(vars(table))
        self._groups = groups

    def labels(self, header: str, *, missing: bool = False) -> tuple[tuple[str, ...], np.ndarray]:
        labels, codes = super().labels(header, missing=missing)
        kept = tuple(label for label in labels if label not in self._groups)
        return kept, np.array([*(kept.index(x) if x in kept else -1 for x in labels), -1])[codes]
