"""Random steps from a fitted kernel to its neighbours, which inherit its values."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from udsr_dsl.kernels.catalogue import Catalogue, pick
from udsr_dsl.kernels.kernel import (
    NO_COLUMN,
    Kernel,
    Path,
    at_strength,
    combined,
    node,
    replaced,
    scaled,
    strength,
    without,
)
from udsr_dsl.kernels.model import Model
from udsr_dsl.kernels.starts import Starts
from udsr_dsl.language.checking.kernel_grammar import CHANGES

# New terms, as their factors. They are drawn alike, so some stand twice.
_TERMS = (
    *(("SE",), ("SE",), ("RQ",), ("RQ",), ("LIN",), ("PER",), ("PER",), ("C",), ("WN",)),
    *(("PER", "SE"), ("PER", "SE"), ("PER", "LIN"), ("SE", "LIN"), ("WN", "LIN"), ("SE", "SE")),
)
_FACTORS = ("SE", "SE", "RQ", "LIN", "LIN", "PER")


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

    def _put(self, path: Path, new: Kernel) -> Proposal:
        return Proposal(replaced(self._kernel, path, new), self._noise)

    def _place(self, root_share: float = 0.0) -> tuple[Path, Kernel]:
        return self._places[0] if self._rng.random() < root_share else pick(self._rng, self._places)

    def _base(self, kind: str, gentle: bool = False) -> Kernel:
        return self._starts.base(kind, pick(self._rng, self._columns[kind]), gentle)

    def _leaf(self) -> tuple[Path, Kernel]:
        return pick(self._rng, [(path, one) for path, one in self._places if not one.children])

    def add(self) -> Proposal | None:
        """S becomes S + B, or S + A * B, where A may be a copy of a factor that is already there."""
        if not self._terms:
            return None
        (path, old), (first, *others) = self._place(0.5), pick(self._rng, self._terms)
        factors = [self._base(first), *(self._base(kind, gentle=True) for kind in others)]
        if others and len(self._sample.points) > 1 and self._rng.random() < 0.5:
            factors[1] = self._leaf()[1]
        term = at_strength(combined("*", factors), strength(old) - 3)

        def amplified(power: float) -> Kernel:
            return replaced(self._kernel, path, combined("+", [old, scaled(term, power)]))

        return Proposal(amplified(0.0), self._noise, amplified)

    def cycle(self) -> Proposal | None:
        """A cycle of the target joins at full strength, and the smooth parts beside it let go of it."""
        if "PER" not in self._columns or not (cycle := self._starts.cycle(self._columns["PER"])):
            return None
        column, period = cycle.column, cycle.values[2]
        if any(one.key == cycle.key and abs(one.values[2] - period) < 0.03 for _, one in self._places):
            return None
        if column in self._columns.get("SE", ()) and self._rng.random() < 0.6:
            cycle = combined("*", [cycle, Kernel("SE", column, (0.5, period + self._rng.uniform(0.7, 2.5)))])
        path, old = self._place(0.3)
        values: list[float] = []
        least = period - self._rng.uniform(0.5, 2)
        for one in old.walk():
            is_short = one.kind in ("SE", "RQ") and one.column == column and one.values[1] < least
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
        (path, old), kind = self._place(0.15), pick(self._rng, self._factors)
        if "C" in self._columns and self._rng.random() < (0.7 if kind == "PER" else 0.1):
            factor = combined("+", [scaled(self._base(kind), -2.0), scaled(node("C"), -0.1)])
        else:
            factor = self._base(kind, gentle=self._rng.random() < 0.85)
        return self._put(path, combined("*", [old, factor]))

    def change(self) -> Proposal | None:
        """S gives way, on one side of a changepoint or window, to a copy of itself or to a base kernel."""
        if not (kinds := [kind for kind in CHANGES if kind in self._columns]):
            return None
        rng, (path, old), noise = self._rng, self._place(0.3), self._noise
        if not path and self._sample.errors is None and "WN" in self._columns and rng.random() < 0.4:
            old, noise = combined("+", [old, node("WN").with_values(noise)]), noise - 2
        choice = rng.random()
        if choice < 0.3:
            other = scaled(old, rng.normal(0, 1))
        else:
            kind = "C" if choice < 0.8 and "C" in self._columns else pick(rng, self._terms or [("",)])[0]
            if kind not in self._columns:
                return None
            other = scaled(self._base(kind), min(strength(old), 0.0) - 1)
        kind = pick(rng, kinds)
        sides = [old, other] if rng.random() < (0.75 if kind == "CW" else 0.5) else [other, old]
        change = self._starts.change(kind, pick(rng, self._columns[kind]), sides)
        return Proposal(replaced(self._kernel, path, change), noise)

    def swap(self) -> Proposal | None:
        """A base kernel, or now and then a whole part, gives way to another base kernel."""
        rng = self._rng
        path, old = self._leaf() if rng.random() < 0.85 else self._place()
        twin = {"SE": "RQ", "RQ": "SE"}.get(old.kind)
        if twin and twin in self._columns and rng.random() < 0.6:
            return self._put(path, Kernel(twin, old.column, (*old.values[:2], *[0.0] * (twin == "RQ"))))
        if not self._terms:
            return None
        kind = pick(rng, self._terms)[0]
        keeps_column = old.column in self._columns[kind] and rng.random() < 0.6
        column = old.column if keeps_column else pick(rng, self._columns[kind])
        return self._put(path, scaled(self._starts.base(kind, column, rng.random() < 0.5), strength(old)))

    def drop(self) -> Proposal | None:
        """One part goes, or every factor that is nearly constant."""
        paths = [self._place()[0]]
        if self._rng.random() < 0.3:
            least = self._rng.uniform(-0.5, 2.5)
            paths = [
                path
                for path, one in self._places
                if one.kind in ("SE", "RQ")
                and one.values[1] > least + math.log(self._sample.extents[one.column].span)
            ]
        kernel = without(self._kernel, paths)
        return Proposal(kernel, self._noise) if kernel and paths else None

    def regraft(self) -> Proposal | None:
        """A factor or a term moves to another place, or a factor is copied there."""
        rng, (path, part) = self._rng, self._place()
        if not path:
            return None
        is_factor = dict(self._places)[path[:-1]].kind == "*"
        rest = self._kernel if is_factor and rng.random() < 0.25 else without(self._kernel, [path])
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
        if rng.random() < 0.3:
            return Proposal(self._starts.tree(catalogue.draw(rng), donor=self._kernel), self._noise)
        left = int(rng.integers(len(catalogue.space.productions)))
        room = catalogue.space.spec.grammar.shortest[left] + pick(rng, (0, 2, 4, 8))
        path, old = self._place(0.3)
        new = at_strength(self._starts.tree(catalogue.derive(rng, left, room)), strength(old) - 1)
        if rng.random() < 0.8:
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
