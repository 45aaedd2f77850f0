"""What a benchmark compares: specs, perhaps with only some of their components, each under its limits."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from udsr_dsl.bench.problem import TARGET
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.formulas.components.pretrained.weights import checksum, read_weights
from udsr_dsl.language.checking.pipeline import merge_pipeline
from udsr_dsl.language.checking.stop import merge_stop
from udsr_dsl.language.digest import digest
from udsr_dsl.language.faults import Faults, listing, suggest
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.language.syntax.nodes import Block, ComponentLine, Program, Word, with_column

NO_COMPONENT = "none"


@dataclass(frozen=True)
class Entrant:
    """`digest` covers all that decides a run, apart from the problem, the seed and the noise."""

    name: str
    components: str
    spec: CheckedSpec
    stop: Stop
    jobs: int
    digest: str


def entrants_of(
    specs: Mapping[str, CheckedSpec], stop: Stop, jobs: int, ablate: bool, combinations: Sequence[str]
) -> list[Entrant]:
    """A combination is written `dsr+gp`. Without any, `ablate` takes each alone, each left out, and all."""
    entrants = []
    for name, spec in specs.items():
        if (family := spec.program.family) != "formulas":
            message = f"`udsr bench` compares searches for formulas, and {name} searches {family}"
            raise SpecError(Diagnostic("not-applicable", message))
        program = with_column(spec.program, "target", TARGET)
        every = list(_components(program))
        chosen = [_combination(text, every, name) for text in combinations]
        if ablate and not chosen:
            chosen = [[one] for one in every] + [[c for c in every if c != one] for one in every] + [every]
        limits = merge_stop(program, Faults()) if stop == Stop() else stop
        for kept in dict.fromkeys(map(tuple, chosen or [every])):
            variant = CheckedSpec(_without(program, [c for c in every if c not in kept]))
            label = "+".join(kept) or NO_COMPONENT
            entrants.append(Entrant(name, label, variant, limits, jobs, _digest(variant, limits, jobs)))
    return entrants


def _components(program: Program) -> dict[str, dict[str, Any]]:
    pipeline = asdict(merge_pipeline(program, Faults()))
    return {name: settings for name, settings in pipeline.items() if settings is not None}


def _combination(text: str, every: Sequence[str], spec: str) -> list[str]:
    wanted = [] if text == NO_COMPONENT else [part.strip() for part in text.split("+")]
    for part in (part for part in wanted if part not in every):
        usage = f"join some of these with `+`, or give `{NO_COMPONENT}`: {listing(every)}"
        hint = suggest(part, every, usage)
        raise SpecError(Diagnostic("bad-option", f"`{part}` is not in the pipeline of {spec}", hint=hint))
    return [component for component in every if component in wanted]


def _without(program: Program, components: Collection[str]) -> Program:
    """An optional component that goes with one of these is put back."""
    rest = _amended(program, "-=", components)
    return _amended(rest, "+=", _components(program).keys() - _components(rest).keys() - {*components})


def _amended(program: Program, change: str, components: Collection[str]) -> Program:
    lines = tuple(ComponentLine(Word(name, program.start), ()) for name in components)
    return replace(program, own=(*program.own, Block("pipeline", change, lines, program.start)))


def _digest(spec: CheckedSpec, stop: Stop, jobs: int) -> str:
    settings = _components(spec.program)
    if pretrained := settings.get("pretrained"):
        pretrained["path"] = checksum(read_weights(pretrained["path"]).arrays)
    facts = digest(spec), settings, float(stop.seconds or 0), int(stop.evaluations or 0), jobs
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
