"""The compiled search space of a spec."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from operator import or_

import numpy as np

from udsr_dsl.errors import Diagnostic, Span, SpecError, fault
from udsr_dsl.expression.population import Population
from udsr_dsl.formulas.space import automaton, sampling, stepper
from udsr_dsl.formulas.space.grammar_automaton import compile_grammar
from udsr_dsl.formulas.space.printed import PrintedRules
from udsr_dsl.formulas.space.signatures import signatures
from udsr_dsl.formulas.space.subtree_rules import FrameRules
from udsr_dsl.formulas.space.unit_tables import compile_units
from udsr_dsl.language.bound import BoundSpec, Kind
from udsr_dsl.language.rules.kinds import ENFORCED
from udsr_dsl.language.rules.primitives import DEFAULT_LENGTH, MAX_LENGTH
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.language.rules.trees import Tree, as_printed

_BATCH = 1_000  # expressions drawn in step, which trades memory against calls of the policy
_EMPTY_BATCHES = 20  # this many batches of dead ends, and the rules count as impossible
_CENSUS = 500  # prefixes followed at a time, which trades time against the error of the estimate


@dataclass(frozen=True)
class TermChoice:
    """What a LINEAR may use where it stands: positions in its token's basis, and how many at most."""

    token: int
    terms: tuple[int, ...]
    limit: int


@dataclass(frozen=True)
class Census:
    """The base-10 logarithm of the number of legal expressions, and a list of them if they are few."""

    logarithm: float
    expressions: Population | None


