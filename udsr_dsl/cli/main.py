"""The commands. Each reads its arguments, calls the engine, and prints."""

from __future__ import annotations

import atexit
import gc
import io
import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from udsr_dsl import api
from udsr_dsl.cli import restate
from udsr_dsl.errors import Diagnostic, SearchError, SpecError, UdsrError
from udsr_dsl.language.binding import read_formula
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.pipeline import merge_pipeline, place_of
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import CheckedSpec, load_spec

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


def _load_with_weights(path: Path) -> CheckedSpec:
    """A search would refuse a bad weights file too, but later, and without the line that names it."""
    spec = load_spec(path)
    if settings := merge_pipeline(spec.program, Faults()).pretrained:
        from udsr_dsl.pretraining.weights import read_weights

        read_weights(settings.path, place_of(spec.program, "pretrained", "path"))
    return spec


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
        result = api.search(_load_with_weights(spec), data, Stop(time, evaluations), seed, jobs, watch)
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        display.print_result(result)


@app.command()
def check(spec: SpecFile, data: OptionalData = None) -> None:
    """Compile a spec and restate it plainly."""
    with _reporting_faults():
        checked = _load_with_weights(spec)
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


@app.command()
def pretrain(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help=".sr files, which take turns.")],
    objective: Annotated[
        Literal["sl", "rl"], typer.Option(help="Imitate the true formula, or reinforce the best samples.")
    ] = "sl",
    out: Annotated[
        Path | None, typer.Option(help="A new file. [default: the first SPEC, ending in .safetensors]")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Steps of the optimiser.")] = 2_000,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from. [default: random ones]")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")] = 0,
    device: Annotated[str, typer.Option(help="A torch device, such as cuda.")] = "cpu",
) -> None:
    """Train weights for `pretrained` on problems from a spec's priors. Run it again to resume."""
    from udsr_dsl.cli.pretrain import TrainingLog

    with _reporting_faults(), api.compile_notice():
        checked, out = list(map(load_spec, specs)), out or specs[0].with_suffix(".safetensors")
        from udsr_dsl.pretraining.training import Recipe, train

        train(Recipe(checked, objective, steps, seed, start), out, device, TrainingLog(objective, steps))
    print(f"Wrote {out}. A spec uses it with `pipeline += {{ pretrained(path = ...) }}`.")


@app.command()
def bench(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="The .sr files to compare.")],
    problems: Annotated[
        Path | None, typer.Option(help="A folder in PMLB's layout. [default: the built-in Nguyen suite]")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each problem, with the seeds 0, 1...")] = 1,
    noise: Annotated[
        list[float] | None, typer.Option(help="A share of the target's RMS; may be repeated. [default: 0]")
    ] = None,
    time: Annotated[float | None, typer.Option(help="Seconds for each run; replaces `stop`.")] = None,
    evaluations: Annotated[
        int | None, typer.Option(min=1, help="Candidates for each run; replaces `stop`.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Threads for each run.")] = 1,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Run each component alone, each left out, and all.")
    ] = False,
    components: Annotated[
        list[str] | None, typer.Option(help="Ablate to these instead, as dsr+gp or none; may be repeated.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A results file to add to, and to resume from.")] = None,
) -> None:
    """Run specs on problems, and tabulate recovery, test R², size and time."""
    with _reporting_faults():
        for level in (level for level in noise or () if not 0 <= level < math.inf):
            raise SpecError(Diagnostic("bad-option", f"noise must be a number of at least 0, not {level}"))
        checked = {str(path): _load_with_weights(path) for path in specs}
        from udsr_dsl.bench import entrants, nguyen, pmlb, runs
        from udsr_dsl.cli.bench import complete, say, table

        compared = entrants.entrants_of(checked, Stop(time, evaluations), jobs, ablate, components or ())
        suite = pmlb.read_problems(problems, say) if problems else nguyen.nguyen_problems()
        planned = runs.plan(compared, suite, seeds, noise or [0.0])
        print(table(planned, complete(planned, out)))
