"""Multiple shooting, for a search in which no free simulation stays near the data.

A pull lets the noise into the simulation, and a wrong term can pay by damping it. Short pieces, each from a
fitted start, need no pull, so that even chaotic systems are compared fairly.
"""

from __future__ import annotations

from dataclasses import replace

from udsr_dsl.dynamics.fitting import PATIENT, Fitter, Trial, states_along
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.formulas.fitting.formula import Formula
from udsr_dsl.language.checking.dynamics import start_name

_FEWEST_ROWS, _MOST_PIECES = 12, 24  # each piece spends a row's worth of the data, and slows the fit
_FEWEST_CUTS = 3  # with fewer, a trajectory is short enough as it is


def _rows(whole: Problem) -> int:
    return max(_FEWEST_ROWS, len(whole.courses.times) // _MOST_PIECES)


def can_be_cut(whole: Problem) -> bool:
    """Not if the spec says anything of a whole trajectory."""
    bound, cuts = whole.bound, len(whole.courses.cut(_rows(whole)).labels) - len(whole.courses.labels)
    return cuts >= _FEWEST_CUTS and not (bound.starts or any(one.per_group for one in bound.spec.params))


class Pieces:
    def __init__(self, whole: Problem) -> None:
        self._whole, self._rows = whole, _rows(whole)
        self.problem = whole.on(whole.courses.cut(self._rows)).under(whole.noise)

    def cut(self, trial: Trial) -> Formula:
        """Each piece starts where the pulled simulation is."""
        whole = self._whole
        starts = states_along(whole, trial, whole.courses)[self.problem.courses.firsts].T.tolist()
        groups = {start_name(name): tuple(x) for name, x in zip(whole.system.states, starts, strict=True)}
        return replace(trial.formula, groups=groups)

    def joined(self, formula: Formula) -> Formula:
        """With the start of each trajectory's first piece."""
        firsts = self.problem.courses.groups[self._whole.courses.firsts]
        return replace(
            formula, groups={name: tuple(x[i] for i in firsts) for name, x in formula.groups.items()}
        )

    def grown(self, fitter: Fitter) -> Trial | None:
        """A free fit of whole trajectories, by way of a horizon that grows a piece at a time."""
        horizons = range(2 * self._rows, self._whole.courses.positions.max(), self._rows)
        return fitter.fit(fitter.grown(fitter.start, horizons), 0, PATIENT)
