"""Random starting values, and steps from a fitted kernel to its neighbours, which inherit its values."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from udsr_dsl.kernels.base_kernels import BASE_KERNELS, CHANGES, LOCATION, SMOOTH, STEEPNESS
from udsr_dsl.kernels.catalogue import Catalogue, pick
from udsr_dsl.kernels.kernel import (
    NO_COLUMN,
    Kernel,
    Path,
    at_strength,
    combined,
    node,
    rebuilt,
    replaced,
    scaled,
    strength,
    without,
)
from udsr_dsl.kernels.model import Model
from udsr_dsl.kernels.patterns import Patterns, favouring_first

# New terms, as their factors. They are drawn alike, so some stand twice.
_TERMS = (
    *(("SE",), ("SE",), ("RQ",), ("RQ",), ("LIN",), ("PER",), ("PER",), ("C",), ("WN",)),
    *(("PER", "SE"), ("PER", "SE"), ("PER", "LIN"), ("SE", "LIN"), ("WN", "LIN"), ("SE", "SE")),
)
_FACTORS = ("SE", "SE", "RQ", "LIN", "LIN", "PER")
# The chances of the variants of a move. Each trades its usual step against one that is seldom needed.
_AT_ROOT = {"add": 0.5, "cycle": 0.3, "multiply": 0.15, "change": 0.3, "derive": 0.3}  # else at any node
_COPIED_FACTOR = 0.5  # in a new term, among several inputs
_DRIFTING = 0.6  # a new cycle comes with an SE
_OFFSET_CYCLE, _OFFSET_OTHER = 0.7, 0.1  # a new factor comes with a C; PER alone has a mean of 0
_GENTLE_FACTOR, _GENTLE_SWAP = 0.85, 0.5  # a new base kernel is nearly constant
_NOISE_CHANGES = 0.4  # a change at the root takes in the noise
_OTHER_IS_COPY, _OTHER_IS_COPY_OR_C = 0.3, 0.8  # on the new side of a change
_OLD_FIRST = {"CP": 0.5, "CW": 0.75}  # a window is mostly the exception
_ANYWHERE = 0.5  # a change starts at a random place, not where the errors suggest
_SWAP_LEAF, _SWAP_SMOOTH, _SWAP_IN_PLACE = 0.85, 0.6, 0.6  # a leaf; SE and RQ for each other; on its input
_DROP_CONSTANTS = 0.3  # rather than one part
_COPY_NOT_MOVE = 0.25  # a factor
_DERIVE_AFRESH, _DERIVE_AROUND = 0.3, 0.8  # from the grammar's start; else, keeping the old part inside
_SHORT_LENGTH = 2  # mean spacings: follows a cycle of a few rows, and is not yet noise
_SAME_PERIOD = 0.03  # in its logarithm
# Log variances by which a new part starts below its neighbour: weak enough not to spoil the parent's fit.
_NEW_TERM, _NEW_PART = 3, 1


class Starts:
    """Random values for the new parts of a kernel."""

    def __init__(self, patterns: Patterns, rng: np.random.Generator) -> None:
        self.sample, self._patterns, self.rng = patterns.sample, patterns, rng

    def base(self, kind: str, column: int, gentle: bool = False) -> Kernel:
        """Of variance 1. A `gentle` one is nearly constant, so that as a factor it changes little."""
        return Kernel(
            kind, column, (0.0, *BASE_KERNELS[kind].start(self._patterns, column, gentle, self.rng))
        )

    def cycle(self, columns: Sequence[int], likeliest: bool = False) -> Kernel | None:
        """A PER as strong as a peak of the target's periodogram. Among several inputs, it must be clear."""
        peaks = [peak for column in columns for peak in self._patterns.peaks(column, in_target=True)]
        if not (peaks := [peak for peak in peaks if peak.clear or len(self.sample.points) == 1]):
            return None
        peak = peaks[0] if likeliest else favouring_first(self.rng, peaks)
        return Kernel("PER", peak.column, (math.log(peak.variance), 0.5, math.log(peak.period)))

    def change(self, kind: str, column: int, children: Sequence[Kernel]) -> Kernel:
        rng, extent = self.rng, self.sample.extents[column]
        place, start, end = self._patterns.changes(column)
        if rng.random() < _ANYWHERE:
            place, start = rng.choice(self.sample.points[column], 2)
            end = start + extent.span * rng.uniform(0.03, 0.3)
        (low, high), narrowest = LOCATION.limits(extent), extent.span / 50
        start = min(max(start, low), high - narrowest)
        places = [max(place, low)] if kind == "CP" else [start, max(end, start + narrowest)]
        steepness = math.log(4 / max(extent.span / 60, extent.gap)) + rng.normal(0, 0.3)
        return Kernel(kind, column, (steepness, *(float(min(x, high)) for x in places)), tuple(children))

    def at_jumps(self) -> list[Kernel]:
        """Sudden changes where a series jumps, between short SEs that take whatever else it does."""
        jumps, extent = self._patterns.jumps(0), self.sample.extents[0]
        steepest = STEEPNESS.limits(extent)[1]
        short = Kernel("SE", 0, (0.0, math.log(_SHORT_LENGTH * extent.span / extent.levels)))
        changes = [Kernel("CP", 0, (steepest, place), (short, short)) for place in jumps[:1]]
        if len(set(jumps)) == 2:
            changes.append(Kernel("CW", 0, (steepest, *sorted(jumps)), (short, node("C"))))
        return changes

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


