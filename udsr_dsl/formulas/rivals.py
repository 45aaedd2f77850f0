"""The best formula of a search that is told nothing, and that formula brought into the form of a model."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from udsr_dsl.errors import SpecError
from udsr_dsl.expression.operators import OPERATORS
from udsr_dsl.expression.tree import (
    Apply,
    Expr,
    Number,
    Symbol,
    call,
    calls_in,
    evaluate,
    exchanged,
    inputs_of,
    is_numeric,
    substitute,
    walk,
    write_out,
)
from udsr_dsl.formulas.comparison import Attempt
from udsr_dsl.formulas.components.budget import Budget
from udsr_dsl.formulas.fitting.formula import Formula, new_number
from udsr_dsl.formulas.fitting.problem import Problem
from udsr_dsl.formulas.fitting.refitter import integer_exponents
from udsr_dsl.formulas.fitting.scorer import Scorer
from udsr_dsl.formulas.results.finishing import Member
from udsr_dsl.formulas.results.front import PlainTidier
from udsr_dsl.formulas.search.loop import Search
from udsr_dsl.formulas.space.space import Space
from udsr_dsl.language.bound import UNBOUNDED, WHOLE, BoundSpec, Hole, Kind, Token, argument
from udsr_dsl.language.checking.inversion import solve_for
from udsr_dsl.language.settings import Pipeline, PowersSettings

_OPERATORS = ("+", "-", "*", "/", "^", "square", "sqrt", "exp", "log", "sin", "cos", "tanh")
FREE_TOKENS = (
    *(Token(name, Kind.OPERATOR, OPERATORS[name].arity) for name in _OPERATORS),
    Token("1", Kind.KNOWN, value=1.0),
    Token("CONST", Kind.CONST),
)
_LONGEST, _TIDIED = 60, 3  # tokens of a rival, and how many of the likeliest are finished
_SLICED_AT = (0.6, 0.75, 0.9)  # quantiles of the rival's size; where it is small, a slice says little
_MOST_TERMS = 12  # of a LINEAR in a model that are all fitted again
_MOST_RESTARTS, _STEPS = 150, 30  # each restart changes one number, so its fit is short
_VALUE = Symbol("$value")


def with_free_tokens(hole: Hole) -> Hole:
    """Its own tokens keep their positions."""
    own = {(token.name, token.range) for token in hole.tokens}
    return replace(hole, tokens=(*hole.tokens, *(t for t in FREE_TOKENS if (t.name, t.range) not in own)))


def derived(problem: Problem, spec: BoundSpec) -> Problem:
    """Another spec on the trial rows, with losses that compare."""
    return Problem(spec, problem.trial.data, np.random.default_rng(0), problem.whole, problem.likelihood)


def free_search(problem: Problem, rng: np.random.Generator) -> Search:
    """`powers` on the same rows and noise. Of the params, only those that tell groups apart stay."""
    spec = problem.spec
    params = tuple(replace(p, prior=None, range=UNBOUNDED) for p in spec.params if p.per_group)
    leaves = [Token(c.name, Kind.INPUT) for c in spec.inputs] + [Token(p.name, Kind.PARAM) for p in params]
    place = spec.equation.model_span or spec.holes[0].library_span
    free = replace(
        spec.with_equation(model=WHOLE, stated_model=None, stated_left=None, model_span=None),
        holes=(Hole(WHOLE.name, (*FREE_TOKENS, *leaves), {}, (), place),),
        pipeline=Pipeline(powers=PowersSettings(share=1.0)),
        params=params,
        units=None,
        properties=(),
        guesses=(),
    )
    return Search(Scorer(Space(free, _LONGEST), derived(problem, free), rng), rng)


def best_of(search: Search, budget: Budget, deadline: float) -> Attempt | None:
    """It is tidied until `deadline`."""
    while not (search.advance(budget) or search.context.solved):
        pass
    space, problem = search.scorer.space, search.scorer.problem
    tidier, members = PlainTidier(space, problem, deadline), list[Member]()
    for finalist in search.archive.contenders[:_TIDIED]:
        if not members or tidier.in_time():
            members += filter(None, [tidier.finish(finalist.tokens, finalist.formula, thorough=True)])
    return Attempt(min(members, key=lambda m: m.bits).fit.formula, space, problem) if members else None


def in_the_model(rival: Formula, ours: Formula, problem: Problem) -> Formula | None:
    """The model, fitted with each hole as the rival would have it. None if it cannot be solved for one."""
    refitter = problem.trial
    if problem.spec.equation.stated_model is None:
        return rival
    sizes = np.broadcast_to(np.abs(rival.predict(refitter.data)), refitter.data.rows)
    fits = []
    for quantile in _SLICED_AT if ours.bodies else _SLICED_AT[:1]:
        formula, row = replace(ours, ranges={}), int(np.argsort(sizes)[int(quantile * len(sizes))])
        try:
            for hole in sorted(problem.spec.holes, key=lambda hole: bool(hole.arguments)):
                formula = _sliced(hole, rival, formula, problem, row)
        except SpecError:
            return None
        fits.append(refitter.improve(formula, _STEPS))
    best = min(fits, key=lambda fit: fit.loss)
    # The model's own numbers may be in a poor optimum, as a frequency easily is.
    own = [name for name in inputs_of(ours.skeleton) if name in best.formula.values]
    for name, value in itertools.islice(((n, x) for x in _hints(rival) for n in own), _MOST_RESTARTS):
        known, whole = refitter.unknown(best.formula, name), integer_exponents(best.formula, refitter)
        if known.lower <= value <= known.upper and name not in whole:
            start = replace(best.formula, values={**best.formula.values, name: value})
            best = min(best, refitter.refit(start, _STEPS, whole), key=lambda fit: fit.loss)
    return best.formula if best.loss < math.inf else None


def _hints(rival: Formula) -> Iterator[float]:
    """The rival's numbers, as they stand and as a scale, a frequency or a period."""
    numbers = dict.fromkeys(abs(n.value) for n in walk(rival.filled()) if isinstance(n, Number) and n.value)
    for factor, power in ((1, 1), (1, -1), (-1, 1), (1 / math.tau, 1), (math.tau, -1)):
        yield from (factor * number**power for number in numbers)


