"""Comparing the guesses of a spec, in whatever family can."""

from __future__ import annotations

from typing import Any

from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.family.abilities import Compares
from udsr_dsl.family.request import Request
from udsr_dsl.language.spec import CheckedSpec
from udsr_dsl.runs.families import family_of


def compare(spec: CheckedSpec, source: Any, request: Request, searches: bool) -> Any:
    if source is None:
        raise SpecError(Diagnostic("bad-option", "a comparison needs data, and None was given"))
    if not isinstance(family := family_of(spec), Compares):
        message = f"`compare` does not apply to a spec for {spec.program.family}"
        raise SpecError(Diagnostic("not-applicable", message, hint="it ranks formulas for one target"))
    return family.compare(spec, source, request, searches)
