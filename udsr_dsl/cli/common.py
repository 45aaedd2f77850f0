"""Arguments and manners that the commands share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from udsr_dsl.errors import SearchError, UdsrError
from udsr_dsl.language.checking.pipeline import merge_pipeline, place_of
from udsr_dsl.language.faults import Faults
from udsr_dsl.language.spec import CheckedSpec, load_spec

SpecFile = Annotated[Path, typer.Argument(metavar="SPEC", help="A .sr file.")]
OptionalData = Annotated[
    Path | None,
    typer.Argument(metavar="[DATA]", help="A table, for the inputs that the spec does not name."),
]
Seed = Annotated[int | None, typer.Option(min=0, help="Seed of the random numbers. [default: a new one]")]

DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="A table with a header line.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of a text table, such as cp1252. [default: utf-8]")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, or its scheduler file.")
]
RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `udsr run --out` wrote.")]


@contextmanager
def reporting_faults() -> Iterator[None]:
    try:
        yield
    except UdsrError as error:
        typer.echo(str(error).replace("error:", typer.style("error:", fg="red", bold=True)), err=True)
        raise typer.Exit(1 if isinstance(error, SearchError) else 2) from None


def load_with_weights(path: Path) -> CheckedSpec:
    """A search would refuse a bad weights file too, but later, and without the line that names it."""
    spec = load_spec(path)
    has_pipeline = spec.program.family in ("formulas", "targets")
    if has_pipeline and (settings := merge_pipeline(spec.program, Faults()).pretrained):
        from udsr_dsl.formulas.components.pretrained.weights import read_weights

        read_weights(settings.path, place_of(spec.program, "pretrained", "path"))
    return spec
