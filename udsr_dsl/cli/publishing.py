"""The commands that turn a saved run into code or a page."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from udsr_dsl.cli.common import RunFolder, reporting_faults
from udsr_dsl.errors import Diagnostic, SpecError
from udsr_dsl.formulas.results.exports.targets import Target
from udsr_dsl.runs.folder import open_folder


def export(
    folder: RunFolder,
    to: Annotated[Literal[Target, "sbml"], typer.Option(help="What to write the formula in.")],
    pick: Annotated[
        int | None,
        typer.Option(metavar="N", help="The formula with this # in the table. [default: the chosen one]"),
    ] = None,
    digits: Annotated[
        int | None, typer.Option(metavar="N", help="For latex, round every number to N significant digits.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of several targets. [default: all]")
    ] = None,
) -> None:
    """Print a saved run's formula as LaTeX or as code."""
    from udsr_dsl.dynamics.result import DynamicsResult, SystemModel
    from udsr_dsl.formulas.results.result import Model, Result
    from udsr_dsl.targets.result import TargetsResult, one_target

    with reporting_faults():
        saved = open_folder(folder)
        if (family := saved.manifest.family) not in ("formulas", "targets", "dynamics"):
            message = f"the run in {folder} searched for {family}, so it has no formula to export"
            hint = f"`udsr report {folder}` describes it, and its result.json holds the fitted numbers"
            raise SpecError(Diagnostic("not-applicable", message, hint=hint))
        result = saved.result()
        assert isinstance(result, Result | TargetsResult | DynamicsResult)
        if isinstance(result, DynamicsResult) and target is not None:
            raise SpecError(Diagnostic("not-applicable", "a system is exported whole, without `--target`"))
        if not isinstance(result, DynamicsResult) and (target is not None or pick is not None):
            result = one_target(result, target)
        chosen: Result | TargetsResult | DynamicsResult | Model | SystemModel = result
        if pick is not None and not isinstance(result, TargetsResult):
            front = result.front
            if not 0 <= pick < len(front):
                message = f"the front has no formula {pick}: its numbers run from 0 to {len(front) - 1}"
                hint = f"`udsr resume {folder}` prints the table of a finished run, with the numbers under #"
                raise SpecError(Diagnostic("bad-option", message, hint=hint))
            chosen = front[pick]
        text = chosen.export(to, digits=digits)
    typer.echo(text.encode(), nl=False)  # source files are UTF-8, whatever the terminal's encoding


def report(
    folder: RunFolder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write it. [default: DIR/report.html]")
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also save each figure there, as SVG and as PDF.")
    ] = None,
) -> None:
    """Write a saved run's report as one HTML page, and print its path."""
    from udsr_dsl.runs.report.writing import write_report

    path = out or folder / "report.html"
    with reporting_faults():
        write_report(open_folder(folder), path, figures)
    typer.echo(path)


COMMANDS = (export, report)
