"""The commands. Each reads its arguments, calls the engine, and prints."""

from __future__ import annotations

import atexit
import gc
import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from udsr_dsl import api
from udsr_dsl.cli import restate
from udsr_dsl.errors import SearchError, UdsrError
from udsr_dsl.language.binding import read_formula
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import load_spec

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)

SpecFile = Annotated[Path, typer.Argument(metavar="SPEC", help="A .sr file.")]
OptionalData = Annotated[
    Path | None,
    typer.Argument(metavar="[DATA]", help="A CSV file, for the inputs that the spec does not name."),
]
Seed = Annotated[int | None, typer.Option(min=0, help="Seed of the random numbers. [default: a new one]")]

_SAMPLES_AT_A_TIME = 10_000


@app.callback()
def _main() -> None:
    """Find a formula in data when you already know some physics."""
    # Importing torch, numba and SymPy makes a million lasting objects. Scanning them for garbage, again and
    # again and once more at exit, would take most of a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def _reporting_faults() -> Iterator[None]:
    try:
        yield
    except UdsrError as error:
        typer.echo(str(error).replace("error:", typer.style("error:", fg="red", bold=True)), err=True)
        raise typer.Exit(1 if isinstance(error, SearchError) else 2) from None


@app.command()
def run(
    spec: SpecFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A CSV file with a header line.")],
    time: Annotated[
        float | None, typer.Option(help="Seconds for search and tidying; replaces `stop`.")
    ] = None,
    evaluations: Annotated[
        int | None, typer.Option(min=1, help="Candidates to score; replaces `stop`.")
    ] = None,
    seed: Seed = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Threads. [default: one per core]")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object instead of a table.")
    ] = False,
) -> None:
    """Search for a formula."""
    from udsr_dsl.cli import display

    with _reporting_faults(), display.live_progress() as watch:
        result = api.search(load_spec(spec), data, Stop(time, evaluations), seed, jobs, watch)
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        display.print_result(result)


@app.command()
def check(spec: SpecFile, data: OptionalData = None) -> None:
    """Compile a spec and restate it plainly."""
    with _reporting_faults():
        checked = load_spec(spec)
        with api.compile_notice():
            print(restate.restate(*api.prepare(checked, data)))


@app.command()
def sample(
    spec: SpecFile,
    data: OptionalData = None,
    count: Annotated[int, typer.Option("-n", min=0, help="How many to draw.")] = 10,
    seed: Seed = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each as a JSON list of tokens.")] = False,
) -> None:
    """Draw expressions from a spec's priors."""
    import numpy as np

    with _reporting_faults():
        checked = load_spec(spec)
        with api.compile_notice():
            space = api.searchable(checked, data)
    rng = np.random.default_rng(seed)
    while count:
        with _reporting_faults():
            drawn = space.sample_exactly(min(count, _SAMPLES_AT_A_TIME), rng)
        count -= drawn.size
        for tokens in map(drawn.expression, range(drawn.size)):
            names = [space.names[token] for token in tokens]
            print(json.dumps({"tokens": names}) if as_json else restate.sketch(space, tokens))


@app.command()
def explain(
    spec: SpecFile,
    formula: Annotated[str, typer.Option(help='Such as "CONST * sin(x) + x^2".')],
    data: OptionalData = None,
) -> None:
    """Say whether a spec admits a formula (exit 0), or which lines forbid it (exit 1)."""
    from udsr_dsl.judging import judge

    with _reporting_faults(), api.compile_notice():
        space, rows = api.prepare(load_spec(spec), data)
        verdict = judge(space, rows, read_formula(formula, space.spec))
    reading = f", read as the tokens: {' '.join(verdict.tokens)}" if verdict.tokens else ""
    print(("Not admitted" if verdict.objections else "Admitted") + reading, *verdict.remarks, sep="\n")
    for objection, span in verdict.objections:
        print(f"{span}: {objection}\n{span.underlined()}")
    raise typer.Exit(1 if verdict.objections else 0)
