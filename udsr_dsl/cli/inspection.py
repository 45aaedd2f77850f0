"""The commands that look at a spec without searching."""

from __future__ import annotations

import json
from typing import Annotated

import numpy as np
import typer

from udsr_dsl.cli.common import Encoding, OptionalData, Seed, SpecFile, load_with_weights, reporting_faults
from udsr_dsl.data.encoded import EncodedPath
from udsr_dsl.family.document import outlined
from udsr_dsl.language.checking.unit_words import spelt_out
from udsr_dsl.language.spec import load_spec
from udsr_dsl.runs.families import family_of


def check(spec: SpecFile, data: OptionalData = None, encoding: Encoding = None) -> None:
    """Compile a spec and restate it plainly."""
    with reporting_faults():
        checked = load_with_weights(spec)
        print(family_of(checked).restate(checked, data and EncodedPath(data, encoding)))
        if names := outlined({"Names of units": spelt_out(checked.program)}):
            print(f"\n{names}")


def sample(
    spec: SpecFile,
    data: OptionalData = None,
    count: Annotated[int, typer.Option("-n", min=0, help="How many to draw.")] = 10,
    seed: Seed = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each as a JSON list of tokens.")] = False,
    encoding: Encoding = None,
) -> None:
    """Draw expressions from a spec's priors."""
    with reporting_faults():
        checked = load_spec(spec)
        source = data and EncodedPath(data, encoding)
        for drawn in family_of(checked).sample(checked, source, count, np.random.default_rng(seed)):
            print(json.dumps({"tokens": drawn.tokens}) if as_json else drawn.text)


def explain(
    spec: SpecFile,
    formula: Annotated[str, typer.Option(help='Such as "CONST * sin(x) + x^2".')],
    data: OptionalData = None,
    encoding: Encoding = None,
) -> None:
    """Say whether a spec admits a formula (exit 0), or which lines forbid it (exit 1)."""
    with reporting_faults():
        checked = load_spec(spec)
        verdict = family_of(checked).explain(checked, data and EncodedPath(data, encoding), formula)
    reading = f", read as the tokens: {' '.join(verdict.tokens)}" if verdict.tokens else ""
    print(("Not admitted" if verdict.objections else "Admitted") + reading, *verdict.remarks, sep="\n")
    for objection, span in verdict.objections:
        print(f"{span}: {objection}\n{span.underlined()}")
    raise typer.Exit(1 if verdict.objections else 0)


COMMANDS = (check, sample, explain)
