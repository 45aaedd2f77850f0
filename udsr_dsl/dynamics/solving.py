"""The two kinds of run, up to their finished members: a fit of known equations, and a search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from udsr_dsl.dynamics.checkpoint import Checkpoint, Kept
from udsr_dsl.dynamics.crew import Crew
from udsr_dsl.dynamics.finishing import Member, measured, polished, tracks
from udsr_dsl.dynamics.fitting import FINAL, PATIENT, PULLS, Fitter, Trial, deviance_of
from udsr_dsl.dynamics.laws import Laws
from udsr_dsl.dynamics.meter import Meter
from udsr_dsl.dynamics.opening import open_search
from udsr_dsl.dynamics.pieces import Pieces, can_be_cut
from udsr_dsl.dynamics.prices import shape_bits
from udsr_dsl.dynamics.problem import Problem
from udsr_dsl.dynamics.search import Candidate, Search
from udsr_dsl.dynamics.starts import MOST_STARTS, natural_sizes, optima
from udsr_dsl.dynamics.terms import Filling, formula_of, merged, refilled, split
from udsr_dsl.dynamics.weighing import FINISHING, SEARCHING, opened, reweighed
from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.tree import Number, substitute
from udsr_dsl.family.request import Progress
from udsr_dsl.formulas.fitting.formula import Formula, is_nameless
from udsr_dsl.language.checking.dynamics import free_hole
from udsr_dsl.language.settings import Stop

_FIRST_SHARE, _SEARCH_SHARE = 0.35, 0.9  # of the limits, until the noise is settled and until finishing
_SEARCHED_ROWS = 1_200
_ROWS_FOR_A_THREAD = 400  # on fewer, a fit is mostly Python, and threads would only wait for each other
_FEWEST_REFITTED, _REFITTING = 3, 4  # finalists, and simulations for each, although the budget is spent
_KEPT, _FINALISTS = 8, 8  # systems in a checkpoint, and those that are finished besides the front
_OPTIMA = 6  # fits of one form that are finished
_REWEIGHINGS = 5
_GUESS_STARTS = 12
_NEEDED = 30  # simulations that a step of finishing may take although the budget is spent
_RELEASING = 200  # likewise, to take the best system from pieces or a pull to a free simulation
_FIRST_ROUNDS = 2  # steps for each hole before a search goes on in pieces, and again before it weighs anew
_SAME = 0.05  # a difference in deviance


@dataclass(frozen=True)
class Outcome:
    """`best` is one of the `members`, and None if none has every required property."""

    best: Member | None
    members: Sequence[Member]
    guesses: Sequence[tuple[str, Member]]
    stopped: str


def warm_up(problem: Problem) -> None:
    """Load or compile the integrator."""
    fitter = Fitter(problem, problem.completed(problem.first_guess()))
    fitter.fit(fitter.start, 0, PATIENT._replace(steps=0))


def fit(problem: Problem, meter: Meter, rng: np.random.Generator) -> Outcome:
    """A limit on evaluations is one on the starts, as it is for a formula."""
    stop = meter.request.stop
    meter.request = replace(meter.request, stop=Stop(stop.seconds))
    meter.share, formula = _SEARCH_SHARE, problem.completed(problem.first_guess())
    most, began = min(MOST_STARTS, stop.evaluations or MOST_STARTS), meter.seconds
    jobs = min(meter.request.jobs, 1 + len(problem.courses.times) // _ROWS_FOR_A_THREAD)
    with meter.request.workers(warm_up, problem) as workers:
        meter.excuse(meter.seconds - began)
        trials = optima(problem, formula, rng, meter.spend, most, crew=Crew(meter, jobs, workers))
    stopped = meter.reason or "fitted"
    fitter = Fitter(problem, natural_sizes(problem, formula))
    pulled = fitter.fit(fitter.start, PULLS[0], PATIENT)
    if pulled and tracks(problem, pulled, next(iter(trials), None)):
        tries = filter(None, (fitter.fit(pulled, pull, PATIENT) for pull in PULLS))
        trials = sorted(tries, key=deviance_of)[:1]
    if not trials and (slow := fitter.fit(fitter.start, 0, FINAL._replace(steps=PATIENT.steps))):
        trials = [slow]  # it takes more steps than a start is allowed
    if not trials:
        return Outcome(None, [], [], "fitted")
    problem, trials = _settled(problem, trials[:_OPTIMA], meter.allowance(_NEEDED))
    laws = Laws(problem)
    members = [measured(problem, laws, trial, {}, 0) for trial in trials]
    lawful = [one for one in members if one.holds]
    least = min((one.trial.deviance for one in lawful), default=0)
    best = min((one for one in lawful if one.trial.deviance < least + _SAME), key=_strangeness, default=None)
    return _finished(best, members, laws, meter, rng, stopped)


def _strangeness(member: Member) -> tuple[int, float]:
    """Of equal fits, the one nearest to the stated starts wins, and else the one with fewest negatives."""
    formula, params = member.trial.formula, member.problem.bound.spec.params
    values = {**formula.values, **{name: x[0] for name, x in formula.groups.items()}}
    pairs = [(values[one.name], one.start) for one in params if one.start and one.name in values]
    distance = sum(abs(x - start) / (abs(x) + abs(start)) for x, start in pairs)
    return round(10 * distance), sum(x < 0 for x in values.values())


def _settled(
    problem: Problem, trials: Sequence[Trial], spend: Callable[[], bool]
) -> tuple[Problem, list[Trial]]:
    """Under the noise that the first of them implies, which is refitted until that stays as it is."""
    best, start = trials[0], problem
    for _ in range(_REWEIGHINGS):
        if (new := reweighed(problem, best, FINISHING)) is problem:
            break
        problem, best = (
            new,
            Fitter(new, best.formula, spend).fit(best, best.pull, PATIENT) or best,
        )
    others = (
        one if problem is start else Fitter(problem, one.formula, spend).fit(one, one.pull, PATIENT)
        for one in trials[1:]
    )
    return problem, [best, *filter(None, others)]


def _finished(
    best: Member | None,
    members: Sequence[Member],
    laws: Laws,
    meter: Meter,
    rng: np.random.Generator,
    stopped: str,
) -> Outcome:
    if best is None:
        return Outcome(None, members, [], stopped)
    meter.share, final = 1.0, polished(best, laws, meter.allowance(_NEEDED))
    guesses = _guesses(
        best.problem, refilled(best.problem, best.filling, best.trial.formula), best.trial, meter, rng
    )
    return Outcome(final, [final if one is best else one for one in members], guesses, stopped)


def _guesses(
    problem: Problem, filling: Filling, beside: Trial, meter: Meter, rng: np.random.Generator
) -> list[tuple[str, Member]]:
    """Each is fitted freely, with the chosen system's formula for whatever it does not give."""
    found = []
    for name, models in problem.bound.guesses.items():
        own = Problem(problem.bound, problem.courses, models).under(problem.noise)
        if any(hole.name not in filling for hole in own.holes):
            continue
        kept, first = {hole.name: filling[hole.name] for hole in own.holes}, own.first_guess()
        formula = formula_of(own, kept, first)
        sized = set(formula.values) - set(first.values)
        for trial in optima(
            own, formula, rng, meter.allowance(_GUESS_STARTS * _NEEDED), _GUESS_STARTS, sized
        )[:1]:
            stated = [term for expr in models.values() for term in split(expr, lambda *_: False)]
            bits = shape_bits(own, {**kept, "": tuple(stated)}) if filling else 0
            found.append((name, measured(own, Laws(own), trial, kept, bits, mend=False)))
    return found


