"""Physical dimensions as linear forms, and the equations that a formula puts on them.

A form maps names to exact exponents. A name in square brackets, such as `[length]`, is a base dimension.
Any other name is an unknown: the dimension of a hole, of a `?` param, or of an operator's argument.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Dimension:
    """Sums of forms are products of quantities. The empty form, which is false, is dimensionless."""

    items: tuple[tuple[str, Fraction], ...] = ()

    @classmethod
    def of(cls, exponents: Mapping[str, Fraction | int]) -> Dimension:
        return cls(tuple(sorted((name, Fraction(power)) for name, power in exponents.items() if power)))

    @property
    def unknowns(self) -> list[str]:
        return [name for name, _ in self.items if not name.startswith("[")]

    def exponent(self, name: str) -> Fraction:
        return dict(self.items).get(name, Fraction(0))

    def __add__(self, other: Dimension) -> Dimension:
        total = dict(self.items)
        for name, power in other.items:
            total[name] = total.get(name, Fraction(0)) + power
        return Dimension.of(total)

    def __mul__(self, factor: Fraction | int) -> Dimension:
        return Dimension.of({name: power * factor for name, power in self.items})

    def __sub__(self, other: Dimension) -> Dimension:
        return self + other * -1

    def __bool__(self) -> bool:
        return bool(self.items)


DIMENSIONLESS = Dimension()


def unknown(name: str) -> Dimension:
    return Dimension.of({name: 1})


def operand(position: int) -> str:
    """The unknown that stands for an argument of a token."""
    return f"@{position}"


def as_exponent(value: float) -> Fraction | None:
    """The fraction that a number stands for, if it can be the power of a unit."""
    if not abs(value) < 1e3:
        return None
    fraction = Fraction(value).limit_denominator(1_000)
    return fraction if abs(fraction - value) < 1e-12 else None


class Equations:
    """Forms that must vanish, kept solved. Each is solved for its unknown of highest `rank`."""

    def __init__(self, zeros: Iterable[Dimension] = (), rank: Callable[[str], float] = lambda _: 0) -> None:
        self._rank = rank
        self.solved: dict[str, Dimension] = {}
        self.consistent = all([self.require(zero) for zero in zeros])  # noqa: C419 (every one is added)

    def resolve(self, form: Dimension) -> Dimension:
        """The same dimension in terms of base dimensions and the unknowns that are still free."""
        for name, power in form.items:
            if name in self.solved:
                form += (self.solved[name] - unknown(name)) * power
        return form

    def require(self, zero: Dimension) -> bool:
        """Add an equation. False, with nothing changed, if it contradicts those before it."""
        zero = self.resolve(zero)
        if not zero.unknowns:
            return not zero
        name = max(zero.unknowns, key=self._rank)
        self.solved[name] = unknown(name) - zero * (1 / zero.exponent(name))
        self.solved = {other: self.resolve(form) for other, form in self.solved.items()}
        return True
