"""Ways to work a piece into a form, at the places where the residuals call for it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from udsr_dsl.formulas.components.powers.fitter import Fitter
from udsr_dsl.formulas.components.powers.form import (
    COS,
    EXP,
    LOG,
    SIN,
    SUM,
    TANH,
    TERM,
    Node,
    Path,
    at,
    factor,
    places,
    replaced,
    term,
    times,
)
from udsr_dsl.formulas.components.powers.pieces import Pieces

_SITES = 3
_LOOKED_AT = 300  # pieces of a family, at each site
_BRACKET_EXPONENTS = (1.0, 1.0, -1.0, -1.0, -1.0, 0.5, -0.5, 2.0, -2.0)


class Grower:
    def __init__(
        self, fitter: Fitter, pieces: Pieces, kinds: Collection[int], rng: np.random.Generator
    ) -> None:
        self._fitter, self._pieces, self._kinds, self._rng = fitter, pieces, kinds, rng

    def larger(
        self, form: Node, relatives: Sequence[Node], loose: np.ndarray, count: int, greed: float = 2.0
    ) -> Iterator[Node]:
        """About `count` forms with one more piece, which may be a power law that `relatives` hold.

        The higher the `greed`, the more often that is the piece that promises most.
        """
        self._fitter.linearise(form, loose)
        nodes, rng, pieces = list(places(form)), self._rng, self._pieces
        self._one, familiar = term(1.0, (0.0,) * len(loose)), pieces.familiar(relatives)
        hints, odds = [], []
        outermost = np.array([len(path) < 2 for path, _ in nodes])
        for row in np.argsort(rng.random(len(nodes)) - 0.4 * outermost)[:_SITES].tolist():
            path, node = nodes[row]
            wavy = any(at(form, path[:i]).kind in (SIN, COS) for i in range(len(path) + 1))
            families = [familiar, pieces.laws, *pieces.shapes, *([] if wavy else pieces.waves)]
            for family in families + (pieces.multipliers[: 1 if wavy else 2] if node.kind == TERM else []):
                first = int(rng.random() * max(0, len(family.values) - _LOOKED_AT + 1))
                if len(values := family.values[first : first + _LOOKED_AT]):
                    gains, multiples = self._fitter.gains(row, values)
                    best = int(gains.argmax())
                    hints.append((path, node, family, first + best, float(multiples[best])))
                    variety = 1.5 if node.kind != TERM else 4.0 if family in (familiar, pieces.laws) else 2.0
                    odds.append((gains[best], variety))
        gains, variety = np.transpose(odds)
        chances = np.cumsum(((gains / (gains.max() or 1.0)) ** greed + 0.22**greed) * variety)
        for n in np.searchsorted(chances, rng.random(count) * chances[-1]).tolist():
            path, node, family, i, multiple = hints[n]
            law = family is familiar or family is pieces.laws
            if family in pieces.multipliers:
                exponent = min(6, max(1, round(abs(multiple) + rng.normal(0, 0.6)))) * math.copysign(
                    1, multiple
                )
                yield _multiplied(form, path, node, times(self._one, family.build(i), exponent))
                continue
            if rng.random() < (0.6 if family is familiar else 0.2) * (2 / greed) ** 2:
                i, multiple = int(rng.random() * len(family.values)), 0.0
            yield self._grown(form, path, node, family.build(i), family.values[i], multiple, law)
        yield from self._reusing(form, nodes)

    def _size(self) -> float:
        return math.exp(self._rng.normal(0, 1.2)) * (1 if self._rng.random() < 0.5 else -1)

    def _grown(
        self, form: Node, path: Path, node: Node, piece: Node, values: np.ndarray, multiple: float, law: bool
    ) -> Node:
        if node.kind != TERM:
            if not multiple:
                multiple = 0.1 * self._size() * node.children[-1].number
            added = piece._replace(number=piece.number * multiple, fresh=True)
            return replaced(form, path, node._replace(children=(*node.children, added)))
        new = self._multiplier(piece, values, multiple, law)
        if new is None:
            return replaced(
                form, path, node, times(node, piece._replace(number=multiple or 0.1))._replace(fresh=True)
            )
        return _multiplied(form, path, node, new)

    def _multiplier(self, piece: Node, values: np.ndarray, multiple: float, law: bool) -> Node | None:
        """What a term is multiplied by. None means that a copy of the term times the piece is added."""
        rng, one, way = self._rng, self._one, self._rng.random()
        if way < 0.08:
            return None
        if way < (0.1 if law else 0.5):
            return times(one, piece, (1.0, 1.0, 1.0, -1.0, 2.0, -2.0)[rng.integers(4 if law else 6)])
        peak = float(np.abs(values).max()) or 1.0
        if not multiple or rng.random() < 0.3:
            multiple = self._size() / (1.0 if law else peak)

        def scaled(size: float) -> Node:
            return piece._replace(number=piece.number * size)

        kind = (EXP, EXP, EXP, SUM, SUM, SUM, LOG, TANH)[rng.integers(8 if law else 3)]
        if way < 0.62 + 0.28 * (not law) or (kind if kind != SUM else EXP) not in self._kinds:
            exponent = _BRACKET_EXPONENTS[rng.integers(len(_BRACKET_EXPONENTS))]
            size = multiple / exponent * (math.exp(rng.normal(0, 1.0)) if rng.random() < 0.5 else 1.0)
            lowest = float((size * values).min())
            if lowest < -0.9 and (exponent not in (1, 2) or rng.random() < 0.5):
                size *= rng.uniform(0.3, 0.95) / -lowest
            return one._replace(children=(factor(SUM, exponent, one, scaled(size)),))
        if kind == EXP:
            return one._replace(
                children=(factor(EXP, 1.0, scaled(max(-30 / peak, min(30 / peak, multiple)))),)
            )
        exponent, size = (1.0 if rng.random() < 0.6 else -1.0), self._size()
        if kind == SUM:
            rising = factor(EXP, 1.0, scaled(math.copysign(rng.uniform(0.5, 6.0), size) / peak))
            inside = term(1.0 if rng.random() < 0.35 else -1.0, one.powers, rising)
            return one._replace(children=(factor(SUM, 1.0 if rng.random() < 0.5 else -1.0, one, inside),))
        shifted = [one] * (kind == LOG and rng.random() < 0.6)
        return one._replace(children=(factor(kind, exponent, *shifted, scaled(abs(size))),))

    def _reusing(self, form: Node, nodes: list[tuple[Path, Node]]) -> Iterator[Node]:
        """Laws often use a factor twice."""
        factors = [node for path, node in nodes if path and node.kind != TERM]
        terms = [(path, node) for path, node in nodes if node.kind == TERM]
        for _ in range(2 * bool(factors)):
            again, (path, host) = (
                factors[self._rng.integers(len(factors))],
                terms[self._rng.integers(len(terms))],
            )
            inside = term(0.1 * self._size(), self._one.powers, again._replace(number=1.0))
            bracket = factor(SUM, 1.0 if self._rng.random() < 0.6 else -1.0, self._one, inside)
            yield replaced(form, path, host._replace(children=(*host.children, bracket)))


def _multiplied(form: Node, path: Path, node: Node, new: Node) -> Node:
    fresh = new._replace(children=tuple(part._replace(fresh=True) for part in new.children))
    return replaced(form, path, times(node, fresh))
