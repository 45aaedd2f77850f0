"""The command that writes a first spec for a table."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from udsr_dsl.cli.common import DataFile, Encoding, reporting_faults
from udsr_dsl.data.encoded import EncodedPath
from udsr_dsl.runs.files import writing


def init(
    data: DataFile,
    out: Annotated[Path | None, typer.Option(help="A new file. [default: standard output]")] = None,
    encoding: Encoding = None,
) -> None:
    """Write a commented starter spec for a table, with the units that its headers state."""
    from udsr_dsl.data.table import read_table
    from udsr_dsl.formulas.starter import starter_spec

    with reporting_faults():
        # A spec is UTF-8, whatever the terminal that it is redirected from.
        spec = starter_spec(read_table(EncodedPath(data, encoding)), partial(typer.echo, err=True)).encode(
            errors="replace"
        )
        if out is None:
            typer.echo(spec, nl=False)
            return
        with writing(out, "name a new file in a folder that exists"), out.open("xb") as file:
            file.write(spec)
        typer.echo(f"Wrote {out}. Check its target, then give it to `udsr run`.", err=True)


COMMANDS = (init,)