def search(whole: Problem, meter: Meter, rng: np.random.Generator, checkpoint: Checkpoint) -> Outcome:
    def report(saves: bool = False) -> None:
        journal = meter.request.journal
        meter.request.watch(Progress(meter.seconds, meter.evaluations, _line(state)))
        if journal.saves and state.best and (saves or journal.due()):
            kept = [
                (x, pieces.joined(f), PULLS[1]) if pieces else (x, f, pull) for x, f, pull in _kept(state)
            ]
            journal.save(Checkpoint(meter.seconds, meter.evaluations, kept).record())

    pieces: Pieces | None = None
    few = whole.courses.thinned(_SEARCHED_ROWS)
    problem, smooth = opened(whole if few is whole.courses else whole.on(few))
    meter.share, state = _SEARCH_SHARE, Search(problem, meter, rng, report)
    state.restart(problem, checkpoint.kept)
    open_search(state, smooth)
    _offer_guesses(state, meter, rng)
    _descend_briefly(state)
    if state.best and state.best.trial.pull and not meter.reason and can_be_cut(problem):
        pieces = _in_pieces(state, state.best.trial)
    if pieces or not state.verdict():
        _descend_briefly(state)
    if state.best and not meter.reason:
        new = reweighed(state.problem, state.best.trial, SEARCHING)
        if new is not state.problem:
            state.restart(new, _kept(state))
            state.descend(_FIRST_ROUNDS)
    stopped = _with_help(state, meter)
    report(saves=True)
    meter.share = 1.0
    problem = problem.under(state.problem.noise)
    members = _ranked(problem, _released(state, problem, pieces, meter))
    if few is not whole.courses:
        members = _refitted(members, problem.on(whole.courses), meter)
    if not members:
        return Outcome(None, [], [], stopped)
    new, _ = _settled(members[0].problem, [members[0].trial], meter.allowance(_NEEDED))
    members = members if new is members[0].problem else _refitted(members, new, meter) or members
    best = members[0] if members[0].holds else None
    return _finished(best, members, Laws(members[0].problem), meter, rng, stopped)


def _descend_briefly(state: Search) -> None:
    state.meter.share = _FIRST_SHARE
    state.descend(_FIRST_ROUNDS)
    state.meter.share = _SEARCH_SHARE


def _in_pieces(state: Search, best: Trial) -> Pieces | None:
    """None if no system is lawful there, so that the search goes on with whole trajectories."""
    whole, kept = state.problem, _kept(state)
    pieces = Pieces(reweighed(whole, best, SEARCHING))
    state.restart(pieces.problem, [(one.filling, pieces.cut(one.trial), 0) for one in _leaders(state)])
    if state.best:
        return pieces
    state.restart(whole, kept)
    return None