def _sliced(hole: Hole, rival: Formula, formula: Formula, problem: Problem, row: int) -> Formula:
    """Solve model = rival for the hole, and hold all that the hole cannot see at its value on one row."""
    values, data = dict(formula.values), problem.trial.data
    called = next(calls_in(formula.skeleton, hole.name))
    if not called.args:
        basis = [write_out(term, hole.definitions) for token in hole.tokens for term in token.basis]
        if len(basis) > _MOST_TERMS or hole.tokens[0].max_terms or hole.tokens[0].range != UNBOUNDED:
            return formula
        body = formula.bodies[hole.name]
        for term in basis:
            body = call("+", body, call("*", new_number(values, 0.0), term))
    else:
        theirs = {name: Symbol(f"rival {name}") for name in (*rival.values, *rival.groups)}
        columns = {theirs[n].name: x for n, x in rival.numbers_on(data).items() if n in theirs}
        columns = {**problem.starts, **formula.numbers_on(data), **columns}
        left = formula.with_holes_filled(
            exchanged(formula.skeleton, lambda n: _VALUE if n == called else None)
        )
        body = solve_for(_VALUE.name, left, substitute(rival.expr, theirs), hole.library_span)[0]
        body = _in_arguments(body, called, hole, problem.spec)
        body = _held(body, {name: x[row] if np.ndim(x) else x for name, x in columns.items()}, values)
    return replace(formula, values=values, bodies={**formula.bodies, hole.name: body}).trimmed()


def _in_arguments(body: Expr, called: Apply, hole: Hole, spec: BoundSpec) -> Expr:
    """Each argument takes the place of one of the inputs in it."""
    inputs = {column.name for column in spec.inputs}
    pending = sorted(enumerate(called.args), key=lambda pair: len(inputs_of(pair[1])))
    while pending:
        (position, arg), *pending = pending
        names = [node.name for node in walk(arg) if isinstance(node, Symbol) and node.name in inputs]
        if names:
            name = min(names, key=names.count)
            solved = {name: solve_for(name, arg, Symbol(argument(position)), hole.library_span)[0]}
            body, pending = substitute(body, solved), [(i, substitute(x, solved)) for i, x in pending]
    return body


def _held(expr: Expr, point: Mapping[str, float], values: dict[str, float]) -> Expr:
    """Each part that holds no argument becomes one fitted number."""

    def number(node: Expr) -> Expr | None:
        if is_numeric(node):
            return node
        return new_number(values, float(evaluate(node, point))) if {*inputs_of(node)} <= {*point} else None

    return exchanged(expr, number)
