"""The hard priors of a spec, one by one, so that a fault can be laid at the lines that cause it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from udsr_dsl.errors import Span
from udsr_dsl.language.bound import BoundSpec, Grammar
from udsr_dsl.language.rules import kinds as r
from udsr_dsl.units.system import Units


@dataclass(frozen=True)
class Prior:
    source: r.Rule | Grammar | Units
    label: str

    @property
    def span(self) -> Span:
        return self.source.span


def priors_of(spec: BoundSpec) -> list[Prior]:
    """A line that binds several holes is one prior."""
    rules = {rule.span: rule for hole in spec.holes for rule in hole.rules if rule.effect is r.ENFORCED}
    grammars = {hole.grammar.span: hole.grammar for hole in spec.holes if hole.grammar}
    return [
        *(Prior(rule, f"`{rule.text}`") for rule in rules.values()),
        *(Prior(grammar, "the grammar") for grammar in grammars.values()),
        *([Prior(spec.units, "dimensional consistency")] if spec.units else []),
    ]


def only(spec: BoundSpec, priors: Collection[Prior]) -> BoundSpec:
    """The same libraries under just these priors."""
    spans = {prior.span for prior in priors}
    holes = tuple(
        replace(
            hole,
            rules=tuple(rule for rule in hole.rules if rule.span in spans or rule.effect is not r.ENFORCED),
            grammar=hole.grammar if hole.grammar and hole.grammar.span in spans else None,
        )
        for hole in spec.holes
    )
    return replace(
        spec, holes=holes, units=spec.units if any(p.source is spec.units for p in priors) else None
    )
