"""From a linear problem for a hole, to the sums of terms that are worth a fit by simulation."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from udsr_dsl.dynamics.dictionary import PLAIN, POLYNOMIAL, SCALED
from udsr_dsl.dynamics.fitting import with_numbers
from udsr_dsl.dynamics.prices import TYPICAL_DIGITS, degree, term_bits
from udsr_dsl.dynamics.references import Reference
from udsr_dsl.dynamics.subsets import Columns, Lane, best_subsets
from udsr_dsl.dynamics.terms import Filling, Term, Terms, numbers_of
from udsr_dsl.dynamics.vocabulary import Vocabulary
from udsr_dsl.expression.tree import Expr
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.formulas.fitting.unknowns import in_order

_WIDTH, _PER_TIER = 12, 4  # of a lane of the beam, and the subsets of one size that it proposes
_REFINED, _LONGEST_REFINED = 6, 4  # subsets of each size up to the latter, whose inner number is refined
_REFINING_STEPS, _LONGEST_STEP, _NUDGE = 4, 0.5, 1e-6  # the latter two in that number's logarithm
_HUGE = 1e100
_ROWS_PER_TERM = 3
_RANK = 1e-7  # of other numbers' slopes, which are finite differences
_FLOOR = 1e-15  # of a misfit
_RIDGES = 10.0 ** np.arange(-16, 1)
_MOST_DENSE = 20
_MORE_TERMS = 3  # than a hole has, in one step


class Proposal(NamedTuple):
    """`gain` is in bits, against what the hole holds. `around` has the other numbers, moved to suit it."""

    gain: float
    terms: Terms
    around: Formula
    tier: int


class Lead(NamedTuple):
    """A proposal whose numbers are not worked out yet."""

    gain: float
    shapes: tuple[Expr, ...]
    tier: int
    proposal: Callable[[], Proposal]


@dataclass
class _Sum:
    """Some columns. Once its atom's `inner` number has been refined, it has that atom's `response` too."""

    bits: float
    taken: np.ndarray
    inner: float | None = None
    response: np.ndarray | None = None


class Screen:
    """One hole's problem. The other numbers of the system are refitted along with any subset, to first order.

    Its columns are the hole's present terms, and then the atoms of the dictionary.
    """

    def __init__(self, reference: Reference, vocabulary: Vocabulary, filling: Filling) -> None:
        self._reference, self._vocabulary, formula = reference, vocabulary, reference.formula
        self._present = present = filling[vocabulary.hole.name]
        self.calls = vocabulary.arguments(reference.points)
        atoms = vocabulary.atoms(self.calls)
        values = [
            np.column_stack([*(vocabulary.values(term, columns) for term in present), block])
            for columns, block in zip(self.calls, atoms.values, strict=True)
        ]
        self._sensitivities = list(map(reference.by_call, vocabulary.calls))
        self._rows = rows = reference.affected(self._sensitivities)
        self._responses, self._values = (
            self._response(values),
            np.where(np.abs(values[0]) < _HUGE, values[0], 0),
        )
        self._target = np.nan_to_num(reference.residuals[rows]) + self._responses[:, : len(present)].sum(
            axis=1
        )
        self._jacobian = np.nan_to_num(reference.jacobian[rows], posinf=0, neginf=0)
        self._names = np.array([*formula.groups] * len(reference.problem.courses.labels) + [*formula.values])
        self._own = numbers_of(reference.problem, filling)[vocabulary.hole.name]
        shapes = {shape: i for i, shape in enumerate(vocabulary.shapes)} if present else {}
        own = [shapes.get(term.times(1).shape, len(shapes) + i) for i, term in enumerate(present)]
        self._families = np.append(own, atoms.families).astype(int)
        self._inner = np.append(np.full(len(present), np.nan), atoms.inner)
        self._tiers = np.append(np.zeros(len(present)), vocabulary.tiers[atoms.families])
        prices = [
            term_bits(term.times(1).shape) + TYPICAL_DIGITS * max(1, len(term.numbers)) for term in present
        ]
        self._degrees = np.append(
            [degree(term.shape) + 2 * (len(term.numbers) > 1) for term in present],
            vocabulary.degrees[atoms.families],
        )
        digits = TYPICAL_DIGITS * (2 - np.isnan(atoms.inner))
        self._prices = np.append(prices, vocabulary.prices[atoms.families] + digits)
        self._tiers[len(present) :][np.isin(atoms.families, own) & np.isnan(atoms.inner)] = math.inf

    def _response(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """From each call's `[point, column]`. It is 0 for a column that is undefined somewhere."""
        usable = np.all([np.abs(block).max(axis=0) < _HUGE for block in values], axis=0)
        parts = (
            self._reference.response(one, np.where(usable, x, 0))
            for one, x in zip(self._sensitivities, values, strict=True)
        )
        total = sum(parts, np.zeros(1))[self._rows]
        return np.where(np.abs(total).max(axis=0, initial=0) < _HUGE, total, 0)

    def _basis(self, held: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The numbers that are refitted if these present terms stay, and a basis of their slopes."""
        dropped = [name for i, names in enumerate(self._own) if i not in held for name in names]
        lengths = np.linalg.norm(self._jacobian, axis=0)
        others = np.flatnonzero(~np.isin(self._names, dropped) & (lengths > 0))
        left, strengths, _ = np.linalg.svd(self._jacobian[:, others] / lengths[others], full_matrices=False)
        return others, left[:, strengths > _RANK]

    def leads(self) -> list[Lead]:
        """Terms with inner numbers get a second round, in which they stay and those numbers move too."""
        curved = [i for i, term in enumerate(self._present) if len(term.numbers) > term.has_coefficient]
        rounds = dict.fromkeys([(), tuple(curved)])
        return sorted((found for held in rounds for found in self._round(held)), key=lambda one: -one.gain)

    def _round(self, held: Sequence[int]) -> Iterator[Lead]:
        others, basis = self._basis(held)
        whole = self._target - self._responses[:, list(held)].sum(axis=1)
        target, values = (x - basis @ (basis.T @ x) for x in (whole, self._responses))
        lengths, present, rows = np.linalg.norm(values, axis=0), len(self._present), len(target)
        is_useful = (lengths > _RANK * np.linalg.norm(self._responses, axis=0)) & (self._tiers <= SCALED)
        chosen = np.flatnonzero(is_useful & ~np.isin(self._families, self._families[list(held)]))
        if not (len(chosen) and target.any()):
            return
        now = self._target - self._responses[:, :present].sum(axis=1)
        standing = _bits(now @ now, target) + self._prices[:present].sum() - self._prices[list(held)].sum()
        most = min(self._vocabulary.most_terms, (rows - basis.shape[1]) // _ROWS_PER_TERM or 1)
        most = min(most, max(present, _MORE_TERMS) + _MORE_TERMS) - len(held)
        columns = Columns(values[:, chosen] / lengths[chosen], self._prices[chosen], self._families[chosen])
        polynomial, plain, every = (self._tiers[chosen] <= tier for tier in (POLYNOMIAL, PLAIN, SCALED))
        low = self._degrees[chosen] <= 1
        pairs = [(mask, mask) for mask in (chosen < present, low, polynomial, plain, every)]
        pairs += [(low, every), (polynomial, every)]
        sums: list[_Sum] = []
        for beam in best_subsets(columns, target, most, [Lane(*pair, _WIDTH) for pair in pairs], _FLOOR):
            found = [_Sum(subset.bits, chosen[list(subset.taken)]) for subset in beam]
            for one, subset in zip(found, beam, strict=True):
                one.bits = subset.hope if self._is_bent(one) else one.bits
            found.sort(key=lambda one: one.bits)
            sums += self._varied(found)
        self._refine([one for one in sums if self._is_bent(one)], basis, target, values)
        for one in sums:
            terms = [self._term(i, one.inner) for i in one.taken]
            shapes = (*(self._present[i].shape for i in held), *(term.times(1).shape for term in terms))
            worked_out = partial(self._proposal, standing - one.bits, one, held, others, whole)
            yield Lead(standing - one.bits, shapes, int(self._tiers[one.taken].max()), worked_out)

    def _is_bent(self, one: _Sum) -> bool:
        """Whether it is short, and has just one atom with an inner number."""
        return len(one.taken) <= _LONGEST_REFINED and (self._tiers[one.taken] == SCALED).sum() == 1

    def _varied(self, beam: list[_Sum]) -> list[_Sum]:
        """The best few of each kind, one for each set of families."""
        distinct = {frozenset(self._families[one.taken].tolist()): one for one in beam[::-1]}
        room, kept = Counter[object](), []
        for one in sorted(distinct.values(), key=lambda one: one.bits):
            room[kind := "bent" if self._is_bent(one) else self._tiers[one.taken].max()] += 1
            kept += [one] * (room[kind] <= (_REFINED if kind == "bent" else _PER_TIER))
        return kept

    def _refine(self, sums: list[_Sum], basis: np.ndarray, target: np.ndarray, values: np.ndarray) -> None:
        """Gauss-Newton steps take each one's inner number from its grid to its optimum."""
        atoms = [int(one.taken[self._tiers[one.taken].argmax()]) for one in sums]
        inner = self._inner[atoms]
        for _ in range(_REFINING_STEPS if sums else 0):
            pairs = zip(self._families[atoms], inner[:, None] * [1, 1 + _NUDGE], strict=True)
            blocks = [
                [self._vocabulary.family(family, x, columns) for columns in self.calls] for family, x in pairs
            ]
            responses = self._response([np.hstack(each) for each in zip(*blocks, strict=True)])
            projected = responses - basis @ (basis.T @ responses)
            for k, (one, atom) in enumerate(zip(sums, atoms, strict=True)):
                value, slope = projected[:, 2 * k], (projected[:, 2 * k + 1] - projected[:, 2 * k]) / _NUDGE
                r: Any = np.linalg.qr(
                    np.column_stack([values[:, one.taken[one.taken != atom]], value, slope, target]), "r"
                )
                bits = _bits(np.sum(r[-2:, -1] ** 2), target) + self._prices[one.taken].sum()
                if bits < one.bits or one.inner is None:
                    one.bits, one.inner, one.response = bits, float(inner[k]), responses[:, 2 * k]
                along = r[-2, -1] / r[-2, -2]
                step = along * r[-3, -3] / (r[-3, -1] - r[-3, -2] * along)
                inner[k] *= (
                    math.exp(max(-_LONGEST_STEP, min(step, _LONGEST_STEP))) if math.isfinite(step) else 1
                )

    def _proposal(
        self, gain: float, found: _Sum, held: Sequence[int], others: np.ndarray, target: np.ndarray
    ) -> Proposal:
        taken, formula = found.taken, self._reference.formula
        matrix = np.hstack([self._responses[:, taken], self._jacobian[:, others]])
        if found.response is not None:
            matrix[:, self._tiers[taken].argmax()] = found.response
        lengths = np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
        solution = np.linalg.lstsq(matrix / lengths, target, rcond=_RANK / 10)[0] / lengths
        numbers = np.array(in_order(formula.groups, formula.values))
        numbers[others] += solution[len(taken) :]
        around = with_numbers(formula, numbers)
        terms = [
            Term(self._present[i].shape, tuple(around.values[name] for name in self._own[i])) for i in held
        ]
        terms += [self._term(i, found.inner).times(x) for i, x in zip(taken, solution.tolist(), strict=False)]
        return Proposal(gain, tuple(terms), around, int(self._tiers[taken].max()))

    def dense(self, most: int) -> Proposal | None:
        """The whole polynomial of a degree, if there are rows enough for it."""
        taken = np.flatnonzero((self._degrees <= most) & self._responses.any(axis=0))
        if not 0 < len(taken) <= min(_MOST_DENSE, len(self._target) / _ROWS_PER_TERM):
            return None
        return self._proposal(0, _Sum(0, taken), (), self._basis(())[0], self._target)

    def _term(self, column: int, inner: float | None) -> Term:
        if column < len(self._present):
            return self._present[column]
        return self._vocabulary.term(self._families[column], inner or float(self._inner[column]))

    def estimate(self) -> np.ndarray:
        """The hole's likely value at each point of its first call, by ridge regression on all columns."""
        _, basis = self._basis(())
        values = self._responses - basis @ (basis.T @ self._responses)
        target = self._target - basis @ (basis.T @ self._target)
        scales = 2 ** (-self._prices / 4) / np.maximum(np.linalg.norm(self._responses, axis=0), 1e-300)
        scales *= self._responses.any(axis=0)
        left, strengths, right = np.linalg.svd(values * scales, full_matrices=False)
        along, ridges = target @ left, _RIDGES[:, None] * (strengths.max(initial=0) ** 2 or 1)
        shrunk = ridges / (strengths**2 + ridges)
        misfits = np.sum((target - left @ along) ** 2) + (shrunk * along**2).sum(axis=1)
        best = np.argmin(len(target) * np.log(misfits + 1e-300) - np.log(shrunk).sum(axis=1))
        return self._values @ (along * strengths / (strengths**2 + ridges[best]) @ right * scales)


def _bits(misfit: float, target: np.ndarray) -> float:
    return len(target) / 2 * math.log2(max(misfit / (target @ target), _FLOOR))
