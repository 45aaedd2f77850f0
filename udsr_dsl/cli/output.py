"""A full disk, or another fault of the system, in one line."""

from __future__ import annotations

import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            raise  # Click ends quietly, as `udsr ... | head` should
        except OSError as error:
            if error.errno is None:
                raise
            what = f"cannot use {error.filename}" if error.filename else "cannot write the output"
            typer.echo(f"error: {what}: {error.strerror}", err=True)
            sys.stdout = open(os.devnull, "w")  # noqa: SIM115 (Python would flush the rest once more, and fail)
            raise typer.Exit(1) from None
