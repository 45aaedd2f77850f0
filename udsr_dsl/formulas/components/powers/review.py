"""Which of a round's forms are worth spelling and judging in earnest, which is slow."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator

from udsr_dsl.formulas.components.powers import tuning
from udsr_dsl.formulas.components.powers.explorer import REFIT, Explorer, Member, careful
from udsr_dsl.formulas.components.powers.fitter import Batch, Fitter
from udsr_dsl.formulas.components.powers.form import Node, outline
from udsr_dsl.formulas.components.powers.variables import Variables

Judged = tuple[float, Batch]  # a form's complexity, and the form as the judge has fitted it


class Review:
    """The `judge` fits on more rows than a round does, under the true weights."""

    def __init__(self, judge: Fitter, variables: Variables) -> None:
        self.judge, self._variables = judge, variables
        self._seen: dict[object, float] = {}  # each outline's loss, as a share of a constant's
        self._judged: list[tuple[float, float]] = []  # complexities and losses that no other beats in both

    def new(self, members: Iterable[Member], explorer: Explorer) -> Iterator[Member]:
        for member in members:
            key, share = outline(member.form), member.loss / explorer.fitter.spread
            if share < 0.5 * self._seen.get(key, math.inf):
                self._seen[key] = share
                if len(self._seen) > tuning.REMEMBERED:
                    del self._seen[next(iter(self._seen))]
                yield member

    def refitted(self, members: Iterable[Member], whole: Callable[[Node], Node]) -> list[Judged]:
        fitted = []
        for member in sorted(members, key=lambda m: math.log(m.loss) + tuning.PARSIMONY * m.complexity):
            batch = Batch([whole(member.form)], self._variables.count)
            self.judge.fit(batch, ~self._variables.signed, REFIT)
            fitted.append((member.complexity, batch))
        return [one for one in fitted if one[1].losses[0] < math.inf]

    def in_the_running(self, fitted: list[Judged], rows: int, deadline: float) -> list[Judged]:
        """Under noise, those that could be chosen, or be on the front among the simpler formulas.

        Many more than the round's `rows` may round exponents otherwise, which is tried too.
        """
        if self.judge.rows > tuning.MANY_MORE * rows:
            fitted = [*fitted, *self._rounded_again(fitted, deadline)]
        before, self._judged = self._judged, []
        for one in sorted(before + [(complexity, float(batch.losses[0])) for complexity, batch in fitted]):
            if not self._judged or one[1] < self._judged[-1][1]:
                self._judged.append(one)
        return [one for one in fitted if self._has_a_chance(one[0], one[1].losses[0])]

    def _length(self, complexity: float, loss: float) -> float:
        return math.log(loss + tuning.FLOOR) * self.judge.rows / tuning.NOISY_PARSIMONY_ROWS + complexity

    def _rounded_again(self, fitted: list[Judged], deadline: float) -> Iterator[Judged]:
        small = [one for one in fitted if len(one[1].tables) <= tuning.MOST_ROUNDED]
        small.sort(key=lambda one: self._length(one[0], one[1].losses[0]))
        for complexity, batch in small[: tuning.ROUNDED_AGAIN]:
            if time.perf_counter() < deadline + tuning.GRACE:
                again = Batch([form := batch.form(0)], self._variables.count)
                self.judge.fit(again, ~self._variables.signed, careful(self.judge.rows))
                if again.losses[0] < math.inf and outline(again.form(0)) != outline(form):
                    yield complexity, again

    def _has_a_chance(self, complexity: float, loss: float) -> bool:
        length, size = min((self._length(*one), one[0]) for one in self._judged)
        if self._length(complexity, loss) < length + tuning.IN_THE_RUNNING:
            return True
        return complexity < size and not any(c <= complexity and one < loss for c, one in self._judged)
