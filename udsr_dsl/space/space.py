"""The compiled search space of a spec."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from udsr_dsl.compiled.random import new_stream
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.expression.population import Population
from udsr_dsl.language import rules as r
from udsr_dsl.language.bound import BoundSpec, Kind
from udsr_dsl.space import sampling, stepper
from udsr_dsl.space.automaton import MAX_LENGTH, compile_rules
from udsr_dsl.space.bans import Bans
from udsr_dsl.space.nesting import Nesting

_BATCH = 2_000
_BARREN_BATCHES = 10  # this many batches of dead ends, and the rules count as impossible
_CENSUS = 500


@dataclass(frozen=True)
class TermChoice:
    """What a LINEAR may use where it stands: positions in its token's basis, and how many at most."""

    token: int
    terms: tuple[int, ...]
    limit: int


class Space:
    def __init__(self, spec: BoundSpec, default_length: int = r.DEFAULT_LENGTH) -> None:
        self.spec = spec
        self.names = tuple(token.name for token in spec.tokens)
        bans = Bans(spec.rules, spec.definitions)
        self.nesting = Nesting(bans)
        self.rules, self.in_force = compile_rules(spec.tokens, spec.rules, bans, default_length)
        self.priors = sampling.compile_priors(spec.tokens, spec.rules)
        self.width = int(self.rules.limits[MAX_LENGTH])

    def mask(self, prefixes: Population) -> np.ndarray:
        """For each prefix, the tokens that may come next: none if it is complete, or already illegal."""
        out = np.zeros((prefixes.size, len(self.names)), bool)
        stepper.masks(self.rules, stepper.new_states(self.rules, 1)[0], *prefixes, out)
        return out

    def admits(self, expressions: Population) -> np.ndarray:
        out = np.zeros(expressions.size, bool)
        stepper.check(self.rules, stepper.new_states(self.rules, 1)[0], *expressions, out)
        return out

    def sample(
        self, count: int, rng: np.random.Generator, policy: sampling.Policy | None = None
    ) -> Population:
        """Draw `count` legal expressions, redrawing dead ends. Fewer only if nearly every draw is one."""
        parts, missing, barren, stream = [Population.empty(0, self.width)], count, 0, new_stream(rng)
        while missing and barren < _BARREN_BATCHES:
            tries = min(_BATCH, missing if len(parts) == 1 else 2 * missing + 8) if not barren else _BATCH
            parts.append(sampling.draw(self.rules, self.priors, tries, stream, policy).take(slice(missing)))
            missing -= parts[-1].size
            barren = 0 if parts[-1].size else barren + 1
        return Population.join(*parts)

    def trace(self, expressions: Population) -> sampling.Trace:
        return sampling.trace(self.rules, self.priors, expressions)

    def census(self) -> tuple[float, bool]:
        """The base-10 logarithm of the number of legal expressions, and whether that is exact.

        It extends all prefixes a token at a time, thinning them at random whenever there are too many.
        """
        rng, prefixes = np.random.default_rng(0), Population.empty(1, self.width)
        weight, total = 0.0, -math.inf
        for t in range(self.width):
            rows, tokens = np.nonzero(self.mask(prefixes))
            placed = self.rules.arity[prefixes.tokens[:, :t]].sum(axis=1)
            complete = placed[rows] + self.rules.arity[tokens] == t
            if complete.any():
                total = np.logaddexp(total, weight + math.log(complete.sum()))
            going = np.flatnonzero(~complete)
            if len(going) > _CENSUS:
                weight += math.log(len(going) / _CENSUS)
                going = rng.choice(going, _CENSUS, replace=False)
            prefixes = prefixes.take(rows[going])
            prefixes.tokens[:, t] = tokens[going]
            prefixes.lengths[:] = t + 1
        return total / math.log(10), weight == 0

    @cached_property
    def term_choices(self) -> tuple[np.ndarray, list[TermChoice]]:
        """For each context and LINEAR token, an index into the list of choices that nesting rules leave."""
        table = np.zeros_like(self.rules.first)
        choices: dict[TermChoice, int] = {}
        for t, token in enumerate(self.spec.tokens):
            if token.kind is not Kind.LINEAR:
                continue
            relevant, known = self.nesting.bans_on(token.basis), dict[int, int]()
            for context in np.flatnonzero(self.rules.first[:, t] >= 0):
                bans = self.in_force[context] & relevant
                if bans not in known:
                    known[bans] = choices.setdefault(self._term_choice(t, bans, relevant), len(choices))
                table[context, t] = known[bans]
        return table, list(choices)

    def _term_choice(self, t: int, bans: int, relevant: int) -> TermChoice:
        token = self.spec.tokens[t]
        breaches = self.nesting.term_breaches
        terms = tuple(i for i, term in enumerate(token.basis) if not (relevant and breaches(term, bans)))
        return TermChoice(t, terms, 1 if self.nesting.sum_breaches(bans) else token.max_terms or len(terms))

    def under(self, rules: Iterable[r.Rule], default_length: int = r.DEFAULT_LENGTH) -> Space:
        """The same library under other rules."""
        return Space(
            replace(self.spec, holes=(replace(self.spec.holes[0], rules=tuple(rules)),)), default_length
        )


def compile_space(spec: BoundSpec) -> Space:
    """The space of a spec, or an error that points at the rules that leave nothing to search."""
    space = Space(spec)
    if _yields(space):
        return space
    length = r.MAX_LENGTH if any(isinstance(rule, r.Length) for rule in spec.rules) else r.DEFAULT_LENGTH
    clash = hard_rules(spec)
    for rule in tuple(clash):
        others = [other for other in clash if other is not rule]
        if not _yields(space.under(others, length)):
            clash = others
    raise SpecError(_impossible(space, clash))


def hard_rules(spec: BoundSpec) -> list[r.Rule]:
    return [rule for rule in spec.rules if not isinstance(rule, r.SOFT_RULES)]


def _yields(space: Space) -> bool:
    return space.sample(1, np.random.default_rng(0)).size > 0


def _impossible(space: Space, clash: Sequence[r.Rule]) -> Diagnostic:
    if not clash:
        return Diagnostic(
            "impossible-rules", "the library has no leaf", space.spec.holes[0].library_span, "add an input"
        )
    *others, last = clash
    listed = " and ".join(f"`{rule.text}`" for rule in clash)
    hint = "loosen or remove one of these rules" if others else "loosen this rule"
    hint += ", or add to the library; `constraints -= { ... }` removes an inherited rule"
    if not any(isinstance(rule, r.Length) for rule in space.spec.rules):
        hint += f"; with no `length` rule a formula has at most {r.DEFAULT_LENGTH} tokens"
    message = f"no formula could be built from the library that obeys {listed}"
    related = tuple(("clashes with this rule", rule.span) for rule in others)
    return Diagnostic("impossible-rules", message, last.span, hint, related)