@dataclass(frozen=True)
class Proposal:
    """`amplified` gives the kernel with its new term's variance times e to a power, if the step adds one."""

    kernel: Kernel
    noise: float
    amplified: Callable[[float], Kernel] | None = None


class Moves:
    """Each move gives a proposal that the spec may yet forbid, or None if it does not apply."""

    def __init__(
        self, parent: Model, catalogue: Catalogue, columns: Mapping[str, Sequence[int]], starts: Starts
    ) -> None:
        """`columns` holds the tokens to bring in, and their inputs. Only `derive` goes beyond them."""
        self._kernel, self._noise, self._places = parent.kernel, parent.noise, parent.kernel.places()
        self._catalogue, self._columns, self._starts = catalogue, columns, starts
        self._sample, self._rng = starts.sample, starts.rng
        self._terms = [kinds for kinds in _TERMS if set(kinds) <= set(self._columns)]
        self._factors = [kind for kind in _FACTORS if kind in self._columns]

    def _chance(self, chance: float) -> bool:
        return self._rng.random() < chance

    def _put(self, path: Path, new: Kernel) -> Proposal:
        return Proposal(replaced(self._kernel, path, new), self._noise)

    def _place(self, root_share: float = 0.0) -> tuple[Path, Kernel]:
        return self._places[0] if self._chance(root_share) else pick(self._rng, self._places)

    def _base(self, kind: str, gentle: bool = False) -> Kernel:
        return self._starts.base(kind, pick(self._rng, self._columns[kind]), gentle)

    def _leaf(self) -> tuple[Path, Kernel]:
        return pick(self._rng, [(path, one) for path, one in self._places if not one.children])

    def add(self) -> Proposal | None:
        """S becomes S + B, or S + A * B, where A may be a copy of a factor that is already there."""
        if not self._terms:
            return None
        (path, old), (first, *others) = self._place(_AT_ROOT["add"]), pick(self._rng, self._terms)
        factors = [self._base(first), *(self._base(kind, gentle=True) for kind in others)]
        if others and len(self._sample.points) > 1 and self._chance(_COPIED_FACTOR):
            factors[1] = self._leaf()[1]
        term = at_strength(combined("*", factors), strength(old) - _NEW_TERM)

        def amplified(power: float) -> Kernel:
            return replaced(self._kernel, path, combined("+", [old, scaled(term, power)]))

        return Proposal(amplified(0.0), self._noise, amplified)

    def cycle(self) -> Proposal | None:
        """A cycle of the target joins at full strength, and the smooth parts beside it let go of it."""
        if "PER" not in self._columns or not (cycle := self._starts.cycle(self._columns["PER"])):
            return None
        column, period = cycle.column, cycle.values[2]
        if any(
            one.key == cycle.key and abs(one.values[2] - period) < _SAME_PERIOD for _, one in self._places
        ):
            return None
        if column in self._columns.get("SE", ()) and self._chance(_DRIFTING):
            cycle = combined("*", [cycle, Kernel("SE", column, (0.5, period + self._rng.uniform(0.7, 2.5)))])
        path, old = self._place(_AT_ROOT["cycle"])
        values: list[float] = []
        least = period - self._rng.uniform(0.5, 2)
        for one in old.walk():
            is_short = one.kind in SMOOTH and one.column == column and one.values[1] < least
            values += (one.values[0], least, *one.values[2:]) if is_short else one.values
        cycle = scaled(cycle, -_surroundings(self._kernel, path))
        return self._put(path, combined("+", [old.taking(iter(values)), cycle]))

    def harmonic(self) -> Proposal | None:
        """A period becomes a fraction or a multiple of itself, with the same width of peak."""
        cycles = [(path, one) for path, one in self._places if one.kind == "PER"]
        if not cycles:
            return None
        path, old = pick(self._rng, cycles)
        ratio = pick(self._rng, (1 / 2, 1 / 3, 2, 3))
        smoothness = min(max(old.values[1] - math.log(ratio), -1.0), 1.0)
        return self._put(path, old.with_values(old.values[0], smoothness, old.values[2] + math.log(ratio)))

    def multiply(self) -> Proposal | None:
        """S becomes S * B, or S * (B + C)."""
        if not self._factors:
            return None
        (path, old), kind = self._place(_AT_ROOT["multiply"]), pick(self._rng, self._factors)
        if "C" in self._columns and self._chance(_OFFSET_CYCLE if kind == "PER" else _OFFSET_OTHER):
            factor = combined("+", [scaled(self._base(kind), -2.0), scaled(node("C"), -0.1)])
        else:
            factor = self._base(kind, gentle=self._chance(_GENTLE_FACTOR))
        return self._put(path, combined("*", [old, factor]))

    def change(self) -> Proposal | None:
        """S gives way, on one side of a changepoint or window, to a copy of itself or to a base kernel."""
        if not (kinds := [kind for kind in CHANGES if kind in self._columns]):
            return None
        rng, (path, old), noise = self._rng, self._place(_AT_ROOT["change"]), self._noise
        if (
            not path
            and self._sample.errors is None
            and "WN" in self._columns
            and self._chance(_NOISE_CHANGES)
        ):
            old, noise = combined("+", [old, node("WN").with_values(noise)]), noise - 2
        choice = rng.random()
        if choice < _OTHER_IS_COPY:
            other = scaled(old, rng.normal(0, 1))
        else:
            is_constant = choice < _OTHER_IS_COPY_OR_C and "C" in self._columns
            kind = "C" if is_constant else pick(rng, self._terms or [("",)])[0]
            if kind not in self._columns:
                return None
            other = scaled(self._base(kind), min(strength(old), 0.0) - _NEW_PART)
        kind = pick(rng, kinds)
        sides = [old, other] if self._chance(_OLD_FIRST[kind]) else [other, old]
        change = self._starts.change(kind, pick(rng, self._columns[kind]), sides)
        return Proposal(replaced(self._kernel, path, change), noise)

    def swap(self) -> Proposal | None:
        """A base kernel, or now and then a whole part, gives way to another base kernel."""
        rng = self._rng
        path, old = self._leaf() if self._chance(_SWAP_LEAF) else self._place()
        twin = {"SE": "RQ", "RQ": "SE"}.get(old.kind)
        if twin and twin in self._columns and self._chance(_SWAP_SMOOTH):
            return self._put(path, Kernel(twin, old.column, (*old.values[:2], *[0.0] * (twin == "RQ"))))
        if not self._terms:
            return None
        kind = pick(rng, self._terms)[0]
        keeps_column = old.column in self._columns[kind] and self._chance(_SWAP_IN_PLACE)
        column = old.column if keeps_column else pick(rng, self._columns[kind])
        new = self._starts.base(kind, column, self._chance(_GENTLE_SWAP))
        return self._put(path, scaled(new, strength(old)))

    def drop(self) -> Proposal | None:
        """One part goes, or every factor that is nearly constant."""
        paths = [self._place()[0]]
        if self._chance(_DROP_CONSTANTS):
            least = self._rng.uniform(-0.5, 2.5)
            floors = [least + math.log(extent.span) for extent in self._sample.extents]
            paths = [at for at, k in self._places if k.kind in SMOOTH and k.values[1] > floors[k.column]]
        kernel = without(self._kernel, paths)
        return Proposal(kernel, self._noise) if kernel and paths else None

    def regraft(self) -> Proposal | None:
        """A factor or a term moves to another place, or a factor is copied there."""
        rng, (path, part) = self._rng, self._place()
        if not path:
            return None
        is_factor = dict(self._places)[path[:-1]].kind == "*"
        rest = self._kernel if is_factor and self._chance(_COPY_NOT_MOVE) else without(self._kernel, [path])
        assert rest is not None
        to, host = pick(rng, rest.places())
        if is_factor:
            return Proposal(replaced(rest, to, combined("*", [host, at_strength(part, 0.0)])), self._noise)
        part = scaled(part, _surroundings(self._kernel, path) - _surroundings(rest, to))
        return Proposal(replaced(rest, to, combined("+", [host, part])), self._noise)

    def retune(self) -> Proposal | None:
        """The same kernel with one part started afresh."""
        path, old = pick(self._rng, [(path, one) for path, one in self._places if one.values])
        if old.children:
            return self._put(path, self._starts.change(old.kind, old.column, old.children))
        if old.column == NO_COLUMN:
            return None
        return self._put(path, scaled(self._starts.base(old.kind, old.column), old.values[0]))

    def derive(self) -> Proposal | None:
        """A step of the grammar itself, which may have no shorter one: around a part, or from its start."""
        rng, catalogue = self._rng, self._catalogue
        if self._chance(_DERIVE_AFRESH):
            return Proposal(self._starts.tree(catalogue.draw(rng), donor=self._kernel), self._noise)
        left = int(rng.integers(len(catalogue.space.productions)))
        room = catalogue.space.spec.grammar.shortest[left] + pick(rng, (0, 2, 4, 8))
        path, old = self._place(_AT_ROOT["derive"])
        new = at_strength(self._starts.tree(catalogue.derive(rng, left, room)), strength(old) - _NEW_PART)
        if self._chance(_DERIVE_AROUND):
            at = pick(rng, [at for at, one in new.places() if not one.children])
            new = replaced(new, at, scaled(old, -_surroundings(new, at)))
        return self._put(path, new)


def _surroundings(kernel: Kernel, path: Path) -> float:
    """The logarithm of the variance by which other factors multiply a part."""
    total = 0.0
    for position in path:
        if kernel.kind == "*":
            total += strength(kernel) - strength(kernel.children[position])
        kernel = kernel.children[position]
    return total
