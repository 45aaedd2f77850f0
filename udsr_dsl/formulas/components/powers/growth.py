"""Work a piece into a form, at the places where the residuals call for it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np

from udsr_dsl.formulas.components.powers import shapes, tuning
from udsr_dsl.formulas.components.powers.fitter import Fitter
from udsr_dsl.formulas.components.powers.form import (
    COS,
    EXP,
    LOG,
    SIN,
    SUM,
    TERM,
    Node,
    Path,
    Powers,
    at,
    is_round,
    places,
    replaced,
    sizes_of,
    term,
    times,
    variables_of,
)
from udsr_dsl.formulas.components.powers.pieces import Pieces, PieceSet


class Grower:
    def __init__(
        self, fitter: Fitter, pieces: Pieces, kinds: Collection[int], rng: np.random.Generator
    ) -> None:
        self._fitter, self._pieces, self._kinds, self._rng = fitter, pieces, kinds, rng
        usable = [shape for shape in shapes.PIECES if any(kind in kinds for kind in shape.needs)]
        with np.errstate(all="ignore"):
            drawn = [(shape, found) for shape in usable if (found := shape.draw(pieces))]
            # Each shape with its pieces, and whether they are scored as the base of a power.
            self.offers = [(shape, found, False) for shape, found in drawn]
            self.offers += [(shape, found.logarithms(), True) for shape, found in drawn if shape.raised]

    def larger(
        self, form: Node, relatives: Sequence[Node], loose: np.ndarray, count: int, greed: float
    ) -> Iterator[Node]:
        """About `count` forms with one more piece, which may be a power law that `relatives` hold.

        The higher the `greed`, the more often that is the piece that promises most.
        """
        self._fitter.linearise(form, loose)
        nodes, rng, one = list(places(form)), self._rng, term(1.0, (0.0,) * len(loose))
        offers = [(shapes.FAMILIAR, self._pieces.familiar(relatives), False), *self.offers]
        hints, odds = [], []
        favour = tuning.OUTERMOST_FAVOUR * np.array([len(path) < 2 for path, _ in nodes])
        for row in np.argsort(rng.random(len(nodes)) - favour)[: tuning.SITES].tolist():
            path, node = nodes[row]
            wavy = any(at(form, path[:i]).kind in (SIN, COS) for i in range(len(path) + 1))
            for shape, pieces, raised in offers:
                if (wavy and shape.wave) or (raised and node.kind != TERM):
                    continue
                first = int(rng.random() * max(0, len(pieces.values) - tuning.LOOKED_AT + 1))
                if len(values := pieces.values[first : first + tuning.LOOKED_AT]):
                    gains, multiples = self._fitter.gains(row, values)
                    best = int(gains.argmax())
                    hints.append((row, shape, pieces, raised, first + best, float(multiples[best])))
                    at_term = tuning.LAW_AT_TERM if shape.law else tuning.OTHER_AT_TERM
                    odds.append((gains[best], at_term if node.kind == TERM else tuning.AT_SUM))
        gains, variety = np.transpose(odds)
        chances = np.cumsum(((gains / (gains.max() or 1.0)) ** greed + tuning.LEAST_GAIN**greed) * variety)
        for n in np.searchsorted(chances, rng.random(count) * chances[-1]).tolist():
            row, shape, pieces, raised, i, multiple = hints[n]
            path, node = nodes[row]
            if raised:
                power = round(abs(multiple) + rng.normal(0, tuning.POWER_SPREAD))
                exponent = math.copysign(min(tuning.HIGHEST_POWER, max(1, power)), multiple)
                yield replaced(form, path, _multiplied(node, times(one, pieces.build(i), exponent)))
                continue
            blind = tuning.BLIND_FAMILIAR if shape is shapes.FAMILIAR else tuning.BLIND
            if rng.random() < blind * (tuning.GREED / greed) ** 2:
                i, multiple = int(rng.random() * len(pieces.values)), 0.0
            proposal = shapes.Proposal(pieces.build(i), pieces.values[i], multiple, shape.law, rng)
            yield replaced(form, path, *self._grown(node, proposal))
        yield from self._crossovers(form, offers[0][1], form)
        factors = [node for path, node in nodes if path and node.kind != TERM]
        terms = [(path, node) for path, node in nodes if node.kind == TERM]
        for _ in range(shapes.REPEATS if factors else 0):
            again, (path, host) = factors[rng.integers(len(factors))], terms[rng.integers(len(terms))]
            bracket = shapes.repeated(again, one, rng)
            yield replaced(form, path, host._replace(children=(*host.children, bracket)))

    def _crossovers(self, form: Node, familiar: PieceSet, whole: Node) -> Iterator[Node]:
        """Only beside a logarithm, since that is what the logarithm of a product looks like."""
        has_log = any(inner.kind == LOG for part in form.children for inner in part.children)
        for _ in range(shapes.CROSSOVERS if has_log and EXP in self._kinds and len(familiar.values) else 0):
            added = shapes.crossover(self._familiar_piece(familiar, whole))
            yield form._replace(children=(*form.children, added._replace(fresh=True)))

    def _familiar_piece(self, familiar: PieceSet, form: Node) -> shapes.Proposal:
        """With the coefficient that it has in the form, or that is 1 in the data's units, or with none."""
        rng, i = self._rng, int(self._rng.integers(len(familiar.values)))
        found = shapes.Proposal(familiar.build(i), familiar.values[i], 0.0, True, rng)
        sizes = [self._pieces.plain_size(found.piece, found.peak), *sizes_of(found.piece.powers, form)]
        size = sizes[rng.integers(len(sizes))] if rng.random() < tuning.OWN_AGAIN else sizes[0]
        found.multiple = shapes.sign(rng) * size
        found.plain = bool(found.multiple) and rng.random() < tuning.PLAIN_START
        return found

    def instead(self, whole: Node, count: int) -> Iterator[Node]:
        """Forms in which another shape stands for one part or for several, over the same variables."""
        familiar, rng = self._pieces.familiar([whole]), self._rng
        nodes = [(path, node) for path, node in places(whole) if path]
        for _ in range(count if len(nodes) > 1 and len(familiar.values) else 0):
            path, node = nodes[rng.integers(len(nodes))]
            form, path = _without_kin(whole, path) if rng.random() < tuning.KIN_TOO else (whole, path)
            others = len(at(form, path[:-1]).children) - 1
            if node.kind != TERM:
                rest, host = replaced(form, path), path[:-1]
            elif others:
                rest, host = replaced(form, path), (*path[:-1], int(rng.integers(others)))
            else:
                rest, host = replaced(form, path, node._replace(children=())), path
            if rng.random() < tuning.PLAIN_INSTEAD and (proposal := self._plain_piece(node)):
                host = path[:-1] if node.kind == TERM and others and rng.random() < 0.5 else host
            else:
                proposal = self._familiar_piece(familiar, form)
                if rng.random() < tuning.SHIFTED_HOST:
                    rest = replaced(rest, host, times(at(rest, host), proposal.piece, shapes.sign(rng)))
            yield replaced(rest, host, *self._grown(at(rest, host), proposal))
            if len(path) == 1 and others:
                yield from self._crossovers(replaced(form, path), familiar, form)

    def laws_and_lead(self, form: Node) -> tuple[list[Powers], Powers]:
        """The power laws that a form is a function of, and one that multiplies it, for drawing others."""
        count, rng = len(form.children[0].powers), self._rng
        singles = [tuple(row) for row in np.eye(count).tolist()]
        if count == 1:
            return singles, (0.0,)
        familiar = self._pieces.familiar([form])
        laws = [familiar.build(i).powers for i in range(len(familiar.values))]
        laws = [law for law in laws if tuple(power / 2 for power in law) not in laws]
        laws = [law for law in laws if law > (0.0,) * count or rng.random() < 0.5] or singles
        if rng.random() < tuning.SINGLE_LAWS:
            laws += [singles[j] for j in sorted(variables_of(form))]
        lead = form.children[rng.integers(len(form.children))].powers
        return laws, tuple(round(2 * power) / 2 + 0.0 for power in lead)

    def scanned(self, form: Node, tried: set[object]) -> Iterator[Node]:
        """The form, or what stands under one of its logarithms, as every function of one law."""
        yield from self._of_one_law(form, form, tried)
        for path, node in places(form):
            if node.kind == LOG and len(path) == 2:
                others = self._of_one_law(node._replace(kind=SUM, number=1.0), form, tried)
                yield from (replaced(form, path, node._replace(children=one.children)) for one in others)

    def _of_one_law(self, form: Node, whole: Node, tried: set[object]) -> Iterator[Node]:
        """If a form is a power law times a function of one other, all the simplest such forms.

        A series or a chance mixture of shapes shows the two laws long before it shows the function.
        """
        familiar, lead = self._pieces.familiar([form]), form.children[0]._replace(children=())
        laws = [familiar.build(i).powers for i in range(len(familiar.values))]
        key = tuple(laws), lead.powers, self._fitter.rows
        is_new = key not in tried and all(map(is_round, lead.powers))
        is_a_power_law = len(form.children) == 1 and not form.children[0].children
        if len(laws) > tuning.ONE_LAW or is_a_power_law or not is_new:
            return
        tried.add(key)
        for i, values in enumerate(familiar.values):
            found = shapes.Proposal(familiar.build(i), values, 0.0, True, self._rng)
            plain = self._pieces.plain_size(found.piece, found.peak) or 1 / found.peak
            found.multiple = min(plain, tuning.LARGEST_ARGUMENT / found.peak)
            if form is not whole:  # the rest of the form may hold the law with its number
                found.multiple = next(sizes_of(found.piece.powers, whole), found.multiple)
            for shift in (0.0, 1.0, -1.0):
                host = times(lead, found.piece, shift)
                for new in shapes.every_factor(found, self._kinds):
                    yield form._replace(children=(_multiplied(host, new),))

    @cached_property
    def _plain(self) -> list[tuple[Node, np.ndarray, set[int]]]:
        """Each with its values and its variables."""
        offers = [pieces for shape, pieces, raised in self.offers if shape.raised and not raised]
        built = [(pieces.build(i), values) for pieces in offers for i, values in enumerate(pieces.values)]
        return [(piece, values, variables_of(piece)) for piece, values in built]

    def plain_pieces(self, variables: set[int]) -> list[Node]:
        """The waves and differences of just these variables. Their numbers are in the data's own units."""
        return [piece for piece, _, used in self._plain if used == variables]

    def _plain_piece(self, part: Node) -> shapes.Proposal | None:
        """One with no variable that a part lacks."""
        allowed = variables_of(part)
        if not (usable := [one for one in self._plain if one[2] <= allowed]):
            return None
        piece, values, _ = usable[self._rng.integers(len(usable))]
        return shapes.Proposal(piece, values, 0.0, False, self._rng)

    def _grown(self, node: Node, proposal: shapes.Proposal) -> list[Node]:
        """What takes the place of a node."""
        if node.kind != TERM:
            size = proposal.multiple or tuning.SMALL * shapes.any_size(self._rng) * node.children[-1].number
            return [node._replace(children=(*node.children, proposal.scaled(size)._replace(fresh=True)))]
        if build := self._multiplier(proposal).build:
            return [_multiplied(node, build(proposal))]
        added = times(node, proposal.piece._replace(number=proposal.multiple or tuning.SMALL))
        return [node, added._replace(fresh=True)]

    def _multiplier(self, proposal: shapes.Proposal) -> shapes.Multiplier:
        """Draw one by the table's odds. For a bracket or a function, it may also draw the multiple anew."""
        rng, column, left = self._rng, int(not proposal.law), self._rng.random()
        *plain, bracket = shapes.MULTIPLIERS
        for multiplier in plain:
            if (left := left - multiplier.odds[column]) < 0:
                return multiplier
        if not proposal.multiple or (rng.random() < tuning.OWN_SIZE and not proposal.plain):
            proposal.multiple = shapes.any_size(rng) / (1.0 if proposal.law else proposal.peak)
        lots = [m for m in shapes.FUNCTION_MULTIPLIERS for _ in range(int(m.odds[column]))]
        function = lots[rng.integers(len(lots))]
        return bracket if left < bracket.odds[column] or function.needs not in self._kinds else function


def _without_kin(form: Node, path: Path) -> tuple[Node, Path]:
    """A part, moved to the front, loses those beside it that have no other variable, as a series has none."""
    above, used = at(form, path[:-1]), variables_of(at(form, path))
    others = [part for part in above.children if not variables_of(part) <= used]
    return replaced(form, path[:-1], above._replace(children=(at(form, path), *others))), (*path[:-1], 0)


def _multiplied(node: Node, new: Node) -> Node:
    return times(node, new._replace(children=tuple(part._replace(fresh=True) for part in new.children)))
