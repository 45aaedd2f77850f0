"""Progress on standard error, and the result as a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from udsr_dsl.results.result import Model, Result

if TYPE_CHECKING:
    from udsr_dsl.engine import Progress

_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 5.0
_REASONS = {
    "exact": "an exact fit",
    "noise": "a formula that leaves only noise",
    "exhausted": "the last formula that the spec allows",
    "time": "the time limit",
    "evaluations": "the limit on evaluations",
}
_METHODS = {"proved": "proved over the whole range", "sampled": "holds on a dense sample of the range"}


@contextmanager
def live_progress() -> Iterator[Callable[[Progress], None]]:
    """One line that is redrawn in a terminal, and a new line every few seconds in a log."""
    console = Console(stderr=True)
    live = Live(
        console=console, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    )
    shown = 0.0

    def watch(progress: Progress) -> None:
        nonlocal shown
        if progress.seconds - shown < (_REDRAW_SECONDS if console.is_terminal else _LOG_SECONDS):
            return
        shown = progress.seconds
        line = f"{progress.seconds:5.1f} s  {progress.evaluations:,} evaluations"
        if progress.formula:
            line += f"  R² {_r2(progress.r2)}  {progress.formula}"
        if console.is_terminal:
            live.start()
            live.update(Text(line, no_wrap=True, overflow="ellipsis"), refresh=True)
        else:
            console.print(Text(line), soft_wrap=True)

    try:
        yield watch
    finally:
        live.stop()


def _r2(value: float) -> str:
    """Close to 1, the distance from it says more than the nines do."""
    if 0 < 1 - value < 1e-4:
        return f"1 - {1 - value:.0e}"
    return f"{value:.4f}" if value > -10 else f"{value:.2g}"


def _new_table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for heading in headings[:-1]:
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column(headings[-1], overflow="fold")
    return table


def _formulas(result: Result) -> Table:
    absolute = result.best.chi2 is not None
    table = _new_table("", "size", "R²", "RMSE", *["χ²"] * absolute, "bits", "formula (numbers rounded)")
    rows = [(">" if m is result.best else "tie" if m in result.near_ties else "", m) for m in result.front]
    rows += [("tie", model) for model in result.near_ties if model not in result.front]
    for mark, model in [*rows, *(("guess", model) for model in result.guesses)]:
        fit = [_r2(model.r2), f"{model.rmse:.3g}", *([f"{model.chi2:.4g}"] if absolute else [])]
        broken = "".join(f"  (fails {check.property})" for check in model.checks if not check.holds)
        cells = (
            mark,
            str(model.complexity),
            *fit,
            f"{model.bits - result.best.bits:+.4g}",
            f"{model}{broken}",
        )
        table.add_row(*map(Text, cells), style="bold" if mark == ">" else None)
    return table


def _constants(model: Model) -> Table:
    table = _new_table("constant", "value", "error", "")
    for constant in model.constants:
        name = constant.name if constant.group is None else f"{constant.name}[{constant.group}]"
        error = "-" if constant.error is None else f"{constant.error:.2g}"
        unit = constant.unit if constant.unit != "1" else None
        cells = (name, f"{constant.value:.8g}", error, "; ".join(filter(None, (unit, constant.flag))))
        table.add_row(*map(Text, cells))
    return table


def _remarks(result: Result) -> Iterator[str]:
    best = result.best
    if result.stopped == "fitted":
        yield f"Fitted from {result.evaluations:,} starts in {result.seconds:.1f} s with seed {result.seed}."
    else:
        effort = f"{result.evaluations:,} evaluation" + "s" * (result.evaluations != 1)
        effort += f" in {result.seconds:.1f} s with seed {result.seed}"
        yield f"{effort}; stopped at {_REASONS[result.stopped]}."
    yield from (
        f'{symbol} is the column "{header}".'
        for symbol, header in result.variables.items()
        if symbol != header
    )
    yield from result.notes
    if result.decomposition:
        yield f"To `aif`, the data look like {result.decomposition}"
    if best.chi2 is not None:
        yield f"χ² is {best.chi2:.5g} for {best.dof:,} degrees of freedom."
    yield from (f"{check.property}: {_METHODS[check.method]}." for check in best.checks)
    if result.near_ties:
        yield "The data support each tie almost as well as the chosen formula."
    yield from (f"?{name} = {text}" for name, text in best.holes.items())


def print_result(result: Result) -> None:
    console = Console(highlight=False)
    console.print(_formulas(result))
    if result.best.constants:
        console.print()
        console.print(_constants(result.best))
    console.print(
        Text("\n".join(["", *_remarks(result), "Chosen by description length (bits):", ""])), soft_wrap=True
    )
    console.print(Text(str(result), style="bold"), soft_wrap=True)
