"""Random starting values for the new parts of a kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from udsr_dsl.kernels.clues import Clues
from udsr_dsl.kernels.kernel import Kernel, rebuilt
from udsr_dsl.kernels.model import limits_of
from udsr_dsl.kernels.sample import Sample


class Starts:
    def __init__(self, sample: Sample, clues: Clues, rng: np.random.Generator) -> None:
        self.sample, self._clues, self.rng = sample, clues, rng

    def base(self, kind: str, column: int, gentle: bool = False) -> Kernel:
        """Of variance 1. A `gentle` one is nearly constant, so that as a factor it changes little."""
        rng, values = self.rng, [0.0]
        if kind == "LIN":
            values.append(rng.uniform(-0.6, 0.6) if gentle else rng.uniform(0.5, math.pi - 0.5))
        elif kind in ("SE", "RQ"):
            values += [self._length(column, gentle), *[rng.normal(-0.5, 1)] * (kind == "RQ")]
        elif kind == "PER":
            peaks = self._clues.peaks(column, in_target=rng.random() < 0.4)
            values += [rng.normal(0.3, 0.5), math.log(peaks[int(len(peaks) * rng.random() ** 2)].period)]
        return Kernel(kind, column, tuple(values))

    def cycle(self, columns: Sequence[int], likeliest: bool = False) -> Kernel | None:
        """A PER as strong as a peak of the target's periodogram. Among several inputs, it must be clear."""
        found = [(peak, column) for column in columns for peak in self._clues.peaks(column, in_target=True)]
        found = [(peak, column) for peak, column in found if peak.clear or len(self.sample.points) == 1]
        if not found:
            return None
        peak, column = found[0 if likeliest else int(len(found) * self.rng.random() ** 2)]
        return Kernel("PER", column, (math.log(peak.variance), 0.5, math.log(peak.period)))

    def _length(self, column: int, gentle: bool) -> float:
        extent, inputs = self.sample.extents[column], len(self.sample.points)
        shortest = extent.span / (
            8 if gentle else min(extent.levels, self.sample.rows ** (1 / min(inputs, 2)))
        )
        return self.rng.uniform(
            math.log(shortest), math.log(extent.span * (1.5 if gentle else 0.7) + shortest)
        )

    def change(self, kind: str, column: int, children: Sequence[Kernel]) -> Kernel:
        rng, extent = self.rng, self.sample.extents[column]
        place, window = self._clues.changes(column)
        if rng.random() < 0.5:
            place, start = rng.choice(self.sample.points[column], 2)
            window = start, start + extent.span * rng.uniform(0.03, 0.3)
        low, high = limits_of("location", extent)
        start = min(max(window[0], low), high - extent.span / 50)
        places = (
            [min(max(place, low), high)]
            if kind == "CP"
            else [start, min(max(window[1], start + extent.span / 50), high)]
        )
        steepness = math.log(4 / max(extent.span / 60, extent.gap)) + rng.normal(0, 0.3)
        return Kernel(kind, column, (steepness, *map(float, places)), tuple(children))

    def tree(self, kernel: Kernel, donor: Kernel | None = None, gentle: bool = False) -> Kernel:
        """Values for a whole tree. Base kernels take those of their like in `donor`, as far as it has any."""
        spare = [leaf for leaf in donor.walk() if not leaf.children] if donor else []

        def filled(one: Kernel, gentle: bool) -> Kernel:
            if not one.children:
                like = next((i for i, leaf in enumerate(spare) if leaf.key == one.key), None)
                if like is not None:
                    return spare.pop(like)
                leaf = self.base(one.kind, one.column, gentle)
                return leaf.with_values(self.rng.uniform(-2, 0) * (not gentle), *leaf.values[1:])
            is_product, last = one.kind == "*", len(one.children) - 1
            # Beside a cycle, or beside many inputs, short lengths would leave nothing to fit.
            all_gentle = gentle or (is_product and (last > 1 or any(c.kind == "PER" for c in one.children)))
            children = [
                filled(child, all_gentle or (is_product and i < last)) for i, child in enumerate(one.children)
            ]
            return rebuilt(one, children) if one.kind in "+*" else self.change(one.kind, one.column, children)

        return filled(kernel, gentle)
