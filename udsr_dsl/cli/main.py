"""The commands. Each reads its arguments, calls the engine, and prints."""

from __future__ import annotations

import atexit
import gc
import io
import math
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from udsr_dsl.cli import editing, inspection, publishing, running, saved, starter
from udsr_dsl.cli.common import Cluster, load_with_weights, reporting_faults
from udsr_dsl.cli.output import Commands
from udsr_dsl.errors import fault
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import load_spec

app = typer.Typer(
    cls=Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _main() -> None:
    """Find a formula in data when you already know some physics."""
    atexit.register(gc.freeze)  # or Python would scan every object for garbage on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


for module in (running, saved, publishing, starter, inspection, editing):
    for command in module.COMMANDS:
        app.command()(command)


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
    laws: Annotated[
        float, typer.Option(min=0, max=1, help="The share of problems that look like physical laws.")
    ] = 0.0,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from. [default: random ones]")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")] = 0,
    device: Annotated[str, typer.Option(help="A torch device, such as cuda.")] = "cpu",
) -> None:
    """Train weights for `pretrained` on problems from a spec's priors. Run it again to resume."""
    from udsr_dsl.cli.pretrain import TrainingLog

    with reporting_faults():
        checked, out = list(map(load_spec, specs)), out or specs[0].with_suffix(".safetensors")
        from udsr_dsl.formulas.components.pretrained.training import Recipe, train

        train(
            Recipe(checked, objective, steps, seed, start, laws), out, device, TrainingLog(objective, steps)
        )
    print(f"Wrote {out}. A spec uses it with `pipeline += {{ pretrained(path = ...) }}`.")


@app.command()
def bench(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="The .sr files to compare.")],
    problems: Annotated[
        Path | None, typer.Option(help="A file of laws, or a folder of PMLB's or SRSD's. [default: Nguyen's]")
    ] = None,
    only: Annotated[str, typer.Option(metavar="REGEX", help="The problems whose names match.")] = "",
    rows: Annotated[
        int | None, typer.Option(min=1, help="Rows to train on. [default: the problem's]")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each problem, with the seeds 0, 1...")] = 1,
    noise: Annotated[
        list[float] | None, typer.Option(help="A share of the target's RMS; may be repeated. [default: 0]")
    ] = None,
    relative: Annotated[bool, typer.Option("--relative", help="Noise is a share of each value.")] = False,
    outliers: Annotated[float, typer.Option(help="The share of rows that are 2 to 10 times off.")] = 0.0,
    time: Annotated[float | None, typer.Option(help="Seconds for each run; replaces `stop`.")] = None,
    evaluations: Annotated[
        int | None, typer.Option(min=1, help="Candidates for each run; replaces `stop`.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Cores for each run.")] = 1,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Run each component alone, each left out, and all.")
    ] = False,
    components: Annotated[
        list[str] | None, typer.Option(help="Ablate to these instead, as dsr+gp or none; may be repeated.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A results file to add to, and to resume from.")] = None,
    cluster: Cluster = None,
) -> None:
    """Run specs on problems, and tabulate recovery, test R², size and time."""
    with reporting_faults():
        for level in (level for level in noise or () if not 0 <= level < math.inf):
            raise fault("bad-option", f"noise must be a number of at least 0, not {level}")
        if not 0 <= outliers <= 1:
            raise fault("bad-option", f"outliers must be a share from 0 to 1, not {outliers}")
        checked = {str(path): load_with_weights(path) for path in specs}
        from udsr_dsl.bench import entrants, runs, suites
        from udsr_dsl.cli.bench import complete, say, table
        from udsr_dsl.runs.cluster import connected

        compared = entrants.entrants_of(checked, Stop(time, evaluations), jobs, ablate, components or ())
        conditions = [runs.Conditions(level, rows, relative, outliers) for level in noise or [0.0]]
        planned = runs.plan(compared, suites.read_suite(problems, only, say), seeds, conditions)
        with connected(cluster, say) if cluster else nullcontext() as workers:
            print(table(planned, complete(planned, out, workers)))