def _line(state: Search) -> str:
    if not state.best:
        return ""
    filled = Formula(state.best.trial.formula.filled(), {})
    return "; ".join(f"{name} = {to_text(expr, 3)}" for name, expr in state.problem.equations(filled).items())


def _leaders(state: Search) -> list[Candidate]:
    return sorted(state.pool.values(), key=lambda one: one.rank)[:_KEPT]


def _kept(state: Search) -> list[Kept]:
    return [(one.filling, one.trial.formula, one.trial.pull) for one in _leaders(state)]


def _offer_guesses(state: Search, meter: Meter, rng: np.random.Generator) -> None:
    """A guess for a free rate joins the search if the rules admit it."""
    if not (best := state.best):
        return
    for name, member in _guesses(state.problem, best.filling, best.trial, meter, rng):
        formula, filling = member.trial.formula, dict(best.filling)
        fitted = {name: Number(x) for name, x in formula.values.items() if is_nameless(name)}
        for rate in state.problem.bound.guesses[name]:
            if vocabulary := state.vocabularies.get(free_hole(rate)):
                law = substitute(member.problem.equations(formula)[rate], fitted)
                terms = split(law, partial(_is_among, list(fitted.values())))
                filling[free_hole(rate)] = vocabulary.admitted(terms, strict=True) or filling[free_hole(rate)]
        state.offer(filling, merged(best.trial.formula, formula), best.trial.pull)


def _is_among(numbers: Sequence[Number], number: Number, _: bool) -> bool:
    return number in numbers


def _with_help(state: Search, meter: Meter) -> str:
    """Until nothing is left to explain, and a round of the components has not changed the best system."""
    while not meter.reason:
        before = state.best
        if before and state.verdict() == "exact" and state.problem.noise.is_at_floor(before.trial.predicted):
            return "exact"
        could = state.ask_components()
        state.descend()
        is_same = before and state.best and state.best.bits > before.bits - 1
        if not meter.reason and (not could or (is_same and state.verdict())):
            return state.verdict() or "exhausted"
    return meter.reason


def _finalists(state: Search) -> list[Candidate]:
    """The best, the best that needed no pull, and then the best of each smaller size."""
    ranked = [one for one in state.ranked if one.is_lawful] or state.ranked[:1]
    chosen = [*ranked[:_FINALISTS], *[one for one in ranked if not one.trial.pull][:2]]
    by_size = {one.size: one for one in reversed(state.ranked)}
    chosen += [by_size[size] for size in sorted(by_size)[:_FINALISTS]]
    return list({id(one): one for one in chosen}.values())


def _released(
    state: Search, problem: Problem, pieces: Pieces | None, meter: Meter
) -> list[tuple[Filling, Trial]]:
    """The finalists on whole trajectories, without pulls unless no free simulation of the best stays near."""
    pairs: list[tuple[Filling, Trial]] = []
    is_pulled = False
    for one in _finalists(state):
        if meter.reason and pairs:
            break
        if is_pulled and pieces and state.best and one.size >= state.best.size:
            continue  # it has lost a fairer contest than that under a pull
        formula = pieces.joined(one.trial.formula) if pieces else one.trial.formula
        fitter = Fitter(problem, formula, meter.allowance(_RELEASING * (not pairs)))
        pulled = fitter.fit(fitter.start, PULLS[1], PATIENT) if pieces else one.trial
        free = fitter.released(pulled, PATIENT) if pulled and pulled.pull and not is_pulled else pulled
        if pieces and pulled and not is_pulled and not (free and free.deviance < pulled.deviance):
            free = min(filter(None, (free, pieces.grown(fitter))), key=deviance_of, default=None)
        is_pulled |= bool(one is state.best and pulled and tracks(problem, pulled, free))
        pairs += [(one.filling, trial)] if (trial := pulled if is_pulled else free) else []
    return pairs


def _ranked(problem: Problem, fits: Sequence[tuple[Filling, Trial]]) -> list[Member]:
    """Those that have every property come first."""
    laws = Laws(problem)
    members = (
        measured(problem, laws, trial, filling, shape_bits(problem, filling)) for filling, trial in fits
    )
    kept = (one for one in members if laws.keeps_form(one.trial.formula))
    return sorted(kept, key=lambda one: (not one.holds, one.bits))


def _refitted(members: Sequence[Member], problem: Problem, meter: Meter) -> list[Member]:
    """On other rows, or under other noise. Out of time, only the first few are."""
    fits: list[tuple[Filling, Trial]] = []
    for one in members:
        if len(fits) >= _FEWEST_REFITTED and meter.reason:
            break
        fitter = Fitter(problem, one.trial.formula, meter.allowance(_REFITTING))
        trial = fitter.fit(fitter.start, one.trial.pull, PATIENT._replace(tolerance=one.trial.tolerance))
        fits += [(one.filling, trial)] if trial else []
    return _ranked(problem, fits)
