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

from udsr_dsl.results.result import Result

if TYPE_CHECKING:
    from udsr_dsl.engine import Progress

_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 5.0
_REASONS = {"exact": "an exact fit", "time": "the time limit", "evaluations": "the limit on evaluations"}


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
    return f"{value:.6f}" if value > -10 else f"{value:.2g}"


def print_result(result: Result) -> None:
    console = Console(highlight=False)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    table.add_column("", no_wrap=True)
    for heading in ("size", "R²", "RMSE"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("formula (numbers rounded)", overflow="fold")
    for model in result.front:
        chosen = model is result.best
        cells = (">" * chosen, str(model.complexity), _r2(model.r2), f"{model.rmse:.3g}", str(model))
        table.add_row(*map(Text, cells), style="bold" if chosen else None)
    console.print(table)
    notes = [
        f'{symbol} is the column "{header}".'
        for symbol, header in result.variables.items()
        if symbol != header
    ]
    effort = f"{result.evaluations:,} evaluations in {result.seconds:.1f} s with seed {result.seed}"
    lines = [
        "",
        f"{effort}; stopped at {_REASONS[result.stopped]}.",
        *notes,
        "Chosen by description length:",
        "",
    ]
    console.print(Text("\n".join(lines)), soft_wrap=True)
    console.print(Text(str(result), style="bold"), soft_wrap=True)
