"""The commands that use the result of a saved run."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from udsr_dsl.cli.common import DataFile, Encoding, RunFolder, reporting_faults
from udsr_dsl.data.encoded import EncodedPath
from udsr_dsl.errors import SpecError, fault
from udsr_dsl.family.abilities import SUGGESTED, HasIntervals, Starts, Suggests, require_coverage
from udsr_dsl.runs.families import family_named
from udsr_dsl.runs.files import write_csv
from udsr_dsl.runs.folder import Folder, open_folder


def predict(
    folder: RunFolder,
    data: DataFile,
    interval: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Add bands that cover at this rate, such as 0.95.")
    ] = None,
    initial: Annotated[
        list[str] | None, typer.Option(metavar="STATE=VALUE", help="For dynamics, a start at the first row.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Print a saved run's prediction for each row, as CSV."""
    from udsr_dsl.cli.display import say
    from udsr_dsl.data.table import read_table

    with reporting_faults():
        saved = open_folder(folder)
        family, result = family_named(saved.manifest.family), saved.result()
        table = read_table(EncodedPath(data, encoding))
        if initial and not isinstance(family, Starts):
            raise _not_applicable("`--initial`", saved)
        result = family.started(result, initial) if initial and isinstance(family, Starts) else result
        if interval is None:
            columns = family.predictions(result, table)
        elif isinstance(family, HasIntervals):
            require_coverage(interval, "the level of `--interval`")
            columns = family.intervals(result, table, interval, say)
        else:
            raise _not_applicable("`--interval`", saved)
    for note in table.notes:
        say(note)
    if not table.is_unbroken:
        say(f"The predictions are for {table.place(*range(table.rows))}. Write NA to keep an empty row.")
    write_csv(columns, sys.stdout)


def suggest(
    folder: RunFolder, count: Annotated[int, typer.Option("-n", help="How many rows.")] = SUGGESTED
) -> None:
    """Print the inputs to measure next, as CSV."""
    with reporting_faults():
        saved = open_folder(folder)
        if not isinstance(family := family_named(saved.manifest.family), Suggests):
            raise _not_applicable("`udsr suggest`", saved)
        columns = family.suggestions(saved.result(), count)
    write_csv(columns, sys.stdout)


def _not_applicable(what: str, saved: Folder) -> SpecError:
    message = f"{what} does not apply to the run in {saved.path}, which is one of {saved.manifest.family}"
    return fault("not-applicable", message)


COMMANDS = (predict, suggest)