class Space:
    """`holes` holds the positions of each hole's tokens. A model without holes has no rules to compile."""

    def __init__(self, spec: BoundSpec, default_length: int = DEFAULT_LENGTH) -> None:
        self.spec, self._default_length = spec, default_length
        self.names = tuple(token.name for token in spec.tokens)
        ends = list(accumulate((len(hole.tokens) for hole in spec.holes), initial=0))
        self.holes = [range(*pair) for pair in pairwise(ends)]
        self.signatures = signatures(spec)
        self.rule_sets = [RuleSet(hole.rules, hole.definitions) for hole in spec.holes]

    @cached_property
    def _automata(self) -> list[tuple[automaton.Automaton, list[int]]]:
        frames = FrameRules(
            compile_units(self.signatures, self.holes),
            compile_grammar(self.spec, self.holes),
            self.spec.units is not None,
            any(hole.grammar for hole in self.spec.holes),
        )
        return [
            automaton.compile_rules(
                hole.tokens, rules, [self.signatures[t].usable for t in tokens], frames, self._default_length
            )
            for hole, rules, tokens in zip(self.spec.holes, self.rule_sets, self.holes, strict=True)
        ]

    @cached_property
    def rules(self) -> automaton.Automaton:
        return automaton.join([one for one, _ in self._automata])

    @cached_property
    def printed(self) -> dict[str, PrintedRules]:
        """For each hole whose printed text is bound by a rule or a grammar."""
        symbols = {column.symbol: column.name for column in self.spec.inputs}
        return {hole.name: rules for hole in self.spec.holes if (rules := PrintedRules(hole, symbols))}

    @cached_property
    def priors(self) -> sampling.Priors:
        return sampling.compile_priors(self.spec.holes, self.rule_sets)

    @cached_property
    def width(self) -> int:
        return automaton.width_of(self.rules)

    @cached_property
    def is_empty(self) -> bool:
        return not all(self.holes) or not self.sample(1, np.random.default_rng(0)).size

    @property
    def restrictions(self) -> dict[Span, str]:
        """Each line that keeps some formula out, and what to call it. It may bind several holes."""
        holes, units = self.spec.holes, self.spec.units
        return {
            **{r.span: f"`{r.text}`" for hole in holes for r in hole.rules if r.effect is ENFORCED},
            **{hole.grammar.span: "the grammar" for hole in holes if hole.grammar},
            **({units.span: "dimensional consistency"} if units else {}),
        }

    def under(self, lines: Collection[Span], default_length: int) -> Space:
        """The same libraries under just these restrictions."""
        holes = tuple(
            replace(
                hole,
                rules=tuple(rule for rule in hole.rules if rule.span in lines or rule.effect is not ENFORCED),
                grammar=hole.grammar if hole.grammar and hole.grammar.span in lines else None,
            )
            for hole in self.spec.holes
        )
        units = self.spec.units if self.spec.units and self.spec.units.span in lines else None
        return Space(replace(self.spec, holes=holes, units=units), default_length)

    def trees(self, tokens: Sequence[int]) -> list[list[int]]:
        """An expression's tokens, hole by hole."""
        return [[token for token in tokens if token in hole] for hole in self.holes]

    def _masks(self, prefixes: Population) -> np.ndarray:
        out = np.zeros((prefixes.size, len(self.names) + 1), bool)
        stepper.masks(self.rules, stepper.new_state(self.rules), prefixes, out)
        return out

    def mask(self, prefixes: Population) -> np.ndarray:
        """For each prefix, the tokens that may come next: none if it is complete, or already illegal."""
        return self._masks(prefixes)[:, :-1]

    def admits(self, expressions: Population) -> np.ndarray:
        return self._masks(expressions)[:, -1]

    def admits_one(self, tokens: Sequence[int]) -> bool:
        return len(tokens) <= self.width and bool(self.admits(Population.of([tokens], self.width))[0])

    def sample(
        self, count: int, rng: np.random.Generator, policy: sampling.Policy | None = None
    ) -> Population:
        """Draw `count` legal expressions, redrawing dead ends. Fewer only if nearly every draw is one."""
        parts, missing, empty = [Population.empty(0, self.width)], count, 0
        while missing and empty < _EMPTY_BATCHES:
            tries = min(_BATCH, missing if len(parts) == 1 else 2 * missing + 8) if not empty else _BATCH
            parts.append(sampling.draw(self.rules, self.priors, tries, rng, policy).take(slice(missing)))
            missing -= parts[-1].size
            empty = 0 if parts[-1].size else empty + 1
        return Population.join(*parts)

    def sample_exactly(self, count: int, rng: np.random.Generator) -> Population:
        drawn = self.sample(count, rng)
        if drawn.size < count:
            message = (
                f"only {drawn.size:,} of {count:,} formulas could be drawn: nearly every draw is a dead end"
            )
            hint = "allow more tokens with `length`, or loosen the counts"
            raise fault("dead-ends", message, self.spec.holes[0].library_span, hint)
        return drawn

    def trace(self, expressions: Population) -> sampling.Trace:
        return sampling.trace(self.rules, self.priors, expressions)

    def census(self, thin: bool = True) -> Census:
        """Extend all prefixes a token at a time, thinning them at random whenever there are too many.

        Without `thin` it gives up at that point.
        """
        rng, prefixes = np.random.default_rng(0), Population.empty(1, self.width)
        weight, total, found = 0.0, -math.inf, []
        for t in range(self.width):
            rows, tokens = np.nonzero(self.mask(prefixes))
            prefixes = prefixes.take(rows)
            prefixes.tokens[:, t], prefixes.lengths[:] = tokens, t + 1
            complete = self.rules.arity[prefixes.tokens[:, : t + 1]].sum(axis=1) == t + 1 - len(self.holes)
            if complete.any():
                total = np.logaddexp(total, weight + math.log(complete.sum()))
            found.append(prefixes.take(complete))
            going = np.flatnonzero(~complete)
            if len(going) > _CENSUS and not thin:
                return Census(math.nan, None)
            if len(going) > _CENSUS:
                weight += math.log(len(going) / _CENSUS)
                going = rng.choice(going, _CENSUS, replace=False)
            prefixes = prefixes.take(going)
        return Census(total / math.log(10), Population.join(*found) if weight == 0 else None)

    @cached_property
    def term_choices(self) -> tuple[np.ndarray, list[TermChoice]]:
        """For each context and LINEAR token, an index into the list of choices that nesting rules leave."""
        table = np.zeros_like(self.rules.first)
        choices: dict[TermChoice, int] = {}
        in_force = [bans for _, hole in self._automata for bans in hole]
        for rules, tokens in zip(self.rule_sets, self.holes, strict=True):
            for t in (t for t in tokens if self.spec.tokens[t].kind is Kind.LINEAR):
                terms, known = list(map(as_printed, self.spec.tokens[t].basis)), dict[int, int]()
                relevant = _bans_on(terms, rules)
                for context in np.flatnonzero(self.rules.first[:, t] >= 0):
                    bans = in_force[context] & relevant
                    if bans not in known:
                        choice = self._term_choice(t, terms, rules, bans, relevant)
                        known[bans] = choices.setdefault(choice, len(choices))
                    table[context, t] = known[bans]
        return table, list(choices)

    def _term_choice(self, t: int, terms: list[Tree], rules: RuleSet, bans: int, relevant: int) -> TermChoice:
        """The `*` of a coefficient and the `+` between terms answer only to bans that name them outright."""
        token, dimensions = self.spec.tokens[t], self.signatures[t].terms
        outright = [
            ban.names for i, ban in enumerate(rules.bans) if bans >> i & 1 and ban.under and not ban.only
        ]
        no_product, no_sum = (any(sign in names for names in outright) for sign in "*+")

        def obeys(term: Tree) -> bool:
            """A number in a term is no token, so no ban keeps it out."""
            breaches = (i for i, name in rules.breaches_at(term, bans) if name != "CONST")
            return "CONST" in term.names or not (no_product or any(relevant >> i & 1 for i in breaches))

        kept = tuple(
            i
            for i, term in enumerate(terms)
            if (not relevant or obeys(term)) and (not dimensions or dimensions[i] is not None)
        )
        return TermChoice(t, kept, 1 if no_sum else token.max_terms or len(kept))


