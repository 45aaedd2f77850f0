"""The first systems of a search: from the weak form where every state was measured, and else simple terms."""

from __future__ import annotations

import itertools
import math

import numpy as np

from udsr_dsl.dynamics.fitting import PULLS
from udsr_dsl.dynamics.references import WeakForm, has_weak_form
from udsr_dsl.dynamics.screening import Proposal, Screen
from udsr_dsl.dynamics.search import Search
from udsr_dsl.dynamics.smoothing import Smooth
from udsr_dsl.dynamics.starts import optima
from udsr_dsl.dynamics.terms import Filling, Term, formula_of, key_of, merged, refilled
from udsr_dsl.expression.tree import Number

_CLEAN = 1e-3  # noise, as a share of the values, below which the first fits are pulled all the way
_COARSE = 0.25  # noise, as a share of a column's spread, that may as well be a course too quick for the rows
_RAW_NOISE = 0.1  # of that estimate, when the rows are then taken as they are
_DENSE_DEGREES = (2, 3)  # whole polynomials follow most trajectories, and so are good to screen along
_SEEDS, _SEED_STARTS = 10, 3


def open_search(search: Search, smooth: Smooth) -> None:
    problem = search.problem
    if has_weak_form(problem):
        values, columns = problem.noise.values, problem.courses.cells[1]
        shares = (smooth.errors[columns == i].mean() / values[columns == i].std() for i in np.unique(columns))
        if max(shares) > _COARSE:
            _open_weakly(search, Smooth(values, _RAW_NOISE * smooth.errors), PULLS[0])
        is_clean = np.sum(smooth.errors**2) < _CLEAN**2 * np.sum(smooth.values**2)
        _open_weakly(search, smooth, PULLS[not is_clean])
    if not search.best or not has_weak_form(problem):
        _open_with_seeds(search)


def _open_weakly(search: Search, smooth: Smooth, pull: float) -> None:
    """Holes that are not whole rates take turns, twice."""
    problem, around, vocabularies = search.problem, search.defaults, search.vocabularies
    filling: Filling = dict.fromkeys(vocabularies, (Term(Number(1), ()),))
    rates = problem.system.parts(problem.open_skeleton).rates
    are_apart = all(rates.count(one.calls[0]) == 1 for one in vocabularies.values())
    lists: dict[str, list[Proposal]] = {}
    for name, vocabulary in [*vocabularies.items()] * (1 if are_apart else 2):
        if search.meter.reason and search.best:
            return
        emptied = {**filling, name: ()}
        reference = WeakForm(problem, formula_of(problem, emptied, merged(search.defaults, around)), smooth)
        search.first_screens[name] = screen = Screen(reference, vocabulary, emptied)
        if found := search.shortlist(name, screen, -math.inf, {}):
            lists[name], around = found, found[0].around
            filling = {**refilled(problem, emptied, around), name: found[0].terms}
    if len(lists) < len(filling):
        return
    search.offer_together(lists, around, pull)
    search.offer(
        {name: min(found, key=lambda one: one.tier).terms for name, found in lists.items()}, around, pull
    )
    for degree in _DENSE_DEGREES if search.is_free and not search.verdict() else ():
        dense = {name: screen.dense(degree) for name, screen in search.first_screens.items()}
        if len(whole := {name: one.terms for name, one in dense.items() if one}) == len(dense):
            search.offer(whole, around, pull, is_stone=True)
    for proposals in itertools.zip_longest(*lists.values()):
        for name, proposal in zip(lists, proposals, strict=True):
            if proposal and search.verdict() != "exact":
                others = search.best.filling if search.best else filling
                search.offer({**others, name: proposal.terms}, proposal.around, pull)
        search.report()


def _open_with_seeds(search: Search) -> None:
    problem, rng, tried = search.problem, search.rng, set()
    seeds = {name: list(one.seeds(_SEEDS, rng)) for name, one in search.vocabularies.items()}
    for count in range(_SEEDS * len(seeds) if all(seeds.values()) else 0):
        picks = (count if len(seeds) == 1 else rng.integers(len(each)) for each in seeds.values())
        filling = {name: each[i % len(each)] for (name, each), i in zip(seeds.items(), picks, strict=True)}
        if key_of(filling) not in tried and not (search.meter.reason and search.best):
            tried.add(key_of(filling))
            formula = formula_of(problem, filling, search.defaults)
            for trial in optima(problem, formula, rng, search.meter.spend, _SEED_STARTS)[:1]:
                search.offer(refilled(problem, filling, trial.formula), trial.formula, 0)
