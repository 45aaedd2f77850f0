"""The commands that search."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from udsr_dsl.cli.common import (
    Cluster,
    DataFile,
    Encoding,
    RunFolder,
    Seed,
    SpecFile,
    load_with_weights,
    reporting_faults,
)
from udsr_dsl.data.encoded import EncodedPath
from udsr_dsl.family.request import INTERRUPTED
from udsr_dsl.family.result import SearchResult
from udsr_dsl.language.settings import Stop
from udsr_dsl.runs import launch
from udsr_dsl.runs.cluster import connector
from udsr_dsl.runs.families import family_named
from udsr_dsl.runs.folder import Unsaved, open_folder

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of a table.")]
Device = Annotated[str, typer.Option(help="For kernels, a torch device such as cuda.")]


def run(
    spec: SpecFile,
    data: DataFile,
    time: Annotated[
        float | None, typer.Option(help="Seconds for search and tidying; replaces `stop`.")
    ] = None,
    evaluations: Annotated[
        int | None, typer.Option(min=1, help="Candidates to score; replaces `stop`.")
    ] = None,
    seed: Seed = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use. [default: all]")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder to save the run in.")] = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    cluster: Cluster = None,
    encoding: Encoding = None,
) -> None:
    """Search for a formula, a kernel or the structure of a matrix."""

    with reporting_faults():
        checked = load_with_weights(spec)
        request = launch.request_for(checked, Stop(time, evaluations), seed, jobs)
        with _searching(checked.program.family, as_json, device, cluster) as contact:
            result = launch.start(checked, EncodedPath(data, encoding), replace(request, **contact), out)
    _finish(checked.program.family, result, as_json, out)


def resume(
    folder: RunFolder,
    spec: Annotated[Path | None, typer.Option(help="The same spec, at another place.")] = None,
    data: Annotated[Path | None, typer.Option(help="The same data, at another place.")] = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    cluster: Cluster = None,
    encoding: Encoding = None,
) -> None:
    """Go on with a saved run from its last checkpoint. A finished run is only printed."""

    with reporting_faults():
        family = open_folder(folder).manifest.family
        with _searching(family, as_json, device, cluster) as contact:
            result = launch.resume(folder, spec, data, encoding, **contact)
    _finish(family, result, as_json, folder)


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
        comparison = launch.compare(checked, EncodedPath(data, encoding), request, searches=stop != Stop())
    if as_json:
        print(json.dumps(comparison.to_dict()))
    else:
        display.print_blocks(comparison.summary())


@contextmanager
def _searching(family: str, as_json: bool, device: str, cluster: str | None) -> Iterator[dict[str, Any]]:
    """Gives the fields of a `Request` that a run does not keep. A result that cannot be saved is shown."""
    from udsr_dsl.cli.display import live_progress, say

    try:
        with live_progress() as watch:
            yield {"device": device, "cluster": connector(cluster, say), "watch": watch, "say": say}
    except Unsaved as error:
        _show(family, error.result, as_json)
        raise


def _show(family: str, result: SearchResult, as_json: bool) -> None:
    from udsr_dsl.cli import display

    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        display.print_blocks(family_named(family).summary(result))


def _finish(family: str, result: SearchResult, as_json: bool, out: Path | None) -> None:
    from udsr_dsl.cli import display

    _show(family, result, as_json)
    if result.stopped == INTERRUPTED:
        display.say(f"interrupted; go on with `udsr resume {out}`" if out else "interrupted")
        raise typer.Exit(130)


COMMANDS = (run, resume, compare)
