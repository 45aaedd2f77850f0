"""The `%%sr` cell of IPython and Jupyter."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring
from IPython.display import HTML, SVG, DisplayHandle, Pretty, display

from udsr_dsl.errors import UdsrError
from udsr_dsl.family.document import Plot
from udsr_dsl.family.request import INTERRUPTED, Progress
from udsr_dsl.family.result import SearchResult
from udsr_dsl.language.settings import Stop
from udsr_dsl.language.spec import CheckedSpec, read_spec
from udsr_dsl.runs.families import family_of
from udsr_dsl.runs.folder import Unsaved
from udsr_dsl.runs.launch import request_for, start
from udsr_dsl.runs.report.blocks import html_of
from udsr_dsl.runs.report.figures import svg

_REDRAW_SECONDS = 0.25  # each update is a message to the browser


def _unquoted(text: str) -> str:
    return text.strip("\"'")


@magics_class
class SpecMagics(Magics):
    @magic_arguments()
    @argument("data", type=_unquoted, help="A variable that holds a DataFrame, or the path of a table.")
    @argument("--into", default="sr_result", metavar="NAME", help="The variable for the result.")
    @argument("--time", type=float, help="Seconds for search and tidying; replaces `stop`.")
    @argument("--evaluations", type=int, help="Candidates to score; replaces `stop`.")
    @argument("--seed", type=int, help="Seed of the random numbers.")
    @argument("--jobs", type=int, help="Cores to use.")
    @argument("--out", type=_unquoted, metavar="DIR", help="A new folder to save the run in.")
    @cell_magic
    def sr(self, line: str, cell: str) -> None:
        """Run the spec in this cell on a table. Interrupting the kernel keeps the best result so far."""
        assert self.shell
        options, variables = parse_argstring(self.sr, line), self.shell.user_ns
        if not options.into.isidentifier():
            raise UsageError(f"`{options.into}` cannot be the name of a variable")
        if options.data.isidentifier() and options.data not in variables and not os.path.exists(options.data):
            raise UsageError(f"there is no variable or file `{options.data}`; run the cell that makes it")
        data = variables.get(options.data, options.data)
        try:
            spec = read_spec("\n" + cell)  # so that a fault has the number of its line in the cell
            request = request_for(spec, Stop(options.time, options.evaluations), options.seed, options.jobs)
            with _live_progress() as watch:
                request = replace(request, watch=watch, say=print)
                result = start(spec, data, request, Path(options.out) if options.out else None)
        except UdsrError as error:
            if isinstance(error, Unsaved):
                variables[options.into] = error.result
            raise UsageError(str(error)) from None
        variables[options.into] = result
        if result.stopped == INTERRUPTED:
            print(f"Interrupted. `{options.into}` holds the best result so far.")
        _show(spec, result)


@contextmanager
def _live_progress() -> Iterator[Callable[[Progress], None]]:
    handle, shown = DisplayHandle(), -_REDRAW_SECONDS
    handle.display(Pretty("Starting"))

    def watch(progress: Progress) -> None:
        nonlocal shown
        if progress.seconds - shown >= _REDRAW_SECONDS:
            shown = progress.seconds
            handle.update(Pretty(f"{shown:5.1f} s  {progress.evaluations:,} evaluations  {progress.best}"))

    try:
        yield watch
    finally:
        handle.update(Pretty(""))


def _show(spec: CheckedSpec, result: SearchResult) -> None:
    """The model, the first plots of its report, and what `udsr run` prints."""
    family = family_of(spec)
    latex = {"text/latex": typeset()} if (typeset := getattr(result, "_repr_latex_", None)) else {}
    display({"text/plain": str(result), **latex}, raw=True)
    plots = ([block for block in one.blocks if isinstance(block, Plot)] for one in family.sections(result))
    display(*(SVG(svg(plot)) for plot in next(filter(None, plots), [])))
    display(HTML("\n".join(html_of(family.summary(result)))))
