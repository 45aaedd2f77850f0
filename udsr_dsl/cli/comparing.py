"""The command that ranks the guesses of a spec."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Annotated

import typer

from udsr_dsl.cli.common import DataFile, Encoding, SpecFile, load_with_weights, reporting_faults
from udsr_dsl.cli.running import AsJson
from udsr_dsl.data.encoded import EncodedPath
from udsr_dsl.language.settings import Stop
from udsr_dsl.runs import launch, ranking


def compare(
    spec: SpecFile,
    data: DataFile,
    time: Annotated[
        float | None, typer.Option(help="Also search for so many seconds. [default: no search]")
    ] = None,
    evaluations: Annotated[int | None, typer.Option(min=1, help="Also search so many candidates.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores for the search. [default: all]")] = None,
    as_json: AsJson = False,
    encoding: Encoding = None,
) -> None:
    """Fit each guess of a spec, and rank them by the evidence."""
    from udsr_dsl.cli import display

    with reporting_faults(), display.live_progress() as watch:
        checked, stop = load_with_weights(spec), Stop(time, evaluations)
        request = replace(launch.request_for(checked, stop, seed, jobs), watch=watch)
        comparison = ranking.compare(checked, EncodedPath(data, encoding), request, searches=stop != Stop())
    if as_json:
        print(json.dumps(comparison.to_dict()))
    else:
        display.print_blocks(comparison.summary())


COMMANDS = (compare,)
