"""The commands that use the result of a saved run."""

from __future__ import annotations

import sys

from udsr_dsl.cli.common import DataFile, RunFolder, reporting_faults
from udsr_dsl.runs.families import family_named
from udsr_dsl.runs.files import write_csv
from udsr_dsl.runs.folder import open_folder


def predict(folder: RunFolder, data: DataFile) -> None:
    """Print a saved run's prediction for each row, as CSV."""
    from udsr_dsl.cli.display import say
    from udsr_dsl.data.table import read_table

    with reporting_faults():
        saved = open_folder(folder)
        result, table = saved.result(), read_table(data)
        columns = family_named(saved.manifest.family).predictions(result, table)
    for note in table.notes:
        say(note)
    if not table.is_unbroken:
        say(f"The predictions are for {table.place(*range(table.rows))}. Write NA to keep an empty row.")
    write_csv(columns, sys.stdout)


COMMANDS = (predict,)