def _bans_on(terms: Sequence[Tree], rules: RuleSet) -> int:
    """The bans that a sum of these terms could possibly break."""
    names = {("+",), ("*",), *(node.names for term in terms for node in term.walk())}
    return reduce(or_, map(rules.against, names)) & rules.when_printed


def compile_space(spec: BoundSpec) -> Space:
    """The space of a spec, or an error that points at the lines that leave nothing to search."""
    space = Space(spec)
    if not spec.holes or not space.is_empty:
        return space
    has_length, clash = any(rules.range("length") for rules in space.rule_sets), space.restrictions
    for line in list(clash):
        if space.under(clash.keys() - {line}, MAX_LENGTH if has_length else DEFAULT_LENGTH).is_empty:
            del clash[line]
    raise SpecError(_impossible(spec, clash, has_length))


def _impossible(spec: BoundSpec, clash: Mapping[Span, str], has_length: bool) -> Diagnostic:
    if not clash:
        bare = next((h for h in spec.holes if all(token.arity for token in h.tokens)), spec.holes[0])
        return Diagnostic("impossible-rules", "the library has no leaf", bare.library_span, "add an input")
    *others, last = clash
    listed = " and ".join(clash.values())
    hint = "loosen or remove one of these rules" if others else "loosen this rule"
    hint += ", or add to the library; `constraints -= { ... }` removes an inherited rule"
    if spec.units and spec.units.span in clash:
        hint += "; a `const` or `param` with a unit, or `constants carry units`, supplies a missing dimension"
    if not has_length:
        hint += f"; with no `length` rule a formula has at most {DEFAULT_LENGTH} tokens"
    message = f"no formula could be built from the library that obeys {listed}"
    related = tuple(("clashes with this rule", line) for line in others)
    return Diagnostic("impossible-rules", message, last, hint, related)
