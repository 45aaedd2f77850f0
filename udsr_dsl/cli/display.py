"""Progress on standard error, and the result as a table."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from udsr_dsl.family.document import Block, Listing, Paragraph
from udsr_dsl.family.request import Progress

if TYPE_CHECKING:  # a run that prints JSON into a pipe never imports rich
    from rich.table import Table

_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 5.0


@contextmanager
def live_progress() -> Iterator[Callable[[Progress], None]]:
    """One line that is redrawn in a terminal, and a new line every few seconds in a log."""
    with ExitStack() as stack:
        redraw, shown = _redrawn_line(stack) if sys.stderr.isatty() else None, 0.0

        def watch(progress: Progress) -> None:
            nonlocal shown
            if progress.seconds - shown < (_REDRAW_SECONDS if redraw else _LOG_SECONDS):
                return
            shown = progress.seconds
            line = f"{shown:5.1f} s  {progress.evaluations:,} evaluations  {progress.best}".rstrip()
            if redraw:
                redraw(line)
            else:
                print(line, file=sys.stderr, flush=True)

        yield watch


def _redrawn_line(stack: ExitStack) -> Callable[[str], None]:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    live = Live(
        console=console, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    )
    stack.callback(live.stop)

    def redraw(line: str) -> None:
        live.start()
        live.update(Text(line, no_wrap=True, overflow="ellipsis"), refresh=True)

    return redraw


def _table(listing: Listing) -> Table:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for heading in listing.headings[:-1]:
        table.add_column(Text(heading), justify="right", no_wrap=True)
    table.add_column(Text(listing.headings[-1]), overflow="fold")
    for i, row in enumerate(listing.rows):
        table.add_row(*map(Text, row), style="bold" if i in listing.strong else None)
    return table


def print_blocks(blocks: Sequence[Block]) -> None:
    """Plain paragraphs that follow each other stand on consecutive lines."""
    from rich.console import Console
    from rich.text import Text

    console, before = Console(highlight=False), None
    for block in (block for block in blocks if isinstance(block, Paragraph | Listing)):
        if before and not all(isinstance(one, Paragraph) and not one.strong for one in (before, block)):
            console.print()
        if isinstance(before := block, Listing):
            console.print(_table(before))
        else:
            console.print(Text(before.text, style="bold" if before.strong else ""), soft_wrap=True)


def say(line: str) -> None:
    print(f"udsr: {line}", file=sys.stderr, flush=True)
